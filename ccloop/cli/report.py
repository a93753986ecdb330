"""`ccloop report`."""

import gc
from pathlib import Path

import click

from ccloop.errors import CcloopError


@click.command("report", epilog="Example: ccloop report --html report.html")
@click.option(
    "--html",
    "html_file",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write one self-contained page, with a timeline, in place of Markdown.",
)
@click.option(
    "--run", "number", type=click.IntRange(1), metavar="N", help="An earlier run, by its number in logs/runs."
)
def report_command(html_file: Path | None, number: int | None) -> None:
    """Say what the current or last run did, task by task, in Markdown fit for a pull request."""
    from ccloop.system.project import require_project
    from ccloop.views.current import current_history, earlier_history

    gc.disable()
    project = require_project(Path.cwd())
    _, run, events = earlier_history(project, number) if number else current_history(project)
    if run.started is None:
        raise CcloopError("There is no run to report on. Begin one with `ccloop start`.")
    if html_file is None:
        from ccloop.views.report import markdown

        click.echo(markdown(run, events), nl=False)
        return
    from ccloop.views.page import page

    html_file.parent.mkdir(parents=True, exist_ok=True)
    html_file.write_text(page(run, events), "utf-8")
    click.echo(f"Wrote {click.format_filename(html_file)}", err=True)
