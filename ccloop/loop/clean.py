"""ccloop's own leftovers: finding them, telling which hold unlanded work, and removing them."""

import asyncio
import os
import re
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
import psutil

from ccloop.config import load_settings
from ccloop.journal import Journal, Run, TaskEnded, TaskRecord, fold, read_events, run_dirs
from ccloop.loop.handover import Handover, handover_path
from ccloop.loop.history import landed_attempts
from ccloop.loop.idle import between_runs
from ccloop.loop.recovery import end_strays
from ccloop.loop.slot import Slot, slot_home
from ccloop.loop.task_file import saved_text
from ccloop.loop.workspace import Workspace
from ccloop.system.files import read_text
from ccloop.system.git import Git, GitError
from ccloop.system.project import BRANCH_PREFIX, WORKTREE_PREFIX, WORKTREES, Project
from ccloop.system.tmux import Tmux
from ccloop.system.watch import Watch
from ccloop.system.worktree import Worktree

_WORKTREE_NAME = re.compile(
    rf"{WORKTREE_PREFIX}(?P<name>(?P<slot>\d+)|(?P<kept>kept-[0-9a-f]+)|[a-z]+-\d+|temporary-(?P<pid>\d+)-[0-9a-f]+)"
)
_UNREADABLE = "git cannot say what it holds"


@dataclass(frozen=True)
class Leftover:
    kind: str
    name: str
    remove: Callable[[], Awaitable[object]]
    # The work that would be lost with it; only --force removes it then.
    unlanded: str = ""
    # Why not even --force removes it.
    in_use: str = ""

    def goes(self, force: bool) -> bool:
        return not self.in_use and (force or not self.unlanded)


@dataclass(frozen=True)
class _Checkout:
    branch: str
    locked: bool


async def clean(project: Project, remove: bool, force: bool) -> list[Leftover]:
    """All that was found. With `remove`, each one that `goes` is gone."""
    async with between_runs(project):
        leftovers = await _Survey(project).leftovers(force)
        going = [each for each in leftovers if remove and each.goes(force)]
        # Side by side, since deleting a large checkout takes seconds.
        await asyncio.gather(*(each.remove() for each in going if each.kind == "worktree"))
        for leftover in going:
            if leftover.kind != "worktree":
                await leftover.remove()
        folder = project.root / WORKTREES
        if remove and leftovers and folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
            folder.rmdir()
        return leftovers


