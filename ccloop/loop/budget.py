"""Spending caps."""

from collections.abc import Iterable

from ccloop.agents.base import Agent
from ccloop.config import Settings
from ccloop.errors import CcloopError
from ccloop.journal import Spending, TaskRecord
from ccloop.loop.failures import Halt


def require_enforceable(settings: Settings, agents: Iterable[Agent]) -> None:
    caps = [name for name in ("max_cost_usd", "max_task_cost_usd", "max_tokens") if getattr(settings, name)]
    for agent in agents if caps else ():
        if not agent.reports_tokens:
            raise CcloopError(
                f"{caps[0]} cannot be enforced: the agent {agent.name} reports neither cost nor tokens. "
                "Remove the cap from ccloop.toml, or use another agent."
            )
        if not (agent.reports_cost or settings.max_tokens):
            raise CcloopError(
                f"{caps[0]} cannot be enforced: the agent {agent.name} reports tokens but no cost. "
                "Set max_tokens in ccloop.toml as well, or use another agent."
            )


class Budget:
    """`before` was spent before the run last ended: starting it again is the user's consent to spend more."""

    def __init__(self, settings: Settings, before: Spending) -> None:
        self._settings = settings
        self._cost_before = before.cost_usd or 0
        self._tokens_before = before.tokens or 0

    def run_overspent(self, spent: Spending) -> Halt | None:
        cost, tokens = (spent.cost_usd or 0) - self._cost_before, (spent.tokens or 0) - self._tokens_before
        if (cap := self._settings.max_cost_usd) and cost >= cap:
            return Halt("max_cost", f"The run has cost ${cost:.2f}; max_cost_usd is {cap:g}.")
        if (cap := self._settings.max_tokens) and tokens >= cap:
            return Halt("max_tokens", f"The run has used {tokens:,} tokens; max_tokens is {cap:,}.")
        return None

    def task_overspent(self, task: TaskRecord, cost_before: float) -> str | None:
        cost = (task.spent.cost_usd or 0) - cost_before
        if (cap := self._settings.max_task_cost_usd) and cost >= cap:
            return f"it has cost ${cost:.2f}; max_task_cost_usd is {cap:g}"
        return None
