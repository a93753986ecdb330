"""From the names in `after:` to tasks, and what is wrong with them."""

import re
from bisect import bisect_left
from difflib import get_close_matches
from functools import cached_property

from ccloop.tasks.model import Task
from ccloop.tasks.todo import Todo

_MAX_CYCLE_SHOWN = 12


class Dependencies:
    def __init__(self, todo: Todo) -> None:
        self._todo = todo
        self.problems: list[str] = []
        # For each task with an `after:` line. A name that is unknown stays as it was written.
        self.named = {task.id: self._resolve(task) for task in todo.tasks if task.after is not None}
        self._open = dict.fromkeys(task.id for task in todo.tasks if not task.done)
        # The open tasks in file order, but each after those that it names.
        self.sequence = self._sort()

    def open_named(self, task_id: str) -> list[str]:
        return [other for other in self.named.get(task_id, ()) if other in self._open]

    @cached_property
    def _names(self) -> dict[str, list[list[str]]]:
        return self._todo.names()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {task.id: index for index, task in enumerate(self._todo.tasks)}

    def _resolve(self, task: Task) -> tuple[str, ...]:
        found: list[str] = []
        unknown = []
        for name in task.after or ():
            ids = self._look_up(name, task) or self._range(name, task)
            if not ids:
                unknown.append(name)
            # A task that names its own group means the others in it.
            found += [each for each in ids if each != task.id or len(ids) == 1] if ids else [name]
        if unknown and not task.done:
            self._report_unknown(task, unknown)
        return tuple(dict.fromkeys(found))

    def _look_up(self, name: str, task: Task) -> list[str]:
        places = self._names.get(name.lower(), [[]])
        if len(places) == 1:
            return places[0]
        # Where numbering starts again, the one under the task's own heading is meant, else the nearest above.
        todo = self._todo
        below = bisect_left(places, task.line, key=lambda ids: todo.by_id[ids[0]].line)
        near = [ids for ids in places[max(below - 1, 0) : below + 2] if ids != [task.id]]
        return next((ids for ids in near if todo.phase(ids[0]) == todo.phase(task.id)), near[0])

    def _range(self, name: str, task: Task) -> list[str]:
        """The tasks of `T012-T015`."""
        for dash in re.finditer("-", name[:80]):
            first, last = self._look_up(name[: dash.start()], task), self._look_up(name[dash.end() :], task)
            if first and last:
                return [each.id for each in self._todo.tasks[self._positions[first[0]] : self._positions[last[-1]] + 1]]
        return []

    def _report_unknown(self, task: Task, names: list[str]) -> None:
        # Guessing is slow on a long list, so only the first mistake gets a guess.
        guesses = [] if self.problems else get_close_matches(names[0], self._todo.by_id, 1, 0.7)
        guess = f" Did you mean {guesses[0]}?" if guesses and guesses[0] != task.id else ""
        fault = "that is an unknown id" if len(names) == 1 else "those are unknown ids"
        self.problems.append(
            f"{self._todo.name}, line {task.after_line}: task {task.id} (line {task.line}) comes after "
            f"{', '.join(map(repr, names))}, but {fault}.{guess} Correct the line; `ccloop list` shows the ids."
        )

    def _sort(self) -> list[str]:
        placed: dict[str, None] = {}
        for start in self._open:
            if start not in self.named:
                placed[start] = None
            if start in placed:
                continue
            # No recursion: a chain may be as long as the list.
            trail = {start: iter(self.open_named(start))}
            stack = [start]
            reported = False
            while stack:
                following = next(trail[stack[-1]], None)
                if following is None:
                    del trail[stack[-1]]
                    placed[stack.pop()] = None
                elif following in trail:
                    if not reported:
                        self._report_cycle(stack[stack.index(following) :])
                    reported = True
                elif following not in placed:
                    trail[following] = iter(self.open_named(following))
                    stack.append(following)
        return list(placed)

    def _report_cycle(self, ids: list[str]) -> None:
        tasks = [self._todo.by_id[each] for each in ids[:_MAX_CYCLE_SHOWN]]
        steps = [f"{task.id} (line {task.line})" for task in tasks] + ["..."] * (len(ids) > len(tasks))
        self.problems.append(
            f"{self._todo.name}, line {tasks[0].after_line}: `after:` makes a cycle, so none of these can start: "
            f"{' after '.join(steps)} after {ids[0]}. Remove one of the links."
        )
