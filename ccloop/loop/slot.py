"""A slot: the worktree, pane and protocol files that one task at a time uses."""

import contextlib
import shutil
from itertools import chain
from pathlib import Path

from ccloop.system.bell import Bell
from ccloop.system.files import read_text, write_atomically
from ccloop.system.pane import Pane
from ccloop.system.project import BLOCKED_FILE, DONE_FILE, KEEP_FILE, REVIEW_FILE, TASK_FILE, Project
from ccloop.system.tmux import Tmux
from ccloop.system.watch import Watch
from ccloop.system.worktree import Worktree


def slot_home(project: Project, number: int) -> Path:
    return project.state / "attempts" / str(number)


class Slot:
    def __init__(self, project: Project, number: int, tmux: Tmux, watch: Watch, beside_manager: bool) -> None:
        self.number = number
        self.worktree = Worktree(project, number)
        self.bell = Bell()
        # The manager's files for the task, and the agent's.
        self.home = slot_home(project, number)
        self.agent_home = self.home / "agent"
        self.agent_home.mkdir(parents=True, exist_ok=True)
        self.pane = Pane(tmux, self.home, f"slot {number}", self.bell.ring, beside_manager)
        # Each protocol file, in the worktree and in the user's checkout.
        self._twins = {
            name: (self.worktree.path / name, project.user_file(name, number))
            for name in (TASK_FILE, REVIEW_FILE, DONE_FILE)
        }
        watch.on_folder(self.agent_home, self.bell.ring)
        for path in (*self._twins[DONE_FILE], self.user_file(TASK_FILE)):
            watch.on_file(path, self.bell.ring)

    def user_file(self, name: str) -> Path:
        return self._twins[name][1]

    def publish(self, name: str, text: str) -> None:
        """Write a protocol file for the worker and for the user."""
        for path in self._twins[name]:
            write_atomically(path, text)

    @property
    def signalled(self) -> bool:
        return any(path.exists() for path in self._twins[DONE_FILE])

    @property
    def question(self) -> str | None:
        path = self.worktree.path / BLOCKED_FILE
        return (read_text(path).strip() or "it gave no reason") if path.exists() else None

    def clear_signal(self) -> None:
        for path in self._twins[DONE_FILE]:
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)
        (self.worktree.path / KEEP_FILE).touch()

    def clear(self) -> None:
        """Remove every trace of the last task but its code."""
        for path in (*chain(*self._twins.values()), self.worktree.path / BLOCKED_FILE):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
        self.clear_agent_home()
        for path in self.home.iterdir():
            if path != self.agent_home:
                path.unlink()

    def clear_agent_home(self) -> None:
        # The folder itself stays, and so does the watch on it.
        for path in self.agent_home.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
