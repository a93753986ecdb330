import asyncio
import shutil

import pytest

from ccloop.system.bell import Bell
from ccloop.system.watch import Watch


@pytest.mark.parametrize(
    "lose", [shutil.rmtree, lambda path: path.rename(path.with_name(f"old{len(list(path.parent.iterdir()))}"))]
)
def test_a_watch_survives_the_loss_of_its_folders(tmp_path, lose):
    async def watch_and_touch():
        path, bell, seen = tmp_path / "tree/logs/done", Bell(), set()

        def look():
            seen.add(path.read_text() if path.exists() else None)
            bell.ring()

        with Watch(tmp_path) as watch:
            watch.on_file(path, look)
            for turn in range(4):
                path.parent.mkdir(parents=True)
                for text in (f"{turn} made", f"{turn} changed"):
                    path.write_text(text)
                    assert await bell.until(lambda text=text: text in seen, 30)
                lose(path.parents[turn % 2])

    asyncio.run(watch_and_touch())
