"""`ccloop clean`."""

from pathlib import Path

import click


@click.command("clean", epilog="Example: ccloop clean --yes")
@click.option("--yes", is_flag=True, help="Remove them. Without this they are only shown.")
@click.option("--force", is_flag=True, help="Include those that hold work that has not landed.")
def clean_command(yes: bool, force: bool) -> None:
    """Show, and with --yes remove, ccloop's leftover worktrees, merged branches and all runs but the last."""
    import asyncio

    from ccloop.loop.clean import clean
    from ccloop.system.project import require_project
    from ccloop.system.text import one_line

    leftovers = asyncio.run(clean(require_project(Path.cwd()), remove=yes, force=force))
    going = [each for each in leftovers if each.goes(force)]
    kept = [each for each in leftovers if not each.goes(force)]
    for heading, group in (("Removed" if yes else "Would remove", going), ("Kept" if yes else "Would keep", kept)):
        if group:
            click.echo(f"{heading}:")
        for each in group:
            why = each.in_use or each.unlanded
            click.echo(f"  {each.kind:<8}  {one_line(f'{each.name}: {why}' if why else each.name)}")
    if not leftovers:
        click.echo("Nothing to clean.")
    if going and not yes:
        click.echo(f"To remove them: ccloop clean --yes{' --force' if force else ''}")
    if any(not each.in_use for each in kept):
        click.echo("To remove unlanded work too, for good: ccloop clean --yes --force")
