"""What one try at a task leaves for the next, besides its branch."""

from pathlib import Path

import msgspec

from ccloop.journal import TaskRecord
from ccloop.loop.slot import slot_home
from ccloop.loop.task_file import TaskText, last_text
from ccloop.system.files import read_text, write_atomically
from ccloop.system.project import REVIEW_FILE, TASK_FILE, Project, safe_name


class Handover(msgspec.Struct):
    reason: str
    feedback: str
    # Only if the user has edited it.
    text: TaskText | None
    # Attempts whose work it was started on, ahead of their landing.
    built_on: list[str] = []


def handover_path(project: Project, branch: str) -> Path:
    return project.state / "kept" / f"{safe_name(branch)}.json"


def leave_handover(project: Project, task: TaskRecord, reason: str) -> None:
    slot, built_on = task.slot, task.based.built_on if task.based else []
    text = last_text(slot_home(project, slot), project.user_file(TASK_FILE, slot), task.attempt)
    if text:
        handover = Handover(
            reason, read_text(project.user_file(REVIEW_FILE, slot)), text if text.edited else None, built_on
        )
        write_atomically(handover_path(project, task.branch), msgspec.json.encode(handover), 0o600)


def read_handover(project: Project, branch: str) -> Handover | None:
    saved = read_text(handover_path(project, branch))
    return msgspec.json.decode(saved, type=Handover) if saved else None
