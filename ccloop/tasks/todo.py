"""A task list: read once, then ticked without being read again."""

import codecs
import re
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from pathlib import Path
from textwrap import dedent

from ccloop.errors import CcloopError
from ccloop.tasks.boxes import Box, is_ticked, with_box
from ccloop.tasks.entries import Entry, Scope
from ccloop.tasks.layout import Layout
from ccloop.tasks.model import Task
from ccloop.tasks.outline import Outline

MAX_TODO_BYTES = 5_000_000
MAX_TODO_LINES = 200_000
MAX_CONTEXT_CHARACTERS = 24_000
_MAX_NOTE_CHARACTERS = 12_000
_CUT = "\n[The rest is in the task list.]"


@dataclass(frozen=True)
class Todo:
    """Change none of its lists: a todo shares them with those made from it."""

    name: str
    data: bytes
    # In file order, done ones too.
    tasks: list[Task]
    # The tasks, and the ticked boxes inside done ones: an open box there is a task, and is still found once ticked.
    by_id: dict[str, Task]
    warnings: list[str]
    has_boxes: bool
    _lines: list[str] = field(repr=False, compare=False)
    _layout: Layout = field(repr=False, compare=False)
    _notes: dict[Scope, str] = field(repr=False, compare=False, default_factory=dict)

    def context(self, task_id: str) -> str:
        """What the list says around a task: the notes under its headings and its group, outermost first."""
        entry = self._layout.by_id[task_id]
        parts = [f"Follows up: {entry.parent.title}"[:_MAX_NOTE_CHARACTERS]] if entry.parent else []
        for scope in entry.scope.chain():
            if scope not in self._notes:
                self._notes[scope] = _describe(scope, self._lines)
            # The nearest notes matter most, so it is the outer ones that are cut.
            room = MAX_CONTEXT_CHARACTERS - sum(len(part) + 2 for part in parts)
            if self._notes[scope] and room > len(_CUT):
                parts.append(_shortened(self._notes[scope], room))
        return "\n\n".join(reversed(parts))

    def place(self, task_id: str) -> tuple[str, ...]:
        """The headings above a task, then the titles of the items that it is in."""
        return self._layout.by_id[task_id].place

    def phase(self, task_id: str) -> int:
        """The same for tasks under one heading, and greater under a later one."""
        entry = self._layout.by_id[task_id]
        return entry.line if entry.is_heading else entry.scope.phase

    def names(self) -> dict[str, list[list[str]]]:
        """What `after:` may say, in lower case -> the ids that it stands for, once for each place that defines it."""
        return self._layout.names(task.id for task in self.tasks)

    def ticked(self, task_id: str) -> "Todo":
        """With the task and its steps ticked, and each group that this finishes."""
        entry = self._layout.by_id[task_id]
        lines = self._lines.copy()
        for line in entry.boxes:
            lines[line] = with_box(lines[line], ticked=True)
        for group in entry.scope.chain():
            if group.item and group.item.box is not Box.NONE and _all_ticked(group.boxes[::-1], lines):
                lines[group.item.line] = with_box(lines[group.item.line], ticked=True)
        while entry.parent:
            entry = entry.parent
        tasks, by_id = self.tasks.copy(), self.by_id.copy()
        first, last = (bisect_left(tasks, line + 1, key=_line_of) for line in (entry.line, entry.body.stop))
        tasks[first:last] = _tasks_in(entry, self._layout, lines, by_id)
        return replace(self, data=self._encode(lines), tasks=tasks, by_id=by_id, _lines=lines)

    def reopened(self, task_id: str) -> "Todo":
        """With the task, its steps and its groups open."""
        entry = self._layout.by_id[task_id]
        groups = [group.item.line for group in entry.scope.chain() if group.item and group.item.box is not Box.NONE]
        lines = self._lines.copy()
        for line in entry.boxes + groups:
            lines[line] = with_box(lines[line], ticked=False)
        return parse_todo(self._encode(lines), self.name)

    def _encode(self, lines: list[str]) -> bytes:
        return "".join(lines).encode("utf-8-sig" if self.data.startswith(codecs.BOM_UTF8) else "utf-8")


