"""A todo as `ccloop list` prints it."""

import json

from ccloop.system.text import one_line
from ccloop.tasks.dependencies import Dependencies
from ccloop.tasks.model import Task
from ccloop.tasks.todo import Todo
from ccloop.views.terminal import columns, wrapped


class Listing:
    def __init__(self, todo: Todo, routes: dict[str, str]) -> None:
        links = Dependencies(todo)
        self.warnings = todo.warnings + links.problems
        self._tasks = todo.tasks
        self._named = links.named
        self._routes = routes

    def json(self) -> str:
        tasks = [
            {
                "id": task.id,
                "title": task.title,
                "done": task.done,
                "line": task.line,
                "after": self._named.get(task.id, ()),
                "files": task.files,
                "route": self._routes.get(task.id, ""),
                "run": task.runnable,
            }
            for task in self._tasks
        ]
        return json.dumps({"tasks": tasks, "warnings": self.warnings})

    def table(self) -> str:
        id_width = max((len(task.id) for task in self._tasks), default=0)
        route_width = max(map(len, self._routes.values()), default=0)
        rows, width = [], columns()
        headings: tuple[str, ...] = ()
        for task in self._tasks:
            if task.headings != headings:
                headings = task.headings
                rows += ["", one_line(" > ".join(headings))]
            route = f"{one_line(self._routes[task.id]):{route_width}}  " if route_width else ""
            lead = f"  [{'x' if task.done else ' '}] {task.id:{id_width}}  {route}"
            rows.append(wrapped(lead, one_line(task.title + self._remark(task)), width))
        return "\n".join([*rows, "", self._totals()]).lstrip("\n")

    def _remark(self, task: Task) -> str:
        if task.done:
            return ""
        if not task.runnable:
            return " (run: no)"
        named = self._named.get(task.id)
        return f" (after {', '.join(named)})" if named and task.after_line != task.line else ""

    def _totals(self) -> str:
        if not self._tasks:
            return "No tasks."
        done = sum(task.done for task in self._tasks)
        held = sum(not task.done and not task.runnable for task in self._tasks)
        return f"{len(self._tasks) - done} open{f' ({held} not to be run)' if held else ''}, {done} done"
