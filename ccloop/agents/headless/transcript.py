"""What a CLI's events say of a conversation."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ccloop.agents.base import Fault
from ccloop.agents.headless.events import Event
from ccloop.system.text import last_lines, one_line

_MESSAGE_LIMIT = 600


@dataclass
class Turn:
    started: bool = False
    completed: bool = False
    text: str = ""
    # From the CLI's own failure event.
    error: str = ""


class Transcript(ABC):
    """The fold of the events of one turn or several."""

    def __init__(self, session: str | None) -> None:
        self.session = session
        self.turn = Turn()

    @abstractmethod
    def take(self, event: Event) -> None: ...

    @abstractmethod
    def tokens(self) -> int | None:
        """Spent over the turns seen here."""

    @abstractmethod
    def model(self) -> str | None: ...

    @abstractmethod
    def diagnose(self, message: str, status: int, stderr: str) -> Fault: ...

    def fault(self, status: int, stderr: str) -> Fault | None:
        """What went wrong in the latest turn, whose process has exited."""
        if status == 0 and self.turn.completed and not self.turn.error:
            return None
        if status == 127 and not self.turn.started:
            return Fault("missing", last_lines(stderr, 2))
        message = self.turn.error or f"exit status {status}: {_reason(stderr)}"
        return self.diagnose(one_line(message)[:_MESSAGE_LIMIT], status, stderr)


def _reason(stderr: str) -> str:
    # Both CLIs warn of one thing or another on every start, and Node adds stack frames.
    lines = [line for line in stderr.splitlines() if not line.lower().startswith(("warning", "    at "))]
    return last_lines("\n".join(lines), 5) or "the turn did not end"
