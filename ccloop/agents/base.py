"""What the rest of ccloop knows of an agent. No module outside this package knows a CLI's flags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from ccloop.config import Permissions
from ccloop.journal import Usage
from ccloop.system.pane import Pane

Depth = Literal["quick", "deep"]
Role = Literal["worker", "partner"]
StepMode = Literal["on", "auto", "off"]


@dataclass(frozen=True)
class Fault:
    """Why an agent could not go on, taken from its structured signals and never from a model's or a project's text.

    limit: a usage or rate limit. server: an outage or a dead proxy. auth: no valid login. billing: no balance.
    missing: the program is not there. timeout: no answer in time. crash: anything else.
    """

    kind: Literal["limit", "server", "auth", "billing", "missing", "timeout", "crash"]
    message: str
    resets_at: float | None = None


@dataclass(frozen=True)
class Question:
    prompt: str
    cwd: Path
    timeout: float
    # The whole environment; None is this process's.
    env: Mapping[str, str] | None = None
    # Picks the agent's own default model or effort for that depth, unless a model is named here or in its settings.
    depth: Depth | None = None
    model: str | None = None
    # A JSON schema for the answer, for agents that take one. The answer's text is then the JSON. Callers validate it.
    schema: Mapping[str, Any] | None = None
    session: str | None = None
    write_access: bool = False
    lowest_effort: bool = False
    step_mode: StepMode = "auto"
    # The user's checkout, where an agent that is a script of the project is found. None is `cwd`.
    root: Path | None = None


@dataclass(frozen=True)
class Answer:
    text: str = ""
    fault: Fault | None = None
    session: str | None = None
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    # The agent's own event stream.
    messages: tuple[Any, ...] = ()


class Partner(Protocol):
    """Answers one prompt, read-only unless asked otherwise."""

    @property
    def name(self) -> str: ...

    async def ask(self, question: Question) -> Answer:
        """A failure comes back as the answer's `fault`. Cancelling the call ends the agent's processes."""


@dataclass(frozen=True)
class Desk:
    """What a worker is given for one task."""

    # The user's checkout.
    root: Path
    worktree: Path
    # An empty folder for the worker's own state. The manager wakes whenever a file directly in it changes.
    home: Path
    pane: Pane
    # The whole environment, with CCLOOP_TASK_ID and CCLOOP_SLOT.
    env: Mapping[str, str]
    permissions: Permissions = "safe"
    verify: str = ""
    mcp_config: Path | None = None


@dataclass(frozen=True)
class Report:
    """How a worker stands now.

    starting: launched or told something, and no sign yet that it has heard. busy: in a turn, or work that it put in the
    background still runs. asking: at a dialog that only the user may answer, which `detail` names. idle: its turn ended
    in good order (a worker whose process exits after each turn is idle too). gone: its process ended without ending a
    turn, or was never started.
    """

    phase: Literal["starting", "busy", "asking", "idle", "gone"]
    # Set, with phase idle or gone, when the turn ended in an error. The next `tell` clears it.
    fault: Fault | None = None
    detail: str = ""
    last_message: str = ""
    # Wall-clock time of its latest sign of life, if it gives any.
    active_at: float = 0
    # All that this worker has spent on this task, over every launch.
    usage: Usage = field(default_factory=Usage)
    # How many messages the user has typed to it.
    user_messages: int = 0


class Worker(Protocol):
    """One conversation about one task.

    Its whole state is in files in its desk's home, so a new object on the same desk, after `Pane.adopt`, carries on.
    The manager ends it through the pane.
    """

    # Seconds of silence after the done signal before a turn that has not ended is cut short.
    grace: float

    async def tell(self, message: str, cycle: int) -> None:
        """Begin a turn, with a one-line message that points at files. Never called while busy or asking.

        Launches the agent, resumes its conversation or types to it, as needed; the phase is then starting or busy.
        """

    def steer(self, note: str) -> None:
        """Get a note to the agent in mid-turn, if it can be done. A later note replaces one not yet delivered."""

    def take_unheard(self) -> str:
        """Take back a note that never reached the model, so that the manager can `tell` it. Empty if there is none."""

    def report(self) -> Report:
        """Read the home's files. Called after every wake-up, so it is cheap and changes no file."""

    def dialog(self, screen: str) -> str | None:
        """If the screen of a worker that stays in `starting` shows a dialog, what it is and what the user should do."""


@dataclass(frozen=True)
class Problem:
    """Something that `doctor` found. A fatal one also keeps `start` from beginning."""

    what: str
    fix: str
    fatal: bool = False


class Agent(Partner, Protocol):
    """A configured agent, in both its roles."""

    @property
    def vendor(self) -> str:
        """claude, codex, gemini or command."""

    @property
    def reports_cost(self) -> bool: ...

    @property
    def reports_tokens(self) -> bool: ...

    def installed(self, root: Path) -> bool: ...

    def worker(self, desk: Desk) -> Worker: ...

    def problems(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        """What files and PATH show to be wrong: not installed, folder not trusted, sandbox tools missing."""

    async def examine(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        """What takes running the program to find, at no cost in tokens: its version, its login, its sandbox."""
