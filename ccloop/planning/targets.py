"""Where a plan goes: the end of a task list, or a new OpenSpec change."""

from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Protocol, TypeVar

from msgspec.structs import replace

from ccloop.errors import CcloopError
from ccloop.planning.answers import read_plan
from ccloop.planning.appending import Appender
from ccloop.planning.drafting import Commission
from ccloop.planning.markdown import Form, render_plan
from ccloop.planning.plan import Plan, runnable_order
from ccloop.system.text import one_line
from ccloop.tasks.model import Task

P = TypeVar("P", bound=Plan)

_MAX_LISTED_TASKS = 200


@dataclass(frozen=True)
class Written:
    path: Path
    tasks: list[Task]
    # Open tasks that were in the list before.
    others: int = 0


class Target(Protocol[P]):
    def commission(self) -> Commission[P]: ...

    def write(self, plan: P) -> Written: ...


class ListTarget:
    def __init__(self, path: Path, goal: str) -> None:
        self._path = path
        self._lead = f"Goal: {shorten(goal, 1000, placeholder=' ...') if ' ' in goal[:900] else goal[:1000]}"
        # Made now, so that a list which cannot take a plan is refused before any tokens are spent.
        self._list = Appender(path)

    def commission(self) -> Commission[Plan]:
        waiting = [f"{task.id}: {one_line(task.title)[:200]}" for task in self._open()[:_MAX_LISTED_TASKS]]
        lead = "These tasks are already waiting. Do not repeat them; `after` may name them."
        return Commission(Plan, "\n".join([lead, *waiting]) if waiting else "", "", self._parse)

    def _open(self) -> list[Task]:
        return [task for task in self._list.todo.tasks if not task.done and task.runnable]

    def _parse(self, answer: str) -> Plan:
        plan = read_plan(answer, Plan)
        plan = replace(plan, tasks=runnable_order(plan.tasks, self._list.todo.by_id))
        self._list.compose(plan, _heading(plan), self._lead)
        return plan

    def write(self, plan: Plan) -> Written:
        try:
            # Read again: the user or a run may have changed it while the planner thought.
            self._list = Appender(self._path)
            addition = self._list.compose(plan, _heading(plan), self._lead)
            self._list.write(addition)
        except (CcloopError, ValueError, OSError) as error:
            text = render_plan(plan, _heading(plan), self._lead, Form())
            raise CcloopError(f"The plan was not added to {self._path}: {error}\nHere it is:\n\n{text}") from error
        return Written(self._path, addition.tasks, len(self._open()))


def _heading(plan: Plan) -> str:
    return plan.title if plan.title.lower().startswith("plan") else f"Plan: {plan.title}"
