"""Whom planning asks, and how."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ccloop.agents.base import Agent, Depth, Question
from ccloop.agents.registry import choose_partners, find_agent, reviewer_names
from ccloop.config import Settings, names
from ccloop.errors import CcloopError
from ccloop.journal import Usage
from ccloop.review.handoff import PROJECT_RULES, Consulted, Handoff, consult
from ccloop.system.project import Project

T = TypeVar("T")


def planner_chain(settings: Settings, root: Path) -> list[Agent]:
    """The planner, then those who may stand in for it."""
    if settings.planner == "none":
        raise CcloopError('`planner` is "none", so nobody can plan. Name an agent in ccloop.toml, or "auto".')
    worker = find_agent(settings.worker, settings)
    reviewers = reviewer_names(settings)
    if settings.planner != "auto" or not reviewers or "auto" in reviewers:
        return choose_partners(settings.planner, settings, root, worker)[0]
    # Whoever names the reviewers has ruled the other vendors out.
    allowed = [
        find_agent(name, settings) for name in dict.fromkeys([*reviewers, worker.name, *names(settings.fallback)])
    ]
    # A `command` agent is made for its own job, and so plans only when nobody else may.
    return [agent for agent in allowed if agent.vendor != "command"] or allowed[:1]


@dataclass(frozen=True)
class Partners:
    project: Project
    settings: Settings
    redact: Callable[[str], str]
    # Hears of each call as it ends: task id, agent, what it spent.
    on_spent: Callable[[str, str, Usage], None]

    @property
    def language(self) -> str:
        return f"Write in {self.settings.language or 'the language of the request'}."

    async def ask(
        self,
        chain: Sequence[Agent],
        handoff: Handoff,
        checkout: Path,
        parse: Callable[[str], T],
        task_id: str = "",
        depth: Depth | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Consulted[T]:
        env = {**os.environ, "CCLOOP_TASK_ID": task_id, "CCLOOP_CYCLE": "1"}
        return await consult(
            chain,
            replace(handoff, constraints=f"{PROJECT_RULES}\n\n{handoff.constraints}"),
            Question("", checkout, self.settings.timeout, env, depth, schema=schema, root=self.project.root),
            self.redact,
            # A partner may have read a secret for itself, and a plan is committed.
            lambda answer: parse(self.redact(answer)),
            on_call=lambda call: self.on_spent(task_id, call.agent, call.answer.usage),
        )
