"""A slot's tmux pane and the program in it, in a form that a later manager can take over."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import msgspec
import psutil

from ccloop.system.bell import uninterrupted
from ccloop.system.files import read_text, write_atomically
from ccloop.system.processes import Family, exit_of
from ccloop.system.text import one_line
from ccloop.system.tmux import SESSION, Tmux, TmuxError, launch_command, literal

_RECORD = "pane.json"
_IDENTITY = "#{pane_id} #{pane_pid}"


class _Program(msgspec.Struct):
    pane: str
    pid: int
    mark: str


class Pane:
    """Runs one program at a time. The pane outlasts it, so the layout holds still and its last words can be read.

    `beside` puts it in the first window, next to the manager; otherwise it has a window of its own.
    """

    def __init__(self, tmux: Tmux, home: Path, name: str, on_exit: Callable[[], None], beside: bool = True) -> None:
        self.title = name
        self._tmux = tmux
        self._home = home
        self._on_exit = on_exit
        self._beside = beside
        self._known_as: tuple[str, int] | None = None
        self._family: Family | None = None
        self._pid = 0
        self._exit: asyncio.Task[None] | None = None

    @property
    def alive(self) -> bool:
        return self._exit is not None and not self._exit.done()

    @property
    def id(self) -> str | None:
        return self._known_as[0] if self._known_as and self._known_as[1] == self._tmux.servers_started else None

    @property
    def mark(self) -> str | None:
        return self._family.mark if self._family else None

    async def start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        """Run `argv` with `env` as its whole environment, after ending what ran here before."""
        await self.end()
        await uninterrupted(self._start(argv, cwd, env))

    async def _start(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        family = Family()
        for tries_left in reversed(range(5)):
            command = launch_command(self._home / "launch.sh", argv, cwd, family.marked(env))
            try:
                pane, pid = (await (self._respawn(self.id, command) if self.id else self._create(command)))[0].split()
                break
            except TmuxError:
                # The pane may be gone; or the program may have started, and emptied its script, before the server went.
                self._known_as = None
                await family.end()
                if not tries_left:
                    (self._home / "launch.sh").unlink(missing_ok=True)
                    raise
                # A server that is being killed still answers for a moment.
                await asyncio.sleep(0.1)
        write_atomically(self._home / _RECORD, msgspec.json.encode(_Program(pane, int(pid), family.mark)))
        self._follow(pane, int(pid), family)

    async def _respawn(self, pane: str, command: list[str]) -> list[str]:
        return await self._tmux(
            ("clear-history", "-t", pane),
            ("respawn-pane", "-k", "-t", pane, *command),
            # When a program exits, tmux drops what it has not read yet, unless the pane is piped. That would be the
            # last words of a worker's last try. Piping a dead pane fails, so it is done in the same step as a respawn.
            ("if-shell", "-F", "-t", pane, "#{pane_pipe}", "", f"pipe-pane -t {pane} 'exec cat >/dev/null'"),
            ("display-message", "-p", "-t", pane, _IDENTITY),
            *self._labels(pane),
        )

    async def _create(self, command: list[str]) -> list[str]:
        await self._tmux.ensure_open(self._home)
        shown = ("-d", "-P", "-F", _IDENTITY)
        lines = None
        if self._beside:
            first = f"={SESSION}:^"
            with contextlib.suppress(TmuxError):  # There may be no room.
                width = int((await self._tmux(("display-message", "-p", "-t", first, "#{window_width}")))[0])
                side = ("-h", "-f") if width >= 140 else ("-v", "-f")
                lines = await self._tmux(("split-window", *side, "-t", first, *shown, *command))
        if lines is None:
            self._beside = False
            lines = await self._tmux(("new-window", "-a", "-t", f"={SESSION}:$", *shown, *command))
        await self._tmux(*self._labels(lines[0].split()[0]))
        return lines

    def _labels(self, pane: str) -> list[tuple[str, ...]]:
        title = ("set", "-p", "-t", pane, "@title", literal(self.title))
        if self._beside:
            return [title]
        return [title, ("rename-window", "-t", pane, "--", literal(one_line(self.title).split(" ")[0][:14]))]

    def _follow(self, pane: str, pid: int, family: Family) -> None:
        self._known_as, self._pid, self._family = (pane, self._tmux.servers_started), pid, family
        self._exit = asyncio.create_task(exit_of(pid))
        self._exit.add_done_callback(lambda _: self._on_exit())

    async def adopt(self) -> bool:
        """Take over the program that an earlier manager started here, if it still runs in its pane."""
        with contextlib.suppress(ValueError, TmuxError, psutil.Error):
            program = msgspec.json.decode(read_text(self._home / _RECORD), type=_Program)
            panes = await self._tmux(("list-panes", "-a", "-F", _IDENTITY + " #{pane_dead}"))
            if f"{program.pane} {program.pid} 0" in panes:
                self._follow(program.pane, program.pid, Family(program.mark))
                return True
        return False

    async def end(self) -> None:
        """End the program and all that it started. Killing the pane would only hang up on it."""
        if self._family and self._exit:
            await self._family.end(self._pid)
            await asyncio.wait([self._exit], timeout=1)
            self._family = None

    async def screen(self) -> str:
        """The pane's text, with its last 200 lines of history; empty if the pane is gone."""
        if self.id:
            with contextlib.suppress(TmuxError):
                lines = await self._tmux(("capture-pane", "-p", "-J", "-S", "-200", "-t", self.id))
                return "\n".join(line.rstrip() for line in lines if line.strip())
        return ""

    async def submit(self, line: str, first: Sequence[str] = ()) -> None:
        """Paste one line and press Enter, after the keys named in `first`. Nothing happens in a dead pane."""
        if not (self.id and self.alive):
            return
        message, pane = self._home / "paste.txt", self.id
        write_atomically(message, one_line(line), 0o600)
        buffer = f"ccloop{pane[1:]}"
        # Pasting into a dead pane takes tmux 3.3 down, so tmux itself decides, in the same step.
        keys = [f"send-keys -t {pane} {key}" for key in first]
        steps = [*keys, f"paste-buffer -p -d -b {buffer} -t {pane}", f"send-keys -t {pane} Enter"]
        with contextlib.suppress(TmuxError):
            await self._tmux(
                ("load-buffer", "-b", buffer, str(message).replace("#", "##")),
                ("copy-mode", "-q", "-t", pane),
                ("if-shell", "-F", "-t", pane, "#{pane_dead}", "", " ; ".join(steps)),
            )


async def close_other_panes(tmux: Tmux, kept: Sequence[str]) -> None:
    """Close the dead panes that an earlier manager left. The first pane stays, and so do any that the user opened."""
    with contextlib.suppress(TmuxError):
        for pane in await tmux(("list-panes", "-a", "-f", "#{&&:#{pane_dead},#{!=:#{@first},1}}", "-F", "#{pane_id}")):
            if pane not in kept:
                await tmux(("kill-pane", "-t", pane))
