"""`ccloop status`."""

from pathlib import Path

import click


@click.command("status", epilog="Example: ccloop status --watch")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def status_command(as_json: bool) -> None:
    """Show the current or last run."""
    import msgspec

    from ccloop.system.project import require_project
    from ccloop.views.current import current_run
    from ccloop.views.status import status_data, status_text

    folder, run = current_run(require_project(Path.cwd()))
    click.echo(msgspec.json.encode(status_data(folder, run)) if as_json else status_text(run))
