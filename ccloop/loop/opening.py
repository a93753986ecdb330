"""Getting a task ready for its worker: anew, from the branch of an earlier try, or where a crash left it."""

import os
from collections.abc import Collection
from functools import partial
from itertools import count

from ccloop.agents.base import Desk
from ccloop.journal import Based, TaskRecord, TaskStarted
from ccloop.loop import turn
from ccloop.loop.context import Context
from ccloop.loop.failures import Halt
from ccloop.loop.handover import Handover, read_handover
from ccloop.loop.job import Job, first_text
from ccloop.loop.merging import Version, version_of
from ccloop.loop.slot import Slot
from ccloop.loop.task_file import TaskFile, saved_text
from ccloop.loop.workspace import ASIDE_ENDING, KeptWork, Workspace, kept_work
from ccloop.system.environment import worktree_environment
from ccloop.system.files import read_text
from ccloop.system.project import REVIEW_FILE, TASK_FILE
from ccloop.system.text import last_lines, one_line
from ccloop.tasks.follow import same_task
from ccloop.tasks.model import Task

_TRIED_BEFORE = (
    "# This task was tried before\n\nThe worktree holds that work; `git show` has it. Build on it or replace it."
)


def begin_attempt(context: Context, task: Task, needs: set[str], others: Collection[Job]) -> TaskRecord:
    """Give the task a seat, and a slot and a branch that none of the `others` has."""
    record, attempt = context.journal.run.tasks[task.id], os.urandom(8).hex()
    taken = {each.slot.number for each in others}
    slot = next(number for number in count(1) if number not in taken)
    own_branch = context.charter.branch_for(task.id)
    # A task that was reworded after it was blocked has a new id, and its work is under the old one.
    branch = record.branch if record.branch and not record.branch.endswith(ASIDE_ENDING) else own_branch
    if any(each.workspace.branch == branch for each in others):
        branch = f"{own_branch}-{attempt[:6]}"
    context.journal.record(TaskStarted(task.id, attempt, slot, branch, context.assistant.worker_for(task).name))
    context.queue.needs[attempt] = needs
    context.seats.claim(attempt)
    return record


def new_job(context: Context, record: TaskRecord, task: Task, slot: Slot) -> Job:
    charter = context.charter
    root, settings = charter.project.root, charter.settings
    agent = context.assistant.worker_for(task)
    if agent.name != record.agent:
        # The settings have changed since a crash, and one agent cannot take over another's conversation.
        slot.clear_agent_home()
    env = context.environment(record.id, slot.number)
    desk = Desk(
        root,
        slot.worktree.path,
        slot.agent_home,
        slot.pane,
        worktree_environment(root, slot.worktree.path, env),
        settings.permissions,
        charter.verify_for(task),
        root / settings.mcp_config if settings.mcp_config else None,
    )
    slot.pane.title = charter.redact(f"{record.id} {task.title}")
    text = saved_text(slot.home) or first_text(context, task, "")
    return Job(
        context,
        record,
        task,
        slot,
        Workspace(
            charter.project,
            slot.worktree,
            record.branch,
            charter.redact(task.title),
            charter.branch.todo,
            charter.copies,
        ),
        agent,
        agent.worker(desk),
        charter.panel_for(agent),
        TaskFile(slot, record.attempt, text, charter.redact, partial(_set_aside, context, record, slot)),
        env,
        record.attempt,
        record.cycle,
    )


def _set_aside(context: Context, record: TaskRecord, slot: Slot, text: str) -> None:
    kept = context.archive(record.id, "set-aside.md", text)
    name = slot.user_file(TASK_FILE).relative_to(context.charter.project.root)
    context.notice(
        f"A save of {name} was for an earlier task, so it is not obeyed. It was set aside as {kept}.", record.id
    )


