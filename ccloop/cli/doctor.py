"""`ccloop doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ccloop.errors import Exit
from ccloop.system.text import one_line
from ccloop.views.terminal import colour_allowed, columns, wrapped

if TYPE_CHECKING:
    from ccloop.loop.doctor import Check

_SUBJECT_WIDTH = 11


@click.command("doctor", epilog="Example: ccloop doctor --live")
@click.option("--live", is_flag=True, help="Also send each agent one tiny real request, which costs a few tokens.")
def doctor_command(live: bool) -> int:
    """Check tmux, git, the settings, the task list and each agent, and say how to fix what is wrong.

    It changes nothing. The exit status is 1 if a run could not work.
    """
    from ccloop.cli.signals import run_until_signalled
    from ccloop.loop.checkup import check_up

    async def show_all() -> list["Check"]:
        checks = []
        async for check in check_up(Path.cwd(), live):
            _show(check)
            checks.append(check)
        return checks

    checks = run_until_signalled(show_all())
    if failed := [check.subject for check in checks if check.fatal]:
        click.echo(f"\nNot ready: fix {one_line(', '.join(failed))}, then run `ccloop doctor` again.")
        return Exit.ERROR
    hint = "" if live else " `ccloop doctor --live` also tries a real request."
    click.echo(f"\nReady{', with warnings' if any(check.problems for check in checks) else ''}.{hint}")
    return Exit.DONE


def _show(check: "Check") -> None:
    mark, colour = ("FAIL", "red") if check.fatal else ("warn", "yellow") if check.problems else ("ok", "green")
    lines = [check.found, *(text for problem in check.problems for text in (problem.what, problem.fix))]
    indent = " " * (_SUBJECT_WIDTH + 7)
    text = "\n".join(wrapped(indent, one_line(line), columns()) for line in lines if line).lstrip()
    shown = click.style(f"{mark:4}", fg=colour) if colour_allowed() else f"{mark:4}"
    click.echo(f"{shown}  {one_line(check.subject):{_SUBJECT_WIDTH}} {text}")
