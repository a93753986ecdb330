"""What the loop asks of planning, which lies above it."""

from dataclasses import dataclass
from typing import Protocol

from ccloop.agents.base import Agent
from ccloop.tasks.model import Task


@dataclass(frozen=True)
class Preparation:
    # Markdown that becomes part of the task, for the worker and the reviewer alike: a brief, specs.
    brief: str = ""
    # Markdown for the worker alone, such as a partner's patch. It is written to work/review.md before the first turn.
    advice: str = ""


class Assistant(Protocol):
    def worker_for(self, task: Task) -> Agent:
        """Who works on the task. A routed agent that is missing gives way to the default worker."""

    def look_ahead(self, task: Task, context: str, commit: str) -> None:
        """The task is likely to start next. Called often; returns at once."""

    async def prepare(self, task: Task, context: str, commit: str) -> Preparation:
        """`context` is the todo's prose about the task, and the task starts from `commit`. Never fails the task."""

    async def wrap_up(self, last_commit: str) -> None:
        """Every task has landed. It may add tasks to the todo; the loop then runs them and calls this again."""

    async def close(self) -> None:
        """End whatever still runs in the background."""
