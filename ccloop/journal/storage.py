"""Journals on disk: finding, reading and appending."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from ccloop.errors import CcloopError
from ccloop.journal.events import (
    FORMAT_VERSION,
    Event,
    ListRead,
    Reviewed,
    RunStarted,
)
from ccloop.journal.state import fold

JOURNAL_FILE = "events.jsonl"
# A serial number and the time, as a pattern that leaves out a project's own logs.
RUN_NAME = "[0-9][0-9][0-9][0-9]*-2[0-9]*T[0-9]*"


class _Version(Struct):
    format: int = FORMAT_VERSION


def parse_events(data: bytes) -> list[Event]:
    """The events in a journal's bytes. A line torn by a crash never happened."""
    lines = data.splitlines()
    decode = msgspec.json.Decoder(Event).decode
    events: list[Event] = []
    for line in lines:
        try:
            event = decode(line)
        except msgspec.ValidationError:
            _refuse_newer(msgspec.json.decode(line, type=_Version).format)
            continue
        except ValueError:
            continue
        if type(event) is RunStarted:
            _refuse_newer(event.format)
        events.append(event)
    return events


def _refuse_newer(version: int) -> None:
    if version > FORMAT_VERSION:
        raise CcloopError(f"This run's journal has format {version}, from a newer ccloop. Upgrade ccloop to open it.")


def read_events(run_dir: Path) -> list[Event]:
    return parse_events((run_dir / JOURNAL_FILE).read_bytes())


def run_dirs(runs: Path) -> list[Path]:
    """Every run, oldest first."""
    return sorted((journal.parent for journal in runs.glob(f"{RUN_NAME}/{JOURNAL_FILE}")), key=_serial)


def next_run_dir(runs: Path) -> Path:
    serial = max(map(_serial, run_dirs(runs)), default=0) + 1
    return runs / f"{serial:04}-{time.strftime('%Y%m%dT%H%M%S')}"


def _serial(run_dir: Path) -> int:
    return int(run_dir.name.partition("-")[0])


class Journal:
    """Appends to one run's journal and keeps its fold. `scrub` takes secrets out of free text."""

    def __init__(self, run_dir: Path, scrub: Callable[[str], str] = str) -> None:
        self.dir = run_dir
        self.listeners: list[Callable[[Event], None]] = []
        self._scrub = scrub
        run_dir.mkdir(parents=True, exist_ok=True)
        self._file = (run_dir / JOURNAL_FILE).open("a+b", buffering=0)
        data = self._contents()
        if data and not data.endswith(b"\n"):
            self._file.write(b"\n")
        self.run = fold(parse_events(data))

    def record(self, event: Event) -> None:
        self._scrub_fields(event)
        self.restore()
        self._file.write(msgspec.json.encode(event) + b"\n")
        self.run.apply(event)
        for listener in self.listeners:
            listener(event)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def restore(self) -> None:
        """Write the journal out again if it was deleted under a live run, as by `git clean` or `rm -r logs`."""
        if os.fstat(self._file.fileno()).st_nlink == 0:
            # The deletion may still be going on. Then the old file serves until the next event.
            with contextlib.suppress(FileNotFoundError, FileExistsError):
                self.dir.mkdir(parents=True, exist_ok=True)
                fresh = (self.dir / JOURNAL_FILE).open("a+b", buffering=0)
                fresh.write(self._contents())
                self._file.close()
                self._file = fresh

    def close(self) -> None:
        self._file.close()

    def _contents(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def _scrub_fields(self, event: Event) -> None:
        for name in ("reason", "text", "tail", "command", "cause", "error", "verify"):
            if text := getattr(event, name, ""):
                setattr(event, name, self._scrub(text))
        if isinstance(event, ListRead):
            event.tasks = {id_: self._scrub(title) for id_, title in event.tasks.items()}
        elif isinstance(event, Reviewed):
            event.findings = [msgspec.structs.replace(each, text=self._scrub(each.text)) for each in event.findings]
