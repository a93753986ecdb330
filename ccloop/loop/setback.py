"""Why a change cannot land as it is, in words for its worker."""

from dataclasses import dataclass
from typing import Literal

from ccloop.loop.checks import Trial
from ccloop.loop.merging import Version
from ccloop.system.text import fenced, last_lines

OUTPUT_LINES = 150


@dataclass(frozen=True)
class Setback:
    kind: Literal["verify", "review", "hook", "conflict"]
    summary: str
    details: str = ""
    # The branch has moved on, and the worker must go on from there.
    move_to: Version | None = None

    def plus(self, other: "Setback | None") -> "Setback":
        if other is None:
            return self
        return Setback(
            self.kind, f"{self.summary}, and {other.summary}", f"{self.details}\n\n{other.details}", self.move_to
        )


def failed_trial(kind: Literal["verify", "hook"], trial: Trial, command: str, merged_onto: Version | None) -> Setback:
    parts = [
        f"## {trial.failure}",
        "Other work has landed since you began, and your change fails together with it. Your worktree now holds both."
        if merged_onto
        else "",
        f"This ran in a clean checkout of your commit:\n\n{fenced(command, 'sh')}" if command else "",
        f"The end of its output:\n\n{fenced(last_lines(trial.output, OUTPUT_LINES))}" if trial.output.strip() else "",
    ]
    return Setback(kind, trial.failure, "\n\n".join(filter(None, parts)), merged_onto)


def conflict_details(paths: tuple[str, ...]) -> str:
    return (
        "## Merge conflict\n\nOther work has landed that touches the same places as this task's. "
        "Your worktree now holds both, with conflict markers (the branch's side, then the task's) in:\n\n"
        + fenced("\n".join(paths))
        + "\n\nEdit these files so that both changes keep their meaning and no marker is left. "
        + "No git command is needed."
    )
