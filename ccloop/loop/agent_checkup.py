"""`ccloop doctor`'s look at each agent that the settings name, in each role that they give it."""

import asyncio
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from ccloop.agents.base import Agent, Fault, Problem, Question, Role
from ccloop.agents.registry import choose_partners, find_agent
from ccloop.config import Settings
from ccloop.errors import CcloopError
from ccloop.loop.doctor import Check
from ccloop.review.handoff import Handoff, consult
from ccloop.review.panel import Panel
from ccloop.review.secrets import Redactor
from ccloop.system.git import Git

LIVE_SECONDS = 45.0

_PING = Handoff(
    role="The far end of a connection test.",
    scope="Nothing. Use no tool.",
    question="Did this reach you?",
    output_format="The one word: yes",
)
_CURES = {
    "auth": "Log in again, or correct the API key.",
    "billing": "Top up the account, or choose another agent in ccloop.toml.",
    "limit": "Wait for the limit to reset. A run does that by itself.",
    "server": "Check the network, and any proxy or base URL that the agent is set to use.",
    "timeout": "Check the network, and any proxy or base URL that the agent is set to use.",
}


@dataclass(frozen=True)
class _Job:
    title: str
    role: Role
    # The first is asked first; the rest stand in.
    agents: list[Agent]
    # No run gets far unless one of the agents can do it.
    needed: bool = False


async def check_agents(root: Path, settings: Settings, live: bool) -> list[Check]:
    """One check for each agent. A fault is fatal only if it leaves nobody to work or to review."""
    try:
        jobs = _jobs(root, settings)
    except CcloopError as error:
        return [Check("agents", "", [Problem(str(error), "", fatal=True)])]
    agents = {agent.name: agent for job in jobs for agent in job.agents}
    held = {name: [job for job in jobs if any(each.name == name for each in job.agents)] for name in agents}
    visits = [_visit(agents[name], {job.role for job in held[name]}, root, settings, live) for name in agents]
    visited = dict(zip(agents, await asyncio.gather(*visits), strict=True))
    checks = []
    for name, visit in visited.items():
        undone = [
            job for job in held[name] if job.needed and all(visited[each.name].fails(job.role) for each in job.agents)
        ]
        fatal = {problem for job in undone for problem in visit.problems[job.role] if problem.fatal}
        problems = dict.fromkeys(problem for found in visit.problems.values() for problem in found)
        titles = dict.fromkeys(
            job.title if job.agents[0].name == name else f"stand-in {job.title}" for job in held[name]
        )
        found = ", ".join(titles) + (f"; {visit.live}" if visit.live else "")
        checks.append(Check(name, found, [replace(problem, fatal=problem in fatal) for problem in problems]))
    return checks


def _jobs(root: Path, settings: Settings) -> list[_Job]:
    worker = find_agent(settings.worker, settings)
    jobs = [_Job("worker", "worker", [worker], needed=True)]
    jobs += [
        _Job("reviewer", "partner", list(chain), needed=True)
        for chain in Panel(settings, root, Redactor(root, [], {}), worker).chains
    ]
    if settings.planner != "auto":
        jobs += [
            _Job("planner", "partner", chain) for chain in choose_partners(settings.planner, settings, root, worker)
        ]
    routes = settings.routes
    role: Role = "worker" if routes.mode == "worker" else "partner"
    preset = ("gemini", "codex") if routes.preset else (None, None)
    routed = (routes.frontend or preset[0], routes.backend or preset[1], *routes.files.values())
    jobs += [_Job("routes", role, [find_agent(name, settings)]) for name in routed if name]
    employed = {agent.name for job in jobs for agent in job.agents}
    jobs += [
        _Job("for tasks that name it", "worker", [find_agent(name, settings)])
        for name in settings.agents
        if name not in employed
    ]
    return jobs


@dataclass(frozen=True)
class _Visit:
    problems: dict[Role, list[Problem]]
    # What came of the live request, if it did not fail.
    live: str = ""

    def fails(self, role: Role) -> bool:
        return any(problem.fatal for problem in self.problems[role])


async def _visit(agent: Agent, roles: set[Role], root: Path, settings: Settings, live: bool) -> _Visit:
    async def look(role: Role) -> list[Problem]:
        problems = agent.problems(root, role, settings.permissions)
        return problems + (await agent.examine(root, role, settings.permissions) if agent.installed(root) else [])

    ordered = sorted(roles, reverse=True)
    visit = _Visit(dict(zip(ordered, await asyncio.gather(*map(look, ordered)), strict=True)))
    if not live or all(map(visit.fails, roles)):
        return visit
    if agent.vendor == "command" and "partner" not in roles:
        # Run outside a task, nobody can say what it would do.
        return replace(visit, live="not asked, as it only does tasks")
    outcome = await _ask(agent, root, settings)
    if isinstance(outcome, str):
        return replace(visit, live=outcome)
    fix = _CURES.get(outcome.kind, f"Try it by itself: `ccloop ask --agent {agent.name} hello`.")
    problem = Problem(f"A real request failed: {outcome.message}", fix, fatal=outcome.kind != "limit")
    return _Visit({role: [*problems, problem] for role, problems in visit.problems.items()})


async def _ask(agent: Agent, root: Path, settings: Settings) -> str | Fault:
    # Away from the checkout, the request is as small as it can be and nothing of the user's can be touched.
    with tempfile.TemporaryDirectory(prefix="ccloop-doctor-") as folder:
        if agent.vendor == "command":
            # Its program may use the project's files, as it can in a review.
            await Git(root).attempt("checkout-index", "--all", f"--prefix={folder}/")
        question = Question("", Path(folder), LIVE_SECONDS, depth="quick", lowest_effort=True, root=root)
        call = (await consult([agent], _PING, question, Redactor(root, settings.copy, os.environ), str)).calls[-1]
    return call.answer.fault or f"answered in {call.seconds:.1f} s"
