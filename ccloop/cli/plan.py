"""`ccloop plan`."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from ccloop.cli.start import Mode, has_terminal, say, start_run
from ccloop.config import MAX_WORKERS, Settings, load_settings
from ccloop.errors import CcloopError, Exit
from ccloop.journal import Spending
from ccloop.loop.options import StartOptions
from ccloop.system.lock import manager_is_alive
from ccloop.system.project import Project, require_project
from ccloop.system.text import one_line
from ccloop.tasks.locate import locate_todo

if TYPE_CHECKING:
    from ccloop.planning.goal import Outcome
    from ccloop.planning.plan import OpenQuestion
    from ccloop.planning.targets import Target

MAX_GOAL_BYTES = 200_000


@click.command("plan", epilog='Example: ccloop plan "Let users export their data as CSV" --start --workers 4')
@click.argument("words", metavar="[GOAL]", nargs=-1)
@click.option("--out", type=click.Path(), metavar="FILE", help="Put the tasks in this file, not in the todo.")
@click.option("--spec", metavar="NAME", help="Write an OpenSpec change. With `auto`, the planner names it.")
@click.option("--agent", "agents", metavar="NAME", multiple=True, help="Who researches. Can be repeated.")
@click.option("--tag", type=click.Choice(["frontend", "backend"]), help="Give every task this tag, for [routes].")
@click.option("--start", is_flag=True, help="Run the list at once, and end with a deep review of the whole change.")
@click.option("--workers", type=click.IntRange(1, MAX_WORKERS), metavar="N", help="With --start: how many at once.")
@click.option("--detach", is_flag=True, help="With --start: return once the run has begun.")
@click.option("--foreground", is_flag=True, help="With --start: run here, and exit with the result.")
def plan_command(
    words: tuple[str, ...],
    out: str | None,
    spec: str | None,
    agents: tuple[str, ...],
    tag: Literal["frontend", "backend"] | None,
    start: bool,
    workers: int | None,
    detach: bool,
    foreground: bool,
) -> int:
    """Turn a goal into tasks, and add them to the todo.

    GOAL is text or the name of a file. Without it, or with `-`, it is read from standard input.
    """
    if out and spec is not None:
        raise click.UsageError("--out and --spec exclude each other.")
    if detach and foreground:
        raise click.UsageError("--detach and --foreground exclude each other.")
    if (workers or detach or foreground) and not start:
        raise click.UsageError("--workers, --detach and --foreground need --start.")
    goal = _read_goal(words)
    project = require_project(Path.cwd())
    settings = load_settings(project.root)
    outcome = _plan(project, settings, goal, out, spec, agents, tag)
    path = outcome.written.path
    _show(outcome, settings, project.root)
    if tag and not (settings.routes.preset or getattr(settings.routes, tag)):
        say(
            f'#{tag} has no route, so {settings.worker} works alone. [routes] preset = "frontend-backend" gives it one.'
        )
    if start and manager_is_alive(project):
        # Not an error, which would tempt a caller to plan the same goal again.
        say("A run is already under way, so none is started. If this is its list, it takes the new tasks too.")
        return Exit.WORK_REMAINS
    if not start:
        argument = f" {shlex.quote(os.path.relpath(path))}" if out or spec else ""
        say(f"Edit the tasks as you like, then run `ccloop start{argument}`.")
        return Exit.DONE
    mode: Mode | None = "detach" if detach else "foreground" if foreground or not has_terminal() else None
    return start_run(project, StartOptions(str(path), workers, final_review=True), mode)


def _read_goal(words: tuple[str, ...]) -> str:
    if words in ((), ("-",)) and (sys.stdin is None or (not words and sys.stdin.isatty())):
        raise click.UsageError("Give a goal: text, the name of a file, or `-` for standard input.")
    if words in ((), ("-",)):
        data = sys.stdin.buffer.read(MAX_GOAL_BYTES + 1)
    # Path.is_file raises on a long goal.
    elif len(words) == 1 and os.path.isfile(words[0]):  # noqa: PTH113
        with Path(words[0]).open("rb") as file:
            data = file.read(MAX_GOAL_BYTES + 1)
    elif len(words) == 1 and words[0].isascii() and " " not in words[0] and words[0].endswith((".md", ".txt")):
        raise CcloopError(f"There is no file {words[0]}. Correct the name, or give the goal in words.")
    else:
        data = os.fsencode(" ".join(words))
    if len(data) > MAX_GOAL_BYTES:
        raise CcloopError(f"The goal is over {MAX_GOAL_BYTES:,} bytes. Commit the document, and name it in the goal.")
    try:
        goal = data.replace(b"\0", b"\xff").decode("utf-8-sig").replace("\r\n", "\n").strip()
    except UnicodeDecodeError:
        raise CcloopError("The goal is not UTF-8 text. Save it as UTF-8.") from None
    if not goal:
        raise click.UsageError("The goal is empty.")
    return goal


def _plan(
    project: Project,
    settings: Settings,
    goal: str,
    out: str | None,
    spec: str | None,
    agents: tuple[str, ...],
    tag: Literal["frontend", "backend"] | None,
) -> "Outcome":
    from ccloop.cli.signals import run_until_signalled
    from ccloop.planning.drafting import Drafting
    from ccloop.planning.goal import plan_goal
    from ccloop.planning.openspec.writing import ChangeTarget
    from ccloop.planning.partners import Partners
    from ccloop.planning.targets import ListTarget
    from ccloop.review.secrets import Redactor

    redact = Redactor(project.root, settings.copy, os.environ)
    target: Target[Any]
    if spec is None:
        target = ListTarget(locate_todo(out, Path.cwd(), project.root, settings), redact(goal))
    else:
        target = ChangeTarget(project.root, spec)
    spent = Spending()
    partners = Partners(project, settings, redact, lambda task, agent, usage: spent.add(usage))
    drafting = Drafting(partners, goal, agents, lambda text: click.echo(one_line(text), err=True))
    ask_user: Callable[[OpenQuestion], str] | None = _ask_user if has_terminal() else None
    outcome = plan_goal(drafting, target, tag, ask_user, run_until_signalled)
    if spent.tokens:
        click.echo(f"Planning used {'at least ' * spent.tokens_incomplete}{spent.tokens:,} tokens.", err=True)
    return outcome


def _ask_user(question: "OpenQuestion") -> str:
    say(f"\n{one_line(question.question)}\nEnter keeps: {one_line(question.assumption)}")
    return one_line(click.prompt("", default="", show_default=False, prompt_suffix="> "))


def _show(outcome: "Outcome", settings: Settings, root: Path) -> None:
    from ccloop.planning.routing import route_label

    written = outcome.written
    count = len(written.tasks)
    say(f"Wrote {count} {'task' if count == 1 else 'tasks'} to {os.path.relpath(written.path)}:")
    for task in written.tasks:
        remarks = [task.after and f"after {', '.join(task.after)}", route_label(task, settings, root)]
        remark = "; ".join(each for each in remarks if each)
        say(f"  {task.id}  {task.title}{remark and f'  ({remark})'}")
    for each in outcome.assumed:
        say(one_line(f"Assumed: {each.question} {each.assumption}"))
    if written.others:
        say(f"The list had {written.others} open before, and a run takes those too.")
