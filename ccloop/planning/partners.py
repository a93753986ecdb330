"""Whom planning asks, and how."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ccloop.agents.base import Agent, Depth, Question
from ccloop.agents.registry import choose_partners, find_agent
from ccloop.config import Settings, names
from ccloop.errors import CcloopError
from ccloop.journal import Usage
from ccloop.review.handoff import Consulted, Handoff, consult
from ccloop.system.project import Project

T = TypeVar("T")

_RULES = "Keep to the project's rules in AGENTS.md, CLAUDE.md or GEMINI.md, if it has any."


def planner_chain(settings: Settings, root: Path) -> list[Agent]:
    """The planner, then those who may stand in for it."""
    if settings.planner == "none":
        raise CcloopError('`planner` is "none", so nobody can plan. Name an agent in ccloop.toml, or "auto".')
    worker = find_agent(settings.worker, settings)
    chain = choose_partners(settings.planner, settings, root, worker)[0]
    reviewers = [name for name in names(settings.reviewer) if name != "none"]
    if settings.planner == "auto" and reviewers and "auto" not in reviewers:
        # Whoever names the reviewers has ruled the other vendors out. A `command` agent is made for its own job.
        allowed = [
            find_agent(name, settings) for name in dict.fromkeys([*reviewers, worker.name, *names(settings.fallback)])
        ]
        return [agent for agent in allowed if agent.vendor != "command"] or chain
    return chain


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
            replace(handoff, constraints=f"{_RULES}\n\n{handoff.constraints}"),
            Question("", checkout, self.settings.timeout, env, depth, schema=schema),
            self.redact,
            parse,
            on_call=lambda call: self.on_spent(task_id, call.agent, call.answer.usage),
        )
