"""Reading a planner's answer."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ccloop.errors import CcloopError
from ccloop.planning.markdown import SETTING_LINE
from ccloop.planning.plan import MAX_TASKS, Plan, PlannedTask, Side
from ccloop.review.json_objects import json_objects
from ccloop.tasks.dependencies import Dependencies
from ccloop.tasks.model import Task
from ccloop.tasks.todo import parse_todo

P = TypeVar("P", bound=Plan)

MAX_ANSWER_CHARACTERS = 1_000_000

_LIST_MARK = re.compile(r"^\s*(?:(?:[-*+]|\d+[.)])\s+)?(?:\[.?\]\s+)?")
_DONE_WHEN = re.compile(r"[*_]*done when[*_:\s]*", re.IGNORECASE)
_WRAPPED = re.compile(r"^(`{3,})(?:markdown|md)?\n(.*)^\1$", re.MULTILINE | re.DOTALL)


def schema_of(kind: type) -> dict[str, Any]:
    """It asks for every field, also those that `read_plan` can do without."""
    return _schema(inspect.type_info(kind))


def _schema(kind: inspect.Type) -> dict[str, Any]:
    match kind:
        case inspect.StructType():
            fields = {field.name: _schema(field.type) for field in kind.fields}
            return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        case inspect.ListType():
            return {"type": "array", "items": _schema(kind.item_type)}
        case inspect.LiteralType():
            return {"type": "string", "enum": list(kind.values)}
        case _:
            return {"type": "string"}


def read_plan(answer: str, kind: type[P]) -> P:
    """ValueError if it is no plan. Fields that a plan does not have, such as `verify`, are dropped."""
    if len(answer) > MAX_ANSWER_CHARACTERS:
        raise ValueError("far too long for a plan")
    found = [value for _, _, value in json_objects(answer) if isinstance(value.get("tasks"), list)]
    try:
        plan = msgspec.convert(found[-1] if found else _from_task_list(answer), kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    if found and (vague := [task.id for task in plan.tasks if not task.done_when.strip()]):
        raise ValueError(f"task {vague[0]} does not say when it is done")
    return plan


def _from_task_list(answer: str) -> dict[str, Any]:
    """A planner that takes no schema may answer with a task list. Only its words are kept, never its Markdown."""
    texts = [answer, *(wrapped[2] for wrapped in _WRAPPED.finditer(answer))]
    try:
        lists = [todo for text in texts if (todo := parse_todo(text.encode(errors="replace"), "the plan")).tasks]
    except CcloopError as error:
        raise ValueError(str(error)) from None
    if not lists:
        raise ValueError("it holds no plan")
    todo = lists[0]
    if len(todo.tasks) > MAX_TASKS:
        raise ValueError(f"it has more than {MAX_TASKS} tasks")
    named = Dependencies(todo).named
    tasks: list[PlannedTask] = []
    for task in todo.tasks:
        # Without an `after:` line, a task follows those under earlier headings.
        earlier = (other.id for other in todo.tasks if todo.phase(other.id) < todo.phase(task.id))
        tasks.append(_planned(task, list(named.get(task.id, earlier))))
    first = todo.tasks[0]
    above = todo.data.decode().splitlines()[: first.line - 1]
    notes = [_LIST_MARK.sub("", line) for line in above if line.strip() and not line.startswith(("#", "```"))]
    return {"title": (*first.headings, first.title)[0], "constraints": notes, "tasks": msgspec.to_builtins(tasks)}


def _planned(task: Task, after: list[str]) -> PlannedTask:
    lines = [_LIST_MARK.sub("", line) for line in task.body.splitlines() if not SETTING_LINE.match(line)]
    done_when = " ".join(line[found.end() :] for line in lines if (found := _DONE_WHEN.match(line)))
    details = [line for line in lines if line and not _DONE_WHEN.match(line)]
    side: Side = "frontend" if "frontend" in task.tags else "backend" if "backend" in task.tags else "neither"
    return PlannedTask(task.id, task.title, done_when, details, list(task.files), after, side)
