"""The manager's process: joins the loop to planning and the views. As a module, it is what tmux's first pane runs."""

import asyncio
import os
import sys
from functools import cache, partial
from pathlib import Path
from typing import Literal

import msgspec

from ccloop.errors import CcloopError
from ccloop.journal import Run
from ccloop.loop.budget import require_enforceable
from ccloop.loop.options import StartOptions
from ccloop.loop.preflight import Charter, preflight, vet_worker
from ccloop.loop.run import Surroundings, run_list
from ccloop.planning.assistant import PlanningAssistant
from ccloop.planning.partners import planner_chain
from ccloop.planning.routing import find_route
from ccloop.system.bell import Bell, unless
from ccloop.system.files import read_text, write_atomically
from ccloop.system.lock import starting_lock
from ccloop.system.processes import exit_of
from ccloop.system.project import Project, require_project
from ccloop.system.text import last_lines
from ccloop.system.tmux import Tmux, launch_command
from ccloop.system.watch import Watch
from ccloop.views.presence import presenting

START_DEADLINE = 120.0
# How long `start --detach` stays to see whether the first worker stops at a dialog.
FIRST_WORKER_SECONDS = 10.0


def _greeting(project: Project) -> Path:
    """Where a manager tells the `start` that launched it how far it has come."""
    return project.state / "greeting"


async def prepare(project: Project, options: StartOptions) -> Charter:
    charter = await preflight(project, options)
    routes = filter(None, (find_route(task, charter.settings, project.root) for task in charter.tasks))
    for route in {route.name: route for route in routes}.values():
        if route.agent is None:
            charter.warnings.append(f"the agent {route.name} is missing, so {charter.worker.name} does its tasks")
        elif route.patches:
            require_enforceable(charter.settings, [route.agent])
        elif route.name != charter.worker.name:
            charter.warnings.extend(vet_worker(charter, route.agent))
    if charter.settings.brief:
        require_enforceable(charter.settings, planner_chain(charter.settings, project.root))
    return charter


async def manage(charter: Charter, mode: Literal["lines", "dashboard"]) -> Run:
    project, settings = charter.project, charter.settings
    greet = cache(partial(write_atomically, _greeting(project)))
    around = Surroundings(
        assistant=lambda journal: PlanningAssistant(
            project, settings, charter.todo_path, journal, charter.redact, charter.options.final_review
        ),
        presenting=lambda journal, tmux: presenting(project, settings, journal, tmux, mode),
        on_started=lambda: greet("started"),
        on_underway=lambda: greet("underway"),
    )
    return await run_list(charter, around)


async def launch_in_tmux(project: Project, options: StartOptions, until_underway: bool) -> None:
    """Start a manager in the session's first pane, with this process's environment, and see it begin."""
    tmux, greeting, bell = Tmux(project.socket), _greeting(project), Bell()
    # -P: the project's own modules must not stand in for ccloop's.
    argv = [sys.executable, "-P", "-m", "ccloop.cli.manage", msgspec.json.encode(options).decode()]
    with starting_lock(project), Watch(project.state) as watch:
        greeting.unlink(missing_ok=True)
        watch.on_file(greeting, bell.ring)
        script = project.state / "launch.sh"
        try:
            launched = await tmux.run_in_first_pane(
                launch_command(script, argv, project.root, os.environ), project.root
            )
            assert launched
            pane, pid = launched
            await unless(bell.until(greeting.exists, START_DEADLINE), exit_of(pid))
        finally:
            script.unlink(missing_ok=True)
        if not greeting.exists():
            said = last_lines(
                "\n".join(filter(None, await tmux(("capture-pane", "-p", "-J", "-S", "-", "-t", pane)))), 20
            )
            raise CcloopError(f"The manager did not start:\n{said}")
        if until_underway:
            await unless(bell.until(lambda: read_text(greeting) == "underway", FIRST_WORKER_SECONDS), exit_of(pid))


async def _in_pane(options: StartOptions) -> None:
    await manage(await prepare(require_project(Path.cwd()), options), "dashboard")


if __name__ == "__main__":
    try:
        asyncio.run(_in_pane(msgspec.json.decode(sys.argv[1], type=StartOptions)))
    except CcloopError as error:
        sys.exit(str(error))
