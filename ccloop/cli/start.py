"""`ccloop start`."""

import sys
from pathlib import Path
from typing import Literal

import click

from ccloop.config import MAX_WORKERS
from ccloop.errors import Exit
from ccloop.journal import Run
from ccloop.loop.options import StartOptions
from ccloop.system.project import Project, require_project
from ccloop.system.text import printable

Mode = Literal["attach", "detach", "foreground"]


@click.command("start", epilog="Example: ccloop start --workers 4")
@click.argument("todo", required=False, type=click.Path())
@click.option("--detach", is_flag=True, help="Return once the run has begun.")
@click.option("--foreground", is_flag=True, help="Run here, print a line per event, and exit with the result.")
@click.option("--workers", type=click.IntRange(1, MAX_WORKERS), metavar="N", help="How many agents work at once.")
@click.option("--ahead", is_flag=True, help="Start the next task while the last one is being checked.")
@click.option("--only", multiple=True, metavar="ID", help="Run just this task. Can be repeated.")
@click.option("--max-tasks", type=click.IntRange(1), metavar="N", help="Stop after this many tasks.")
def start_command(
    todo: str | None,
    detach: bool,
    foreground: bool,
    workers: int | None,
    ahead: bool,
    only: tuple[str, ...],
    max_tasks: int | None,
) -> int:
    """Work through the task list, or carry on with it.

    The manager runs in a tmux session, and this terminal is attached to it. Detaching leaves it running.
    """
    if detach and foreground:
        raise click.UsageError("--detach and --foreground exclude each other.")
    mode: Mode | None = "detach" if detach else "foreground" if foreground else None
    return start_run(require_project(Path.cwd()), StartOptions(todo, workers, ahead, only, max_tasks), mode)


def start_run(project: Project, options: StartOptions, mode: Mode | None = None) -> int:
    """Without a mode: attach on a terminal, and detach elsewhere."""
    import asyncio

    import msgspec

    from ccloop.cli.manage import launch_in_tmux, manage, prepare
    from ccloop.loop.recovery import end_leftovers
    from ccloop.planning.assistant import needs_wrapping_up
    from ccloop.views.current import current_run

    charter = asyncio.run(prepare(project, options))
    if not (charter.tasks or _was_cut_short(current_run(project)[1]) or needs_wrapping_up(project, charter.todo_path)):
        asyncio.run(end_leftovers(project))
        verdict = (
            f"Already ticked: {', '.join(options.only)}." if options.only else f"No open tasks in {charter.todo_name}."
        )
        say("\n".join([*(f"warning: {each}" for each in charter.warnings), verdict]))
        return Exit.DONE
    say("\n".join(charter.describe()))
    if mode == "foreground":
        return show_end(asyncio.run(manage(charter, "lines")))
    attach = mode == "attach" or (mode is None and has_terminal())
    options = msgspec.structs.replace(options, todo=str(charter.todo_path))
    asyncio.run(launch_in_tmux(project, options, until_underway=not attach))
    return watch_run(project) if attach else show_progress(project)


def _was_cut_short(run: Run) -> bool:
    return bool(run.pending or (run.ended and run.ended.code == "crashed"))


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def watch_run(project: Project) -> int:
    """Attach this terminal, until the user detaches or the run ends."""
    from ccloop.system.tmux import Tmux
    from ccloop.views.current import current_run

    run = current_run(project)[1]
    if run.started and not run.ended:
        Tmux(Path(run.started.tmux_socket)).attach()
    return show_progress(project)


def show_progress(project: Project) -> int:
    from ccloop.views.current import current_run

    run = current_run(project)[1]
    if run.ended:
        return show_end(run)
    waits = (
        [run.paused.reason]
        if run.paused
        else [f"{each.id}: {each.waiting.reason}" for each in run.pending if each.waiting]
    )
    for wait in waits:
        say(f"Waiting: {wait}")
    say("ccloop is running. `ccloop attach` shows it, `ccloop status` sums it up, `ccloop stop` ends it.")
    return Exit.DONE


def show_end(run: Run) -> int:
    from ccloop.views.summary import summary

    say(f"\n{summary(run)}")
    statuses = {"done": Exit.DONE, "interrupted": Exit.INTERRUPTED, "error": Exit.ERROR, "setup_failed": Exit.ERROR}
    return statuses.get(run.ended.code if run.ended else "error", Exit.WORK_REMAINS)


def say(text: str) -> None:
    click.echo(printable(text))
