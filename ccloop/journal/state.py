"""The one fold that turns events into the state of a run."""

from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct, field

from ccloop.journal.events import (
    Based,
    Event,
    ListRead,
    Notice,
    Paused,
    Resumed,
    RunEnded,
    RunStarted,
    SkipCause,
    Spent,
    Stage,
    Staged,
    TaskEnded,
    TaskStarted,
    Undone,
    Usage,
    Waiting,
)

RunState = Literal["none", "running", "paused", "waiting", "finished", "stopped"]
TaskState = Literal["open", "working", "checking", "landed", "blocked", "skipped"]


class Spending(Struct):
    """A sum of usages. The flags say that some part of it is unknown, so that the sum is only a lower bound."""

    tokens: int | None = None
    cost_usd: float | None = None
    tokens_incomplete: bool = False
    cost_incomplete: bool = False

    def add(self, usage: Usage) -> None:
        if usage.tokens is None:
            self.tokens_incomplete = True
        else:
            self.tokens = (self.tokens or 0) + usage.tokens
        if usage.cost_usd is None:
            self.cost_incomplete = True
        else:
            self.cost_usd = (self.cost_usd or 0) + usage.cost_usd


class TaskRecord(Struct):
    id: str
    title: str
    state: TaskState = "open"
    stage: Stage | None = None
    # The cycle that is under way, and the number whose checks have begun.
    cycle: int = 0
    cycles: int = 0
    reason: str = ""
    # Of its last ending; it counts only while the state is "skipped".
    skipped_by: SkipCause | None = None
    branch: str = ""
    commit: str = ""
    diffstat: str = ""
    agent: str = ""
    slot: int = 0
    # Set from a task's start to its end; it outlasts an interrupted run, for the next one to take up.
    attempt: str = ""
    based: Based | None = None
    waiting: Waiting | None = None
    started_at: float | None = None
    ended_at: float | None = None
    spent: Spending = field(default_factory=Spending)


class Run(Struct):
    """All that is known of a run: the fold of its events."""

    started: RunStarted | None = None
    ended: RunEnded | None = None
    paused: Paused | None = None
    first_started_at: float = 0
    last_event_at: float = 0
    todo_digest: str = ""
    tasks: dict[str, TaskRecord] = {}
    notices: list[Notice] = []
    spent: Spending = field(default_factory=Spending)
    spent_when_ended: Spending = field(default_factory=Spending)

    @property
    def pending(self) -> list[TaskRecord]:
        return [task for task in self.tasks.values() if task.attempt]

    @property
    def state(self) -> RunState:
        if self.started is None:
            return "none"
        if self.ended:
            return "finished" if self.ended.code in ("done", "tasks_left") else "stopped"
        if self.paused:
            return "waiting" if self.paused.until else "paused"
        pending = self.pending
        held = [task for task in pending if task.waiting]
        busy = [task for task in pending if not task.waiting and task.stage != "queued"]
        return "waiting" if held and not busy else "running"

    def apply(self, event: Event) -> None:
        self.last_event_at = event.at
        match event:
            case RunStarted():
                for task in self.tasks.values():
                    task.waiting = None
                    # After a crash the run simply goes on; after a stop, starting is a new try for what did not land.
                    if self.ended and task.state != "landed":
                        task.state, task.reason = "open", ""
                self.started, self.ended, self.paused = event, None, None
                self.first_started_at = self.first_started_at or event.at
            case ListRead():
                self._relist(event)
            case Paused():
                self.paused = event
            case Resumed():
                self.paused = None
            case Notice():
                if event.topic:
                    self.notices = [notice for notice in self.notices if notice.topic != event.topic]
                self.notices.append(event)
            case RunEnded():
                self.ended, self.paused = event, None
                self.spent_when_ended = msgspec.structs.replace(self.spent)
                for task in self.pending:
                    task.state, task.waiting, task.reason = "open", None, ""
            case Spent():
                self.spent.add(event.usage)
                if event.task in self.tasks:
                    self.tasks[event.task].spent.add(event.usage)
            case _ if event.task in self.tasks:
                _apply_to_task(self.tasks[event.task], event)

    def _relist(self, event: ListRead) -> None:
        self.todo_digest = event.digest
        moved = {new: self.tasks.pop(old) for old, new in event.renamed.items() if old in self.tasks}
        known = self.tasks | moved
        self.tasks = {
            id_: task
            for id_, task in known.items()
            if id_ not in event.tasks and (task.attempt or task.state != "open")
        }
        for id_, title in event.tasks.items():
            task = self.tasks[id_] = known.get(id_) or TaskRecord(id_, title)
            task.title = title
        for id_, task in moved.items():
            task.id = id_


def _apply_to_task(task: TaskRecord, event: Event) -> None:
    match event:
        case TaskStarted():
            task.attempt, task.slot, task.branch, task.agent = event.attempt, event.slot, event.branch, event.agent
            task.state, task.stage, task.cycle, task.cycles = "working", "setup", 1, 0
            task.reason = task.commit = ""
            task.started_at, task.ended_at, task.based = event.at, None, None
        case Based():
            task.based, task.stage = event, "setup"
        case Staged():
            # A new reason alone says nothing of a wait beside it, such as the reviewer's for a usage limit.
            if (task.stage, task.cycle) != (event.stage, event.cycle):
                task.waiting = None
            task.stage, task.cycle, task.reason = event.stage, event.cycle, event.reason
            task.state = "working" if event.stage in ("setup", "working") else "checking"
            if task.state == "checking":
                task.cycles = event.cycle
        case Waiting():
            task.waiting = event if event.reason else None
        case TaskEnded():
            task.state, task.reason, task.branch = event.state, event.reason, event.branch
            task.commit, task.diffstat, task.ended_at = event.commit, event.diffstat, event.at
            task.attempt, task.stage, task.based, task.waiting = "", None, None, None
            task.skipped_by = event.skipped_by
        case Undone():
            task.state, task.reason, task.commit = "open", f"undone by {event.commit[:10]}", ""


def fold(events: Iterable[Event]) -> Run:
    run = Run()
    for event in events:
        run.apply(event)
    return run
