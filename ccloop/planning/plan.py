"""A plan, as a planner gives it: data only. The Markdown is ccloop's own work."""

from collections.abc import Container
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ccloop.system.text import one_line

MAX_TASKS = 200

Side = Literal["frontend", "backend", "neither"]


class PlannedTask(Struct, frozen=True):
    # Only for `after` to name. The task gets another in the list.
    id: str
    title: str
    done_when: str
    details: list[str] = []
    files: list[str] = []
    after: list[str] = []
    side: Side = "neither"


class OpenQuestion(Struct, frozen=True):
    question: str
    assumption: str


class Plan(Struct, frozen=True, kw_only=True):
    title: str
    approach: str = ""
    constraints: list[str] = []
    questions: list[OpenQuestion] = []
    tasks: list[PlannedTask]


def runnable_order(tasks: list[PlannedTask], existing: Container[str]) -> list[PlannedTask]:
    """The tasks in their own order, but each after those that it names. ValueError if they cannot all be run."""
    if not 0 < len(tasks) <= MAX_TASKS:
        raise ValueError(f"it has {len(tasks)} tasks, and a plan has from 1 to {MAX_TASKS}")
    positions = {task.id: index for index, task in enumerate(tasks)}
    if len(positions) < len(tasks):
        raise ValueError("two tasks have the same id")
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for index, task in enumerate(tasks):
        if not task.title.strip():
            raise ValueError(f"task {task.id} has no title")
        if unknown := [name for name in task.after if name not in positions and name not in existing]:
            raise ValueError(f"task {task.id} comes after {unknown[0]!r}, which is no task")
        sorter.add(index, *(positions[name] for name in task.after if name in positions))
    try:
        sorter.prepare()
    except CycleError as error:
        raise ValueError(f"`after` makes a cycle: {', '.join(tasks[each].id for each in error.args[1])}") from None
    ordered: list[PlannedTask] = []
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heappush(ready, index)
        sorter.done(index := heappop(ready))
        ordered.append(replace(tasks[index], files=[_inside(name) for name in tasks[index].files if name.strip()]))
    return ordered


def _inside(name: str) -> str:
    name = one_line(name).strip("`")
    path = PurePosixPath(name)
    if path.is_absolute() or {"..", ".git"} & set(path.parts) or any(mark in name for mark in "`<>"):
        raise ValueError(f"{name!r} is not a path in the repository")
    return name
