"""The todo during a run: what it says now, which of its tasks are the run's, and ticking them."""

import asyncio
import contextlib
import hashlib
from collections.abc import Collection
from itertools import count
from pathlib import Path

from ccloop.errors import CcloopError
from ccloop.journal import Journal, ListRead, Notice, TaskEnded, TaskRecord
from ccloop.loop.branch import UserBranch
from ccloop.loop.failures import Halt
from ccloop.system.bell import Bell
from ccloop.system.files import write_atomically
from ccloop.system.other_gits import wait_for_git
from ccloop.system.project import Project
from ccloop.tasks.follow import follow
from ccloop.tasks.model import Task
from ccloop.tasks.order import Order
from ccloop.tasks.ticking import write_boxes
from ccloop.tasks.todo import Todo, parse_todo, read_todo

# An editor's save is several steps; what lies between them is not what the user meant.
SETTLE_SECONDS = 0.1


def last_seen(state: Path, digest: str) -> Todo | None:
    """The todo whose ids a journal uses."""
    path = state / f"todo-{digest}"
    return parse_todo(path.read_bytes()) if path.is_file() else None


class Board:
    def __init__(
        self,
        path: Path,
        todo: Todo,
        parallel: bool,
        only: Collection[str],
        branch: UserBranch,
        journal: Journal,
        project: Project,
        bell: Bell,
    ) -> None:
        self.todo = todo
        self.order = Order(todo, parallel)
        # Counts the user's edits.
        self.edition = 0
        # Why the file cannot be used as it stands. The last good reading holds meanwhile.
        self.problem: str | None = None
        self._path = path
        self._parallel = parallel
        self._only = set(only) or None
        self._branch = branch
        self._journal = journal
        self._project = project
        self._bell = bell
        self._reading: asyncio.Task[None] | None = None
        self._last_look = self._look()
        earlier = last_seen(project.state, journal.run.todo_digest)
        self._announce(follow(earlier, todo) if earlier else {id_: id_ for id_ in todo.by_id})

    def task_of(self, record: TaskRecord) -> Task | None:
        return self.todo.by_id.get(record.id)

    def wants(self, task: Task) -> bool:
        return not task.done and task.runnable and (self._only is None or task.id in self._only)

    def is_current(self) -> bool:
        """The file is what was last read. If it is not, the bell rings once it has been read again."""
        found = self._look()
        if found == (None, self.todo.data):
            self.problem = None
            return True
        if not self._reading and not (self.problem and found == self._last_look):
            self.problem = None
            self.changed()
        return False

    def _look(self) -> tuple[str | None, bytes | None]:
        try:
            return self._branch.away(), self._path.read_bytes()
        except OSError:
            return self._branch.away(), None

    def changed(self) -> None:
        self.close()
        self._reading = asyncio.create_task(self._read_again())

    def close(self) -> None:
        if self._reading:
            self._reading.cancel()

    async def _read_again(self) -> None:
        try:
            typed = await self._settle()
            away, data = self._last_look
            if away:
                raise CcloopError(away)
            if data != self.todo.data:
                # For a file that cannot be read, `read_todo` says why.
                todo = read_todo(self._path) if data is None else parse_todo(data, self._path.name)
                if not todo.data.strip():
                    raise CcloopError(f"{self._path.name} is empty")
                self._adopt(todo, Order(todo, self._parallel), typed)
            self.problem = None
        except (CcloopError, OSError) as error:
            self.problem = str(error)
        self._reading = None
        self._bell.ring()

    async def _settle(self) -> bool:
        """Look once whoever writes the file has finished. True if it has changed, and git cannot have done that.

        Halfway through a switch or a reset, the file would pass for the user's edit, or for a stale editor's.
        """
        while True:
            await asyncio.sleep(SETTLE_SECONDS)
            away, data = seen = self._look()
            typed = False
            if not away and data and data != self.todo.data:
                typed = await wait_for_git(self._project, self._tell_of_git) and not await self._branch.has_stored(data)
            if self._look() == seen:
                self._last_look = seen
                return typed

    def _tell_of_git(self, command: str) -> None:
        self._journal.record(Notice(f"{self._path.name} has changed, and is read once `git {command}` has ended."))

    def _adopt(self, todo: Todo, order: Order, typed: bool) -> None:
        earlier, self.todo, self.order = self.todo, todo, order
        self.edition += 1
        followed = follow(earlier, todo)
        if self._only is not None:
            self._only = {followed[id_] for id_ in self._only if id_ in followed}
        if typed:
            self._restore_ticks(earlier, followed)
        self._announce(followed)
        for warning in todo.warnings if len(todo.warnings) > len(earlier.warnings) else ():
            self._journal.record(Notice(warning))

    def _restore_ticks(self, earlier: Todo, followed: dict[str, str]) -> None:
        """An editor that was opened before a tick saves the box open again, along with the user's real edit.

        A save that only opens boxes, changes the task's text too, or follows a git command, is taken as meant.
        """
        restored, lost = self.todo, []
        for record in self._journal.run.tasks.values():
            before, now = earlier.by_id.get(record.id), self.todo.by_id.get(followed.get(record.id, ""))
            if record.state == "landed" and before and before.done and now and not now.done:
                ticked = restored.ticked(now.id)
                again = ticked.by_id[now.id]
                same = (again.title, again.body) == (before.title, before.body)
                if same and self._branch.is_untouched_since(record.commit):
                    restored = ticked
                    lost.append(now.id)
        if lost and restored.data != earlier.data and write_boxes(self._path, self.todo, restored):
            self.todo = restored
            text = (
                f"Your save opened {', '.join(lost)} again, which had landed, so the tick was put back. "
                "To have a task done again, open its box in a save that changes nothing else."
            )
            self._journal.record(Notice(text))

    def _announce(self, followed: dict[str, str]) -> None:
        """Tell the journal what the list holds, and what its tasks are called now."""
        records = self._journal.run.tasks
        renamed = {id_: followed[id_] for id_ in records if followed.get(id_, id_) != id_}
        for id_ in records:
            if id_ not in followed and id_ in self.todo.by_id:
                # The task is gone, and another has its id.
                renamed[id_] = next(name for number in count(1) if (name := f"{id_}~{number}") not in records)
        known = {renamed.get(id_, id_) for id_, record in records.items() if record.state == "landed" or record.attempt}
        listed = {task.id: task.title for task in self.todo.tasks if self.wants(task) or task.id in known}
        digest = hashlib.sha256(self.todo.data).hexdigest()[:16]
        write_atomically(self._project.state / f"todo-{digest}", self.todo.data, 0o600)
        self._journal.record(ListRead(listed, digest, renamed))
        for copy in self._project.state.glob("todo-*"):
            if copy.name != f"todo-{digest}":
                copy.unlink()
        for record in self._journal.run.tasks.values():
            if record.state == "landed" and (task := self.task_of(record)) and self.wants(task):
                self._journal.record(TaskEnded(record.id, "open", "its box was opened again"))

    async def tick(self, record: TaskRecord) -> None:
        """Tick a task that has landed, wherever its line is by now."""
        for _ in range(20):
            task = self.task_of(record)
            if task is None or task.done:
                return
            ticked = self.todo.ticked(task.id)
            with contextlib.suppress(OSError):
                if self.is_current() and write_boxes(self._path, self.todo, ticked):
                    self.todo = ticked
                    return
            await asyncio.sleep(SETTLE_SECONDS * 2)
            await self._bell.until(lambda: not self._reading)
        text = f"{record.id} has landed, but its box could not be ticked: {self.problem or 'no write access'}."
        raise Halt("needs_user", text)
