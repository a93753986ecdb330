"""work/task.md: the manager's copy is the task. The user's copy can change it; the worker's never does."""

import difflib
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from ccloop.loop.slot import Slot
from ccloop.system.files import read_text, write_atomically
from ccloop.system.project import TASK_FILE

_STAMP = re.compile(r"^<!-- ccloop attempt (\w+)\b.*-->\n?", re.MULTILINE)
_SAVED = "task.json"


class TaskText(msgspec.Struct):
    # The whole file, less its stamp.
    text: str
    # What the todo said of the task when it was last read, and the instructions that follow it in the file.
    entry: str
    protocol: str
    edited: bool = False


def has_stamp(text: str) -> bool:
    return bool(_STAMP.search(text))


def saved_text(home: Path) -> TaskText | None:
    try:
        return msgspec.json.decode(read_text(home / _SAVED), type=TaskText)
    except ValueError:
        return None


def last_text(home: Path, user_file: Path, attempt: str) -> TaskText | None:
    """The text of a task that is ending, with any edit that the manager has not seen yet."""
    content = saved_text(home)
    if content:
        _take(read_text(user_file), attempt, content)
    return content


def _take(saved: str, attempt: str, content: TaskText) -> bool:
    """Whether `saved` is an edit. An empty or missing file is a save in progress."""
    text = _STAMP.sub("", saved, count=1)
    if _is_stale(saved, attempt) or not text.strip() or text.split() == content.text.split():
        return False
    content.text, content.edited = text, True
    return True


def _is_stale(saved: str, attempt: str) -> bool:
    stamp = _STAMP.search(saved)
    return stamp is not None and stamp[1] != attempt


class TaskFile:
    def __init__(
        self,
        slot: Slot,
        attempt: str,
        content: TaskText,
        redact: Callable[[str], str],
        set_aside: Callable[[str], None],
    ) -> None:
        self.content = content
        self._slot = slot
        self._attempt = attempt
        self._redact = redact
        self._set_aside = set_aside

    @property
    def goal(self) -> str:
        """The task as a reviewer should see it."""
        return self.content.text.replace(self.content.protocol.strip(), "").strip()

    def _stamped(self) -> str:
        stamp = f"<!-- ccloop attempt {self._attempt}: the user may edit this file to steer the task -->"
        return f"{stamp}\n{self.content.text}"

    def publish(self) -> None:
        """Write all three copies."""
        self.take_edit()
        self._save()
        write_atomically(self._slot.user_file(TASK_FILE), self._stamped())

    def _save(self) -> None:
        write_atomically(self._slot.home / _SAVED, msgspec.json.encode(self.content), 0o600)
        self.restore_workers_copy()

    def restore_workers_copy(self) -> None:
        path, text = self._slot.worktree.path / TASK_FILE, self._redact(self._stamped())
        if read_text(path) != text:
            write_atomically(path, text)

    def take_edit(self) -> None:
        """Take in what the user has saved."""
        saved = read_text(self._slot.user_file(TASK_FILE))
        if _is_stale(saved, self._attempt):
            self._set_aside(saved)
            write_atomically(self._slot.user_file(TASK_FILE), self._stamped())
        elif _take(saved, self._attempt, self.content):
            self._save()

    def take_entry(self, entry: str) -> None:
        """Take in the todo's entry, if the user has changed that, without losing their edits of this file."""
        content = self.content
        if entry == content.entry:
            return
        self.take_edit()
        if content.entry in content.text:
            content.text = content.text.replace(content.entry, entry, 1)
        else:
            content.text += f"\n## The task's entry in the todo has changed, and now reads\n\n{entry}"
        content.entry = entry
        self._save()
        write_atomically(self._slot.user_file(TASK_FILE), self._stamped())


def difference(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="", n=1)
    return "\n".join(list(lines)[2:])[:4000]
