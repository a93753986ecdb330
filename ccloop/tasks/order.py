"""Which task may start next."""

from collections.abc import Collection, Container, Iterator

from ccloop.errors import CcloopError
from ccloop.tasks.dependencies import Dependencies
from ccloop.tasks.paths import overlap
from ccloop.tasks.todo import Todo

# Before every phase, even that of the tasks above the first heading.
_NO_GATE = -2


class Order:
    """Built once for each edit of the todo; ticks leave it valid.

    Waiting for earlier headings is kept as two numbers for each task, not as links, of which there would be n².
    A task's gate is the phase before which everything must end for it to start. Its stage is the phase that it counts
    as part of: its own, or a later one if what it names cannot start sooner. Thus headings never close a cycle.
    """

    def __init__(self, todo: Todo, parallel: bool) -> None:
        self._links = Dependencies(todo)
        if self._links.problems:
            raise CcloopError(self._links.problems[0])
        self._todo = todo
        self._parallel = parallel
        self._gate: dict[str, int] = {}
        self._stage: dict[str, int] = {}
        self._best_first = self._links.sequence
        if parallel:
            self._assign_stages()
            chain = self._chain_lengths()
            self._best_first = sorted(chain, key=lambda each: (-chain[each], todo.by_id[each].line))
        self._by_stage = sorted(self._stage, key=self._stage.__getitem__)

    def named(self, task_id: str) -> tuple[str, ...]:
        """The tasks that this one names, with groups and ranges spelled out."""
        return self._links.named.get(task_id, ())

    def ready(self, waiting: Container[str], unsettled: Collection[str], occupied: Collection[str]) -> Iterator[str]:
        """The tasks in `waiting` that may start, best first.

        `unsettled` are all tasks that have not ended, and `occupied` those whose files are in use. Pass sets or dicts.
        """
        earliest = next(filter(unsettled.__contains__, self._by_stage), None)
        for task_id in filter(waiting.__contains__, self._best_first):
            if earliest is not None and self._follows_heading_of(task_id, earliest):
                continue
            if any(map(unsettled.__contains__, self.named(task_id))):
                continue
            if not any(self._share_files(task_id, other) for other in occupied if other != task_id):
                yield task_id

    def builds_on(self, task_id: str, other: str) -> bool:
        """Whether `other` is a direct prerequisite of the task, or names one of its files."""
        return (
            not self._parallel
            or other in self.named(task_id)
            or self._follows_heading_of(task_id, other)
            or self._share_files(task_id, other)
        )

    def _follows_heading_of(self, task_id: str, other: str) -> bool:
        if task_id in self._links.named or task_id not in self._gate or other not in self._stage:
            return False
        return self._stage[other] < self._gate[task_id]

    def _share_files(self, task_id: str, other: str) -> bool:
        # A running task may have been removed from the list.
        first, second = self._todo.by_id.get(task_id), self._todo.by_id.get(other)
        return first is not None and second is not None and overlap(first.files, second.files)

    def _assign_stages(self) -> None:
        for task_id in self._links.sequence:
            phase = gate = self._todo.phase(task_id)
            if task_id in self._links.named:
                gate = max(map(self._gate.__getitem__, self._links.open_named(task_id)), default=_NO_GATE)
            self._gate[task_id], self._stage[task_id] = gate, max(phase, gate)

    def _chain_lengths(self) -> dict[str, int]:
        """For each open task, the most tasks that must run one after another from it on."""
        chain: dict[str, int] = {}
        behind: dict[str, int] = {}
        # Phase -> the longest chain that starts with a task that waits for that phase to end.
        behind_phase: dict[int, int] = {}
        phases = sorted({*self._stage.values()})
        longest = 0
        # Path -> the chain of the next task that names it. Those run one after another too, best in the list's order.
        behind_file: dict[str, int] = {}
        # The sort is stable, so every task comes after those that it waits for.
        earliest_first = sorted(self._links.sequence, key=self._gate.__getitem__)
        for task_id in reversed(earliest_first):
            while phases and phases[-1] >= self._gate[task_id]:
                behind_phase[phases.pop()] = longest
            files = self._todo.by_id[task_id].files
            sharing = (behind_file.get(path, 0) for path in files)
            length = chain[task_id] = 1 + max(behind.get(task_id, 0), behind_phase[self._stage[task_id]], *sharing)
            behind_file |= dict.fromkeys(files, length)
            if task_id not in self._links.named:
                longest = max(longest, length)
            for other in self._links.open_named(task_id):
                behind[other] = max(behind.get(other, 0), length)
        return chain