def read_todo(path: Path) -> Todo:
    if not path.is_file():
        raise CcloopError(
            f"There is no task list at {path}. Write one, with a line such as `- [ ] Add a login page` for each task; "
            "or run `ccloop init`; or name another file."
        )
    with path.open("rb") as file:
        return parse_todo(file.read(MAX_TODO_BYTES + 1), path.name)


def parse_todo(data: bytes, name: str = "todo") -> Todo:
    lines = _decode(data, name)
    layout = Layout(Outline(lines, name))
    by_id: dict[str, Task] = {}
    tasks = [task for entry in layout.entries for task in _tasks_in(entry, layout, lines, by_id)]
    warnings = [f"{name}, line {line + 1}: {problem}" for line, problem in sorted(layout.problems.items())]
    if not layout.has_boxes:
        where = " outside comments and code" if b"- [ ]" in data and not warnings else ""
        advice = "Write each task as a line such as `- [ ] Add a login page`."
        warnings.insert(0, f"{name} has no checkboxes{where}. {advice}")
    return Todo(name, data, tasks, by_id, warnings, layout.has_boxes, lines, layout)


def _decode(data: bytes, name: str) -> list[str]:
    # Unlike str.splitlines, this splits only where Markdown does.
    encoded = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    if len(data) > MAX_TODO_BYTES or len(encoded) > MAX_TODO_LINES:
        raise CcloopError(
            f"{name} is too large: the limit is {MAX_TODO_BYTES // 1_000_000} MB and {MAX_TODO_LINES:,} lines. "
            "Move finished tasks to another file."
        )
    lines = []
    for number, line in enumerate(encoded, 1):
        try:
            lines.append(line.decode())
        except UnicodeDecodeError:
            raise CcloopError(f"{name} is not UTF-8 text (see line {number}). Save it as UTF-8.") from None
        if b"\0" in line:
            raise CcloopError(f"{name} is not UTF-8 text: line {number} has a NUL byte. Save it as UTF-8, without it.")
    return lines


def _tasks_in(entry: Entry, layout: Layout, lines: list[str], by_id: dict[str, Task]) -> list[Task]:
    """The entry's task and, if that is done, the open ones inside it. Adds what it reads to `by_id`."""
    fields = layout.fields(entry)
    task = by_id[entry.id] = Task(
        id=entry.id,
        title=entry.title,
        done=_all_ticked(entry.boxes, lines) if entry.is_heading else is_ticked(lines[entry.line]),
        line=entry.line + 1,
        headings=entry.scope.headings,
        body=_text(lines[entry.body.start : entry.body.stop]) if entry.body else "",
        after=fields.after,
        files=fields.files,
        tags=fields.tags,
        agent=fields.agent,
        verify=fields.verify,
        runnable=fields.runnable,
        label=entry.label,
        after_line=fields.after_line,
    )
    tasks = [] if task.done and entry.parent else [task]
    for step in entry.steps if task.done else ():
        tasks += _tasks_in(step, layout, lines, by_id)
    return tasks


def _all_ticked(boxes: list[int], lines: list[str]) -> bool:
    return all(is_ticked(lines[line]) for line in boxes)


def _line_of(task: Task) -> int:
    return task.line


def _text(lines: list[str]) -> str:
    return dedent("\n".join([line.rstrip() for line in lines])).strip("\n")


def _describe(scope: Scope, lines: list[str]) -> str:
    notes = re.sub(r"\n{3,}", "\n\n", _text([lines[line] for line in scope.notes]))
    if scope.item:
        notes = f"Part of: {scope.item.text}\n\n{notes}".rstrip()
    elif notes and scope.headings:
        notes = f"Under the heading {scope.headings[-1]!r}:\n\n{notes}"
    return _shortened(notes, _MAX_NOTE_CHARACTERS)


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - len(_CUT)] + _CUT
