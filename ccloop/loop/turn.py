"""Seeing a worker through to its signal, whatever it does on the way."""

import time
from typing import Literal

import msgspec

from ccloop.agents.base import Report
from ccloop.journal import Spent, Usage
from ccloop.loop.failures import Blocked, Halt
from ccloop.loop.holds import PASSING_FAULTS
from ccloop.loop.job import Job
from ccloop.loop.task_file import difference
from ccloop.system.files import read_text, write_atomically
from ccloop.system.text import last_lines, one_line

MAX_NUDGES = 3
MAX_RESTARTS = 2
MAX_TIMEOUTS = 1
# A worker that has not begun after this long has its screen read for a dialog; without one, it is started again.
DIALOG_SECONDS = 1.5
START_SECONDS = 60.0

_SIGNAL = "When the task is done, run `touch logs/.claude_done` and end your turn."
BEGIN = f"Read work/task.md and do the task that it describes. {_SIGNAL}"
BEGIN_WITH_ADVICE = f"Read work/task.md, then work/review.md, and do the task. {_SIGNAL}"
FIX = f"Your work did not pass. Read work/review.md and deal with it. {_SIGNAL}"
EDITED = f"The user has edited work/task.md. Read it again and follow it as it now stands. {_SIGNAL}"
CARRY_ON = f"You were interrupted. Carry on with work/task.md, and with work/review.md if it exists. {_SIGNAL}"
_NUDGE = f"You gave no done signal. Finish work/task.md, or write why you cannot to work/blocked.md. {_SIGNAL}"

_Ending = Literal["ended", "overstayed", "silent", "timeout"]


def record_last_spending(job: Job) -> None:
    """A worker's cost lags behind its tokens. What has not come in by the end is unknown."""
    usage = job.worker.report().usage
    _record_spending(job, usage)
    if job.record.based and job.record.stage != "setup" and usage.cost_usd is None:
        job.context.journal.record(Spent(job.record.id, job.agent.name, Usage(None if usage.tokens is None else 0)))


def _record_spending(job: Job, usage: Usage) -> None:
    """Journal what a worker's running total has grown by."""
    path = job.slot.home / "spent.json"
    saved = read_text(path)
    before = msgspec.json.decode(saved, type=Usage) if saved else Usage()
    tokens, cost = (usage.tokens or 0) - (before.tokens or 0), (usage.cost_usd or 0) - (before.cost_usd or 0)
    if tokens > 0 or cost > 0:
        grown = Usage(max(tokens, 0), max(cost, 0) if job.agent.reports_cost else None)
        total = Usage((before.tokens or 0) + max(tokens, 0), (before.cost_usd or 0) + max(cost, 0))
        write_atomically(path, msgspec.json.encode(total))
        job.context.journal.record(Spent(job.record.id, job.agent.name, grown))


