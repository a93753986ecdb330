"""`ccloop status`."""

import gc
from pathlib import Path

import click


@click.command("status", epilog="Example: ccloop status --watch")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@click.option("--watch", is_flag=True, help="Follow the run until it ends.")
def status_command(as_json: bool, watch: bool) -> None:
    """Show the current or last run."""
    import msgspec

    from ccloop.system.project import require_project
    from ccloop.views.current import current_run
    from ccloop.views.status import status_data, status_text

    project = require_project(Path.cwd())
    if watch:
        import asyncio

        from ccloop.views.watching import watch_run

        asyncio.run(watch_run(project, as_json))
    # A long journal is many small objects and no cycles, and this process is about to end.
    gc.disable()
    folder, run = current_run(project)
    click.echo(msgspec.json.encode(status_data(folder, run)) if as_json else status_text(run))
