"""Filesystem events as wake-ups on the event loop."""

import asyncio
import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Self

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

# Without the open and close events, which our own reads would raise for ever.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_ANY_FILE = "*"


class Watch(events.FileSystemEventHandler):
    """Calls back when a file may have changed, also after its folder was deleted, or moved away, and made again.

    Each folder from `root` down to a watched file is watched, so a folder's loss and return show in its parent.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._loop = asyncio.get_running_loop()
        self._observer = Observer()
        self._wanted: dict[str, dict[str, set[Callable[[], None]]]] = {}
        self._watches: dict[str, ObservedWatch] = {}

    def __enter__(self) -> Self:
        self._observer.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._observer.stop()
        self._observer.join()

    def on_file(self, path: Path, callback: Callable[[], None]) -> None:
        self._want(path.parent, path.name, callback)

    def on_folder(self, folder: Path, callback: Callable[[], None]) -> None:
        """Any file directly in the folder."""
        self._want(folder, _ANY_FILE, callback)

    def _want(self, folder: Path, name: str, callback: Callable[[], None]) -> None:
        chain = [parent for parent in reversed(folder.parents) if parent.is_relative_to(self._root)]
        for each in map(str, [*chain, folder]):
            if each not in self._wanted:
                self._wanted[each] = {}
                self._schedule(each)
        self._wanted[str(folder)].setdefault(name, set()).add(callback)

    def _schedule(self, folder: str) -> None:
        if watch := self._watches.pop(folder, None):
            with contextlib.suppress(KeyError, OSError):
                self._observer.unschedule(watch)
        if Path(folder).is_dir():
            with contextlib.suppress(FileNotFoundError):
                self._watches[folder] = self._observer.schedule(self, folder, event_filter=_CHANGES)

    def dispatch(self, event: events.FileSystemEvent) -> None:
        """Runs on the observer's thread, which any exception would kill."""
        with contextlib.suppress(RuntimeError):
            for path in (os.fsdecode(event.src_path), os.fsdecode(event.dest_path)):
                folder, _, name = path.rpartition("/")
                wanted = self._wanted.get(folder, {})
                if path in self._wanted and not isinstance(event, events.DirModifiedEvent):
                    self._loop.call_soon_threadsafe(self._renew, path)
                for callback in (*wanted.get(name, ()), *wanted.get(_ANY_FILE, ())):
                    self._loop.call_soon_threadsafe(callback)

    def _renew(self, changed: str) -> None:
        for folder in sorted(self._wanted):
            if folder == changed or folder.startswith(changed + "/"):
                self._schedule(folder)
                for callback in set().union(*self._wanted[folder].values()):
                    callback()
