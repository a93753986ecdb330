"""`ccloop init`."""

from pathlib import Path

import click


@click.command("init", epilog="Example: ccloop init")
def init_command() -> None:
    """Write ccloop.toml, with a guess at your test command, and a task list to fill in.

    A file that exists is left as it is.
    """
    from ccloop.loop.init import write_starter_files
    from ccloop.system.project import require_project
    from ccloop.system.text import one_line

    started = write_starter_files(require_project(Path.cwd()).root)
    for name, written in started.files.items():
        click.echo(one_line(f"Wrote {name}." if written else f"Kept {name}, which was there already."))
    commands = started.commands
    if commands.guessed:
        click.echo(one_line(f"Guessed verify: {commands.verify}"))
        if commands.setup:
            click.echo(one_line(f"With setup: {commands.setup}"))
    elif not commands.verify:
        click.echo("There is no test command, so only a review will check each task. Set `verify` in ccloop.toml.")
    click.echo(one_line(f"Next: write tasks in {started.todo}, then `ccloop doctor` and `ccloop start`."))
