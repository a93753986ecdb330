"""Writing ticks to the user's file, which an editor may have open."""

import os
from bisect import bisect_left
from pathlib import Path

from ccloop.system.files import write_atomically
from ccloop.tasks.todo import Todo


def write_boxes(path: Path, before: Todo, after: Todo) -> bool:
    """Turn the file from `before` into `after`. False, with nothing written, if it is no longer `before`."""
    old, new = before.data, after.data
    try:
        file = path.open("r+b")
    except FileNotFoundError:
        return False
    with file:
        if file.read(len(old) + 1) != old:
            return False
        if len(old) == len(new):
            start = bisect_left(range(len(old)), True, key=lambda at: old[: at + 1] != new[: at + 1])
            end = bisect_left(range(len(old)), True, key=lambda at: old[at:] == new[at:])
            # One write, so that no crash leaves a task ticked and its steps open.
            os.pwrite(file.fileno(), new[start:end], start)
        else:
            _rewrite(path.resolve(), new)
    return True


def _rewrite(path: Path, data: bytes) -> None:
    """Filling in `[]` moves every later byte, and a crash must not leave that half done.

    So a finished copy stands in under the file's name while the file itself is rewritten under another.
    """
    aside = path.with_name(f".{path.name}.ccloop-aside")
    aside.unlink(missing_ok=True)
    mode = path.stat().st_mode & 0o777
    try:
        aside.hardlink_to(path)
    except OSError:
        # This file system has no hard links, so the copy stays.
        write_atomically(path, data, mode)
        return
    try:
        write_atomically(path, data, mode)
        aside.write_bytes(data)
        aside.replace(path)
    finally:
        aside.unlink(missing_ok=True)
