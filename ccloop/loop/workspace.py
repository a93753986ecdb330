"""A task's code: its branch, checked out in its slot's worktree."""

import asyncio
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ccloop.config import SETTINGS_FILE
from ccloop.errors import CcloopError
from ccloop.journal import TaskRecord
from ccloop.loop.failures import Blocked
from ccloop.loop.merging import Version, carry, version_of
from ccloop.loop.oddities import only_renormalised, require_no_work_in_inner_repositories
from ccloop.prompts import render
from ccloop.review.change import Change, read_change
from ccloop.system.files import read_text, write_atomically
from ccloop.system.git import Git, GitError
from ccloop.system.project import BLOCKED_FILE, DONE_FILE, KEEP_FILE, REVIEW_FILE, TASK_FILE, WORKTREE_PREFIX, Project
from ccloop.system.text import fenced, one_line
from ccloop.system.worktree import Worktree, unfinished_operation

# Marks the manager's own commits on a task's branch. What differs from that base is the task's change.
_BASE_TRAILER = "Ccloop-Base"
ASIDE_ENDING = "-aside"
_SUBJECT = "Work so far: "
_PROTOCOL_FILES = (TASK_FILE, REVIEW_FILE, BLOCKED_FILE, DONE_FILE, KEEP_FILE)
_TOOL_FOLDERS = {"node_modules", "__pycache__", "target", "venv", "site-packages", "coverage", "htmlcov"}


@dataclass(frozen=True)
class Snapshot:
    base: Version
    head: Version
    change: Change
    # Files that the worker changed and that may not land.
    withheld: tuple[str, ...]
    # False only if it is sure that the worker made no commit.
    has_commits: bool


@dataclass(frozen=True)
class KeptWork:
    """What an earlier attempt left on a branch."""

    head: str
    base: str
    title: str | None


async def kept_work(project: Project, branch: str, tip: str) -> KeptWork | None:
    if project.read_ref(f"refs/heads/{branch}") == "":
        return None
    git = Git(project.root)
    found = await git("for-each-ref", "--format=%(objectname) %(worktreepath)", f"refs/heads/{branch}")
    head, _, checkout = found.partition(" ")
    if not head:
        return None
    if checkout and not Path(checkout).name.startswith(WORKTREE_PREFIX):
        raise Blocked(f"you have {branch} checked out in {checkout}; switch away from it, then try the task again")
    message = await git(
        "log", "-1", "--no-show-signature", "--format=%B", f"--grep=^{_BASE_TRAILER}: ", head, f"^{tip}"
    )
    if marked := re.fullmatch(rf"{_SUBJECT}(.*)\n\n{_BASE_TRAILER}: (\w+)\s*", message):
        return KeptWork(head, marked[2], marked[1])
    base = (await git.attempt("merge-base", head, tip)).stdout.strip() or tip
    return KeptWork(head, base, None) if base != head else None


