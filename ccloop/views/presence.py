"""All that a live run shows of itself."""

import contextlib
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Literal

from ccloop.config import Settings
from ccloop.journal import Event, Journal
from ccloop.system.project import Project
from ccloop.system.tmux import Tmux
from ccloop.views.lines import log_line
from ccloop.views.notify import Notifier
from ccloop.views.outlet import Outlet


@asynccontextmanager
async def presenting(
    project: Project, settings: Settings, journal: Journal, tmux: Tmux, mode: Literal["lines", "dashboard"]
) -> AsyncIterator[None]:
    """Enter before RunStarted is recorded, and leave after RunEnded."""
    async with AsyncExitStack() as stack:

        def listen(listener: Callable[[Event], None]) -> None:
            def guarded(event: Event) -> None:
                with contextlib.suppress(Exception):
                    listener(event)

            journal.listeners.append(guarded)
            stack.callback(journal.listeners.remove, guarded)

        outlet = Outlet(1)
        stack.push_async_callback(outlet.close)

        def print_line(event: Event) -> None:
            if line := log_line(event, journal.run):
                outlet.write(f"{line}\n")

        listen(print_line)
        if settings.notify:
            notifier = Notifier(settings.notify, project.root, journal)
            stack.push_async_callback(notifier.close)
            listen(notifier.hear)
        yield