async def open_task(job: Job) -> tuple[Version, str | None]:
    """The base of the task's change, and what to tell the worker: nothing, if it is to be found as it is."""
    based, git = job.record.based, job.context.charter.branch.git
    if based is None:
        return await _open_anew(job)
    base = await version_of(git, based.base)
    interrupted_move = job.record.stage == "setup"
    if interrupted_move or not job.slot.worktree.exists:
        await job.slot.pane.end()
        if not interrupted_move and job.slot.worktree.path.exists():
            kept = await job.slot.worktree.set_aside(job.attempt)
            job.context.notice(f"Its worktree was damaged or moved; the files are kept in {kept}.", job.record.id)
        head = None if interrupted_move else await git.resolve(f"refs/heads/{job.workspace.branch}")
        await move_to(job, base, head or based.head)
        job.task_file.publish()
        return base, turn.CARRY_ON
    if not job.slot.pane.alive:
        job.slot.worktree.unlock()
    job.task_file.publish()
    return base, None


async def _open_anew(job: Job) -> tuple[Version, str]:
    context, slot, queue = job.context, job.slot, job.context.queue
    if stray := read_text(slot.user_file(TASK_FILE)):
        _set_aside(context, job.record, slot, stray)
    await slot.pane.end()
    slot.clear()
    base = await queue.base_for(job.attempt)
    if base is None:
        context.seats.leave(job.attempt)
        job.wait_in_queue()
        await context.bell.until(lambda: not queue.needs[job.attempt])
        base = await queue.refresh()
    prepared = await context.assistant.prepare(job.task, context.board.todo.context(job.task.id), base.commit)
    job.task_file.content = first_text(context, job.task, prepared.brief)
    head, advice = base.commit, [prepared.advice]
    handover = read_handover(context.charter.project, job.workspace.branch, job.record.title)
    if handover and handover.text:
        job.task_file.content = handover.text
    if kept := await _earlier_try(job, base, handover):
        head, conflicts = await job.workspace.carried(kept.base, kept.head, base)
        why = f"It ended because {handover.reason}\n\n{handover.feedback}".rstrip() if handover else ""
        advice += [_TRIED_BEFORE, why, conflicts]
    elif queue.needs[job.attempt]:
        head = await job.workspace.marked_start(base)
    await move_to(job, base, head)
    job.task_file.publish()
    job.told_goal = job.task_file.goal
    if any(advice):
        slot.publish(REVIEW_FILE, context.charter.redact("\n\n".join(filter(None, advice))) + "\n")
    context.checks.warm_up(base.commit, job.env, bool(context.charter.verify_for(job.task)), bool(job.panel.names))
    return base, turn.BEGIN_WITH_ADVICE if any(advice) else turn.BEGIN


async def _earlier_try(job: Job, base: Version, handover: Handover | None) -> KeptWork | None:
    branch = job.workspace.branch
    kept = await kept_work(job.context.charter.project, branch, base.commit)
    if kept and kept.title is not None and not same_task(kept.title, job.workspace.title):
        # The id now belongs to another task.
        aside = await job.workspace.set_branch_aside(job.attempt)
        job.context.notice(f"{branch} held work on another task ({kept.title}); that is now on {aside}.", job.record.id)
        return None
    for attempt in set(handover.built_on if handover else ()) - job.context.queue.needs[job.attempt]:
        if kept and not await job.context.charter.branch.find_attempt(attempt, kept.base):
            aside = await job.workspace.set_branch_aside(job.attempt)
            job.context.notice(
                f"Its last try was built on work that did not land, and is now on {aside}.", job.record.id
            )
            return None
    return kept


async def move_to(job: Job, base: Version, head: str) -> None:
    """Put the task's branch and worktree at `head`. The journal hears of it first, so recovery can finish it."""
    context, worktree = job.context, job.slot.worktree
    if base == context.queue.tip:
        context.queue.outdated.discard(job.attempt)
    context.journal.record(Based(job.record.id, base.commit, head, sorted(context.queue.needs[job.attempt])))
    await worktree.reset(head, job.workspace.branch)
    env = worktree_environment(context.charter.project.root, worktree.path, job.env)
    failed = await context.provisions.supply(worktree, env)
    # With a task's change in the worktree, the fault may be that task's, and its worker can mend it.
    if failed and head == context.queue.tip.commit:
        log = context.archive(job.record.id, "setup.log", failed.stdout)
        how = "did not end in time" if failed.timed_out else f"failed with exit status {failed.status}"
        said = one_line(last_lines(failed.stdout, 3))[-300:]
        raise Halt("setup_failed", f"`setup` {how} ({said}). Its output is in {log}. Correct `setup` in ccloop.toml.")
