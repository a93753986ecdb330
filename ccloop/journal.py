"""The run journal: its events, how they are appended and read, and the one fold that turns them into a run's state."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from ccloop.errors import CcloopError

FORMAT_VERSION = 1
JOURNAL_FILE = "events.jsonl"
# A serial number and the time, as a pattern that leaves out a project's own logs.
RUN_NAME = "[0-9][0-9][0-9][0-9]*-2[0-9]*T[0-9]*"

RunState = Literal["none", "running", "paused", "waiting", "finished", "stopped"]
TaskState = Literal["open", "working", "checking", "landed", "blocked", "skipped"]
# setup: the worktree is being prepared. queued: checks have passed, and tasks ahead have yet to land.
Stage = Literal["setup", "working", "checking", "queued", "landing"]


class Usage(Struct, frozen=True, omit_defaults=True):
    """What a model call spent. None is unknown, which is never the same as zero."""

    tokens: int | None = None
    cost_usd: float | None = None


class Finding(Struct, frozen=True, omit_defaults=True):
    severity: Literal["blocker", "note"]
    text: str
    file: str | None = None
    line: int | None = None
    # The cited file or line is not in the reviewed tree.
    unfounded: bool = False


class Entry(Struct, tag_field="event", kw_only=True, omit_defaults=True):
    at: float = field(default_factory=time.time)


class RunStarted(Entry, tag="run_started"):
    """A manager began this run, or took it up again."""

    format: int
    todo: str
    branch: str
    workers: int
    manager_pid: int
    tmux_socket: str
    worker: str = ""
    reviewers: list[str] = []
    verify: str = ""


class ListRead(Entry, tag="list_read"):
    """The tasks that the run means to do, as id -> title, at its start and after each edit of the todo."""

    tasks: dict[str, str]
    digest: str = ""
    renamed: dict[str, str] = {}


class TaskStarted(Entry, tag="task_started"):
    task: str
    attempt: str
    slot: int
    branch: str
    agent: str


class Based(Entry, tag="based"):
    """The task's worktree is about to be put at `head`; its change is whatever differs from `base`."""

    task: str
    base: str
    head: str
    # Attempts that `base` holds and that have not landed yet.
    built_on: list[str] = []


class Staged(Entry, tag="staged"):
    task: str
    stage: Stage
    cycle: int


class Waiting(Entry, tag="waiting"):
    """A task waits for something outside the loop. An empty reason ends the wait, as does its next stage."""

    task: str
    reason: str
    until: float | None = None
    needs_user: bool = False


class Verified(Entry, tag="verified"):
    task: str
    cycle: int
    command: str
    passed: bool
    seconds: float
    tail: str = ""
    # The tree held other tasks' work too, so a failure may not be this task's.
    merged: bool = False


class Reviewed(Entry, tag="reviewed"):
    task: str
    cycle: int
    agent: str
    depth: str
    why: str
    # approve, revise or escalate; "failed" for a handoff that gave no verdict; "exempt" when none was needed.
    verdict: str
    seconds: float = 0
    model: str = ""
    findings: list[Finding] = []
    stands_in_for: str = ""
    error: str = ""


class Spent(Entry, tag="spent"):
    """Spending since the last such event. `task` is empty for work on the whole run."""

    task: str
    agent: str
    usage: Usage


class TaskEnded(Entry, tag="task_ended"):
    """With state "open", the task was put back: interrupted, or asked to be tried again."""

    task: str
    state: Literal["open", "landed", "blocked", "skipped"]
    reason: str = ""
    commit: str = ""
    # Where the work that did not land is kept.
    branch: str = ""
    diffstat: str = ""


class Undone(Entry, tag="undone"):
    task: str
    commit: str


class Paused(Entry, tag="paused"):
    """No task starts. With `until`, the run only waits, and goes on by itself once the reason is gone."""

    reason: str
    needs_user: bool = False
    until: float | None = None


class Resumed(Entry, tag="resumed"):
    pass


class Notice(Entry, tag="notice"):
    text: str
    task: str = ""
    needs_user: bool = False
    # It takes the place of earlier notices with the same topic.
    topic: str = ""


class RunEnded(Entry, tag="run_ended"):
    """`code` is "done" when no work is left; otherwise `cause` says why, and `command` goes on."""

    code: str
    cause: str = ""
    command: str = ""


