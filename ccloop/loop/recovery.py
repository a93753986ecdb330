"""Taking over from a manager that was killed or interrupted. git and the todo outrank the journal."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import psutil

from ccloop.errors import CcloopError
from ccloop.journal import Journal, Run, TaskEnded, TaskRecord, next_run_dir, run_dirs
from ccloop.loop.board import last_seen
from ccloop.loop.branch import UserBranch
from ccloop.loop.context import Context
from ccloop.loop.handover import handover_path, leave_handover
from ccloop.loop.idle import between_runs
from ccloop.loop.preflight import Charter
from ccloop.loop.slot import Slot, slot_home
from ccloop.loop.task_file import saved_text
from ccloop.loop.workspace import ASIDE_ENDING, Workspace
from ccloop.system.other_gits import drop_stale_locks
from ccloop.system.pane import close_other_panes
from ccloop.system.processes import Family, all_exit, end_all
from ccloop.system.project import BRANCH_PREFIX, Project
from ccloop.system.tmux import Tmux
from ccloop.system.worktree import Worktree
from ccloop.tasks.follow import follow

# How long a git command of the last manager may take to finish by itself.
GIT_GRACE = 20.0


def manager_family(project: Project) -> Family:
    """All that a manager of this checkout has started."""
    return Family(f"{project.key}-manager")


def alive_marker(project: Project) -> Path:
    """Outlasts only a manager that had no chance to tidy up."""
    return project.state / "alive"


async def open_journal(charter: Charter) -> Journal:
    """The last run's journal, if that run is to be carried on; otherwise a new one."""
    runs = run_dirs(charter.project.runs)
    last = Journal(runs[-1], charter.redact) if runs else None
    if last and last.run.started:
        run, started = last.run, last.run.started
        same_work = (started.todo, started.branch) == (charter.todo_name, charter.branch.name)
        if same_work and (run.pending or not run.ended):
            return last
        await _wind_up(charter, last)
        if same_work:
            await _rename_kept_work(charter, run)
    if last:
        last.close()
    return Journal(next_run_dir(charter.project.runs), charter.redact)


async def _rename_kept_work(charter: Charter, last: Run) -> None:
    """A task that was reworded or moved since it was blocked has a new id, and its branch takes that name."""
    kept = [task for task in last.tasks.values() if task.branch and not task.branch.endswith(ASIDE_ENDING)]
    earlier = last_seen(charter.project.state, last.todo_digest) if kept else None
    followed = follow(earlier, charter.todo) if earlier else {}
    for task in kept:
        name = charter.branch_for(followed[task.id]) if task.id in followed else task.branch
        if name != task.branch and (await charter.branch.git.attempt("branch", "-m", task.branch, name)).ok:
            with contextlib.suppress(FileNotFoundError):
                handover_path(charter.project, task.branch).replace(handover_path(charter.project, name))


async def _wind_up(charter: Charter, journal: Journal) -> None:
    """Put the pending tasks of another list, or another branch, on their branches, to free their slots."""
    assert journal.run.started
    project, started = charter.project, journal.run.started
    if not journal.run.pending:
        return
    await end_strays(project, spared=[])
    branch = UserBranch(project, started.branch, project.root / started.todo)
    await branch.mend()
    for record in journal.run.pending:
        if await landed_commit(branch, record):
            raise CcloopError(
                f"The last run was cut short as it landed {record.id} of {started.todo}. To finish that first, "
                f"run `ccloop start {started.todo}` on {started.branch}."
            )
    for record in journal.run.pending:
        await put_back(charter, branch, journal, record, "another list was started")


async def landed_commit(branch: UserBranch, record: TaskRecord) -> str | None:
    if record.based and await branch.git.resolve(branch.ref):
        return await branch.find_attempt(record.attempt, record.based.base)
    return None


async def end_strays(project: Project, spared: list[str]) -> None:
    """End what the last manager left running, but for the workers that are taken over."""
    family = manager_family(project)
    # A git that was moving a branch is left to finish: that is how a landing stays whole.
    writing = []
    for process in family.members(spared=spared):
        with contextlib.suppress(psutil.Error):
            if process.name() == "git":
                writing.append(process)
    await all_exit(writing, GIT_GRACE)
    await end_all(lambda: family.members(spared=spared))
    branches = project.common_dir / "refs/heads" / BRANCH_PREFIX
    drop_stale_locks(project, [*branches.rglob("*.lock"), project.common_dir / "packed-refs.lock"])


