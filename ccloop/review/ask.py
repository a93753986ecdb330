"""One question for one agent or several, outside any run."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ccloop.agents.base import Agent, Answer, Fault, Question
from ccloop.agents.registry import choose_partners, find_agent, reviewer_names
from ccloop.config import Settings, load_settings
from ccloop.errors import CcloopError
from ccloop.prompts import render
from ccloop.review.handoff import PROJECT_RULES, READ_ONLY, Call, Handoff, consult, describe_failures
from ccloop.review.secrets import Redactor
from ccloop.system.bell import cancel
from ccloop.system.project import find_project

_MAY_WRITE = "You may change the files of this folder, as far as the question needs. Do not commit or push."


@dataclass(frozen=True)
class Reply:
    """What came of asking one agent, without secrets. `error` is empty if it answered."""

    agent: str
    text: str
    session: str | None
    messages: list[Any]
    error: str = ""
    # Who was asked before this agent, and why they did not answer.
    passed_over: str = ""


async def ask(question: Question, agents: Sequence[str], role: str, on_reply: Callable[[Reply], None]) -> list[Reply]:
    """Ask all the agents at once, or with none named the reviewer. Replies come in the order of `agents`."""
    project = find_project(question.cwd)
    root = project.root if project else question.cwd
    settings, question = load_settings(root), replace(question, root=root)
    chains = [[find_agent(name, settings)] for name in dict.fromkeys(agents)] or [_default_chain(settings, root)]
    if question.session:
        chains = [_with_sessions(chain) for chain in chains]
    handoff = _handoff(question, role, root, settings)
    redact = Redactor(root, settings.copy, os.environ)
    pending = [asyncio.create_task(_ask_chain(chain, handoff, question, redact)) for chain in chains]
    try:
        for each in pending:
            on_reply(await each)
    finally:
        await cancel(*pending)
    return [each.result() for each in pending]


def _default_chain(settings: Settings, root: Path) -> list[Agent]:
    worker = find_agent(settings.worker, settings)
    return choose_partners(reviewer_names(settings) or "auto", settings, root, worker)[0]


def _with_sessions(chain: list[Agent]) -> list[Agent]:
    if able := [agent for agent in chain if agent.vendor != "command"]:
        return able
    raise CcloopError(f"{chain[0].name} is a `command` agent, which has no sessions. Leave out --SESSION_ID.")


def _handoff(question: Question, role: str, root: Path, settings: Settings) -> Handoff:
    language = f" Write in {settings.language}." if settings.language else ""
    return Handoff(
        authorization=_MAY_WRITE if question.write_access else READ_ONLY,
        role=render(root, f"ask-{role}"),
        scope="What the question names, and whatever else you need to read here to answer it.",
        question=question.prompt,
        constraints=PROJECT_RULES,
        output_format=f"What the question asks for; otherwise Markdown, the conclusion first.{language}",
    )


@dataclass(frozen=True)
class _Punctual:
    """An agent whose retries and stand-ins share one deadline, because the caller waits only so long."""

    agent: Agent
    deadline: float

    @property
    def name(self) -> str:
        return self.agent.name

    async def ask(self, question: Question) -> Answer:
        left = self.deadline - time.monotonic()
        if left <= 0:
            return Answer(fault=_OUT_OF_TIME)
        answer = await self.agent.ask(replace(question, timeout=left))
        if answer.fault and answer.fault.kind == "timeout":
            return replace(answer, fault=Fault("timeout", f"no answer within {question.timeout:g} s"))
        return answer


_OUT_OF_TIME = Fault("timeout", "no time was left")


async def _ask_chain(chain: list[Agent], handoff: Handoff, question: Question, redact: Redactor) -> Reply:
    deadline = time.monotonic() + question.timeout
    partners = [_Punctual(agent, deadline) for agent in chain]
    calls: list[Call[str]] = []
    # A session may be that of a stand-in. Each agent is given the id, and all but its owner refuse it at no cost.
    for group in [[partner] for partner in partners] if question.session else [partners]:
        consulted = await consult(group, handoff, question, redact, str)
        calls += consulted.calls
        if consulted.value is not None:
            break
    made = [call for call in calls if call.answer.fault != _OUT_OF_TIME] or calls
    last = made[-1]
    failures = [(call.agent, call.answer.fault) for call in made if call.answer.fault]
    reply = Reply(last.agent, redact(last.value or ""), last.answer.session, _redacted(last.answer.messages, redact))
    if last.value is None:
        return replace(reply, error=describe_failures(failures))
    others = [] if question.session else [failure for failure in failures if failure[0] != last.agent]
    return replace(reply, passed_over=describe_failures(others))


def _redacted(value: Any, redact: Redactor) -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each, redact) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each, redact) for each in value]
    return redact(value) if isinstance(value, str) else value
