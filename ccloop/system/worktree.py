"""ccloop's own worktrees, reused from commit to commit so that ignored files survive."""

import asyncio
import contextlib
import glob
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from itertools import count
from pathlib import Path

from ccloop.errors import CcloopError
from ccloop.journal import RUN_NAME
from ccloop.system.bell import uninterrupted
from ccloop.system.bytecode import forget_bytecode
from ccloop.system.files import read_text, write_atomically
from ccloop.system.git import Git
from ccloop.system.project import WORKTREE_PREFIX, WORKTREES, Project, linked_git_dir

_EXCLUDED = (
    f"/{WORKTREES}/{WORKTREE_PREFIX}*",
    f"/logs/runs/{RUN_NAME}/",
    "/logs/.claude_done",
    "/logs/.claude_done_[0-9]*",
    "/work/blocked.md",
    *(
        f"/work/{name}{slot}.md"
        for name in ("task", "review")
        for slot in ("", "-[0-9]", "-[0-9][0-9]", "-1[0-9][0-9]")
    ),
    ".*.ccloop-tmp",
)
_KEPT = "ccloop-kept"
_HEADING = "# ccloop's working files"
_UNFINISHED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def exclude_own_files(project: Project) -> None:
    path = project.common_dir / "info/exclude"
    present = path.read_bytes() if path.exists() else b""
    missing = [line for line in map(str.encode, (_HEADING, *_EXCLUDED)) if line not in present.splitlines()]
    if missing:
        write_atomically(path, present + (b"" if present[-1:] in b"\n" else b"\n") + b"\n".join(missing) + b"\n")


def unfinished_operation(git_dir: Path) -> str | None:
    """The rebase, merge, cherry-pick, revert or bisect that is under way in a checkout."""
    with contextlib.suppress(FileNotFoundError):
        present = set(os.listdir(git_dir))  # noqa: PTH208 - called for every step, and Path.iterdir is far slower
        return next((operation for name, operation in _UNFINISHED.items() if name in present), None)
    return None


class Worktree:
    def __init__(self, project: Project, name: int | str) -> None:
        self.path = project.worktree(name)
        self.git = Git(self.path)
        self._project = project
        self._registrations = project.common_dir / "worktrees"

    @property
    def exists(self) -> bool:
        registration = self._registration
        return bool(registration and all((registration / name).is_file() for name in ("HEAD", "commondir", "index")))

    @property
    def _registration(self) -> Path | None:
        """None also after the project was moved or copied, when the worktree points into another repository."""
        try:
            git_dir = self.git_dir
        except OSError:
            return None
        return git_dir if git_dir.parent == self._registrations else None

    @property
    def git_dir(self) -> Path:
        return linked_git_dir(self.path)

    async def reset(self, commit: str, branch: str | None = None, ignored_too: bool = False) -> None:
        """Make the worktree hold `commit` and nothing else, creating it if need be. What it held is gone."""
        await uninterrupted(self._reset(commit, branch, ignored_too))

    async def _reset(self, commit: str, branch: str | None, ignored_too: bool) -> None:
        switch = ("switch", "-qf", *(("--no-track", "-C", branch) if branch else ("--detach",)), commit)
        if not self.exists or unfinished_operation(self.git_dir):
            await self._create(commit)
            await self.git("-c", "checkout.workers=0", *switch)
        else:
            self.unlock()
            if not ignored_too and not branch:
                await self._switch_forgetting_bytecode(switch, commit)
            else:
                await self.git(*switch)
            spared = [f"--exclude=/{glob.escape(path)}" for path in self.kept]
            await self.git("clean", "-qffdx" if ignored_too else "-qffd", *spared)
            if (self.path / ".gitmodules").exists():
                # One that stayed at the last task's commit would count as this task's change.
                await self.git.attempt("submodule", "update", "-q", "--force", "--checkout", "--recursive")

    async def _switch_forgetting_bytecode(self, switch: tuple[str, ...], commit: str) -> None:
        head = read_text(self.git_dir / "HEAD").strip()
        old = await self.git("rev-parse", "HEAD") if head.startswith("ref:") else head
        await asyncio.gather(self.git(*switch), forget_bytecode(self.git, old, commit))

    @property
    def kept(self) -> list[str]:
        """Untracked paths that `reset` leaves in place, as it does ignored ones."""
        return [path for path in read_text(self.git_dir / _KEPT).split("\0") if path]

    def keep(self, paths: list[str]) -> None:
        write_atomically(self.git_dir / _KEPT, "\0".join(paths))

    def unlock(self) -> None:
        """Remove the locks of a git that was killed here. Only for when nothing runs in the worktree."""
        if registration := self._registration:
            for name in ("index.lock", "HEAD.lock"):
                (registration / name).unlink(missing_ok=True)

    async def _create(self, commit: str) -> None:
        exclude_own_files(self._project)
        await self.remove()
        # -ff takes the place of a registration whose folder is gone, without pruning any of the user's.
        await Git(self._project.root)(
            "worktree", "add", "-q", "-ff", "--detach", "--no-checkout", str(self.path), commit
        )

    async def set_aside(self, label: str) -> Path:
        """Move the worktree's files where nothing reuses them. Returns that place, relative to the checkout."""
        registration, target = self._registration, self._project.worktree(f"kept-{label}")
        self.path.rename(target)
        if (target / ".git").is_file():
            (target / ".git").unlink()
        if registration:
            await asyncio.to_thread(shutil.rmtree, registration, ignore_errors=True)
        return target.relative_to(self._project.root)

    async def remove(self) -> None:
        registration = self._registration
        if self.path.exists():
            await asyncio.to_thread(shutil.rmtree, self.path, ignore_errors=True)
        if self.path.exists():
            raise CcloopError(f"{self.path} could not be removed. Delete it, then try again.")
        if registration:
            shutil.rmtree(registration, ignore_errors=True)


class WorktreePool:
    """Worktrees named `<kind>-1`, `<kind>-2` and so on; the lowest free one is lent."""

    def __init__(self, project: Project, kind: str) -> None:
        self._lent: set[int] = set()
        self._worktree = cache(lambda number: Worktree(project, f"{kind}-{number}"))

    @asynccontextmanager
    async def at(self, commit: str, ignored_too: bool = False) -> AsyncIterator[Worktree]:
        number = next(number for number in count(1) if number not in self._lent)
        self._lent.add(number)
        try:
            worktree = self._worktree(number)
            await worktree.reset(commit, ignored_too=ignored_too)
            yield worktree
        finally:
            self._lent.discard(number)


@asynccontextmanager
async def temporary_checkout(project: Project, commit: str) -> AsyncIterator[Path]:
    """A checkout of `commit` and nothing else, for a partner outside a run."""
    worktree = Worktree(project, f"temporary-{os.getpid()}-{os.urandom(3).hex()}")
    try:
        await worktree.reset(commit)
        yield worktree.path
    finally:
        await uninterrupted(worktree.remove())
