"""`ccloop undo`."""

from pathlib import Path

import click


@click.command("undo", epilog="Example: ccloop undo T003")
@click.argument("task_id", metavar="ID")
@click.option(
    "--todo",
    metavar="FILE",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="The list that ID is from, if several have it. Default: the one that ran last.",
)
def undo_command(task_id: str, todo: Path | None) -> None:
    """Revert a landed task with a new commit, and open its box again.

    Your uncommitted files stay as they are. On a conflict nothing is changed.
    """
    import asyncio

    from ccloop.loop.undo import undo
    from ccloop.system.project import require_project
    from ccloop.system.text import one_line

    outcome = asyncio.run(undo(require_project(Path.cwd()), task_id, todo))
    click.echo(one_line(f"Undid {task_id}, {outcome.title}: {outcome.commit[:7]} reverts {outcome.reverted[:7]}."))
    if outcome.reopened:
        click.echo(one_line(f"Its box is open again in {outcome.todo.name}."))
    else:
        click.echo(one_line(f"{outcome.todo.name} has no box with that id. If the task is still listed, untick it."))
