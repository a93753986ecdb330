"""`ccloop demo`."""

import sys
from pathlib import Path

import click

# Seconds that the scripted agents spend on each step while a person watches.
_PAUSE = 1.2
_SCRIPTED = "The loop, tmux, git and the tests are real.\nThe worker and the reviewer are scripted: no model is called."


@click.command("demo", epilog="Example: ccloop demo --real")
@click.option("--real", is_flag=True, help="Have Claude work and review, on your account, instead of the scripts.")
def demo_command(real: bool) -> int:
    """Run the loop on a sample project in a temporary folder.

    It needs no account: the worker and the reviewer are scripted. One task fails its review and is fixed.
    """
    import asyncio
    import shlex
    import shutil

    from ccloop.cli.start import has_terminal, say, start_run
    from ccloop.errors import CcloopError
    from ccloop.loop.demo.sample import create_sample, show_result
    from ccloop.loop.options import StartOptions
    from ccloop.views.current import current_run

    watched = has_terminal()
    project = asyncio.run(create_sample(real, _PAUSE if watched else 0))
    say("Claude works and reviews, on your account.\n" if real else f"{_SCRIPTED}\n")
    try:
        status = start_run(project, StartOptions(), "attach" if watched else "foreground")
    except CcloopError:
        if not current_run(project)[1].started:
            shutil.rmtree(project.root)
        raise
    ended = current_run(project)[1].ended
    if ended:
        say(f"\n{asyncio.run(show_result(project))}")
    # scripts/demo runs a ccloop that is not on PATH.
    program = "ccloop" if shutil.which("ccloop") else shlex.quote(str(Path(sys.executable).with_name("ccloop")))
    say(f"\nThe sample project is in {project.root}. To see more:")
    say(f"  cd {shlex.quote(str(project.root))} && {program} {'report' if ended else 'attach'}")
    if not real:
        say("Its worker and reviewer were scripted; `ccloop demo --real` uses Claude.")
    return status
