"""The backstop behind the agents' read-only flags: an answer from a checkout that changed does not count."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from ccloop.agents.base import Agent, Answer, Fault, Partner, Question
from ccloop.system.git import Git


class Guard:
    """Shared by all who read one checkout. A change cannot be pinned on one of them, so it spoils every open call."""

    def __init__(self, checkout: Path) -> None:
        self._git = Git(checkout)
        self._lock = asyncio.Lock()
        self._changes = 0

    def over(self, agent: Agent) -> Partner:
        # The user's own program makes no promise to be read-only; it may well build or run tests.
        return agent if agent.vendor == "command" else _Guarded(agent.name, agent, self)

    async def ask(self, agent: Agent, question: Question) -> Answer:
        async with self._lock:
            before, changes = await self._state(), self._changes
        answer = await agent.ask(question)
        async with self._lock:
            if await self._state() != before:
                self._changes += 1
                await self._restore(before)
            if self._changes == changes:
                return answer
        return replace(answer, fault=Fault("crash", "the checkout was changed during a read-only review"))

    async def _state(self) -> list[str]:
        """The commit, then a line for each file that differs from it."""
        output = await self._git.attempt("status", "--porcelain=v2", "--branch", "--untracked-files=all")
        lines = output.stdout.splitlines()
        return [line for line in lines if line.startswith("# branch.oid") or not line.startswith("#")]

    async def _restore(self, state: list[str]) -> None:
        """For whoever is asked next; but only to a clean state, when nothing can be lost."""
        if len(state) == 1:
            await self._git.attempt("switch", "-qf", "--detach", state[0].split()[-1])
            await self._git.attempt("clean", "-qffd")


@dataclass(frozen=True)
class _Guarded:
    name: str
    agent: Agent
    guard: Guard

    async def ask(self, question: Question) -> Answer:
        return await self.guard.ask(self.agent, question)
