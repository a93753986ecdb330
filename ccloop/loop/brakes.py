"""The brakes that count tasks: `--max-tasks`, and too many blocked in a row. Those on spending are in `budget`."""

from ccloop.loop.failures import Halt

MAX_BLOCKED_IN_A_ROW = 3


class Brakes:
    def __init__(self, max_tasks: int | None) -> None:
        self._max_tasks = max_tasks
        self._started = 0
        # A row is counted in the order of starting: with several workers, bad ends come sooner than good ones.
        self._places: dict[str, int] = {}
        self._blocked: set[int] = set()

    @property
    def allow_another(self) -> bool:
        return not self._max_tasks or self._started < self._max_tasks

    def count_start(self, attempt: str) -> None:
        self._started += 1
        self._places[attempt] = self._started

    def count_blocked(self, attempt: str) -> None:
        self._blocked.add(self._places[attempt])

    def count_end(self, attempt: str) -> None:
        del self._places[attempt]

    def forgive_blocked(self) -> None:
        self._blocked.clear()

    def too_many_blocked(self) -> Halt | None:
        if any(self._blocked.issuperset(range(first, first + MAX_BLOCKED_IN_A_ROW)) for first in self._blocked):
            return Halt("too_many_blocked", f"{MAX_BLOCKED_IN_A_ROW} tasks in a row were blocked.")
        return None

    def max_tasks_reached(self) -> Halt | None:
        if self.allow_another or self._places:
            return None
        return Halt("max_tasks", f"--max-tasks {self._max_tasks} was reached.")
