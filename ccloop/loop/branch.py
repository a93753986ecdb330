"""The user's branch and checkout: the only code that changes them. It never forces, stashes or discards."""

import asyncio
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ccloop.errors import CcloopError
from ccloop.loop.merging import Version, version_of
from ccloop.loop.message import ATTEMPT_TRAILER
from ccloop.system.bell import uninterrupted
from ccloop.system.files import read_text, write_atomically
from ccloop.system.git import Git
from ccloop.system.other_gits import drop_stale_locks, wait_for_git
from ccloop.system.project import Project
from ccloop.system.text import last_lines, one_line
from ccloop.system.worktree import unfinished_operation


class Obstacle(CcloopError):
    """The branch cannot move now, for a reason that the user can remove. Nothing was changed."""

    def __init__(self, reason: str, for_this_change: bool = False) -> None:
        super().__init__(reason)
        self.for_this_change = for_this_change


class UserBranch:
    def __init__(self, project: Project, name: str, todo_path: Path) -> None:
        self.name = name
        self.ref = f"refs/heads/{name}"
        self.git = Git(project.root)
        todo = todo_path.resolve()
        # None for a todo outside the repository.
        self.todo = todo.relative_to(project.root).as_posix() if todo.is_relative_to(project.root) else None
        self._project = project
        self._intent = project.state / "advancing"
        self._known: Version | None = None
        # The latest landings, back to the last time that the user moved the branch.
        self._unbroken: list[str] = []
        self._prepared: tuple[tuple[str, bytes], asyncio.Task[tuple[str, str | None]]] | None = None
        self._signs: bool | None = None
        # The last commit made here, with the index entry of its todo.
        self._todo_entry: tuple[str, str] | None = None

    async def tip(self) -> Version:
        if not (self._known and self._is_at(self._known.commit)):
            found = await version_of(self.git, self.ref)
            if not self._known or self._known.commit != found.commit:
                self._known = found
        return self._known

    def _is_at(self, commit: str) -> bool:
        return self._project.read_ref(self.ref) == commit

    def is_untouched_since(self, commit: str) -> bool:
        """Whether only ccloop has moved the branch since it landed `commit`."""
        return commit in self._unbroken and self._is_at(self._unbroken[-1])

    async def has_stored(self, todo_bytes: bytes) -> bool:
        """Whether git holds this version of the todo, and so may be what has put it back."""
        if not self.todo:
            return False
        blob = await self.git("hash-object", "--stdin", f"--path={self.todo}", stdin=todo_bytes)
        return (await self.git.attempt("cat-file", "-e", blob)).ok

    def away(self) -> str | None:
        """Why the checkout, and so the todo file in it, is not the branch's at the moment."""
        if operation := unfinished_operation(self._project.git_dir):
            return f"a {operation} is in progress in your checkout; finish or abort it"
        # With reftable storage, `advance` asks git.
        if not self._project.may_be_on(self.name):
            return f"your checkout is not on {self.name}; `git switch {self.name}` lets the run go on"
        return None

    def prepare(self, tree: str, todo_bytes: bytes) -> None:
        """Begin the slow part of a `commit` that is likely to come."""
        if self.todo and not (self._prepared and self._prepared[0] == (tree, todo_bytes)):
            preparing = asyncio.create_task(self._with_todo(tree, PurePosixPath(self.todo), todo_bytes))
            # A failure matters only to a `commit` that does come.
            preparing.add_done_callback(lambda task: task.cancelled() or task.exception())
            self._prepared = ((tree, todo_bytes), preparing)

    async def commit(self, tree: str, parent: str, message: str, todo_bytes: bytes) -> str:
        """A commit of `tree` in which the todo, if it is tracked, holds `todo_bytes`. No branch moves."""
        entry = None
        if self.todo:
            self.prepare(tree, todo_bytes)
            assert self._prepared
            preparing, self._prepared = self._prepared[1], None
            tree, entry = await preparing
        if self._signs is None:
            self._signs = (await self.git.attempt("config", "--type=bool", "commit.gpgSign")).stdout.strip() == "true"
        made = await self.git.attempt(
            "commit-tree", *(["-S"] if self._signs else []), tree, "-p", parent, stdin=message
        )
        if not made.ok:
            self._signs = None
            raise Obstacle(f"git cannot make the commit: {one_line(last_lines(made.stderr, 4))}")
        commit = made.stdout.strip()
        self._todo_entry = (commit, entry) if entry else None
        return commit

    async def _with_todo(self, tree: str, todo: PurePosixPath, content: bytes) -> tuple[str, str | None]:
        """Rewrites only the trees above the todo: an index would cost time for every file in the repository."""
        listing, blob = await asyncio.gather(
            self.git.paths(
                "--literal-pathspecs", "ls-tree", "-z", "-t", tree, "--", *(f"{each}/" for each in todo.parents)
            ),
            self.git("hash-object", "-w", "--stdin", f"--path={todo}", stdin=content),
        )
        folders: dict[str, dict[str, str]] = {}
        for line in listing:
            facts, _, path = line.partition("\t")
            folder, _, name = path.rpartition("/")
            folders.setdefault(folder or ".", {})[name] = facts
        mode = folders.get(str(todo.parent), {}).get(todo.name, "").partition(" ")[0]
        if not mode.startswith("100"):
            return tree, None
        facts = f"{mode} blob {blob}"
        for child in (todo, *todo.parents[:-1]):
            entries = folders[str(child.parent)] | {child.name: facts}
            tree = await self.git("mktree", "-z", stdin="".join(f"{each}\t{name}\0" for name, each in entries.items()))
            facts = f"040000 tree {tree}"
        return tree, f"{mode},{blob},{todo}"

    async def advance(self, old: str, new: str, verified_tree: str | None = None) -> None:
        """Fast-forward the branch and the checkout from `old` to `new`, which `commit` made, or raise Obstacle.

        The todo file itself is left alone, for the caller to tick once this has returned.
        """
        reftable = (self._project.common_dir / "reftable").is_dir()
        if reason := self.away():
            raise Obstacle(reason)
        if reftable and await self.git.current_branch() != self.name:
            raise Obstacle(f"your checkout is not on {self.name}")
        if (await self.tip()).commit != old:
            raise Obstacle(f"{self.name} has just moved")
        write_atomically(self._intent, f"{old} {new}")
        output, todo_written = None, self._todo_written()
        if self._todo_entry and self._todo_entry[0] == new:
            # git leaves a file alone, edited or not, when the index already holds its new content.
            output = await self.git.attempt("update-index", "--add", "--cacheinfo", self._todo_entry[1])
        if output is None or output.ok:
            flags = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash")
            output = await uninterrupted(self.git.with_hooks("merge", "-q", *flags, new))
        if self._todo_written() != todo_written:
            # It may be a reset that began during a hook, and is about to take the commit off the branch.
            await wait_for_git(self._project)
        if self._is_at(new) or await self._holds(new):
            self._intent.unlink()
            self._unbroken = [*(self._unbroken if old in self._unbroken[-1:] else ()), new]
            self._known = Version(new, verified_tree) if verified_tree else None
            return
        # git updates the files first and the ref last, which a hook or a lock can refuse.
        await self._step_back(old, new, files_too="ref" in output.stderr and "would be" not in output.stderr)
        changed = await self.git.paths("diff-tree", "-r", "-z", "--name-only", old, new)
        said = one_line(output.stderr.partition("\n\n")[0])[:400]
        clash = await self.in_the_way(changed)
        raise Obstacle(clash or f"git will not move {self.name}: {said}", bool(clash) or "would be" in said)

    def _todo_written(self) -> int | None:
        try:
            return (self._project.root / self.todo).stat().st_mtime_ns if self.todo else None
        except OSError:
            return None

    async def _holds(self, commit: str) -> bool:
        return (await self.git.attempt("merge-base", "--is-ancestor", commit, self.ref)).ok

    async def in_the_way(self, paths: Collection[str]) -> str | None:
        """What keeps a change to `paths` from landing, found without writing anything."""
        if reason := self.away():
            return reason
        status = await self.git.paths("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        if clashes := sorted({line[3:] for line in status}.intersection(paths) - {self.todo}):
            named = ", ".join(clashes[:5])
            return f"you have uncommitted changes to {named}, which the task changes too; commit or undo them"
        return None

    async def _step_back(self, old: str, new: str, files_too: bool) -> None:
        if self.todo:
            await self.git.attempt("--literal-pathspecs", "reset", "-q", "--", self.todo)
        if files_too:
            # A two-way merge: it takes back only files that hold exactly what the landing wrote.
            await self.git.attempt("read-tree", "-m", "-u", new, old)
        self._intent.unlink(missing_ok=True)

    async def mend(self) -> None:
        """Take back an `advance` that a crash cut short, so that the landing can be made again."""
        if not (intent := read_text(self._intent).split()):
            return
        old, new = intent
        locks = [self._project.git_dir / f"{name}.lock" for name in ("index", "HEAD", "ORIG_HEAD")]
        drop_stale_locks(self._project, [*locks, self._project.common_dir / f"{self.ref}.lock"])
        if self.away() or await self._holds(new):
            self._intent.unlink()
            return
        unmoved = (await self.tip()).commit == old
        if unmoved:
            # Files may have been written without the index that records them.
            listing = await self.git.paths("diff-tree", "-r", "-z", "--diff-filter=AM", old, new)
            for facts, path in zip(listing[::2], listing[1::2], strict=True):
                written = await self.git.attempt("hash-object", "--", path)
                if path != self.todo and written.stdout.strip() == facts.split()[3]:
                    await self.git.attempt("update-index", "--add", "--", path)
        await self._step_back(old, new, files_too=unmoved)

    async def find_attempt(self, attempt: str, since: str) -> str | None:
        """The commit on the branch, and not in the history of `since`, with which an attempt landed."""
        wanted = f"--grep={ATTEMPT_TRAILER}: {attempt}"
        return (
            await self.git("rev-list", "-1", "--ignore-missing", "--fixed-strings", wanted, self.ref, f"^{since}")
            or None
        )
