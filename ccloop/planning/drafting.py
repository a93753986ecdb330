"""From a goal to a plan: research side by side, one planner to merge it, and the user's answers to what is open."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Generic, TypeVar

from ccloop.agents.base import Agent
from ccloop.agents.registry import find_agent
from ccloop.config import names
from ccloop.errors import CcloopError
from ccloop.planning.answers import schema_of
from ccloop.planning.partners import Partners, planner_chain
from ccloop.planning.plan import Plan
from ccloop.prompts import render
from ccloop.review.handoff import Handoff, describe_failures
from ccloop.review.standalone import NOBODY
from ccloop.system.bell import cancel
from ccloop.system.git import Git
from ccloop.system.project import Project
from ccloop.system.text import fenced
from ccloop.system.worktree import temporary_checkout

P = TypeVar("P", bound=Plan)

_ANGLES = (
    "the smallest change that fits what the code already does",
    "what could go wrong: edge cases, callers that would break, migration, security",
    "the user's side: interface, behaviour, accessibility, documentation",
)
_MAX_FINDINGS_CHARACTERS = 40_000


@dataclass(frozen=True)
class Commission(Generic[P]):
    """What is wanted of the planner."""

    kind: type[P]
    # Whatever else it must know, and what its answer needs beyond a plan.
    background: str
    output_format: str
    # Raises ValueError for a plan that cannot be used.
    parse: Callable[[str], P]


class Drafting:
    def __init__(self, partners: Partners, goal: str, researchers: Sequence[str], tell: Callable[[str], None]) -> None:
        self._partners = partners
        self._goal = goal
        self._tell = tell
        self._root, settings = partners.project.root, partners.settings
        self._planners = planner_chain(settings, self._root)
        self._researchers = [find_agent(name, settings) for name in dict.fromkeys(researchers)] or self._usual()
        self._findings: str | None = None

    def _usual(self) -> list[Agent]:
        """A planner that the user named works alone, and `fallback` is only for failures."""
        settings = self._partners.settings
        installed = [agent for agent in self._planners if agent.installed(self._root)]
        if not installed:
            problem = self._planners[0].problems(self._root, "partner", settings.permissions)[0]
            raise CcloopError(f"{problem.what} {problem.fix}")
        others = [agent for agent in installed[1:] if agent.name not in names(settings.fallback)]
        return [installed[0], *(others if settings.planner == "auto" else ())][: len(_ANGLES)]

    async def plan(self, commission: Commission[P], decided: Sequence[str] = ()) -> P:
        """The research is done once, however often the plan is."""
        async with _checkout(self._partners.project) as checkout:
            if self._findings is None:
                self._findings = await self._research(checkout)
            self._tell(f"Planning: {self._planners[0].name}")
            settled = "\n".join(["The user has decided these, so ask them no more:", *decided]) if decided else ""
            handoff = Handoff(
                role=render(self._root, "plan-role"),
                scope=self._findings or "No research came back. Read the repository yourself.",
                question=f"Plan this goal:\n{fenced(self._goal)}",
                constraints="\n\n".join(filter(None, [commission.background, settled])),
                output_format=render(
                    self._root, "plan-format", more=commission.output_format, language=self._partners.language
                ),
                escalation_signals="What only the user can decide goes in `questions`. Still give a whole plan.",
            )
            schema = schema_of(commission.kind)
            consulted = await self._partners.ask(
                self._planners, handoff, checkout, commission.parse, "", "deep", schema
            )
        failures = describe_failures(consulted.failures)
        if consulted.value is None:
            raise CcloopError(
                f"No usable plan came back, so nothing was changed. {failures}\n"
                "Try again, or set another `planner` in ccloop.toml; `ccloop doctor` checks the agents."
            )
        if consulted.stands_in_for:
            self._tell(f"{consulted.agent} planned in place of {consulted.stands_in_for}. {failures}")
        return consulted.value

    async def _research(self, checkout: Path) -> str:
        self._tell(f"Researching: {', '.join(agent.name for agent in self._researchers)}")
        # One agent alone is asked from two angles, so that the planner still has approaches to weigh.
        agents = self._researchers * (2 if len(self._researchers) == 1 else 1)
        studies = [asyncio.create_task(self._study(*pair, checkout)) for pair in zip(agents, cycle(_ANGLES))]
        try:
            return "\n\n".join(filter(None, await asyncio.gather(*studies)))
        finally:
            await cancel(*studies)

    async def _study(self, agent: Agent, angle: str, checkout: Path) -> str:
        handoff = Handoff(
            role=render(self._root, "research-role", angle=angle),
            scope="The whole checkout.",
            question=f"How should this goal be reached?\n{fenced(self._goal)}",
            output_format=render(self._root, "research-format"),
        )
        consulted = await self._partners.ask([agent], handoff, checkout, str)
        if consulted.value is None:
            self._tell(f"Going on without the research of {describe_failures(consulted.failures)}")
            return ""
        findings = consulted.value
        if len(findings) > _MAX_FINDINGS_CHARACTERS:
            findings = f"{findings[:_MAX_FINDINGS_CHARACTERS]}\n[The rest is left out.]"
        return f"Research by {agent.name}, on {angle}:\n{fenced(findings)}"


@asynccontextmanager
async def _checkout(project: Project) -> AsyncIterator[Path]:
    """What tasks start from: the last commit or, in a new repository, nothing."""
    git = Git(project.root)
    commit = await git.resolve("HEAD") or await git("commit-tree", await git("mktree"), "-m", "Nothing", env=NOBODY)
    async with temporary_checkout(project, commit) as checkout:
        yield checkout
