"""What one try at a task leaves for the next, besides its branch."""

from pathlib import Path

import msgspec

from ccloop.journal import TaskRecord
from ccloop.loop.slot import slot_home
from ccloop.loop.task_file import TaskText, last_text
from ccloop.system.files import read_text, write_atomically
from ccloop.system.project import REVIEW_FILE, TASK_FILE, Project, safe_name
from ccloop.tasks.follow import same_task


class Handover(msgspec.Struct):
    title: str
    reason: str
    feedback: str
    # Only if the user has edited it.
    text: TaskText | None
    # Attempts whose work it was started on, ahead of their landing.
    built_on: list[str] = []


def handover_path(project: Project, branch: str) -> Path:
    return project.state / "kept" / f"{safe_name(branch)}.json"


def leave_handover(project: Project, task: TaskRecord, reason: str) -> None:
    if task.based is None:
        return
    text = last_text(slot_home(project, task.slot), project.user_file(TASK_FILE, task.slot), task.attempt)
    if text:
        feedback = read_text(project.user_file(REVIEW_FILE, task.slot))
        handover = Handover(task.title, reason, feedback, text if text.edited else None)
    else:
        # Its worker had not begun, so what the try before left still holds.
        handover = read_handover(project, task.branch, task.title) or Handover(task.title, reason, "", None)
    handover.built_on = task.based.built_on
    write_atomically(handover_path(project, task.branch), msgspec.json.encode(handover), 0o600)


def read_handover(project: Project, branch: str, title: str) -> Handover | None:
    """None also if the branch's name, like the id, now belongs to another task."""
    saved = read_text(handover_path(project, branch))
    handover = msgspec.json.decode(saved, type=Handover) if saved else None
    return handover if handover and same_task(handover.title, title) else None
