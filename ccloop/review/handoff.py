"""The contract of every partner call, and what happens when a partner fails it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Generic, TypeVar

from ccloop.agents.base import Answer, Fault, Partner, Question
from ccloop.system.text import one_line

T = TypeVar("T")

READ_ONLY = "Read-only. You may read the files of this checkout. Change nothing, and start no other agent."
PROJECT_RULES = "Keep to the project's rules in AGENTS.md, CLAUDE.md or GEMINI.md, if it has any."

# Seconds for which an agent that failed in this way is asked last, unless it said when its limit resets.
_REST = {"limit": 900, "auth": 900, "billing": 900, "server": 300, "timeout": 300}
# A login and its limits belong to a home folder, so that is part of the key.
_resting: dict[tuple[str, str], tuple[float, Fault]] = {}


@dataclass(frozen=True, kw_only=True)
class Handoff:
    """`consult` fills in `model` for each agent that it asks, and `repo` if that is left empty."""

    authorization: str = READ_ONLY
    role: str
    model: str = ""
    repo: str = ""
    scope: str
    question: str
    constraints: str = ""
    output_format: str
    escalation_signals: str = "If you cannot answer from what you were given and can read, say so. Do not guess."

    def render(self) -> str:
        sections = []
        for field in fields(self):
            text = getattr(self, field.name).strip() or "None."
            gap = "\n" if "\n" in text else " "
            sections.append(f"{field.name.upper().replace('_', ' ')}:{gap}{text}\n")
        return "\n".join(sections)


@dataclass(frozen=True)
class Call(Generic[T]):
    """One call to one agent. It has a `value`, or its answer has a fault."""

    agent: str
    answer: Answer
    value: T | None
    seconds: float
    stands_in_for: str = ""
    # Why the first of the chain did not answer, when this agent stands in for it.
    because: Fault | None = None


@dataclass(frozen=True)
class Consulted(Generic[T]):
    """Every call that was made, in order. `value` is None if nobody gave a usable answer."""

    calls: Sequence[Call[T]]

    @property
    def value(self) -> T | None:
        return self.calls[-1].value

    @property
    def agent(self) -> str:
        """Who answered; if nobody did, who was asked last."""
        return self.calls[-1].agent

    @property
    def answer(self) -> Answer:
        return self.calls[-1].answer

    @property
    def stands_in_for(self) -> str:
        return self.calls[-1].stands_in_for

    @property
    def failures(self) -> list[tuple[str, Fault]]:
        return [(call.agent, call.answer.fault) for call in self.calls if call.answer.fault]


async def consult(
    chain: Sequence[Partner],
    handoff: Handoff,
    question: Question,
    redact: Callable[[str], str],
    parse: Callable[[str], T],
    *,
    models: Mapping[str, str] | None = None,
    on_call: Callable[[Call[T]], None] | None = None,
) -> Consulted[T]:
    """Ask each agent of a non-empty chain in turn, until one gives an answer that `parse` takes without a ValueError.

    The question's model and session are for the first of the chain alone; `models` names a model for any agent.
    `on_call` hears of each call as it ends, so that spending is on record even if the consultation is cancelled.
    """
    home = (question.env or {}).get("HOME", "")
    first = chain[0].name
    resting = {name: fault for (name, at), (until, fault) in _resting.items() if at == home and until > time.time()}
    # Asked last rather than left out: the user may have logged in since, and nobody else may be able to answer.
    order = sorted(chain, key=lambda agent: agent.name in resting)
    because = resting.get(first)
    calls: list[Call[T]] = []
    for agent in order:
        own = question if agent.name == first else replace(question, model=None, session=None)
        own = replace(own, model=(models or {}).get(agent.name, own.model))
        model = f"{agent.name} ({own.model})" if own.model else agent.name
        prompt = redact(replace(handoff, model=model, repo=handoff.repo or str(question.cwd)).render())
        for is_retry in (False, True):
            call = await _call(agent, replace(own, prompt=prompt), redact, parse)
            if agent.name != first:
                call = replace(call, stands_in_for=first, because=because)
            calls.append(call)
            if on_call:
                on_call(call)
            fault = call.answer.fault
            if fault is None:
                _resting.pop((agent.name, home), None)
                return Consulted(calls)
            if is_retry or not _worth_a_retry(fault, own, others_left=agent is not order[-1]):
                break
            if fault.kind == "crash" and call.answer.text:
                prompt += "\nAn earlier answer to this could not be used. Keep exactly to OUTPUT FORMAT.\n"
        assert fault
        if agent.name == first:
            because = fault
        if fault.kind in _REST:
            _resting[agent.name, home] = (fault.resets_at or time.time() + _REST[fault.kind], fault)
    return Consulted(calls)


def describe_failures(failures: Sequence[tuple[str, Fault]]) -> str:
    """One line with each agent's last fault."""
    return "; ".join(f"{name}: {one_line(fault.message)}" for name, fault in dict(failures).items())


def _worth_a_retry(fault: Fault, question: Question, others_left: bool) -> bool:
    if fault.kind == "timeout":
        # A second wait as long as the first is the last resort, and never over half-made edits.
        return not others_left and not question.write_access
    return fault.kind in ("crash", "server")


async def _call(agent: Partner, question: Question, redact: Callable[[str], str], parse: Callable[[str], T]) -> Call[T]:
    began = time.monotonic()
    answer = await agent.ask(question)
    value, fault = None, answer.fault
    if not fault and not answer.text.strip():
        fault = Fault("crash", "the answer was empty")
    if not fault:
        try:
            value = parse(answer.text)
        except ValueError as error:
            # Redacted before it is cut, since half a token is no longer recognised.
            fault = Fault("crash", f"unusable answer ({error}): {one_line(redact(answer.text))[:200]}")
    if fault:
        answer = replace(answer, fault=replace(fault, message=redact(fault.message)))
    return Call(agent.name, answer, value, time.monotonic() - began)
