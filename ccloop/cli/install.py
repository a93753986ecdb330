"""`ccloop install` and `ccloop uninstall`."""

import shutil
from collections import Counter
from pathlib import Path

import click

from ccloop.errors import CcloopError
from ccloop.planning.install.files import Outcome, Scope, install, project_scope, uninstall, user_scope
from ccloop.system.project import find_project
from ccloop.system.text import one_line

_user_option = click.option("--user", is_flag=True, help="In your home folder, for every project, not in this one.")


@click.command(epilog="Example: ccloop install --user")
@_user_option
def install_command(user: bool) -> None:
    """Add a skill for Claude, Codex and Gemini, and /ccloop: commands for Claude Code.

    Run it again to update them. A file that you have edited is kept.
    """
    scope = _scope(user)
    _show(install(scope), "it is not as ccloop wrote it; delete it and install again to get the current one")
    click.echo(one_line(f"Commands: {scope.commands}"))
    click.echo(one_line(f"Skill: {' and '.join(map(str, scope.skills))}"))
    click.echo("In a new session, try `/ccloop:plan GOAL` in Claude Code, or `$ccloop-ask QUESTION` in Codex.")
    if not shutil.which("ccloop"):
        click.echo("They call `ccloop`, which is not on your PATH. Put it there before you start an agent.", err=True)


@click.command(epilog="Example: ccloop uninstall --user")
@_user_option
def uninstall_command(user: bool) -> None:
    """Remove what `install` added. A file that you have edited is kept."""
    scope = _scope(user)
    if outcomes := uninstall(scope):
        _show(outcomes, "you have edited it")
    else:
        hint = "" if user else " For your home folder, add --user."
        click.echo(one_line(f"Nothing is installed in {scope.base}.{hint}"))


def _scope(user: bool) -> Scope:
    if user:
        return user_scope()
    project = find_project(Path.cwd())
    if project is None:
        raise CcloopError(f"{Path.cwd()} is not in a git repository. Go to your project, or add --user.")
    return project_scope(project.root)


def _show(outcomes: dict[Path, Outcome], why_kept: str) -> None:
    for path, outcome in outcomes.items():
        if outcome == "kept":
            click.echo(one_line(f"Kept {path}: {why_kept}."))
    click.echo("Files: " + ", ".join(f"{count} {outcome}" for outcome, count in Counter(outcomes.values()).items()))
