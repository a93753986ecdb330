"""git, through GitPython's command interface. Its object interface is not safe in a long-running, threaded program."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from ccloop.errors import CcloopError
from ccloop.system import processes
from ccloop.system.bell import uninterrupted
from ccloop.system.project import WORKTREES

# Without this, importing GitPython where git is missing prints an essay and raises.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
import git as gitpython

MIN_VERSION = (2, 38)
DEADLINE = 600.0

_SETTINGS = ("maintenance.auto=false", "gc.auto=0", "core.quotePath=false", "color.ui=false", "submodule.recurse=false")
# What `git -c` sets.
_SETTINGS_VARIABLE = "GIT_CONFIG_PARAMETERS"
_NO_HOOKS = "core.hooksPath=/dev/null"
# Many commands read every worktree's files before they change anything, and die on one that is being made or removed.
_HALF_MADE_WORKTREE = re.compile(
    r"^fatal: (failed to read .*/commondir: |(Invalid path|could not create directory of) '.*/worktrees[/'])",
    re.MULTILINE,
)
_HALF_MADE_PAUSES = (0.01, 0.1, 0.5, 1, 2, 4)


class GitError(CcloopError):
    pass


@dataclass(frozen=True)
class Output:
    status: int
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.status == 0


class Git:
    """git in one directory. Text is UTF-8, and other bytes survive a round trip as surrogates."""

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd
        self._git = gitpython.Git(cwd)

    async def __call__(self, *args: str, stdin: str | bytes = b"", env: Mapping[str, str] | None = None) -> str:
        """The output of a command that must succeed, without its last newline."""
        output = await self.attempt(*args, stdin=stdin, env=env)
        if not output.ok:
            raise GitError(f"`git {_name(args)}` failed in {self.cwd}: {(output.stderr or output.stdout).strip()}")
        return output.stdout.removesuffix("\n")

    async def attempt(
        self,
        *args: str,
        stdin: str | bytes = b"",
        env: Mapping[str, str] | None = None,
    ) -> Output:
        """Run a command that may fail, without hooks. Once begun it runs to its end, whatever becomes of its caller."""
        for pause in _HALF_MADE_PAUSES:
            output = await self._run(args, stdin, env)
            if output.ok or not _HALF_MADE_WORKTREE.search(output.stderr):
                return output
            await asyncio.sleep(pause)
        return await self._run(args, stdin, env)

    async def _run(self, args: Sequence[str], stdin: str | bytes, env: Mapping[str, str] | None) -> Output:
        if not self.cwd.is_dir():
            # GitPython would run the command in the current directory, which is the user's checkout.
            return Output(128, "", "the directory is gone")
        variables = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_OPTIONAL_LOCKS": "0",
            # A worktree that has lost its .git file must not be taken for a folder of the user's checkout.
            **({"GIT_CEILING_DIRECTORIES": str(self.cwd.parent)} if self.cwd.parent.name == WORKTREES else {}),
            **(env or {}),
        }
        variables[_SETTINGS_VARIABLE] = _with_settings(variables.get(_SETTINGS_VARIABLE), _NO_HOOKS)
        with tempfile.TemporaryFile() if stdin else contextlib.nullcontext(subprocess.DEVNULL) as given:
            if not isinstance(given, int):
                given.write(stdin if isinstance(stdin, bytes) else encode(stdin))
                given.seek(0)
            try:
                # In a session of its own, git finishes what it is writing even if the manager's terminal goes.
                handle = self._git.execute(
                    [_program(), *args],
                    istream=given,
                    as_process=True,
                    env=variables,
                    start_new_session=True,
                )
            except gitpython.GitCommandNotFound as error:
                raise GitError("git is not installed. Install git 2.38 or later, then try again.") from error
        process = handle.proc
        assert process
        loop = asyncio.get_running_loop()
        deadline = loop.call_later(DEADLINE, _terminate, process.pid)
        try:
            stdout, stderr = await uninterrupted(_output_of(process))
        finally:
            deadline.cancel()
        if process.returncode < 0:
            # Not a "no", which is what a caller would take a failure for.
            why = f"gave no answer within {DEADLINE:g} s" if loop.time() >= deadline.when() else "was killed"
            raise GitError(f"`git {_name(args)}` {why}, in {self.cwd}.")
        return Output(process.returncode, stdout.decode("utf-8", "surrogateescape"), stderr.decode("utf-8", "replace"))

    async def with_hooks(self, *args: str, timeout: float = DEADLINE) -> Output:
        """Run a command with the user's hooks, which may leave programs running. Cancelling the call ends it."""
        env = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_REFLOG_ACTION": "ccloop", "LANGUAGE": "C"}
        env[_SETTINGS_VARIABLE] = _with_settings(None)
        result = await processes.run([_program(), *args], cwd=self.cwd, env=env, timeout=timeout, keep_children=True)
        late = f"no answer within {timeout:g} s\n" if result.timed_out else ""
        return Output(result.status or int(result.timed_out), result.stdout, late + result.stderr)

    async def paths(self, *args: str) -> list[str]:
        """The NUL-separated output of a command given `-z`."""
        return [path for path in (await self(*args)).split("\0") if path]

    async def resolve(self, revision: str) -> str | None:
        output = await self.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        return output.stdout.strip() if output.ok else None

    async def current_branch(self) -> str | None:
        output = await self.attempt("symbolic-ref", "--quiet", "HEAD")
        return output.stdout.strip().removeprefix("refs/heads/") if output.ok else None

    async def hooks_folder(self) -> Path:
        output = await self.with_hooks("rev-parse", "--git-path", "hooks")
        return self.cwd / output.stdout.removesuffix("\n")

    async def commit_tree(self, tree: str, parent: str, message: str) -> str:
        return await self("commit-tree", tree, "-p", parent, stdin=message)


@cache
def _program() -> str:
    return shutil.which("git") or "git"


def _with_settings(given: str | None, *more: str) -> str:
    ours = " ".join(f"'{setting}'" for setting in (*_SETTINGS, *more))
    return f"{given or os.environ.get(_SETTINGS_VARIABLE, '')} {ours}".lstrip()


def _output_of(process: "subprocess.Popen[bytes]") -> asyncio.Future[tuple[bytes, bytes]]:
    """`communicate` on the event loop. Handing each call to a thread costs a fifth as much as a small git command."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[tuple[bytes, bytes]] = loop.create_future()
    stdout, stderr = bytearray(), bytearray()
    assert process.stdout and process.stderr
    unread = {process.stdout: stdout, process.stderr: stderr}

    def read(pipe: IO[bytes]) -> None:
        if chunk := os.read(pipe.fileno(), 2**16):
            unread[pipe] += chunk
            return
        loop.remove_reader(pipe)
        pipe.close()
        del unread[pipe]
        if not unread:
            process.wait()
            done.set_result((bytes(stdout), bytes(stderr)))

    for pipe in unread:
        loop.add_reader(pipe, read, pipe)
    return done


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _name(args: Sequence[str]) -> str:
    return next((word for word in args if word[:1] != "-" and "=" not in word), args[0])


def _terminate(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGTERM)
