"""One manager for each checkout. The kernel drops the lock with its holder, so it is never stale."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ccloop.errors import CcloopError
from ccloop.system.project import Project

ALREADY_RUNNING = "ccloop is already running here. Watch it with `ccloop attach`, or end it with `ccloop stop`."


def manager_is_alive(project: Project) -> bool:
    try:
        with (project.state / "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextmanager
def manager_lock(project: Project) -> Iterator[None]:
    project.state.mkdir(mode=0o700, exist_ok=True)
    with (project.state / "lock").open("ab") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if manager_is_alive(project):
                    raise CcloopError(ALREADY_RUNNING) from None
                # It was only another command's look at the lock.
                time.sleep(0.001)
        yield


@contextmanager
def starting_lock(project: Project) -> Iterator[None]:
    """Held by `start` until the manager that it launches holds its own lock, so that two cannot launch one each."""
    project.state.mkdir(mode=0o700, exist_ok=True)
    with (project.state / "starting").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if manager_is_alive(project):
            raise CcloopError(ALREADY_RUNNING)
        yield
