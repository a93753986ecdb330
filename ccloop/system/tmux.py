"""A repository's private tmux server."""

import asyncio
import contextlib
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import libtmux

from ccloop.errors import CcloopError
from ccloop.system.bell import uninterrupted
from ccloop.system.files import write_atomically
from ccloop.system.text import one_line

SESSION = "ccloop"
MIN_VERSION = (3, 2)
DEADLINE = 30.0
TERMINAL_VARIABLES = ("TERM", "TMUX", "TMUX_PANE", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLUMNS", "LINES")

# All that the server knows. Each pane gets its environment from a launch script, so none is stale and no secret shows.
_SERVER_VARIABLES = ("HOME", "PATH", "SHELL", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "XDG_CONFIG_HOME")
# The user's configuration is loaded, for their keys; these options would let it take panes away.
_OPTIONS = (
    ("set", "-s", "exit-unattached", "off"),
    ("set", "-g", "destroy-unattached", "off"),
    ("set", "-g", "update-environment", ""),
    ("set", "-wg", "remain-on-exit", "on"),
    ("set", "-wg", "synchronize-panes", "off"),
    ("set", "-wg", "automatic-rename", "off"),
    ("set", "-wg", "allow-rename", "off"),
    ("set", "-wg", "pane-border-status", "top"),
    ("set", "-wg", "pane-border-format", " #{@title} "),
)
_MARK_FIRST = ("set", "-p", "@first", "1")


class TmuxError(CcloopError):
    pass


class Tmux:
    def __init__(self, socket: Path) -> None:
        self.socket = socket
        self._server = libtmux.Server(socket_path=socket)
        self._opening = asyncio.Lock()
        # A new server gives out the old one's pane ids again.
        self.servers_started = 0

    async def __call__(self, *commands: Sequence[str]) -> list[str]:
        """Run commands in one call, stopping at the first that fails. Returns the lines printed."""
        # -u: in the C locale tmux would print every non-ASCII character as "_".
        call = asyncio.to_thread(self._server.cmd, "-u", *_chain(commands))
        try:
            result = await uninterrupted(asyncio.wait_for(call, DEADLINE))
        except TimeoutError:
            raise TmuxError(f"tmux gave no answer within {DEADLINE:g} s.") from None
        if result.returncode:
            raise TmuxError(f"`tmux {commands[0][0]}` failed: {' '.join(result.stderr)}")
        return result.stdout

    async def is_up(self) -> bool:
        try:
            await self(("has-session", "-t", f"={SESSION}"))
        except TmuxError:
            return False
        return True

    async def open(self, command: Sequence[str], cwd: Path) -> str:
        """Start the server and its session, with `command` in the first pane. Returns that pane's id."""
        if not shutil.which("tmux"):
            raise TmuxError(
                "tmux is not installed. Install it (`apt install tmux`, `brew install tmux`) and try again."
            )
        self.socket.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = self.socket.parent.lstat()
        if folder.st_uid != os.getuid() or folder.st_mode & 0o077:
            raise TmuxError(f"{self.socket.parent} is open to other users. Remove it, or set TMUX_TMPDIR.")
        size = shutil.get_terminal_size((200, 50))
        session = ("new-session", "-d", "-s", SESSION, "-n", "ccloop", "-x", str(size.columns), "-y", str(size.lines))
        argv = [
            "tmux",
            "-u",
            "-S",
            str(self.socket),
            *_chain([*_OPTIONS, (*session, "-P", "-F", "#{pane_id}", *command), _MARK_FIRST]),
        ]
        env = {name: os.environ[name] for name in _SERVER_VARIABLES if name in os.environ}
        start = partial(
            subprocess.run,
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
        )
        give_up = time.monotonic() + DEADLINE
        # A killed server keeps its socket, and hangs up on newcomers, until the last of its clients has gone.
        while "server exited" in (result := await asyncio.to_thread(start)).stderr and time.monotonic() < give_up:
            await asyncio.sleep(0.1)
        if result.returncode or not result.stdout.strip():
            raise TmuxError(f"tmux could not start: {result.stderr.strip()}. Run `ccloop doctor`.")
        self.servers_started += 1
        return result.stdout.split()[-1]

    async def ensure_open(self, cwd: Path) -> None:
        """For a manager that runs outside tmux. The first pane stays empty until somebody attaches."""
        async with self._opening:
            if not await self.is_up():
                await self.open(["/bin/sh", "-c", "exit"], cwd)

    async def run_in_first_pane(
        self, command: Sequence[str], cwd: Path, replace: bool = True
    ) -> tuple[str, int] | None:
        """Run `command` in the manager's pane, making that if need be. Returns the pane's id and the process's.

        Without `replace`, a program that still runs there is left alone.
        """
        if not await self.is_up():
            pane = await self.open(command, cwd)
        elif found := await self(("list-panes", "-a", "-f", "#{@first}", "-F", "#{pane_id} #{pane_dead}")):
            pane, dead = found[0].split()
            if not replace and dead == "0":
                return None
            await self(("respawn-pane", "-k", "-t", pane, *command))
        else:
            (pane,) = await self(("new-window", "-b", "-t", f"={SESSION}:^", "-P", "-F", "#{pane_id}", *command))
        shown = await self(
            ("set", "-p", "-t", pane, "@first", "1"), ("display-message", "-p", "-t", pane, "#{pane_pid}")
        )
        return pane, int(shown[0])

    async def close(self) -> None:
        """End the server; or, if the user has opened a pane of their own there, only ccloop's panes."""
        with contextlib.suppress(TmuxError):
            panes = await self(
                (
                    "list-panes",
                    "-a",
                    "-F",
                    "#{pane_id} #{session_id} #{||:#{||:#{@first},#{pane_dead}},#{!=:#{@title},}}",
                )
            )
            ours = [line.split()[0] for line in panes if line.endswith("1")]
            if len(ours) == len(panes):
                # The server ends with its session, and attached clients are not told that it died.
                kills = [("kill-session", "-t", session) for session in {line.split()[1] for line in panes}]
                await self(("set", "-s", "exit-empty", "on"), *kills)
                self.socket.unlink(missing_ok=True)
            elif ours:
                await self(*(("kill-pane", "-t", pane) for pane in reversed(ours)))

    def attach(self) -> None:
        """Give this terminal to the session until the user detaches or the server ends. Works inside another tmux."""
        env = {name: value for name, value in os.environ.items() if name != "TMUX"}
        subprocess.run(
            ["tmux", "-u", "-S", str(self.socket), "attach-session", "-t", f"={SESSION}"], env=env, check=False
        )


def literal(text: str) -> str:
    """`text` for an argument that tmux expands as a format."""
    return one_line(text)[:200].replace("#", "##")


def launch_command(script: Path, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> list[str]:
    """A pane command that runs `argv` with `env`, by way of a private script that empties itself.

    Given to tmux directly, variables would show in `ps`, long arguments would fail, and a missing `cwd` would pass.
    """
    exports = [
        # `command`: where sh is bash, a read-only name such as UID would end the script.
        f"command export {name}={shlex.quote(value)} 2>/dev/null"
        for name, value in env.items()
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
        and name not in (*TERMINAL_VARIABLES, "PWD", "OLDPWD", "SHELLOPTS")
    ]
    lines = [
        # The braces make sh read it all before it runs the first line.
        '{ : > "$0"',
        f"unset TMUX TMUX_PANE {' '.join(_SERVER_VARIABLES)}",
        *exports,
        f"cd -- {shlex.quote(str(cwd))} || exit 126",
        f"exec {shlex.join(argv)}\n}}\n",
    ]
    write_atomically(script, "\n".join(lines), 0o600)
    return ["/bin/sh", str(script)]


def _chain(commands: Sequence[Sequence[str]]) -> list[str]:
    words: list[str] = []
    for command in commands:
        # An argument that ends in ";" would end the command.
        words += [";", *(word[:-1] + "\\;" if word.endswith(";") else word for word in command)]
    return words[1:]
