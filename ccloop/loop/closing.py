"""Ending an attempt, however it went, so that no work is lost and no process is left."""

from dataclasses import dataclass
from typing import Literal

from ccloop.journal import SkipCause, TaskEnded
from ccloop.loop.handover import handover_path, leave_handover
from ccloop.loop.job import Job
from ccloop.loop.turn import record_last_spending
from ccloop.loop.workspace import Snapshot
from ccloop.system.files import read_text
from ccloop.system.project import BLOCKED_FILE, TASK_FILE


@dataclass(frozen=True)
class Ending:
    state: Literal["open", "blocked", "skipped"]
    reason: str
    # The next try must not start from this work.
    start_over: bool = False
    skipped_by: SkipCause | None = None


async def close(job: Job, snapshot: Snapshot | None, ending: Ending | None) -> None:
    """Without an ending or a landing, the attempt stays pending, conversation and all, for the next run."""
    context, slot, workspace = job.context, job.slot, job.workspace
    context.seats.leave(job.attempt)
    could_have_worked = slot.pane.alive
    await slot.pane.end()
    record_last_spending(job)
    if job.landed and not job.ticked:
        # It stays pending, so that the next run finds the commit and ticks the box.
        return
    if job.landed and snapshot:
        late = could_have_worked and await workspace.has_moved_from(snapshot)
        event = TaskEnded(job.record.id, "landed", commit=job.landed, diffstat=snapshot.change.diffstat)
        await workspace.let_go(delete_branch=not late)
        if late:
            event.branch = await workspace.set_branch_aside(job.attempt)
            context.notice(
                f"The worker went on after its work had landed; that is kept on {event.branch}.", job.record.id
            )
        if snapshot.withheld:
            context.notice(f"The worker's changes to {', '.join(snapshot.withheld[:5])} were left out.", job.record.id)
        _notice_late_edit(job)
        handover_path(context.charter.project, workspace.branch).unlink(missing_ok=True)
    else:
        remark = await workspace.keep(job.record)
        if ending is None:
            if remark:
                context.notice(f"The task was interrupted{remark}.", job.record.id)
            return
        branch = await workspace.shelve(job.attempt, ending.start_over)
        leave_handover(context.charter.project, job.record, ending.reason)
        event = TaskEnded(
            job.record.id, ending.state, ending.reason + remark, branch=branch, skipped_by=ending.skipped_by
        )
    context.journal.record(event)
    _archive(job)


def _notice_late_edit(job: Job) -> None:
    goal = job.task_file.goal
    job.task_file.take_edit()
    if job.task_file.goal != goal:
        job.context.notice(
            "Your edit of the task came after it had landed. It is kept with the run's logs.", job.record.id
        )


def _archive(job: Job) -> None:
    slot = job.slot
    for path in (slot.user_file(TASK_FILE), slot.worktree.path / BLOCKED_FILE):
        if text := read_text(path):
            job.context.archive(job.record.id, "task.md" if path.name.startswith("task") else path.name, text)
    slot.clear()