async def end_leftovers(project: Project) -> bool:
    """With no manager alive, end the workers and the tmux server of one that crashed. False if there was none."""
    if not alive_marker(project).exists():
        return False
    async with between_runs(project):
        await end_strays(project, spared=[])
        await Tmux(project.socket).close()
        alive_marker(project).unlink(missing_ok=True)
    return True


async def put_back(
    charter: Charter, branch: UserBranch, journal: Journal, record: TaskRecord, reason: str, start_over: bool = False
) -> None:
    """End a pending attempt that this run will not take up. Its work goes to its branch."""
    workspace = _workspace(charter, branch, record)
    reason += await workspace.keep(record)
    kept = await workspace.shelve(record.attempt, start_over)
    leave_handover(charter.project, record, reason)
    journal.record(TaskEnded(record.id, "open", reason, branch=kept))


def _workspace(charter: Charter, branch: UserBranch, record: TaskRecord) -> Workspace:
    worktree = Worktree(charter.project, record.slot)
    return Workspace(charter.project, worktree, record.branch, record.title, branch.todo, charter.copies)


async def recover(context: Context, tmux: Tmux, slot_for: Callable[[int], Slot], crashed: bool) -> list[TaskRecord]:
    """Settle what the last manager left. Returns the pending tasks that this one should carry on with, oldest first."""
    charter, journal = context.charter, context.journal
    branch = charter.branch
    pending = sorted(journal.run.pending, key=lambda record: record.started_at or 0)
    if crashed:
        adopted = [slot.pane for record in pending if await (slot := slot_for(record.slot)).pane.adopt()]
        await end_strays(charter.project, [pane.mark for pane in adopted if pane.mark])
        await close_other_panes(tmux, [pane.id for pane in adopted if pane.id])
    await branch.mend()
    carried_on: list[TaskRecord] = []
    for record in pending:
        slot, task = slot_for(record.slot), context.board.task_of(record)
        commit = await landed_commit(branch, record)
        needs = set() if commit else await _still_needed(branch, record)
        if commit:
            await slot.pane.end()
            await context.board.tick(record)
            await _workspace(charter, branch, record).let_go(delete_branch=True)
            journal.record(TaskEnded(record.id, "landed", commit=commit))
            context.pusher.soon()
        elif not needs <= {each.attempt for each in carried_on}:
            await slot.pane.end()
            await put_back(
                charter, branch, journal, record, "the task that it was built on did not land", start_over=True
            )
        elif task is None or not context.board.wants(task):
            await slot.pane.end()
            await put_back(charter, branch, journal, record, "it is no longer among the tasks to do")
        elif record.based is None or saved_text(slot.home) is None:
            await put_back(charter, branch, journal, record, "its worker had not begun")
        else:
            context.queue.needs[record.attempt] = needs
            if record.based.built_on:
                # Whether that work was revised in the meantime is not known.
                context.queue.outdated.add(record.attempt)
            carried_on.append(record)
    await _clear_idle_slots(
        context, slot_for, {record.slot for record in carried_on}, {record.slot for record in pending}
    )
    await context.queue.refresh()
    return carried_on


async def _still_needed(branch: UserBranch, record: TaskRecord) -> set[str]:
    based = record.based
    return {each for each in based.built_on if not await branch.find_attempt(each, based.base)} if based else set()


async def _clear_idle_slots(
    context: Context, slot_for: Callable[[int], Slot], busy: set[int], settled: set[int]
) -> None:
    """A slot that holds a task which no journal knows, say after `rm -r logs`, may hold the only copy of its work."""
    for home in slot_home(context.charter.project, 0).parent.glob("*/task.json"):
        slot = slot_for(int(home.parent.name))
        if slot.number in busy:
            continue
        worktree = slot.worktree
        if slot.number not in settled and worktree.exists and await _has_own_changes(context, slot):
            context.notice(
                f"Uncommitted work of an earlier run is kept in {await worktree.set_aside(os.urandom(4).hex())}."
            )
        slot.clear()


async def _has_own_changes(context: Context, slot: Slot) -> bool:
    workspace = Workspace(
        context.charter.project, slot.worktree, "", "", context.charter.branch.todo, context.charter.copies
    )
    return bool((await workspace.state())[1])
