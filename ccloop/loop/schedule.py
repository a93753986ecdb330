"""What starts next, and what cannot."""

from collections.abc import Collection, Iterator

from ccloop.journal import TaskEnded, TaskRecord
from ccloop.loop.context import Context
from ccloop.tasks.model import Task

_IN_CHECKS = ("checking", "queued", "landing")


class Schedule:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._board = context.board
        self._run = context.journal.run

    def waiting(self) -> set[str]:
        return {
            id_
            for id_, record in self._run.tasks.items()
            if record.state == "open"
            and not record.attempt
            and (task := self._board.todo.by_id.get(id_))
            and self._board.wants(task)
        }

    def ready(self, active: Collection[TaskRecord]) -> Iterator[Task]:
        """The tasks that could start now, best first. Working ahead, a task in its checks holds up no other."""
        ahead = self._context.charter.settings.ahead
        offered = self._context.queue.offered
        holding = {each.id for each in active if not (ahead and each.stage in _IN_CHECKS and each.attempt in offered)}
        waiting = self.waiting()
        for task_id in self._board.order.ready(waiting, waiting | holding, holding):
            yield self._board.todo.by_id[task_id]

    def builds_on(self, task: Task, active: Collection[TaskRecord]) -> set[str] | None:
        """The attempts under way that the task must start on top of. None if one of them has nothing to offer yet."""
        queue, order, known = self._context.queue, self._board.order, self._board.todo.by_id
        needs: set[str] = set()
        for record in active:
            if record.id in known and order.builds_on(task.id, record.id):
                needs |= {record.attempt, *queue.needs[record.attempt]}
        return needs if needs <= queue.offered.keys() else None

    def likely_next(self) -> Task | None:
        waiting = self.waiting()
        task_id = next(self._board.order.ready(waiting, waiting, ()), None)
        return self._board.todo.by_id[task_id] if task_id else None

    def settle_dependants(self) -> None:
        """Skip each task that names a dependency which will not land, and take that back when it will after all."""
        changed = True
        while changed:
            changed = False
            for record in self._run.tasks.values():
                skipped_here = record.state == "skipped" and record.skipped_by == "dependency"
                task = self._board.task_of(record)
                if task and task.after and not record.attempt and (record.state == "open" or skipped_here):
                    reason = self._lacks(task)
                    if bool(reason) != skipped_here:
                        self._skip_or_reopen(record, reason)
                        changed = True

    def _skip_or_reopen(self, record: TaskRecord, reason: str) -> None:
        event = TaskEnded(record.id, "open", reason, branch=record.branch)
        if reason:
            event.state, event.skipped_by = "skipped", "dependency"
        self._context.journal.record(event)

    def _lacks(self, task: Task) -> str:
        for name in self._board.order.named(task.id):
            needed, record = self._board.todo.by_id[name], self._run.tasks.get(name)
            if needed.done:
                continue
            if not needed.runnable:
                return f"it needs {name}, which is marked `run: no` and not ticked yet"
            if record and record.state in ("blocked", "skipped"):
                return f"it needs {name}, which is {record.state}"
        return ""