Event = (
    RunStarted
    | ListRead
    | TaskStarted
    | Based
    | Staged
    | Waiting
    | Verified
    | Reviewed
    | Spent
    | TaskEnded
    | Undone
    | Paused
    | Resumed
    | Notice
    | RunEnded
)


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
                    task.state, task.waiting = "open", None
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
            task.stage, task.cycle, task.waiting = event.stage, event.cycle, None
            task.state = "working" if event.stage in ("setup", "working") else "checking"
            if task.state == "checking":
                task.cycles = event.cycle
        case Waiting():
            task.waiting = event if event.reason else None
        case TaskEnded():
            task.state, task.reason, task.branch = event.state, event.reason, event.branch
            task.commit, task.diffstat, task.ended_at = event.commit, event.diffstat, event.at
            task.attempt, task.stage, task.based, task.waiting = "", None, None, None
        case Undone():
            task.state, task.reason, task.commit = "open", f"undone by {event.commit[:10]}", ""


class _Version(Struct):
    format: int = FORMAT_VERSION


def parse_events(data: bytes) -> list[Event]:
    """The events in a journal's bytes. A line torn by a crash never happened."""
    lines = data.splitlines()
    decode = msgspec.json.Decoder(Event).decode
    events: list[Event] = []
    for line in lines:
        try:
            event = decode(line)
        except msgspec.ValidationError:
            _refuse_newer(msgspec.json.decode(line, type=_Version).format)
            continue
        except ValueError:
            continue
        if type(event) is RunStarted:
            _refuse_newer(event.format)
        events.append(event)
    return events


def _refuse_newer(version: int) -> None:
    if version > FORMAT_VERSION:
        raise CcloopError(f"This run's journal has format {version}, from a newer ccloop. Upgrade ccloop to open it.")


def read_events(run_dir: Path) -> list[Event]:
    return parse_events((run_dir / JOURNAL_FILE).read_bytes())


def fold(events: Iterable[Event]) -> Run:
    run = Run()
    for event in events:
        run.apply(event)
    return run


def run_dirs(runs: Path) -> list[Path]:
    """Every run, oldest first."""
    return sorted((journal.parent for journal in runs.glob(f"{RUN_NAME}/{JOURNAL_FILE}")), key=_serial)


def next_run_dir(runs: Path) -> Path:
    serial = max(map(_serial, run_dirs(runs)), default=0) + 1
    return runs / f"{serial:04}-{time.strftime('%Y%m%dT%H%M%S')}"


def _serial(run_dir: Path) -> int:
    return int(run_dir.name.partition("-")[0])


class Journal:
    """Appends to one run's journal and keeps its fold. `scrub` takes secrets out of free text."""

    def __init__(self, run_dir: Path, scrub: Callable[[str], str] = str) -> None:
        self.dir = run_dir
        self.listeners: list[Callable[[Event], None]] = []
        self._scrub = scrub
        run_dir.mkdir(parents=True, exist_ok=True)
        self._file = (run_dir / JOURNAL_FILE).open("a+b", buffering=0)
        data = self._contents()
        if data and not data.endswith(b"\n"):
            self._file.write(b"\n")
        self.run = fold(parse_events(data))

    def record(self, event: Event) -> None:
        self._scrub_fields(event)
        self.restore()
        self._file.write(msgspec.json.encode(event) + b"\n")
        self.run.apply(event)
        for listener in self.listeners:
            listener(event)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def restore(self) -> None:
        """Write the journal out again if it was deleted under a live run, as by `git clean` or `rm -r logs`."""
        if os.fstat(self._file.fileno()).st_nlink == 0:
            data = self._contents()
            self.dir.mkdir(parents=True, exist_ok=True)
            self._file.close()
            self._file = (self.dir / JOURNAL_FILE).open("a+b", buffering=0)
            self._file.write(data)

    def close(self) -> None:
        self._file.close()

    def _contents(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def _scrub_fields(self, event: Event) -> None:
        for name in ("reason", "text", "tail", "command", "cause", "error", "verify"):
            if text := getattr(event, name, ""):
                setattr(event, name, self._scrub(text))
        if isinstance(event, ListRead):
            event.tasks = {id_: self._scrub(title) for id_, title in event.tasks.items()}
        elif isinstance(event, Reviewed):
            event.findings = [msgspec.structs.replace(each, text=self._scrub(each.text)) for each in event.findings]
