"""git commands in the checkout that are not this manager's: the user's, an editor's, or a dead manager's."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import psutil

from ccloop.system.project import Project

# These write files first, free the index, and move HEAD last. An alias or `git pull` runs one as a process of its own.
_REWRITING = ("switch", "checkout", "reset", "revert", "merge", "rebase", "cherry-pick", "am")
_OPTIONS_WITH_VALUE = ("-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env")
_COMMAND_SECONDS = 30.0
# A lock alone may be a program with git built in, but `git commit -a` also holds it while a message is written.
_LOCK_SECONDS = 2.0


def drop_stale_locks(project: Project, locks: Iterable[Path]) -> None:
    """Remove locks that a killed git left, unless a git that could own them still runs in the checkout."""
    locks = [lock for lock in locks if lock.exists()]
    if locks and not any(cwd.is_relative_to(project.root) for cwd, _ in _running_gits()):
        for lock in locks:
            lock.unlink(missing_ok=True)


async def wait_for_git(project: Project, on_slow: Callable[[str], None] = lambda _: None) -> bool:
    """Wait until any git that has written files in the user's checkout has moved HEAD too. False if it gave up.

    `on_slow` is told, once, the name of a command that takes long.
    """
    began, told = time.monotonic(), False
    while True:
        locked = (project.git_dir / "index.lock").exists()
        command = next((name for cwd, name in _running_gits() if cwd == project.root and name in _REWRITING), None)
        if not (command or locked):
            return True
        waited = time.monotonic() - began
        if waited > (_COMMAND_SECONDS if command else _LOCK_SECONDS):
            return False
        if command and waited > _LOCK_SECONDS and not told:
            told = True
            on_slow(command)
        await asyncio.sleep(0.1)


def _running_gits() -> Iterator[tuple[Path, str]]:
    """The directory and the command, such as "switch", of each git process."""
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            if (process := psutil.Process(pid)).name() == "git":
                words = (word for before, word in pairwise(process.cmdline()) if before not in _OPTIONS_WITH_VALUE)
                yield Path(process.cwd()), next((word for word in words if not word.startswith("-")), "")
