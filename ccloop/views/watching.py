"""`ccloop status --watch`: following a run from outside its manager, until it ends."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path

import msgspec

from ccloop.journal import JOURNAL_FILE, Event, Run, parse_events, run_dirs
from ccloop.system.bell import cancel
from ccloop.system.lock import manager_is_alive
from ccloop.system.processes import exit_of
from ccloop.system.project import Project
from ccloop.system.tmux import Tmux
from ccloop.system.watch import Watch
from ccloop.views.audience import Audience
from ccloop.views.display import REMEMBERED, Display, tmux_hints
from ccloop.views.lines import log_line
from ccloop.views.outlet import Outlet
from ccloop.views.status import status_data
from ccloop.views.statusline import pane_title

# A manager that has the lock but has recorded nothing yet has no process id to wait on.
STARTING = 0.5


class Follower:
    """The fold of the latest journal, kept up by reading only what was appended."""

    def __init__(self, project: Project) -> None:
        self.folder: Path | None = None
        self.run = Run()
        self._project = project
        self._offset = 0

    async def batches(self) -> AsyncIterator[list[Event]]:
        """New events, for as long as a manager lives."""
        changed = asyncio.Event()
        with Watch(self._project.root) as watch:
            while manager_is_alive(self._project):
                changed.clear()
                self._turn_to_latest()
                if self.folder:
                    watch.on_file(self.folder / JOURNAL_FILE, changed.set)
                if events := self._read():
                    yield events
                started = None if self.run.ended else self.run.started
                await _until(changed, started.manager_pid if started else None)
        if events := self._read():
            yield events

    def _turn_to_latest(self) -> None:
        folders = run_dirs(self._project.runs)
        if folders and folders[-1] != self.folder:
            self.folder, self.run, self._offset = folders[-1], Run(), 0

    def _read(self) -> list[Event]:
        if self.folder is None:
            return []
        try:
            with (self.folder / JOURNAL_FILE).open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        whole = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole)
        events = parse_events(whole)
        for event in events:
            self.run.apply(event)
        return events


async def _until(changed: asyncio.Event, manager: int | None) -> None:
    async def manager_gone() -> None:
        if manager:
            await exit_of(manager)
        # With the lock still held, that was an earlier manager, and its successor is starting.
        await asyncio.sleep(STARTING)

    waits = [asyncio.create_task(changed.wait()), asyncio.create_task(manager_gone())]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(*waits)


async def watch_run(project: Project, as_json: bool) -> None:
    """The dashboard on a terminal; elsewhere a line, or with `as_json` the status, for each change."""
    follower = Follower(project)
    if os.isatty(1) and not as_json:
        await _draw(project, follower)
        return
    async for events in follower.batches():
        if as_json:
            lines = (
                [] if follower.run.ended else [msgspec.json.encode(status_data(follower.folder, follower.run)).decode()]
            )
        else:
            lines = [str(line) for event in events[-REMEMBERED:] if (line := log_line(event, follower.run))]
        for text in lines:
            print(text, flush=True)


async def _draw(project: Project, follower: Follower) -> None:
    socket = Path(os.environ.get("TMUX", "").rsplit(",", 2)[0])
    async with AsyncExitStack() as stack:
        outlet = Outlet(1)
        stack.push_async_callback(outlet.close)
        if socket.name == project.key:
            audience: Audience = Audience(
                Tmux(socket), lambda: display.show(audience.present), lambda: pane_title(audience)
            )
            display: Display = Display(outlet, follower.run, lambda: tmux_hints(audience, follower.run))
            stack.callback(display.close)
            await stack.enter_async_context(audience)
        else:
            display = Display(outlet, follower.run, lambda: ["Ctrl+C leave", "`ccloop attach` shows the workers"])
            stack.callback(display.close)
            asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, display.show, True)
            display.show(True)
        async for events in follower.batches():
            if display.run is not follower.run:
                display.run = follower.run
                display.log.clear()
                display.verdicts.clear()
            for event in events[-5 * REMEMBERED :]:
                display.hear(event)
