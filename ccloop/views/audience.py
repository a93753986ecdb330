"""Whether anybody is attached to the run's tmux session, learnt without polling."""

import asyncio
import contextlib
import os
import re
import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from ccloop.system.bell import cancel
from ccloop.system.tmux import SESSION, Tmux, TmuxError

Command = tuple[str, ...]

_LOOK = (
    ("display-message", "-p", "-t", f"={SESSION}:", "#{session_attached} #{session_windows}"),
    ("list-panes", "-a", "-F", "#{pane_tty} #{pane_id}"),
)
# Two panes that were put side by side for a wide terminal, now seen from a narrow one.
_SQUEEZED = "#{&&:#{==:#{window_panes},2},#{e|<:#{pane_width},56}}"


@dataclass(frozen=True)
class Keys:
    """What this user presses in tmux, such as "Ctrl+B d"; empty where they have no key for it."""

    detach: str = ""
    next_window: str = ""
    choose_window: str = ""


class Audience:
    """tmux's hooks send this process SIGWINCH: a resize does too, and it harms nobody who inherits a dead one's id.

    `on_change` is called after each. `dressing` gives the tmux commands that should hold while somebody looks.
    """

    def __init__(self, tmux: Tmux, on_change: Callable[[], None], dressing: Callable[[], Sequence[Command]]) -> None:
        self.present = False
        # This process's own pane, if it has one here.
        self.pane: str | None = None
        self.keys = Keys()
        self.windows = 1
        self._tmux = tmux
        self._on_change = on_change
        self._dressing = dressing
        self._dressed: Sequence[Command] = ()
        self._server: tuple[int, int] | None = None
        self._wake = asyncio.Event()
        self._must_look = False
        # An index of its own leaves the user's hooks, and other watchers', in place.
        self._hooks = [f"client-{change}[{os.getpid()}]" for change in ("attached", "detached")]

    async def __aenter__(self) -> Self:
        asyncio.get_running_loop().add_signal_handler(signal.SIGWINCH, self._look_again)
        self._task = asyncio.create_task(self._attend())
        self._look_again()
        return self

    async def __aexit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_signal_handler(signal.SIGWINCH)
        await cancel(self._task)
        if self._server:
            with contextlib.suppress(TmuxError):
                await self._tmux(*(("set-hook", "-gu", hook) for hook in self._hooks), *self._dressing())

    def refresh(self) -> None:
        """The dressing may have changed. With nobody attached this costs one `stat`."""
        if self._identity() != self._server:
            self._look_again()
        elif self.present:
            self._wake.set()

    def _look_again(self) -> None:
        self._must_look = True
        self._wake.set()

    def _identity(self) -> tuple[int, int] | None:
        """Changes when the server is killed and started again, which loses the hooks."""
        try:
            status = self._tmux.socket.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    async def _attend(self) -> None:
        while await self._wake.wait():
            self._wake.clear()
            try:
                await self._catch_up()
            except (TmuxError, OSError):
                # The hooks may not be set, so the next refresh starts afresh.
                self._server = None
            self._on_change()

    async def _catch_up(self) -> None:
        server, self._server = self._server, self._identity()
        is_new = server != self._server
        if is_new:
            self._dressed, self.present = (), False
        if self._must_look or self._dressing() != self._dressed:
            self._must_look = False
            await self._look(is_new)
        if (self.present or is_new) and (dressing := self._dressing()) != self._dressed:
            self._dressed = dressing
            if dressing:
                await self._tmux(*dressing)

    async def _look(self, hook: bool) -> None:
        tell = f"run-shell -b 'kill -WINCH {os.getpid()} 2>/dev/null || true'"
        session, *panes = await self._tmux(*(("set-hook", "-g", name, tell) for name in self._hooks if hook), *_LOOK)
        clients, self.windows = map(int, session.split())
        self.pane = dict(line.rpartition(" ")[::2] for line in panes).get(_own_terminal())
        arrived, self.present = clients and not self.present, clients > 0
        if arrived:
            with contextlib.suppress(TmuxError):  # The prefix table may be empty.
                self.keys = await read_keys(self._tmux)
        if arrived and self.pane:
            await self._tmux(("if-shell", "-F", "-t", self.pane, _SQUEEZED, f"selectl -t {self.pane} even-vertical"))


def _own_terminal() -> str:
    try:
        return os.ttyname(1)
    except OSError:
        return "none"


async def read_keys(tmux: Tmux) -> Keys:
    *prefixes, bindings = (
        "\n".join(await tmux(("show", "-gv", "prefix"), ("show", "-gv", "prefix2"), ("list-keys", "-T", "prefix")))
    ).split("\n", 2)
    prefix = next((key for key in prefixes if key != "None"), None)

    def bound_to(command: str) -> str:
        keys = re.findall(rf"-T prefix +\\?(\S+) +{command}$", bindings, re.MULTILINE)
        return f"{_spelled(prefix)} {_spelled(min(keys, key=len))}" if prefix and keys else ""

    return Keys(bound_to("detach-client"), bound_to("next-window"), bound_to("choose-tree -Zw"))


def _spelled(key: str) -> str:
    key = re.sub(r"(?<=C-)[a-z]$", lambda letter: letter[0].upper(), key)
    return key.replace("C-", "Ctrl+").replace("M-", "Alt+")
