"""Where ccloop keeps things in a repository. Quick to import, since every command needs it."""

import os
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ccloop.errors import CcloopError
from ccloop.system.files import read_text

# What a worker sees, relative to its worktree.
TASK_FILE = "work/task.md"
REVIEW_FILE = "work/review.md"
BLOCKED_FILE = "work/blocked.md"
DONE_FILE = "logs/.claude_done"
# `git clean` would take an empty logs/ away between tasks, and the watch on it would have to be made anew.
KEEP_FILE = "logs/.keep.ccloop-tmp"

WORKTREES = ".worktrees"
WORKTREE_PREFIX = "ccloop-"
BRANCH_PREFIX = "ccloop/"


@dataclass(frozen=True)
class Project:
    """The user's checkout. `git_dir` is its own; `common_dir` is the one that all worktrees share."""

    root: Path
    git_dir: Path
    common_dir: Path

    @property
    def runs(self) -> Path:
        return self.root / "logs/runs"

    @property
    def state(self) -> Path:
        """Working files of the live run, where neither `git clean` nor a worker's tidying reaches."""
        return self.git_dir / "ccloop"

    @property
    def key(self) -> str:
        path = os.fsencode(self.root)
        return f"{zlib.crc32(path):08x}{zlib.adler32(path):08x}"

    @property
    def socket(self) -> Path:
        # Not under the repository: a socket's path may have only about 100 bytes.
        return Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"ccloop-{os.getuid()}", self.key)

    def worktree(self, name: int | str) -> Path:
        return self.root / WORKTREES / f"{WORKTREE_PREFIX}{name}"

    def may_be_on(self, branch: str) -> bool:
        """Whether the checkout is on that branch, without starting git. With reftable storage it is always a yes."""
        return read_text(self.git_dir / "HEAD").strip().removeprefix("ref: refs/heads/") in (branch, ".invalid")

    def read_ref(self, ref: str) -> str | None:
        """A ref's commit, without starting git: empty if there is no such ref, and None if only git can say."""
        if commit := read_text(self.common_dir / ref).strip():
            return commit
        if (self.common_dir / "reftable").exists():
            return None
        before, found, _ = read_text(self.common_dir / "packed-refs").partition(f" {ref}\n")
        return before.rpartition("\n")[2] if found else ""

    def user_file(self, worker_file: str, slot: int) -> Path:
        """The main checkout's twin of one of a slot's protocol files."""
        path = self.root / worker_file
        if slot == 1:
            return path
        return (
            path.with_name(f"{path.name}_{slot}") if worker_file == DONE_FILE else path.with_stem(f"{path.stem}-{slot}")
        )


def find_project(start: Path) -> Project | None:
    """The checkout that holds `start`. From inside one of ccloop's worktrees, that is the user's checkout."""
    start = start.resolve()
    for folder in (start, *start.parents):
        dot_git = folder / ".git"
        if folder.parent.name == WORKTREES and folder.name.startswith(WORKTREE_PREFIX):
            continue
        if (dot_git / "HEAD").is_file():
            return Project(folder, dot_git.resolve(), dot_git.resolve())
        if dot_git.is_file():
            git_dir = linked_git_dir(folder)
            pointer = git_dir / "commondir"
            common_dir = (git_dir / pointer.read_text().strip()).resolve() if pointer.exists() else git_dir
            return Project(folder, git_dir, common_dir)
    return None


def linked_git_dir(checkout: Path) -> Path:
    return _resolved(checkout, (checkout / ".git").read_bytes())


@lru_cache(maxsize=512)
def _resolved(checkout: Path, link: bytes) -> Path:
    return (checkout / os.fsdecode(link).removeprefix("gitdir:").strip()).resolve()


def require_project(start: Path) -> Project:
    project = find_project(start)
    if project is None:
        raise CcloopError(f"{start} is not in a git repository. Go to your project, or run `git init` and commit.")
    return project


def safe_name(text: str) -> str:
    """`text` as one part of a branch name or a path. Different texts give different names."""
    name = re.sub(r"[^A-Za-z0-9_.-]+|\.\.+", "-", text).strip(".-")[:60].rstrip(".").replace(".lock", "-lock")
    return text if text and name == text else f"{name or 'task'}-{zlib.crc32(text.encode()):08x}"
