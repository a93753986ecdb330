"""Having the project to oneself, between runs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from ccloop.journal import fold, read_events, run_dirs
from ccloop.system.lock import manager_is_alive, manager_lock
from ccloop.system.processes import exit_of
from ccloop.system.project import Project

TIDYING_UP = 10.0


async def let_manager_tidy_up(project: Project) -> None:
    """Wait for a manager whose run has ended, but that still holds the lock."""
    if manager_is_alive(project) and (folders := run_dirs(project.runs)):
        run = fold(read_events(folders[-1]))
        if run.started and run.ended:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(exit_of(run.started.manager_pid), TIDYING_UP)


@contextlib.asynccontextmanager
async def between_runs(project: Project) -> AsyncIterator[None]:
    """Hold the manager's lock."""
    await let_manager_tidy_up(project)
    with manager_lock(project):
        yield
