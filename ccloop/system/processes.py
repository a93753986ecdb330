"""Running programs, seeing them exit, and ending all that they started and nothing else."""

import asyncio
import contextlib
import ctypes
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from ccloop.system.bell import uninterrupted

# Every process inherits this variable, so it marks descendants that have left their parent and their session.
OWNER_VARIABLE = "CCLOOP_OWNER"
TERM_GRACE = 2.0
# Of longer output, the end is kept.
OUTPUT_LIMIT = 16 * 2**20
# Process ids do not come round again this soon.
_PID_REUSE_SECONDS = 5.0
_SYS_PIDFD_OPEN = 434


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    seconds: float
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out


class Family:
    """A process and its descendants, wherever they have gone."""

    def __init__(self, mark: str | None = None) -> None:
        self.mark = mark or os.urandom(8).hex()
        self._born = time.monotonic()
        self._elders = set() if mark else set(psutil.pids())

    def marked(self, env: Mapping[str, str]) -> dict[str, str]:
        return {**env, OWNER_VARIABLE: f"{env.get(OWNER_VARIABLE, '')} {self.mark}".lstrip()}

    async def end(self, leader: int | None = None) -> None:
        await uninterrupted(end_all(lambda: self.members(leader)))

    def members(self, leader: int | None = None, spared: Collection[str] = ()) -> list[psutil.Process]:
        """Live processes with this mark or in the session of `leader`, and their children; none with a spared mark."""
        # Reading every process's environment takes longer than a short job itself.
        skipped = self._elders if time.monotonic() - self._born < _PID_REUSE_SECONDS else set()
        found: list[psutil.Process] = []
        children: dict[int, list[psutil.Process]] = {}
        for pid in set(psutil.pids()) - skipped - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                with process.oneshot():
                    if process.status() == psutil.STATUS_ZOMBIE:
                        continue
                    marks = (
                        [self.mark] if os.getsid(pid) == leader else process.environ().get(OWNER_VARIABLE, "").split()
                    )
                    if any(mark in spared for mark in marks):
                        continue
                    (found if self.mark in marks else children.setdefault(process.ppid(), [])).append(process)
        for process in found:
            found.extend(children.pop(process.pid, []))
        return found


async def end_all(find: Callable[[], list[psutil.Process]]) -> None:
    """TERM, a short wait, KILL; and look again, for what was forked meanwhile."""
    for grace in (TERM_GRACE, 0.2, 0, 0, 0):
        processes = find()
        if not processes:
            return
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.terminate()
                process.resume()
        if not await all_exit(processes, grace):
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            await all_exit(processes, TERM_GRACE)


async def all_exit(processes: Iterable[psutil.Process], timeout: float) -> bool:
    try:
        async with asyncio.timeout(timeout):
            for process in processes:
                await exit_of(process.pid)
    except TimeoutError:
        return False
    return True


async def exit_of(pid: int) -> None:
    """Sleep until any process, child or not, has exited. tmux's own pane-died hook misses some exits."""
    loop = asyncio.get_running_loop()
    exited = asyncio.Event()
    with contextlib.ExitStack() as stack, contextlib.suppress(ProcessLookupError):
        if sys.platform == "linux":
            descriptor = _pidfd_open(pid)
            stack.callback(os.close, descriptor)
        else:
            queue = stack.enter_context(contextlib.closing(select.kqueue()))
            queue.control([select.kevent(pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)], 0)
            descriptor = queue.fileno()
        loop.add_reader(descriptor, exited.set)
        stack.callback(loop.remove_reader, descriptor)
        await exited.wait()


def _pidfd_open(pid: int) -> int:
    """A Python that was built against old kernel headers, as conda's is, has no os.pidfd_open."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_SYS_PIDFD_OPEN, pid, 0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    timeout: float,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    merge_output: bool = False,
    keep_children: bool = False,
) -> Result:
    """Run a program to its end. On exit, time-out or cancellation, all that it started is ended too.

    `env` is the whole environment. A program that cannot be started gives status 127.
    `keep_children` spares what a program leaves behind after a normal exit, such as a server that `setup` starts.
    """
    family = Family()
    began = time.monotonic()
    # Files, not pipes: a daemon that inherits a pipe would hold it open for ever.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin.encode("utf-8", "replace"))
        given.seek(0)
        try:
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=family.marked(os.environ if env is None else env),
                stdin=given,
                stdout=out,
                stderr=out if merge_output else err,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            message = f"cannot run {argv[0]}: {error}"
            return Result(127, message if merge_output else "", message, 0)
        exited = False
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await exit_of(child.pid)
                    exited = True
        finally:
            try:
                if not (exited and keep_children):
                    await family.end(child.pid)
            finally:
                child.wait()
        return Result(child.returncode, _end_of(out), _end_of(err), time.monotonic() - began, not exited)


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def _end_of(file: IO[bytes]) -> str:
    file.seek(max(0, os.fstat(file.fileno()).st_size - OUTPUT_LIMIT))
    return file.read().decode("utf-8", "replace")
