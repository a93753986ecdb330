"""`ccloop list`"""

import gc
from pathlib import Path

import click


@click.command(epilog="Example: ccloop list docs/todo.md --json")
@click.argument("todo", required=False, type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
def list_command(todo: str | None, as_json: bool) -> None:
    """Show the tasks as the loop reads them.

    TODO is a Markdown file, or a folder with a tasks.md. The default is the `todo` setting: docs/todo.md.
    """
    # The process is about to end, and on a long list the collector would only slow it.
    gc.disable()
    from ccloop.config import RouteSettings, load_settings
    from ccloop.system.project import find_project
    from ccloop.system.text import one_line
    from ccloop.tasks.locate import locate_todo
    from ccloop.tasks.todo import read_todo
    from ccloop.views.listing import Listing

    cwd = Path.cwd()
    project = find_project(cwd)
    root = project.root if project else cwd
    settings = load_settings(root)
    tasks = read_todo(locate_todo(todo, cwd, root, settings))
    routes = {}
    if settings.routes != RouteSettings() or any(task.agent for task in tasks.tasks):
        from ccloop.planning.routing import route_label

        routes = {task.id: route_label(task, settings, root) for task in tasks.tasks}
    listing = Listing(tasks, routes)
    if as_json:
        click.echo(listing.json())
        return
    click.echo(listing.table())
    for warning in listing.warnings:
        click.echo(f"warning: {one_line(warning)}", err=True)
