"""What a journal holds, one event a line. This is the stored format: a released one must always open."""

import time
from typing import Literal

from msgspec import Struct, field

FORMAT_VERSION = 1

# setup: the worktree is being prepared. queued: checks have passed, and tasks ahead have yet to land.
Stage = Literal["setup", "working", "checking", "queued", "landing"]
# A skip is taken back when its cause is gone: by `retry`, by another edit of the todo, or with the dependency's.
SkipCause = Literal["command", "todo", "dependency"]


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
    # What it waits for inside the loop: the tasks ahead of it, its worker's background work, its turn to verify.
    reason: str = ""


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
    skipped_by: SkipCause | None = None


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
