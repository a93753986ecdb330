"""The reviewers of a project: who they are, and whether and how deeply they are asked."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from ccloop.agents.base import Agent
from ccloop.agents.registry import choose_partners
from ccloop.config import Settings
from ccloop.journal import Event, Finding, Reviewed
from ccloop.review.depth import Risk, assess
from ccloop.review.findings import render_findings
from ccloop.review.parts import PART_CHARS, TooLarge, split_change
from ccloop.review.request import Dossier, ReviewRequest
from ccloop.review.rules import Rules, read_rules
from ccloop.review.sitting import Bench, Chain, Outcome, Sitting, Verdicts
from ccloop.system.text import one_line

__all__ = ["Outcome", "Panel", "ReviewRequest", "render_findings"]


class Panel:
    def __init__(self, settings: Settings, root: Path, redact: Callable[[str], str], worker: Agent) -> None:
        self._settings = settings
        self._redact = redact
        self._root = root
        quick, deep = (
            _distinct(choose_partners(choice or settings.reviewer, settings, root, worker))
            for choice in (settings.review.quick, settings.review.deep)
        )
        # A risky change never gets less review than a harmless one.
        self._bench = Bench(quick, deep or quick, settings, redact)
        # Task id -> what was asked and the verdicts given, while another reviewer's is still owed.
        self._unfinished: dict[str, tuple[object, Verdicts]] = {}

    @property
    def chains(self) -> list[Chain]:
        return _distinct([*self._bench.quick, *self._bench.deep])

    @property
    def names(self) -> list[str]:
        return [chain[0].name for chain in self.chains]

    @property
    def agents(self) -> list[Agent]:
        return list({agent.name: agent for chain in self.chains for agent in chain}.values())

    async def review(self, request: ReviewRequest, record: Callable[[Event], None]) -> Outcome:
        """After an outcome with failures, the same request asks only for the verdicts that are missing."""
        change = request.change
        if not self._bench.deep:
            text = "Nothing was changed, and there is no reviewer to confirm that the task is already done."
            return Outcome(False, [Finding("blocker", text)]) if change.empty else Outcome(True)
        rules = await read_rules(request.checkout, change)
        try:
            if sum(len(hunk.body) for file in change.files for hunk in file.hunks) > PART_CHARS:
                # In a thread, so that the manager keeps answering.
                parts, risk = await asyncio.to_thread(self._prepare, request, rules)
            else:
                parts, risk = self._prepare(request, rules)
        except TooLarge as error:
            return Outcome(False, [Finding("blocker", self._redact(str(error)))])
        if risk.depth == "exempt":
            record(Reviewed(request.task_id, request.cycle, "", "none", risk.why, "exempt"))
            return Outcome(True)
        asked = (change.base, change.head, request.cycle, request.goal, request.worker_answer)
        was_asked, verdicts = self._unfinished.pop(request.task_id, (None, {}))
        dossier = Dossier(self._root, request, rules, parts, self._settings.language)
        sitting = Sitting(self._bench, dossier, record, verdicts if was_asked == asked else {})
        outcome = await sitting.hold(risk.depth, self._redact(one_line(risk.why)))
        if outcome.failures:
            self._unfinished[request.task_id] = (asked, sitting.verdicts)
        return outcome

    def _prepare(self, request: ReviewRequest, rules: Rules) -> tuple[list[str], Risk]:
        parts = split_change(request.change, self._redact)
        if request.deep_because:
            return parts, Risk("deep", request.deep_because)
        if request.failed_before:
            return parts, Risk("deep", "the task has already failed a cycle")
        risk = assess(request.change, self._settings.review, request.goal, rules.files)
        if risk.depth != "deep" and (ignored := request.ignored_sources):
            return parts, Risk("deep", f"source left in an ignored path: {ignored[0]}")
        if risk.depth == "quick" and not self._bench.quick:
            return parts, Risk("exempt", "low risk, and no quick reviewer")
        return parts, risk


def _distinct(chains: list[Chain]) -> list[Chain]:
    return list({chain[0].name: chain for chain in chains}.values())
