"""What the tasks of one run share."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ccloop.journal import Journal, Notice
from ccloop.loop.assistant import Assistant
from ccloop.loop.board import Board
from ccloop.loop.checks import Checks
from ccloop.loop.holds import Holds
from ccloop.loop.message import Style
from ccloop.loop.preflight import Charter
from ccloop.loop.provision import Provisions
from ccloop.loop.push import Pusher
from ccloop.loop.queue import MergeQueue
from ccloop.system.bell import Bell
from ccloop.system.files import write_atomically
from ccloop.system.processes import Family
from ccloop.system.project import safe_name


class Seats:
    """Lets no more than `workers` agents work at once. A task that comes back from its checks goes before a new one."""

    def __init__(self, count: int, bell: Bell) -> None:
        self._count = count
        self._bell = bell
        self._line: list[str] = []

    @property
    def free(self) -> bool:
        return len(self._line) < self._count

    def claim(self, attempt: str) -> None:
        if attempt not in self._line:
            self._line.append(attempt)

    async def take(self, attempt: str) -> None:
        self.claim(attempt)
        await self._bell.until(lambda: attempt in self._line[: self._count])

    def leave(self, attempt: str) -> None:
        if attempt in self._line:
            self._line.remove(attempt)
            self._bell.ring()


@dataclass(frozen=True)
class Context:
    charter: Charter
    journal: Journal
    # Rung whenever what a task, or the manager, waits for may have come about.
    bell: Bell
    board: Board
    queue: MergeQueue
    seats: Seats
    holds: Holds
    checks: Checks
    provisions: Provisions
    pusher: Pusher
    assistant: Assistant
    style: Style
    # Every worker, check and set-up command of the run.
    family: Family
    # Called when a worker has begun, or needs the user before it can.
    on_underway: Callable[[], None]

    def environment(self, task_id: str, slot: int) -> dict[str, str]:
        return self.family.marked({**os.environ, "CCLOOP_TASK_ID": task_id, "CCLOOP_SLOT": str(slot)})

    def archive(self, task_id: str, name: str, text: str) -> Path:
        """Keep a file with the run's logs, under a name that is still free."""
        path = first = self.journal.dir / safe_name(task_id) / name
        copy = 1
        while path.exists():
            copy += 1
            path = first.with_stem(f"{first.stem}.{copy}")
        write_atomically(path, self.charter.redact(text))
        return path.relative_to(self.charter.project.root)

    def notice(self, text: str, task_id: str = "", needs_user: bool = False) -> None:
        self.journal.record(Notice(text, task_id, needs_user))
