"""The manager: starts what is ready, obeys the user, applies the brakes, and otherwise sleeps."""

import asyncio
import time
from collections.abc import Callable

from ccloop.journal import Event, Notice, Paused, Resumed, RunEnded, Spent, TaskEnded, TaskRecord
from ccloop.loop.attempt import Attempt
from ccloop.loop.brakes import Brakes
from ccloop.loop.budget import Budget
from ccloop.loop.closing import Ending
from ccloop.loop.context import Context
from ccloop.loop.failures import Halt
from ccloop.loop.holds import LONGEST_WAIT
from ccloop.loop.opening import begin_attempt, new_job
from ccloop.loop.requests import STOPPING, Request, take_requests
from ccloop.loop.schedule import Schedule
from ccloop.loop.slot import Slot
from ccloop.system.bell import unless
from ccloop.tasks.model import Task

_BY_COMMAND = "by `ccloop skip`"


class Manager:
    def __init__(self, context: Context, slot_for: Callable[[int], Slot], budget: Budget) -> None:
        self._context = context
        self._slot_for = slot_for
        self._budget = budget
        self._brakes = Brakes(context.charter.options.max_tasks)
        self._run = context.journal.run
        self._schedule = Schedule(context)
        self._attempts: list[Attempt] = []
        # The todo's edition at which dependants were last settled; None when a task's fate has changed since.
        self._settled: int | None = None
        # Why the run is ending, and whether tasks under way are cut short.
        self._halt: Halt | None = None
        self._at_once = False
        context.journal.listeners.append(self._on_event)

    def stop(self, halt: Halt, at_once: bool) -> None:
        if self._halt is None or (at_once and not self._at_once):
            self._halt = halt
        self._at_once |= at_once
        self._context.bell.ring()

    async def run(self, carried_on: list[TaskRecord]) -> RunEnded:
        context = self._context
        try:
            for record in carried_on:
                task = context.board.task_of(record)
                assert task
                if record.stage in ("setup", "working"):
                    context.seats.claim(record.attempt)
                self._launch(record, task)
            while await self._work_through_list() and await self._wrap_up():
                pass
        finally:
            for attempt in self._attempts:
                attempt.dismiss(None)
            await asyncio.gather(*(attempt.running for attempt in self._attempts), return_exceptions=True)
        return self._outcome()

    async def _work_through_list(self) -> bool:
        """Until nothing is under way and nothing can start. True if every task has landed."""
        context = self._context
        while True:
            await self._obey_requests()
            self._reap()
            self._follow_the_list()
            self._apply_brakes()
            self._start_what_is_ready()
            if not self._attempts and (self._halt or not self._has_more_to_do()):
                return not self._halt and not self._unfinished()
            # The end of a merge or a rebase raises no event that is watched.
            await context.bell.wait(2 if context.board.problem and not self._attempts else None)

    async def _wrap_up(self) -> bool:
        """True if that has added tasks."""
        context, board = self._context, self._context.board
        await unless(context.assistant.wrap_up((await context.queue.refresh()).commit), self.until_stopped())
        await context.bell.until(lambda: board.is_current() or board.problem)
        return not self._halt and bool(self._schedule.waiting())

    async def until_stopped(self, grace: float = 0) -> None:
        """Obey requests while something else is awaited, until `grace` seconds after one to stop at once."""
        await self._obey_requests()
        while not self._at_once:
            await self._context.bell.wait()
            await self._obey_requests()
        await asyncio.sleep(grace)

    async def _obey_requests(self) -> None:
        for request in take_requests(self._context.charter.project):
            self._obey(request)
            if request.action == "skip":
                # The command returns when the task has been skipped, not just told so.
                closing = [each.running for each in self._attempts if each.job.record.id == request.task]
                await asyncio.gather(*closing, return_exceptions=True)

    def _has_more_to_do(self) -> bool:
        board = self._context.board
        return bool(self._schedule.waiting()) or not (board.is_current() or board.problem)

    def _unfinished(self) -> list[TaskRecord]:
        board = self._context.board
        return [each for each in self._run.tasks.values() if (task := board.task_of(each)) and board.wants(task)]

    def _reap(self) -> None:
        for attempt in [each for each in self._attempts if each.running.done()]:
            self._attempts.remove(attempt)
            self._context.queue.forget(attempt.job.attempt)
            self._brakes.count_end(attempt.job.attempt)
            attempt.running.result()
            if attempt.job.landed and not attempt.job.ticked and not attempt.halt:
                self.stop(Halt("needs_user", f"{attempt.job.record.id} has landed, but is not ticked."), at_once=True)
            elif attempt.halt:
                self.stop(attempt.halt, at_once=True)
            elif not self._at_once:
                # What was built on it holds its code, and may have copied it.
                why = f"it was built on {attempt.job.record.id}, which did not land"
                for other in self._attempts:
                    if attempt.job.attempt in self._context.queue.needs[other.job.attempt]:
                        other.dismiss(Ending("open", why, start_over=True))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Spent):
            self._context.bell.ring()
        elif isinstance(event, TaskEnded):
            for attempt in self._attempts:
                if event.state == "blocked" and attempt.job.record.id == event.task:
                    self._brakes.count_blocked(attempt.job.attempt)
            if event.state != "landed":
                self._settled = None

    def _obey(self, request: Request) -> None:
        context = self._context
        record = self._run.tasks.get(request.task)
        match request.action:
            case "pause":
                context.journal.record(Paused("by `ccloop pause`; `ccloop resume` goes on"))
            case "resume":
                context.holds.resume()
            case "stop" | "stop-now":
                self.stop(Halt("stopped", "`ccloop stop` was run."), at_once=request.action == "stop-now")
                if request.action == "stop":
                    context.journal.record(Notice("Stopping once the tasks under way have ended.", topic=STOPPING))
            case "skip" if record and record.attempt:
                for attempt in self._attempts:
                    if attempt.job.record is record:
                        attempt.dismiss(Ending("skipped", _BY_COMMAND, skipped_by="command"))
            case "skip" if record and record.state != "landed":
                skip = TaskEnded(record.id, "skipped", _BY_COMMAND, branch=record.branch, skipped_by="command")
                context.journal.record(skip)
            case "retry" if record and record.state in ("blocked", "skipped"):
                self._brakes.forgive_blocked()
                context.journal.record(TaskEnded(record.id, "open", branch=record.branch))

    def _follow_the_list(self) -> None:
        board = self._context.board
        if self._settled == board.edition:
            return
        for attempt in self._attempts:
            task = board.task_of(attempt.job.record)
            if not attempt.job.landed and (task is None or not board.wants(task)):
                what = (
                    "removed it from the todo" if task is None else "ticked it" if task.done else "marked it `run: no`"
                )
                attempt.dismiss(Ending("skipped", f"you {what}", skipped_by="todo"))
            attempt.job.slot.bell.ring()
        for record in self._unfinished():
            if record.state == "skipped" and record.skipped_by == "todo":
                self._context.journal.record(TaskEnded(record.id, "open", branch=record.branch))
        self._schedule.settle_dependants()
        self._settled = board.edition

    def _apply_brakes(self) -> None:
        if overspent := self._budget.run_overspent(self._run.spent):
            self.stop(overspent, at_once=True)
        if (too_many := self._brakes.too_many_blocked()) and self._schedule.waiting():
            self.stop(too_many, at_once=False)
        if reached := self._brakes.max_tasks_reached():
            self.stop(reached, at_once=False)
        # A stop does not sit out a usage limit or wait for the user.
        if self._halt and all(each.job.record.waiting or each.job.record.stage == "queued" for each in self._attempts):
            self._at_once |= any(each.job.record.waiting for each in self._attempts)
        for attempt in self._attempts:
            if reason := self._budget.task_overspent(attempt.job.record, attempt.cost_before):
                attempt.dismiss(Ending("blocked", reason))
            elif self._at_once:
                attempt.dismiss(None)

    def _start_what_is_ready(self) -> None:
        context, charter = self._context, self._context.charter
        while not self._halt and context.seats.free and len(self._attempts) < charter.slots:
            if not self._brakes.allow_another or not self._todo_is_usable() or self._run.paused:
                return
            # A task that has landed is only tidying up.
            active = [each.job.record for each in self._attempts if each.job.record.attempt and not each.job.landed]
            for task in self._schedule.ready(active):
                needs = self._schedule.builds_on(task, active)
                if needs is not None and not (
                    self._attempts and context.holds.is_held(context.assistant.worker_for(task).name)
                ):
                    self._start(task, needs)
                    break
            else:
                return

    def _todo_is_usable(self) -> bool:
        board, journal, paused = self._context.board, self._context.journal, self._run.paused
        usable = board.is_current()
        if paused and paused.until:
            if usable:
                journal.record(Resumed())
            elif time.time() > paused.until:
                self.stop(Halt("needs_user", paused.reason), at_once=True)
        elif board.problem and not paused and not self._attempts and self._schedule.waiting():
            journal.record(Paused(board.problem, needs_user=True, until=time.time() + LONGEST_WAIT))
        return usable

    def _start(self, task: Task, needs: set[str]) -> None:
        context = self._context
        self._launch(begin_attempt(context, task, needs, [each.job for each in self._attempts]), task)
        if context.charter.settings.brief and (upcoming := self._schedule.likely_next()):
            context.assistant.look_ahead(upcoming, context.board.todo.context(upcoming.id), context.queue.tip.commit)

    def _launch(self, record: TaskRecord, task: Task) -> None:
        attempt = Attempt(new_job(self._context, record, task, self._slot_for(record.slot)))
        attempt.running.add_done_callback(lambda _: self._context.bell.ring())
        self._attempts.append(attempt)
        self._brakes.count_start(record.attempt)

    def _outcome(self) -> RunEnded:
        charter, left = self._context.charter, self._unfinished()
        if not left and not (self._halt and self._halt.code == "interrupted"):
            return RunEnded("done")
        halt = self._halt or Halt("tasks_left", f"{len(left)} of {len(self._run.tasks)} tasks did not land.")
        return RunEnded(halt.code, halt.cause, charter.start_command)
