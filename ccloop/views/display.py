"""What the dashboard shows, and when it is drawn."""

import asyncio
import contextlib
import os
import time
from collections import deque
from collections.abc import Callable

from ccloop.journal import Event, Reviewed, Run, Verified
from ccloop.views.audience import Audience
from ccloop.views.lines import Line, log_line
from ccloop.views.outlet import Outlet

REMEMBERED = 200
TICK = 1.0
# Events come in bursts, and one frame does for them all.
GATHER = 0.1
# The alternate screen, no cursor, and no wrapping, should the terminal think a character wider than we do.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"


class Display:
    """Keeps the recent lines at all times, but draws, and runs a timer, only while it is visible."""

    def __init__(self, outlet: Outlet, run: Run, hints: Callable[[], list[str]]) -> None:
        self.run = run
        self.log: deque[Line] = deque(maxlen=REMEMBERED)
        self.verdicts: deque[Line] = deque(maxlen=REMEMBERED)
        self._outlet = outlet
        self._hints = hints
        self._visible = False
        self._entered = False
        self._timer: asyncio.TimerHandle | None = None

    def hear(self, event: Event) -> None:
        if line := log_line(event, self.run):
            (self.verdicts if isinstance(event, Verified | Reviewed) else self.log).append(line)
        self._draw_within(GATHER)

    def show(self, visible: bool) -> None:
        appeared, self._visible = visible and not self._visible, visible
        self._draw_within(0 if appeared else GATHER)

    def close(self) -> None:
        self.show(False)
        if self._entered:
            self._outlet.write(_LEAVE)

    def _draw_within(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer and (not self._visible or self._timer.when() > loop.time() + seconds):
            self._timer.cancel()
            self._timer = None
        if self._visible and not self._timer:
            self._timer = loop.call_later(seconds, self._draw)

    def _draw(self) -> None:
        from ccloop.views.dashboard import dashboard, painted

        self._timer = None
        self._draw_within(TICK)
        if self._outlet.behind:
            return
        with contextlib.suppress(OSError):  # The terminal is gone.
            width, height = os.get_terminal_size(1)
            width, height = width or 80, height or 24
            rows = dashboard(self.run, [*self.verdicts], [*self.log], self._hints(), width, height, time.time())
            frame = "".join(f"\x1b[{number}H\x1b[2K{row}" for number, row in enumerate(painted(rows), 1))
            self._outlet.write(frame if self._entered else _ENTER + frame)
            self._entered = True


def tmux_hints(audience: Audience, run: Run) -> list[str]:
    keys = audience.keys
    hints = [f"{keys.detach} detach"] if keys.detach else []
    if audience.windows > 1 or (run.started and run.started.workers > 1):
        if keys.next_window:
            hints.append(f"{keys.next_window} next worker")
        if keys.choose_window:
            hints.append(f"{keys.choose_window} pick one")
    return hints
