"""All that a live run shows of itself."""

import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Literal

from ccloop.config import Settings
from ccloop.journal import Event, Journal, RunEnded, read_events
from ccloop.system.files import write_atomically
from ccloop.system.project import Project
from ccloop.system.tmux import Tmux
from ccloop.views.audience import Audience
from ccloop.views.display import Display, tmux_hints
from ccloop.views.lines import log_line
from ccloop.views.notify import Notifier
from ccloop.views.outlet import Outlet
from ccloop.views.report import REPORT_FILE, markdown
from ccloop.views.statusline import pane_title, status_line


@asynccontextmanager
async def presenting(
    project: Project, settings: Settings, journal: Journal, tmux: Tmux, mode: Literal["lines", "dashboard"]
) -> AsyncIterator[None]:
    """Enter before RunStarted is recorded, and leave after RunEnded."""
    run = journal.run
    outlet = Outlet(1)
    display = Display(outlet, run, lambda: [*tmux_hints(audience, run), "Ctrl+C stop"])
    audience: Audience = Audience(
        tmux,
        on_change=lambda: display.show(audience.present and mode == "dashboard"),
        dressing=lambda: status_line(run, audience) + pane_title(audience),
    )

    def print_line(event: Event) -> None:
        if line := log_line(event, run):
            outlet.write(f"{line}\n")

    def write_report(event: Event) -> None:
        if isinstance(event, RunEnded):
            write_atomically(journal.dir / REPORT_FILE, markdown(run, read_events(journal.dir)))

    async with AsyncExitStack() as stack:

        def listen(listener: Callable[[Event], None]) -> None:
            def guarded(event: Event) -> None:
                # No fault in showing a run is worth the run.
                with contextlib.suppress(Exception):
                    listener(event)

            journal.listeners.append(guarded)
            stack.callback(journal.listeners.remove, guarded)

        stack.push_async_callback(outlet.close)
        stack.callback(display.close)
        await stack.enter_async_context(audience)
        listen(print_line if mode == "lines" else display.hear)
        listen(lambda _: audience.refresh())
        listen(write_report)
        if settings.notify:
            notifier = Notifier(settings.notify, project.root, journal)
            stack.push_async_callback(notifier.close)
            listen(notifier.hear)
        yield