class Workspace:
    def __init__(
        self, project: Project, worktree: Worktree, branch: str, title: str, todo: str | None, copies: Sequence[str]
    ) -> None:
        self.worktree = worktree
        self.branch = branch
        self._ref = f"refs/heads/{branch}"
        self._project = project
        self._git = worktree.git
        self.title = one_line(title)
        self._copies = copies
        # Of commits that were left behind when the change was carried onto a new base.
        self._earlier_messages: list[str] = []
        self._protected = [SETTINGS_FILE, *_PROTOCOL_FILES, *copies, *filter(None, [todo])]

    def _message(self, base: Version) -> str:
        return f"{_SUBJECT}{self.title}\n\n{_BASE_TRAILER}: {base.commit}\n"

    async def carried(self, base: str, head: str, onto: Version) -> tuple[str, str]:
        """A commit with the change from `base` to `head` on top of `onto`, and what to tell the worker of conflicts."""
        git = Git(self._project.root)
        self._earlier_messages += await _own_messages(git, base, head)
        carried = await carry(git, base, head, onto.commit)
        commit = await git.commit_tree(carried.tree, onto.commit, self._message(onto))
        if not carried.conflicts:
            return commit, ""
        found = await git.attempt("--literal-pathspecs", "grep", "-Ilz", "^<<<<<<<", commit, "--", *carried.conflicts)
        marked = [name.removeprefix(f"{commit}:") for name in found.stdout.split("\0") if name]
        parts = [render(self._project.root, "conflict")]
        if marked:
            parts.append(render(self._project.root, "conflict-marked", files=fenced("\n".join(marked))))
        if unmarked := "\n".join(path for path in carried.conflicts if path not in marked):
            # git has picked one side of these, and the other must not be lost.
            kept = f"{self.branch}-{head[:6]}{ASIDE_ENDING}"
            await git("update-ref", f"refs/heads/{kept}", head)
            values = {"files": fenced(unmarked), "task_side": kept, "branch_side": onto.commit}
            parts.append(render(self._project.root, "conflict-unmarked", **values))
        return commit, "\n".join(parts).strip()

    async def marked_start(self, base: Version) -> str:
        """An empty commit on top of work that has not landed, so that no later try takes that work for the task's."""
        return await Git(self._project.root).commit_tree(f"{base.commit}^{{tree}}", base.commit, self._message(base))

    def _that_never_land(self, paths: Iterable[str]) -> list[str]:
        names = {*self._protected, *self.worktree.kept}
        folders = tuple(f"{name}/" for name in names)
        return [path for path in paths if path in names or path.startswith(folders)]

    async def snapshot(self, base: Version) -> Snapshot:
        """Commit all that the worktree holds to the task's branch, but for the files that never land."""
        if not self.worktree.exists:
            raise GitError("its folder is no longer a git worktree")
        on_branch = read_text(self.worktree.git_dir / "HEAD").strip() == f"ref: {self._ref}"
        has_commits = not on_branch or self._project.read_ref(self._ref) != base.commit
        await self._git("add", "--all", "--sparse")
        head, change = await self._commit(base, "HEAD")
        withheld = self._that_never_land(change.paths)
        if dropped := [*withheld, *await only_renormalised(self._git, change)]:
            await self._git(
                "--literal-pathspecs",
                "reset",
                "-q",
                base.commit,
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
                stdin="\0".join(dropped),
            )
        # A `copy` file that the worker committed must not stay in the branch's history either.
        leaked = self._copies and await self._git("rev-list", "-1", "HEAD", f"^{base.commit}", "--", *self._copies)
        if dropped or leaked:
            head, change = await self._commit(base, base.commit if leaked else "HEAD")
        await require_no_work_in_inner_repositories(self._git, change)
        await self._git("update-ref", self._ref, head.commit)
        if not on_branch:
            await self._git("symbolic-ref", "HEAD", self._ref)
        if operation := unfinished_operation(self.worktree.git_dir):
            await self._git.attempt(operation, "--quit")
        return Snapshot(
            base, head, change, tuple(path for path in withheld if path not in _PROTOCOL_FILES), has_commits
        )

    async def keep(self, record: TaskRecord) -> str:
        """Save the work of a worker that has been ended. Returns a remark if it could not go on the branch."""
        # Before the worker's first turn, and during a move, the worktree holds nothing that the branch lacks.
        if record.based is None or record.stage == "setup":
            return ""
        self.worktree.unlock()
        try:
            await self.snapshot(await version_of(Git(self._project.root), record.based.base))
        except CcloopError:
            if self.worktree.path.exists():
                return f"; its files are kept in {await self.worktree.set_aside(record.attempt)}"
        return ""

    async def _commit(self, base: Version, parent: str) -> tuple[Version, Change]:
        tree = await self._git("write-tree")
        commit, change = await asyncio.gather(
            self._git.commit_tree(tree, parent, self._message(base)), read_change(self._git, base.commit, tree)
        )
        return Version(commit, tree), change

    async def has_moved_from(self, snapshot: Snapshot) -> bool:
        """Whether the worktree holds work that the snapshot lacks. If so, that is now on the branch too."""
        if await self.state() == (snapshot.head.commit, []):
            return False
        return (await self.snapshot(snapshot.base)).head.tree != snapshot.head.tree

    async def state(self) -> tuple[str, list[str]]:
        """The worktree's commit, and the paths with uncommitted work."""
        options = ("--porcelain=v2", "-z", "--branch", "--no-renames", "--no-ahead-behind", "--untracked-files=normal")
        lines = await self._git.paths("status", *options)
        paths = [line.split(" ", 1 if line[0] == "?" else 8)[-1].rstrip("/") for line in lines if line[0] != "#"]
        return lines[0].removeprefix("# branch.oid "), sorted({*paths} - {*self._that_never_land(paths)})

    async def worker_messages(self, snapshot: Snapshot) -> list[str]:
        """The messages of the worker's own commits, oldest first."""
        own = await _own_messages(self._git, snapshot.base.commit, snapshot.head.commit) if snapshot.has_commits else []
        return self._earlier_messages + own

    async def ignored_files_since(self, began: float) -> list[str]:
        """Files written in ignored paths during the task, outside the folders that tools fill."""
        root = self.worktree.path
        found: list[Path] = []
        for entry in await self._git.paths(
            "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
        ):
            if not entry.endswith("/"):
                found.append(root / entry)
            elif not _is_tool_folder(Path(entry).name):
                for folder, subfolders, names in islice(os.walk(root / entry), 200):
                    subfolders[:] = [name for name in subfolders if not _is_tool_folder(name)]
                    found += [Path(folder, name) for name in names[:200]]
        names = [
            path.relative_to(root).as_posix() for path in found if path.is_file() and path.stat().st_mtime >= began
        ]
        return sorted({*names} - {*self._that_never_land(names)})

    async def set_branch_aside(self, attempt: str) -> str:
        """Give the branch a name that no later try at the task will start from."""
        name = f"{self.branch}-{attempt[:6]}{ASIDE_ENDING}"
        # Not `git branch -M`: two of those at once share a temporary file.
        git, old = Git(self._project.root), self._ref
        await git(
            "update-ref", "--stdin", stdin=f"update refs/heads/{name} {await git('rev-parse', old)}\ndelete {old}\n"
        )
        return name

    async def shelve(self, attempt: str, start_over: bool) -> str:
        """Free the branch of a task that has not landed. Returns where its work is; empty if it never had a branch."""
        await self.let_go(delete_branch=False)
        if not await Git(self._project.root).resolve(self._ref):
            return ""
        return await self.set_branch_aside(attempt) if start_over else self.branch

    async def let_go(self, delete_branch: bool) -> None:
        """Free the branch, so that the user can check it out, or delete it."""
        if self.worktree.exists:
            if commit := self._project.read_ref(self._ref):
                write_atomically(self.worktree.git_dir / "HEAD", f"{commit}\n")
            else:
                await self._git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")
        if delete_branch:
            await Git(self._project.root).attempt("update-ref", "-d", self._ref)


async def _own_messages(git: Git, base: str, head: str) -> list[str]:
    others = ("--invert-grep", f"--grep=^{_BASE_TRAILER}: ", "--first-parent", "--no-merges", "--no-show-signature")
    return await git.paths("log", "-z", "--reverse", "--format=%B", *others, head, f"^{base}")


def _is_tool_folder(name: str) -> bool:
    return name.startswith(".") or name in _TOOL_FOLDERS
