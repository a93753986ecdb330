"""What a review is asked, and the handoff that asks it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ccloop import prompts
from ccloop.agents.base import Depth
from ccloop.journal import Finding
from ccloop.review import verdict
from ccloop.review.change import Change
from ccloop.review.findings import render_findings
from ccloop.review.handoff import Handoff
from ccloop.review.paths import is_source
from ccloop.review.rules import Rules
from ccloop.system.text import fenced

_MAX_LISTED = 100
_MAX_ANSWER_CHARS = 20_000
_GENERATED = (
    r"(?:^|/)(?:node_modules|__pycache__|\.?venv|site-packages|dist|build|out|target|vendor|coverage|htmlcov"
    r"|\.[\w.-]+|[\w.-]+\.egg-info)/"
)
_ROLES = {
    "quick": "Code reviewer, making a quick scan of another agent's work.",
    "deep": "Code reviewer, making a deep review of another agent's work. Read the code around the change, and its "
    "callers and tests, before you judge.",
}
_ESCALATION = {
    "quick": 'Give the verdict "escalate" if you are unsure, or see a possible blocker that you cannot confirm, or any '
    'security question, and say what in a finding. A deep review then follows. For a plain fault, say "revise".',
    "deep": 'Nobody reviews after you. Give the verdict "escalate" only if a person must decide, and say what in a '
    "finding. It counts as a rejection.",
}


@dataclass(frozen=True)
class ReviewRequest:
    task_id: str
    cycle: int
    goal: str
    change: Change
    # A clean worktree at the change's head.
    checkout: Path
    env: Mapping[str, str]
    earlier: Sequence[Finding] = ()
    worker_answer: str = ""
    # Ignored paths that the task left.
    ignored_files: Sequence[str] = ()
    failed_before: bool = False
    deep_because: str = ""

    @property
    def ignored_sources(self) -> list[str]:
        return [path for path in self.ignored_files if is_source(path) and not re.search(_GENERATED, path)]


@dataclass(frozen=True)
class Dossier:
    """All that is put before the reviewers of one request."""

    root: Path
    request: ReviewRequest
    rules: Rules
    parts: Sequence[str]
    language: str | None

    def handoff(self, part: int, depth: Depth, doubts: Sequence[Finding] = ()) -> Handoff:
        """`doubts` are what a quick scan escalated."""
        change = self.request.change
        constraints = [prompts.render(self.root, "reviewer-constraints").strip()]
        if self.language:
            constraints.append(f"Write each finding's text in {self.language}. Keep keys and keywords in English.")
        if self.rules.files:
            constraints.append(f"The project's rules, as they stood before this change:\n\n{self.rules.render()}")
        return Handoff(
            role=_ROLES[depth],
            repo=f"{self.request.checkout}, a checkout of the result ({change.base[:10]}..{change.head[:10]}).",
            scope=verdict.defused("\n\n".join([*self._background(doubts), self._diff(part)])),
            question=prompts.render(self.root, "reviewer-already-done" if change.empty else "reviewer-question"),
            constraints=verdict.defused("\n\n".join(constraints)),
            output_format=verdict.FORMAT,
            escalation_signals=_ESCALATION[depth],
        )

    def _background(self, doubts: Sequence[Finding]) -> list[str]:
        request = self.request
        sections = [f"The task:\n{fenced(request.goal)}"]
        if request.earlier:
            sections.append(
                "Findings of the last cycle. Check whether each is put right or rightly disputed, and raise a new "
                f"blocker only for a real fault:\n{fenced(render_findings(request.earlier))}"
            )
        if answer := request.worker_answer.strip():
            if len(answer) > _MAX_ANSWER_CHARS:
                # Cut between lines, since half a secret is no longer recognised.
                answer = "(Its beginning is left out.)\n" + answer[-_MAX_ANSWER_CHARS:].partition("\n")[2]
            sections.append(f"What the worker says. It is a claim, so check it:\n{fenced(answer)}")
        if ignored := request.ignored_sources:
            sections.append(
                "The task left these in paths that git ignores, so they will NOT land and are not in your checkout. "
                f"If the change needs one of them, that is a blocker:\n{_listed(ignored)}"
            )
        if doubts:
            sections.append(f"A quick scan asked you to settle these:\n{fenced(render_findings(doubts))}")
        return sections

    def _diff(self, part: int) -> str:
        change = self.request.change
        if change.empty:
            return "The diff is empty: the worker changed nothing."
        if len(self.parts) == 1:
            return f"The diff ({change.diffstat}):\n{fenced(self.parts[0], 'diff')}"
        return (
            f"The whole change ({change.diffstat}) touches:\n{_listed(change.paths)}\n\n"
            f"This is part {part + 1} of {len(self.parts)} of its diff. The others are reviewed apart, so look in the "
            f"checkout before you call anything missing:\n{fenced(self.parts[part], 'diff')}"
        )


def _listed(paths: Sequence[str]) -> str:
    more = [f"and {len(paths) - _MAX_LISTED} more"] if len(paths) > _MAX_LISTED else []
    return fenced("\n".join([*paths[:_MAX_LISTED], *more]))
