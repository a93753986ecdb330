"""The `ccloop` command: finds the subcommand, and turns every failure into one message and an exit status."""

import importlib
import os
import sys

import click

from ccloop import __version__
from ccloop.errors import CcloopError, Exit

# Name -> (module in this package, summary). Only the command that runs is imported, which keeps start-up quick.
COMMANDS = {
    "start": ("start", "Work through the task list, or carry on with it."),
    "list": ("listing", "Show the tasks as the loop reads them."),
    "status": ("status", "Show the current or last run."),
    "attach": ("steer", "Watch the run in tmux."),
    "pause": ("steer", "Start nothing new until `resume`."),
    "resume": ("steer", "Go on after a pause."),
    "stop": ("steer", "End the run after the current tasks, or at once."),
    "skip": ("steer", "Leave a task out of this run."),
    "retry": ("steer", "Try a blocked or skipped task again."),
    "report": ("report", "Say what a run did, task by task."),
    "undo": ("undo", "Revert a landed task and reopen its box."),
    "clean": ("clean", "Remove leftover worktrees, branches and old runs."),
    "plan": ("plan", "Turn a goal into tasks."),
    "ask": ("ask", "Put one question to one or more agents."),
    "review": ("review", "Review uncommitted changes or a range of commits."),
    "init": ("init", "Write ccloop.toml and a task list."),
    "doctor": ("doctor", "Check tmux, git and the agents."),
    "demo": ("demo", "Run the loop on a sample project."),
    "install": ("install", "Add ccloop's skill and slash commands to your agents."),
    "uninstall": ("install", "Remove what `install` added."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"ccloop.cli.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]}, epilog="Example: ccloop start")
@click.version_option(__version__, prog_name="ccloop", message="%(prog)s %(version)s")
def ccloop() -> None:
    """Write tasks in docs/todo.md, run `ccloop start`, and come back to reviewed commits."""


def main() -> None:
    """A command returns its exit status, or None for success."""
    # A git hook or alias that starts ccloop passes these on, and they would aim every worktree's git at one place.
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"):
        os.environ.pop(name, None)
    for stream, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, stream) is None:  # The caller has closed it.
            setattr(sys, stream, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    try:
        status = ccloop.main(prog_name="ccloop", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = Exit.ERROR
    except (CcloopError, OSError) as error:
        from ccloop.system.text import printable

        click.echo(f"ccloop: {printable(str(error))}", err=True)
        status = Exit.ERROR
    sys.exit(status)