class _Survey:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._git = Git(project.root)
        self._runs = run_dirs(project.runs)
        self._run = fold(read_events(self._runs[-1])) if self._runs else Run()

    async def leftovers(self, force: bool) -> list[Leftover]:
        """In the order of removal: a branch cannot go while a worktree has it."""
        checkouts = await self._checkouts()
        paths = {*checkouts, *(self._project.root / WORKTREES).glob("*")}
        paths |= {self._project.worktree(task.slot) for task in self._run.pending}
        worktrees = {
            path: found for path in sorted(paths) if (found := await self._worktree(path, checkouts.get(path)))
        }
        staying = {
            each.branch: path
            for path, each in checkouts.items()
            if not (path in worktrees and worktrees[path].goes(force))
        }
        old_runs = [
            Leftover("run", self._shown(folder), partial(asyncio.to_thread, shutil.rmtree, folder))
            for folder in self._runs[:-1]
            if not folder.is_symlink()
        ]
        return [*worktrees.values(), *await self._branches(staying, force), *old_runs]

    def _shown(self, path: Path) -> str:
        return os.path.relpath(path, self._project.root)

    async def _checkouts(self) -> dict[Path, _Checkout]:
        found = {}
        for entry in (await self._git("worktree", "list", "--porcelain", "-z")).split("\0\0"):
            facts = dict(line.partition(" ")[::2] for line in entry.split("\0"))
            if "worktree" in facts:
                path = Path(facts["worktree"])
                # git names the real place, also where .worktrees is a link to it.
                ours = path.parent == (self._project.root / WORKTREES).resolve()
                checkout = _Checkout(facts.get("branch", "").removeprefix("refs/heads/"), "locked" in facts)
                found[self._project.root / WORKTREES / path.name if ours else path] = checkout
        return found

    async def _worktree(self, path: Path, checkout: _Checkout | None) -> Leftover | None:
        match = _WORKTREE_NAME.fullmatch(path.name)
        if not match or path.parent != self._project.root / WORKTREES or path.is_symlink() or path.is_file():
            return None
        if match["kept"] and not checkout:
            remove_files = partial(asyncio.to_thread, shutil.rmtree, path)
            return Leftover("worktree", self._shown(path), remove_files, "it holds work that git could not record")
        if not match["slot"] and (checkout.branch if checkout else not path.joinpath(".git").is_file()):
            return None  # Only slots are ever on a branch, so this one just has a name like ours.
        worktree = Worktree(self._project, match["name"])
        task = next((task for task in self._run.pending if str(task.slot) == match["slot"]), None)
        in_use = ""
        if checkout and checkout.locked:
            in_use = "it is locked"
        elif match["pid"] and psutil.pid_exists(int(match["pid"])):
            in_use = f"process {match['pid']} is using it"
        elif task and self._has_landed(task):
            # Forgetting the attempt would let the task land a second time.
            in_use = f"{task.id} has landed, and `ccloop start` has yet to tick its box"
        unlanded = f"{task.id} is under way in it" if task else await self._unsaved(worktree) if match["slot"] else ""
        remove = partial(self._remove_worktree, worktree, int(match["slot"] or 0), task)
        return Leftover("worktree", self._shown(path), remove, unlanded, in_use)

    def _has_landed(self, task: TaskRecord) -> bool:
        started = self._run.started
        if not (started and task.based):
            return False
        return task.attempt in (landed_attempts(self._project, started.branch, task.based.base) or {})

    async def _unsaved(self, worktree: Worktree) -> str:
        """What a slot holds that is nowhere else."""
        if not worktree.exists:
            return _UNREADABLE if worktree.path.is_dir() and any(worktree.path.iterdir()) else ""
        todo = self._run.started.todo if self._run.started else None
        copies = load_settings(self._project.root).copy
        try:
            if (await Workspace(self._project, worktree, "", "", todo, copies).state())[1]:
                return "it has uncommitted changes"
        except GitError:
            return _UNREADABLE
        # ccloop leaves a slot at its own last commit for a task, which has landed since, or is on the task's branch.
        alone = await worktree.git.attempt(
            "rev-list", "-1", "--format=%B", "HEAD", "--not", "--branches", "--tags", "--"
        )
        return "it has commits that are on no branch" if alone.stdout and "\nCcloop-Base: " not in alone.stdout else ""

    async def _remove_worktree(self, worktree: Worktree, slot_number: int, task: TaskRecord | None) -> None:
        home = slot_home(self._project, slot_number)
        if task or saved_text(home):
            # Workers, and their tmux server, outlive a manager that was killed.
            tmux = Tmux(self._project.socket)
            await end_strays(self._project, spared=[])
            await tmux.close()
            with Watch(self._project.root) as watch:
                Slot(self._project, slot_number, tmux, watch, beside_manager=False).clear()
        shutil.rmtree(home, ignore_errors=True)
        if task:
            journal = Journal(self._runs[-1])
            journal.record(TaskEnded(task.id, "open", "its work was removed by `ccloop clean`"))
            journal.close()
        await worktree.remove()
        # With its folder gone already, only git's record of it is left.
        await self._git.attempt("worktree", "remove", "--force", str(worktree.path))

    async def _branches(self, staying: dict[str, Path], force: bool) -> list[Leftover]:
        homes = {await self._git.current_branch(), self._run.started.branch if self._run.started else None}
        tips = [tip for name in homes if name and (tip := await self._git.resolve(f"refs/heads/{name}"))]
        listing = ("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{BRANCH_PREFIX}")
        merged = set((await self._git(*listing, *(f"--merged={tip}" for tip in tips))).split()) if tips else set()
        pending = {task.branch: task for task in self._run.pending}
        found = []
        for name in (await self._git(*listing)).split():
            if name in homes:
                continue
            unlanded = ""
            if name in pending:
                unlanded = f"{pending[name].id} is under way on it"
            elif name not in merged and not await self._adds_nothing(name, tips):
                unlanded = "it has changes that have not landed"
            elif self._holds_an_edit(name):
                unlanded = "your edit of its task is kept with it, for the next try"
            # Without --force, the unlanded work is the better reason to give.
            held = name in staying and (force or not unlanded)
            in_use = f"it is checked out in {self._shown(staying[name])}" if held else ""
            found.append(Leftover("branch", name, partial(self._remove_branch, name), unlanded, in_use))
        return found

    def _holds_an_edit(self, branch: str) -> bool:
        saved = read_text(handover_path(self._project, branch))
        return bool(saved and msgspec.json.decode(saved, type=Handover).text)

    async def _remove_branch(self, name: str) -> None:
        await self._git("branch", "-qD", name)
        handover_path(self._project, name).unlink(missing_ok=True)

    async def _adds_nothing(self, branch: str, tips: list[str]) -> bool:
        """A task lands as a new commit, so its branch is never an ancestor; but merging it would change nothing."""
        for tip in tips:
            merge = await self._git.attempt("merge-tree", "--write-tree", tip, f"refs/heads/{branch}")
            if merge.ok and merge.stdout.strip() == await self._git.resolve(f"{tip}^{{tree}}"):
                return True
        return False
