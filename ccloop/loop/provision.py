"""Giving a worktree what git does not: the `copy` files, and whatever `setup` makes."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import msgspec

from ccloop.loop.guess import LOCK_FILES
from ccloop.system import processes
from ccloop.system.files import read_text, write_atomically
from ccloop.system.worktree import Worktree

_STAMP = "ccloop-setup"
# Past this many untracked files from `setup`, whole folders are taken to be its own.
_FILES_NAMED = 500


class _Done(msgspec.Struct):
    """A successful `setup` in one worktree."""

    command: str
    locks: str
    outputs: list[str]
    # Set if it left a program running, which ends with that run.
    only_in_run: str | None


class Provisions:
    def __init__(self, root: Path, copies: list[str], setup: str, timeout: float) -> None:
        self._copies = copies
        self._setup = setup
        self._root = root
        self._timeout = timeout
        self._run = os.urandom(8).hex()
        self._packages = _workspace_packages(root)

    async def supply(
        self, worktree: Worktree, env: Mapping[str, str], on_setup: Callable[[], None] = lambda: None
    ) -> processes.Result | None:
        """For a worktree that was just reset. Returns the result of `setup` if it failed."""
        if kept := worktree.kept:
            # One that has been committed since is an ordinary file.
            tracked = await worktree.git.paths("--literal-pathspecs", "ls-files", "-z", "--", *kept)
            worktree.keep([name for name in kept if not any(f"{path}/".startswith(f"{name}/") for path in tracked)])
        if self._copies:
            await asyncio.to_thread(self._copy, worktree.path)
        failed = await self._set_up(worktree, env, on_setup) if self._setup else None
        if missing := [link for link in self._packages if not os.path.lexists(worktree.path / link)]:
            for link in missing:
                (worktree.path / link).parent.mkdir(parents=True, exist_ok=True)
                (worktree.path / link).symlink_to(worktree.path / self._packages[link])
            worktree.keep(sorted({*worktree.kept, *missing}))
        return failed

    async def _set_up(
        self, worktree: Worktree, env: Mapping[str, str], on_setup: Callable[[], None]
    ) -> processes.Result | None:
        git, stamp = worktree.git, worktree.git_dir / _STAMP
        locks = await git("ls-files", "--stage", "--", *(f":(glob)**/{name}" for name in LOCK_FILES))
        with contextlib.suppress(msgspec.DecodeError):
            done = msgspec.json.decode(read_text(stamp), type=_Done)
            intact = all(os.path.lexists(worktree.path / name) for name in done.outputs)
            if (done.command, done.locks) == (self._setup, locks) and intact and done.only_in_run in (None, self._run):
                return None
        stamp.unlink(missing_ok=True)
        on_setup()
        family = processes.Family()
        result = await processes.run(
            processes.shell(self._setup),
            cwd=worktree.path,
            env=family.marked(env),
            timeout=self._timeout,
            merge_output=True,
            keep_children=True,
        )
        # Nothing that setup wrote is the task's work, whether or not the project ignores it.
        await git("reset", "-q", "--hard")
        untracked, by_folder = ("ls-files", "-z", "--others"), ("--directory", "--no-empty-directory")
        made = await git.paths(*untracked, "--exclude-standard")
        if len(made) > _FILES_NAMED:
            made = await git.paths(*untracked, "--exclude-standard", *by_folder)
        worktree.keep([path.rstrip("/") for path in made])
        if not result.ok:
            return result
        outputs = [name for name in await git.paths(*untracked, *by_folder) if not _comes_and_goes(name)]
        done = _Done(self._setup, locks, outputs, self._run if family.members() else None)
        write_atomically(stamp, msgspec.json.encode(done))
        return None

    def _copy(self, worktree: Path) -> None:
        for name in self._copies:
            source, target = self._root / name, worktree / name
            # A task may have put a link where the copy goes.
            if not source.exists() or not target.parent.resolve().is_relative_to(worktree.resolve()):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if not source.is_dir():
                target.unlink(missing_ok=True)
                shutil.copy2(source, target)
            elif not target.exists():
                shutil.copytree(source, target, symlinks=True)


def _comes_and_goes(name: str) -> bool:
    return name.startswith(("work/", "logs/")) or "cache" in name or not name.isprintable()


def _workspace_packages(root: Path) -> dict[str, Path]:
    """The links from node_modules to the project's own packages.

    Node looks for a package in every folder above, so a worktree without its own links would test the user's checkout.
    """
    modules = root / "node_modules"
    links = {path: path.resolve() for path in (*modules.glob("*"), *modules.glob("@*/*")) if path.is_symlink()}
    return {
        link.relative_to(root).as_posix(): target.relative_to(root)
        for link, target in links.items()
        if target.is_relative_to(root) and not target.is_relative_to(modules)
    }
