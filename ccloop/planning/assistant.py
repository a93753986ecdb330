"""Planning's part in a run: routes, briefs, patches and specs for each task; at the end, review and archiving."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from ccloop.agents.base import Agent
from ccloop.agents.registry import find_agent
from ccloop.config import Settings
from ccloop.errors import CcloopError
from ccloop.journal import Journal, Notice, Spent, Waiting
from ccloop.loop.assistant import Preparation
from ccloop.planning.final_review import FinalReview
from ccloop.planning.openspec.change import change_of
from ccloop.planning.partners import Partners
from ccloop.planning.preparing import is_one_line, propose_patch, write_brief
from ccloop.planning.routing import Route, find_route
from ccloop.system.bell import cancel, uninterrupted
from ccloop.system.project import Project
from ccloop.tasks.model import Task
from ccloop.tasks.todo import read_todo


def needs_wrapping_up(project: Project, todo_path: Path) -> bool:
    """Whether a list with no open task still has a final review or an archiving to come."""
    return bool(change_of(todo_path)) or FinalReview(project, todo_path).is_owed


class PlanningAssistant:
    def __init__(
        self,
        project: Project,
        settings: Settings,
        todo_path: Path,
        journal: Journal,
        redact: Callable[[str], str],
        final_review: bool,
    ) -> None:
        self._project = project
        self._settings = settings
        self._todo_path = todo_path
        self._journal = journal
        self._partners = Partners(project, settings, redact, lambda *spent: journal.record(Spent(*spent)))
        self._change = change_of(todo_path)
        self._final_review = FinalReview(project, todo_path)
        # Read now, when the loop has just done so: later, an editor may be in the middle of saving it.
        self._to_review = read_todo(todo_path) if final_review else None
        # By all that a brief is written from, so that a task which is edited meanwhile gets a new one.
        self._briefs: dict[tuple[object, ...], asyncio.Task[str]] = {}

    def worker_for(self, task: Task) -> Agent:
        route = self._route(task)
        if route and route.agent and not route.patches:
            return route.agent
        return find_agent(self._settings.worker, self._settings)

    def look_ahead(self, task: Task, context: str, commit: str) -> None:
        if self._settings.brief and is_one_line(task) and (key := _brief_key(task, context)) not in self._briefs:
            context = _joined(context, self._specs())
            work = partial(write_brief, self._partners, task, context, commit, partial(self._tell, task))
            self._briefs[key] = asyncio.create_task(self._optional(task, "brief", work))

    async def prepare(self, task: Task, context: str, commit: str) -> Preparation:
        if self._to_review:
            self._final_review.owe(commit, self._to_review, self._partners.redact)
            self._to_review = None
        self.look_ahead(task, context, commit)
        brief = ""
        if pending := self._briefs.pop(_brief_key(task, context), None):
            brief = pending.result() if pending.done() else await self._shown(task, "its brief", pending)
        brief = _joined(brief, self._specs())
        route, advice = self._route(task), ""
        if route and route.agent is None:
            self._tell(task, f"{route.name} is missing, so {self._settings.worker} does the task.")
        elif route and route.agent and route.patches:
            tell = partial(self._tell, task)
            work = partial(propose_patch, self._partners, route.agent, task, _joined(context, brief), commit, tell)
            advice = await self._shown(task, f"a patch from {route.name}", self._optional(task, "patch", work))
        return Preparation(brief, advice)

    async def wrap_up(self, last_commit: str) -> None:
        if not (needs_wrapping_up(self._project, self._todo_path) and self._todo_path.exists()):
            return
        todo = read_todo(self._todo_path)
        left = [task for task in todo.tasks if not task.done]
        # A run with --only ends before the list does.
        if any(task.runnable for task in left):
            return
        review = self._final_review
        if review.is_owed and await review.hold(self._settings, self._journal, todo, last_commit, self._specs()):
            return
        if self._change and left:
            self._journal.record(Notice(f"{self._change.folder.name} is not archived: {left[0].id} is still open."))
        elif self._change:
            self._journal.record(Notice(await uninterrupted(self._change.archive())))

    async def close(self) -> None:
        await cancel(*self._briefs.values())

    def _route(self, task: Task) -> Route | None:
        return find_route(task, self._settings, self._project.root)

    def _specs(self) -> str:
        return self._partners.redact(self._change.documents()) if self._change else ""

    def _tell(self, task: Task, text: str) -> None:
        self._journal.record(Notice(text, task.id))

    async def _optional(self, task: Task, what: str, work: Callable[[], Awaitable[str]]) -> str:
        try:
            return await work()
        except (CcloopError, OSError) as error:
            self._tell(task, f"The task goes ahead without a {what}: {error}")
            return ""

    async def _shown(self, task: Task, what: str, work: Awaitable[str]) -> str:
        self._journal.record(Waiting(task.id, f"waiting for {what}", time.time() + self._settings.timeout))
        try:
            return await work
        finally:
            self._journal.record(Waiting(task.id, ""))


def _brief_key(task: Task, context: str) -> tuple[object, ...]:
    return task.id, task.title, task.body, context


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
