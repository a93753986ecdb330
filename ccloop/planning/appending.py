"""Adding a plan to the end of a task list. The loop's own parser must read the result as it was meant."""

import re
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ccloop.errors import CcloopError
from ccloop.planning.form import form_of
from ccloop.planning.markdown import Form, assumptions, render_plan, sentence
from ccloop.planning.plan import Plan, PlannedTask
from ccloop.tasks.dependencies import Dependencies
from ccloop.tasks.model import Task
from ccloop.tasks.todo import Todo, parse_todo, read_todo

_PROBE = Plan(title="Probe", tasks=[PlannedTask("probe", "Probe", "It is read.")])


@dataclass(frozen=True)
class Addition:
    data: bytes
    # As the loop will read them.
    tasks: list[Task]


class Appender:
    """The list as it is now, which need not exist. Raises CcloopError if nothing could be added to it."""

    def __init__(self, path: Path) -> None:
        self.todo = read_todo(path) if path.exists() else parse_todo(b"", path.name)
        self._path = path
        self._form = form_of(self.todo)
        self._gap = self._find_gap()

    def compose(self, plan: Plan, heading: str, lead: str) -> Addition:
        return compose(self.todo, self._gap, plan, heading, lead, self._form)

    def write(self, addition: Addition) -> None:
        """Only appends, so that a run's ticks and the file's mode and links all stay as they are."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(addition.data)

    def _find_gap(self) -> str:
        """What must come between the file's end and a plan: line ends, and the end of a block that was left open."""
        text = self.todo.data.decode("utf-8-sig").replace(self._form.newline, "\n")
        ending = "\n" if text and not text.endswith("\n") else ""
        fences = re.findall(r"^ {0,3}(`{3,}|~{3,})", text, re.MULTILINE)
        for closer in ("", "-->", *sorted(set(fences), key=len)):
            gap = ending + (closer and f"{closer}\n")
            gap += "\n" if text and not f"{text[-2:]}{gap}".endswith("\n\n") else ""
            try:
                compose(self.todo, gap, _PROBE, _PROBE.title, "", self._form)
            except ValueError:
                continue
            return gap
        raise CcloopError(
            f"Tasks added to the end of {self._path} would not be read as tasks, or would change those above. "
            "Close any HTML block that is open there, or use `--out FILE`."
        )


def compose(todo: Todo, gap: str, plan: Plan, heading: str, lead: str, form: Form) -> Addition:
    """ValueError if the parser would read anything but the old tasks as they were, and the plan's as they are meant."""
    data = (gap + render_plan(plan, heading, lead, form)).replace("\n", form.newline).encode()
    result = parse_todo(todo.data + data, todo.name)
    old, new = result.tasks[: len(todo.tasks)], result.tasks[len(todo.tasks) :]
    # The line that closes an open block may join the last task's text.
    if old[:-1] != todo.tasks[:-1] or (old and replace(old[-1], body=todo.tasks[-1].body) != todo.tasks[-1]):
        raise ValueError("it would change the tasks that are already in the list")
    ids = form.ids(plan)
    if [task.id for task in new] != list(ids.values()):
        raise ValueError("its tasks would not be read as they are meant")
    named = Dependencies(result).named
    for planned, task in zip(plan.tasks, new, strict=True):
        if task.done or task.verify is not None or task.agent or not task.runnable:
            raise ValueError(f"task {planned.id} sets what a plan may not set")
        if set(named.get(task.id, ())) != {ids.get(name, name) for name in planned.after}:
            raise ValueError(f"what task {planned.id} comes after would be misread")
    context = result.context(new[0].id)
    if not all(sentence(note) in context for note in (*plan.constraints, *assumptions(plan))):
        raise ValueError("its constraints are too long to go with every task")
    return Addition(data, new)
