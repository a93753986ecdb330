"""Giving a worktree what git does not: the `copy` files, and whatever `setup` makes."""

import asyncio
import shutil
from collections.abc import Mapping
from pathlib import Path

from ccloop.loop.guess import LOCK_FILES
from ccloop.system import processes
from ccloop.system.files import read_text, write_atomically
from ccloop.system.worktree import Worktree

_STAMP = "ccloop-setup"


class Provisions:
    def __init__(self, root: Path, copies: list[str], setup: str, timeout: float) -> None:
        self.copies = copies
        self.setup = setup
        self._root = root
        self._timeout = timeout

    async def supply(self, worktree: Worktree, env: Mapping[str, str]) -> processes.Result | None:
        """For a worktree that was just reset. Returns the result of `setup` if it failed."""
        if self.copies:
            await asyncio.to_thread(self._copy, worktree.path)
        if not self.setup:
            return None
        locks = await worktree.git("ls-files", "--stage", "--", *(f":(glob)**/{name}" for name in LOCK_FILES))
        stamp, wanted = worktree.git_dir / _STAMP, f"{self.setup}\n{locks}"
        if read_text(stamp) == wanted:
            return None
        stamp.unlink(missing_ok=True)
        result = await processes.run(
            processes.shell(self.setup),
            cwd=worktree.path,
            env=env,
            timeout=self._timeout,
            merge_output=True,
            keep_children=True,
        )
        # Nothing that setup wrote is the task's work, whether or not the project ignores it.
        await worktree.git("reset", "-q", "--hard")
        made = await worktree.git.paths(
            "ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"
        )
        worktree.keep([path.rstrip("/") for path in made])
        if not result.ok:
            return result
        write_atomically(stamp, wanted)
        return None

    def _copy(self, worktree: Path) -> None:
        for name in self.copies:
            source, target = self._root / name, worktree / name
            # A task may have put a link where the copy goes.
            if not source.exists() or not target.parent.resolve().is_relative_to(worktree):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if not source.is_dir():
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)
            elif not target.exists():
                shutil.copytree(source, target, symlinks=True)
