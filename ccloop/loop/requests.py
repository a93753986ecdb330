"""How other terminals steer a run: each request is a file, which the manager removes once it has acted."""

import asyncio
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from ccloop.errors import CcloopError
from ccloop.system.bell import Bell, unless
from ccloop.system.files import write_atomically
from ccloop.system.processes import exit_of
from ccloop.system.project import Project
from ccloop.system.watch import Watch

Action = Literal["pause", "resume", "stop", "stop-now", "skip", "retry"]
DEADLINE = 60.0
# The topic of the notice that a run will stop after its current tasks.
STOPPING = "stopping"


class Request(msgspec.Struct, frozen=True):
    action: Action
    task: str = ""


def inbox(project: Project) -> Path:
    return project.state / "requests"


def take_requests(project: Project) -> Iterator[Request]:
    while path := min(inbox(project).glob("*.json"), default=None):
        yield msgspec.json.decode(path.read_bytes(), type=Request)
        path.unlink(missing_ok=True)


async def send(project: Project, request: Request, manager_pid: int) -> bool:
    """Wait until the manager has acted; after "stop-now", until it has gone. False if it ended without seeing it."""
    path = inbox(project) / f"{time.time_ns()}-{os.getpid()}.json"
    bell = Bell()
    with Watch(project.state) as watch:
        watch.on_file(path, bell.ring)
        write_atomically(path, msgspec.json.encode(request))
        try:
            async with asyncio.timeout(DEADLINE):
                await unless(bell.until(lambda: not path.exists()), exit_of(manager_pid))
                if request.action == "stop-now":
                    await exit_of(manager_pid)
            return not path.exists()
        except TimeoutError:
            raise CcloopError(
                f"The manager gave no answer within {DEADLINE:g} s. End it with `kill {manager_pid}`; no work is lost."
            ) from None
        finally:
            path.unlink(missing_ok=True)
