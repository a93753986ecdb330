"""A run's history, where the fold keeps only the latest: what each slot did when, and every check."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ccloop.journal import Event, Reviewed, Run, RunStarted, Staged, TaskRecord, Undone, Verified

Activity = Literal["work", "checks", "waiting"]


@dataclass(frozen=True, slots=True)
class Span:
    slot: int
    task: TaskRecord
    activity: Activity
    detail: str
    # In seconds of running time: the clock stands still between one manager and the next.
    start: float
    end: float


@dataclass
class Timeline:
    length: float = 0
    spans: list[Span] = field(default_factory=list)
    restarts: list[float] = field(default_factory=list)
    # By the id that each task has at the end of the run.
    checks: dict[str, list[Verified | Reviewed]] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    # The identities of the verify results that another replaced, with no work on the task in between.
    replaced: set[int] = field(default_factory=set)


def timeline(events: Sequence[Event], now: float | None = None) -> Timeline:
    """`now` is for a run that is still going."""
    run, line = Run(), Timeline()
    # By the identity of the record, which outlasts a change of id.
    current: dict[int, tuple[TaskRecord, int, tuple[Activity, str], float]] = {}
    checks: list[tuple[TaskRecord, Verified | Reviewed]] = []
    standing: dict[int, Verified] = {}

    def close(key: int) -> None:
        task, slot, doing, start = current.pop(key)
        if line.length > start:
            line.spans.append(Span(slot, task, *doing, start, line.length))

    def follow(task: TaskRecord) -> None:
        doing = _doing(task)
        if id(task) in current and current[id(task)][2] != doing:
            close(id(task))
        if doing and id(task) not in current:
            current[id(task)] = (task, task.slot, doing, line.length)

    for event in events:
        if isinstance(event, RunStarted):
            line.restarts += [line.length] if run.started else []
            standing.clear()
        elif isinstance(event, Undone):
            continue
        elif run.started and not run.ended:
            line.length += max(0, event.at - run.last_event_at)
        run.apply(event)
        if task := run.tasks.get(getattr(event, "task", "")):
            follow(task)
            if isinstance(event, Verified | Reviewed):
                checks.append((task, event))
            if isinstance(event, Verified):
                if id(task) in standing:
                    line.replaced.add(id(standing[id(task)]))
                standing[id(task)] = event
            elif isinstance(event, Staged) and task.state == "working":
                standing.pop(id(task), None)
        elif event is run.ended:
            for key in list(current):
                close(key)
    if now:
        line.length += max(0, now - run.last_event_at)
    for key in list(current):
        close(key)
    for task, check in checks:
        line.checks.setdefault(task.id, []).append(check)
    for span in line.spans:
        line.seconds[span.task.id] = line.seconds.get(span.task.id, 0) + span.end - span.start
    return line


def _doing(task: TaskRecord) -> tuple[Activity, str] | None:
    if task.state not in ("working", "checking"):
        return None
    if task.waiting:
        return "waiting", task.waiting.reason
    if task.stage == "queued":
        return "waiting", "for the tasks ahead to land"
    return "work" if task.state == "working" else "checks", f"{task.stage}, cycle {task.cycle}"
