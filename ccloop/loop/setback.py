"""Why a change cannot land as it is, in words for its worker."""

from dataclasses import dataclass
from typing import Literal

from ccloop.loop.checks import Trial
from ccloop.loop.merging import Version
from ccloop.system.text import fenced, last_lines

OUTPUT_LINES = 150


@dataclass(frozen=True)
class Setback:
    # conflict, merge (it passes alone and fails with what has landed) and outdated are no fault of the worker's.
    kind: Literal["verify", "review", "hook", "conflict", "merge", "outdated"]
    summary: str
    details: str = ""
    # The branch has moved on, and the worker must go on from there.
    move_to: Version | None = None

    @property
    def spends_a_cycle(self) -> bool:
        return self.kind in ("verify", "review", "hook")

    def plus(self, other: "Setback | None") -> "Setback":
        if other is None:
            return self
        kind = self.kind if self.spends_a_cycle else other.kind
        return Setback(kind, f"{self.summary}, and {other.summary}", f"{self.details}\n\n{other.details}", self.move_to)


def failed_trial(
    kind: Literal["verify", "hook"], trial: Trial, command: str, move_to: Version | None = None
) -> Setback:
    moved = "Other work has landed since you began, and your worktree now holds that too." if move_to else ""
    return Setback(kind, trial.failure, _details(trial, command, moved), move_to)


def failed_merge(trial: Trial, command: str, move_to: Version) -> Setback:
    why = "Your change passes alone, but fails together with work that has landed. Your worktree now holds both."
    return Setback(
        "merge", f"{trial.failure}, together with work that has landed", _details(trial, command, why), move_to
    )


def _details(trial: Trial, command: str, remark: str) -> str:
    parts = [
        f"## {trial.failure}",
        remark,
        f"This ran in a clean checkout of your commit:\n\n{fenced(command, 'sh')}" if command else "",
        f"The end of its output:\n\n{fenced(last_lines(trial.output, OUTPUT_LINES))}" if trial.output.strip() else "",
    ]
    return "\n\n".join(filter(None, parts))
