"""Planning's part in a run."""

from collections.abc import Callable
from pathlib import Path

from ccloop.agents.base import Agent
from ccloop.agents.registry import find_agent
from ccloop.config import Settings
from ccloop.journal import Journal, Notice
from ccloop.loop.assistant import Preparation
from ccloop.planning.routing import find_route
from ccloop.system.project import Project
from ccloop.tasks.model import Task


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
        self._journal = journal

    def worker_for(self, task: Task) -> Agent:
        route = find_route(task, self._settings, self._project.root)
        if route and route.agent and not route.patches:
            return route.agent
        return find_agent(self._settings.worker, self._settings)

    def partners(self, tasks: list[Task]) -> list[Agent]:
        return []

    def look_ahead(self, task: Task, context: str, commit: str) -> None:
        pass

    async def prepare(self, task: Task, context: str, commit: str) -> Preparation:
        route = find_route(task, self._settings, self._project.root)
        if route and route.agent is None:
            self._journal.record(Notice(f"{route.name} is missing, so {self._settings.worker} does the task.", task.id))
        return Preparation()

    async def wrap_up(self, first_commit: str, last_commit: str) -> None:
        pass

    async def close(self) -> None:
        pass
