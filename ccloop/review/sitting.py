"""One review: every reviewer on every part of a diff, and a deep look at what a quick one escalates."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ccloop.agents.base import Agent, Depth, Fault, Question
from ccloop.config import Settings
from ccloop.journal import Event, Finding, Reviewed, Spent, Usage
from ccloop.review.findings import checked, has_blocker, merged
from ccloop.review.guard import Guard
from ccloop.review.handoff import Call, Handoff, consult
from ccloop.review.request import Dossier
from ccloop.review.verdict import SCHEMA, Verdict, read_verdict
from ccloop.system.bell import cancel

T = TypeVar("T")

# For each reviewer. An agent CLI takes some hundreds of megabytes, and vendors limit the rate of requests.
PARTS_AT_ONCE = 4

Chain = list[Agent]
# By the reviewer's name, the depth and the number of the part.
Verdicts = dict[tuple[str, Depth, int], Verdict]


@dataclass(frozen=True)
class Outcome:
    approved: bool
    findings: list[Finding] = field(default_factory=list)
    # Empty, unless a required reviewer and all who may stand in for it gave no verdict: then each one's last fault.
    failures: list[tuple[str, Fault]] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    """Who must approve at each depth, and on what terms."""

    quick: list[Chain]
    deep: list[Chain]
    settings: Settings
    redact: Callable[[str], str]


class Sitting:
    def __init__(self, bench: Bench, dossier: Dossier, record: Callable[[Event], None], verdicts: Verdicts) -> None:
        self.verdicts = verdicts
        self._bench = bench
        self._dossier = dossier
        self._request = dossier.request
        self._record = record
        self._guard = Guard(dossier.request.checkout)
        self._seats = {chain[0].name: asyncio.Semaphore(PARTS_AT_ONCE) for chain in (*bench.quick, *bench.deep)}
        self._failures: dict[str, list[tuple[str, Fault]]] = {}

    async def hold(self, depth: Depth, why: str) -> Outcome:
        parts = [self._judge(part, depth, why) for part in range(len(self._dossier.parts))]
        findings = merged(finding for found in await _all(parts) for finding in found)
        failures = list(dict(failure for each in self._failures.values() for failure in each).items())
        return Outcome(not failures and not has_blocker(findings), findings, failures)

    async def _judge(self, part: int, depth: Depth, why: str) -> list[Finding]:
        bench = self._bench
        if depth == "deep":
            return await self._deep_look(bench.deep, part, why)
        scans = await _all([self._ask(chain, part, "quick", why) for chain in bench.quick])
        findings: list[Finding] = []
        doubts: list[Finding] = []
        unsure = []
        for chain, scan in zip(bench.quick, scans, strict=True):
            if scan and scan.word == "escalate":
                unsure.append(chain)
                doubts += scan.findings
            elif scan:
                findings += scan.findings
        if unsure:
            why = f"escalated by {', '.join(chain[0].name for chain in unsure)}"
            same_reviewers = [chain[0].name for chain in bench.deep] == [chain[0].name for chain in bench.quick]
            findings += await self._deep_look(unsure if same_reviewers else bench.deep, part, why, doubts)
        return findings

    async def _deep_look(
        self, chains: list[Chain], part: int, why: str, doubts: Sequence[Finding] = ()
    ) -> list[Finding]:
        looks = await _all([self._ask(chain, part, "deep", why, doubts) for chain in chains])
        return [finding for look in looks if look for finding in look.findings]

    async def _ask(
        self, chain: Chain, part: int, depth: Depth, why: str, doubts: Sequence[Finding] = ()
    ) -> Verdict | None:
        name, request, settings = chain[0].name, self._request, self._bench.settings
        async with self._seats[name]:
            # Once a reviewer has failed one part, the outcome is settled and its other parts would be wasted calls.
            if (name, depth, part) in self.verdicts or name in self._failures:
                return self.verdicts.get((name, depth, part))
            if (count := len(self._dossier.parts)) > 1:
                why = f"{why} (part {part + 1} of {count})"
            handoff = self._dossier.handoff(part, depth, doubts)
            env = {**request.env, "CCLOOP_TASK_ID": request.task_id, "CCLOOP_CYCLE": str(request.cycle)}
            consulted = await consult(
                [self._guard.over(agent) for agent in chain],
                handoff,
                Question("", request.checkout, settings.timeout, env, depth, schema=SCHEMA, root=self._dossier.root),
                self._bench.redact,
                lambda answer: self._read(answer, handoff, depth),
                models=settings.review.deep_models if depth == "deep" else settings.review.quick_models,
                on_call=lambda call: self._note(call, depth, why),
            )
            if consulted.value:
                self.verdicts[name, depth, part] = consulted.value
            else:
                self._failures[name] = consulted.failures
            return consulted.value

    def _read(self, answer: str, handoff: Handoff, depth: Depth) -> Verdict:
        request, redact = self._request, self._bench.redact
        verdict = read_verdict(answer, lambda: redact(handoff.render()), strict=request.change.empty)
        findings = [checked(finding, request.checkout, request.change, redact) for finding in verdict.findings]
        if depth == "deep" and verdict.word == "escalate" and not has_blocker(findings):
            findings.append(Finding("blocker", "The deep review could not approve this, and asks for a person."))
        return replace(verdict, findings=tuple(findings))

    def _note(self, call: Call[Verdict], depth: Depth, why: str) -> None:
        task, answer, fault = self._request.task_id, call.answer, call.answer.fault
        turned_away = fault and fault.kind in ("missing", "auth", "billing", "limit") and answer.usage == Usage()
        if not turned_away:
            self._record(Spent(task, call.agent, answer.usage))
        self._record(
            Reviewed(
                task,
                self._request.cycle,
                call.agent,
                depth,
                f"{why}; {call.stands_in_for} is out ({call.because.kind})" if call.because else why,
                call.value.word if call.value else "failed",
                seconds=round(call.seconds, 3),
                model=answer.model or "",
                findings=list(call.value.findings) if call.value else [],
                stands_in_for=call.stands_in_for,
                error=fault.message if fault else "",
            )
        )


async def _all(work: Sequence[Coroutine[Any, Any, T]]) -> list[T]:
    """Like gather, but nothing is left running when one of them raises or the caller is cancelled."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)