class Turn:
    def __init__(self, job: Job) -> None:
        self._job = job

    async def until_signal(self, message: str | None) -> Report:
        """Give the worker `message`, or join the turn that it is in, and return once it has signalled and is still."""
        job, slot, holds = self._job, self._job.slot, self._job.context.holds
        nudges = restarts = timeouts = user_messages = 0
        while True:
            if message:
                await self._tell(message)
            joined, message = message is None, None
            ending, report = await self._follow()
            if ending != "ended" or not slot.pane.alive:
                screen = "" if slot.signalled else await slot.pane.screen()
                await slot.pane.end()
                job.workspace.worktree.unlock()
            if ending == "overstayed":
                text = "The worker was still running after its signal, and was ended. What it had written is checked."
                job.context.notice(text, job.record.id)
            if not report.fault:
                holds.recovered(job.agent.name)
            if (question := slot.question) is not None:
                raise Blocked(f"the worker asks: {question[:4000]}")
            if unheard := job.worker.take_unheard():
                slot.clear_signal()
                message = unheard.partition("\n")[0]
            if report.fault and report.fault.kind in PASSING_FAULTS and not slot.signalled:
                # Meanwhile another agent can work.
                job.context.seats.leave(job.attempt)
                await holds.sit_out(job.record, job.agent.name, report.fault)
                await job.context.seats.take(job.attempt)
                message = message or CARRY_ON
            elif slot.signalled:
                return report
            elif ending == "ended" and report.phase == "idle" and not report.fault:
                if report.user_messages > user_messages:
                    # It has been talking with the user, not idling.
                    nudges, user_messages = 0, report.user_messages
                nudges += not (message or joined)
                if nudges > MAX_NUDGES:
                    said = one_line(report.last_message)[-600:]
                    raise Blocked(f"the worker ended its turn {nudges} times without signalling. It last said: {said}")
                message = message or _NUDGE
            else:
                timeouts += ending == "timeout"
                restarts += not (joined and ending == "ended")
                trouble = self._trouble(ending, report)
                if restarts > MAX_RESTARTS or timeouts > MAX_TIMEOUTS:
                    screen = await slot.pane.screen() if slot.pane.alive else screen
                    raise Blocked(f"{trouble}, in {restarts} tries. The end of its output:\n{last_lines(screen, 15)}")
                job.context.notice(f"{trouble.capitalize()}; starting it again.", job.record.id)
                message = message or CARRY_ON

    def _trouble(self, ending: _Ending, report: Report) -> str:
        if ending == "timeout":
            return f"the worker hit the timeout of {self._job.context.charter.settings.timeout:g} s"
        if ending == "silent":
            return "the worker gave no sign of starting"
        said = f" ({one_line(report.fault.message)[:300]})" if report.fault else ""
        return f"the worker crashed or exited without signalling{said}"

    async def _tell(self, message: str) -> None:
        job = self._job
        await job.context.holds.until_free(job.record, job.agent.name)
        goal = job.current_goal()
        if message == EDITED:
            job.told_goal = goal
        job.task_file.restore_workers_copy()
        if job.worker.report().phase in ("idle", "gone"):
            await job.worker.tell(message, job.cycle)
        elif message != CARRY_ON:
            # The user has typed to it meanwhile.
            job.worker.steer(message)

    async def _follow(self) -> tuple[_Ending, Report]:
        job, slot, holds = self._job, self._job.slot, self._job.context.holds
        timeout = job.context.charter.settings.timeout
        began = time.monotonic()
        signalled_at = None
        while True:
            self._pass_on_edits()
            report = job.worker.report()
            _record_spending(job, report.usage)
            now = time.monotonic()
            if report.phase == "starting" and not slot.signalled:
                if not await self._start_up():
                    return "silent", report
                began = time.monotonic()
                continue
            job.context.on_underway()
            asking = f"the worker needs you ({report.detail}); run `ccloop attach`" if report.phase == "asking" else ""
            holds.show(job.record, asking, time.time() + began + timeout - now, needs_user=True)
            job.enter("working", report.detail if report.phase == "busy" else "")
            if report.phase in ("idle", "gone"):
                return "ended", report
            left = began + timeout - now
            signalled_at = (signalled_at or time.time()) if slot.signalled else None
            if signalled_at:
                left = min(left, max(signalled_at, report.active_at) + job.worker.grace - time.time())
            if left <= 0:
                holds.show(job.record, "")
                return "overstayed" if signalled_at else "timeout", report
            await slot.bell.wait(left)

    async def _start_up(self) -> bool:
        """Wait for a worker's first sign. False if none comes, and no dialog explains that."""
        job, slot = self._job, self._job.slot
        timeout = job.context.charter.settings.timeout

        def started() -> bool:
            return job.worker.report().phase != "starting" or slot.signalled

        give_up = time.monotonic() + min(START_SECONDS, timeout)
        while not await slot.bell.until(started, DIALOG_SECONDS):
            if dialog := job.worker.dialog(await slot.pane.screen()):
                reason = f"{dialog} Run `ccloop attach` to answer it."
                with job.context.holds.shown(job.record, reason, time.time() + timeout, needs_user=True):
                    job.context.on_underway()
                    if not await slot.bell.until(started, timeout):
                        raise Halt("needs_user", dialog)
            elif time.monotonic() >= give_up:
                return started()
        return True

    def _pass_on_edits(self) -> None:
        goal = self._job.current_goal()
        if goal != self._job.told_goal:
            changes = difference(*map(self._job.context.charter.redact, (self._job.told_goal, goal)))
            self._job.told_goal = goal
            self._job.worker.steer(f"{EDITED}\nWhat has changed:\n{changes}")
            self._job.context.notice(
                "The task was edited; the worker and the reviewer get the new text.", self._job.record.id
            )
