"""`attach`, `pause`, `resume`, `stop`, `skip` and `retry`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ccloop.cli.start import has_terminal, say, show_end, start_run, watch_run
from ccloop.errors import CcloopError, Exit
from ccloop.journal import Run, RunStarted, TaskRecord
from ccloop.loop.options import StartOptions
from ccloop.system.project import Project, require_project
from ccloop.tasks.ids import full_id
from ccloop.views.current import current_run

if TYPE_CHECKING:
    from ccloop.loop.requests import Action

_NOT_RUNNING = "ccloop is not running here. `ccloop start` begins or carries on; `ccloop status` shows the last run."


def _live_run(project: Project) -> tuple[Run, RunStarted]:
    run = current_run(project)[1]
    if run.ended or not run.started:
        raise CcloopError(_NOT_RUNNING)
    return run, run.started


def _send(project: Project, action: "Action", task: str = "") -> bool:
    import asyncio

    from ccloop.loop.requests import Request, send

    return asyncio.run(send(project, Request(action, task), _live_run(project)[1].manager_pid))


def _record(run: Run, task_id: str) -> TaskRecord:
    task_id = full_id(task_id, run.tasks)
    if task_id not in run.tasks:
        raise CcloopError(f"The run has no task {task_id}. `ccloop status` shows its ids.")
    return run.tasks[task_id]


@click.command("attach", epilog="Example: ccloop attach")
def attach_command() -> int:
    """Watch the run in tmux, and type to a worker. Works from inside another tmux too."""
    import asyncio

    from ccloop.system.tmux import Tmux

    project = require_project(Path.cwd())
    started = _live_run(project)[1]
    if not has_terminal():
        raise CcloopError("`ccloop attach` needs a terminal. `ccloop status` works anywhere.")
    # The first pane is empty when the manager runs outside tmux.
    watcher = [sys.executable, "-P", "-m", "ccloop", "status", "--watch"]
    asyncio.run(Tmux(Path(started.tmux_socket)).run_in_first_pane(watcher, project.root, replace=False))
    return watch_run(project)


@click.command("pause", epilog="Example: ccloop pause")
def pause_command() -> None:
    """Start no new task until `resume`. Tasks under way go on to their end."""
    _send(require_project(Path.cwd()), "pause")
    say("Paused. Tasks under way go on to their end; `ccloop resume` starts the next.")


@click.command("resume", epilog="Example: ccloop resume")
def resume_command() -> None:
    """Go on after a pause, a new login or a top-up. It also cuts short the wait for a usage limit."""
    _send(require_project(Path.cwd()), "resume")
    say("Resumed.")


@click.command("stop", epilog="Example: ccloop stop --now")
@click.option("--now", is_flag=True, help="End the workers at once. Their work is kept for the next `start`.")
def stop_command(now: bool) -> None:
    """End the run once the tasks under way have ended."""
    project = require_project(Path.cwd())
    run = current_run(project)[1]
    if run.started and not run.ended:
        _send(project, "stop-now" if now else "stop")
        if now:
            show_end(current_run(project)[1])
        else:
            say("The run will stop once the tasks under way have ended. `ccloop stop --now` does not wait.")
        return
    import asyncio

    from ccloop.loop.recovery import end_leftovers

    ended_some = asyncio.run(end_leftovers(project))
    say(
        "Ended what the last manager had left running; `ccloop start` carries on."
        if ended_some
        else "ccloop is not running."
    )


@click.command("skip", epilog="Example: ccloop skip T012")
@click.argument("task_id", metavar="ID")
def skip_command(task_id: str) -> None:
    """Leave a task out of this run. If it is under way, its worker is ended and its work is kept on its branch."""
    project = require_project(Path.cwd())
    record = _record(_live_run(project)[0], task_id)
    if record.state == "landed":
        raise CcloopError(f"{task_id} has landed. `ccloop undo {task_id}` takes it back.")
    _send(project, "skip", record.id)
    say(f"Skipped {record.id}. `ccloop retry {task_id}` puts it back.")


@click.command("retry", epilog="Example: ccloop retry T012")
@click.argument("task_id", metavar="ID")
def retry_command(task_id: str) -> int:
    """Try a blocked or skipped task again, from its branch. With no run under way, start one for that task."""
    from ccloop.loop.requests import STOPPING

    project = require_project(Path.cwd())
    run = current_run(project)[1]
    if run.started and not run.ended:
        record = _record(run, task_id)
        if record.state == "landed":
            raise CcloopError(f"{task_id} has landed. To have it done again, open its box in the todo.")
        if record.state not in ("blocked", "skipped"):
            raise CcloopError(f"{task_id} is {record.state}; only a blocked or skipped task can be tried again.")
        if any(notice.topic == STOPPING and notice.at > run.started.at for notice in run.notices):
            raise CcloopError(f"The run is stopping. Once it has, run `ccloop retry {task_id}` again.")
        if _send(project, "retry", record.id):
            say(f"{task_id} will be tried again.")
            return Exit.DONE
    return start_run(
        project, StartOptions(str(project.root / run.started.todo) if run.started else None, only=(task_id,))
    )
