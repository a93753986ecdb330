"""Which commit or branch holds a task's work, from its journal and from git. Quick to import, for `status`."""

import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from ccloop.journal import Event, ListRead, TaskEnded, TaskStarted
from ccloop.system.project import BRANCH_PREFIX, Project


@dataclass(frozen=True)
class Landing:
    title: str
    attempt: str
    # As it was on the day: a rebase changes it, but not the attempt in its trailer.
    commit: str


def landings(events: Iterable[Event]) -> dict[str, Landing]:
    """Each task's latest landing, also if its box was opened again since, under the id that the task had last."""
    titles: dict[str, str] = {}
    attempts: dict[str, str] = {}
    found: dict[str, Landing] = {}
    for event in events:
        if type(event) is ListRead:
            titles = event.tasks
            attempts = {event.renamed.get(id_, id_): attempt for id_, attempt in attempts.items()}
            found = {event.renamed.get(id_, id_): landing for id_, landing in found.items()}
        elif type(event) is TaskStarted:
            attempts[event.task] = event.attempt
        elif type(event) is TaskEnded and event.state == "landed":
            found[event.task] = Landing(titles.get(event.task, ""), attempts.get(event.task, ""), event.commit)
    return found


def landed_attempts(project: Project, branch: str, since: str) -> dict[str, str] | None:
    """Attempt -> commit, for the branch's commits after `since`; None if git cannot say."""
    shown = ("--no-commit-header", "--format=%H %(trailers:key=Ccloop-Attempt,valueonly,separator=%x20)")
    lines = _git(project, "rev-list", *shown, "--grep=^Ccloop-Attempt: ", f"refs/heads/{branch}", f"^{since}", "--")
    return None if lines is None else {attempt: row[0] for row in map(str.split, lines) for attempt in row[1:]}


def task_branches(project: Project) -> set[str] | None:
    """None if git cannot say."""
    lines = _git(project, "for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{BRANCH_PREFIX}")
    return None if lines is None else set(lines)


def _git(project: Project, *args: str) -> list[str] | None:
    """Not through `system.git`, which alone takes longer to import than `status` may take in all."""
    try:
        result = subprocess.run(["git", *args], cwd=project.root, capture_output=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return None
    return result.stdout.decode("utf-8", "replace").splitlines()
