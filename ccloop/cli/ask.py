"""`ccloop ask`. Its flags in capitals are those that callers of the collaborating-with-claude-code bridge use."""

import json
import select
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from ccloop.errors import CcloopError, Exit
from ccloop.system.text import printable

if TYPE_CHECKING:
    from ccloop.review.ask import Reply

ROLES = ("analyze", "architect", "debug", "optimize", "test", "review", "enhance")
MAX_INPUT_BYTES = 10**6
# An agent's shell may leave standard input open for ever, so with a PROMPT it is read only if it soon has something.
_PIPE_PATIENCE = 2.0


@click.command(epilog='Example: git diff | ccloop ask --agent codex --agent gemini --role review "Is this safe?"')
@click.argument("words", metavar="[PROMPT]", nargs=-1)
@click.option("--PROMPT", "prompt", help="The prompt, as an option. Standard input is then left alone.")
@click.option("--agent", "agents", metavar="NAME", multiple=True, help="Repeat to ask several. Default: the reviewer.")
@click.option("--role", type=click.Choice(ROLES), help="How to approach the question.")
@click.option(
    "--cd",
    "folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="Where the agent runs.",
)
@click.option("--SESSION_ID", "session", metavar="ID", help="Go on with an earlier conversation.")
@click.option("--model", metavar="NAME", help="In place of the agent's own model.")
@click.option(
    "--timeout-s",
    "timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, min_open=True),
    default=1800,
    help="How long to wait in all. Default: 1800.",
)
@click.option("--full-access/--no-full-access", default=False, help="Let the agent change files. Default: read-only.")
@click.option("--extended-thinking/--no-extended-thinking", default=True, help="Off means the lowest effort.")
@click.option(
    "--step-mode",
    type=click.Choice(["on", "auto", "off"]),
    default="auto",
    help="One turn of Claude for each call, for proxies that reject a tool call without its thinking block.",
)
@click.option("--json", "as_json", is_flag=True, help="One JSON object for each agent, as when output is piped.")
@click.option("--return-all-messages", "all_messages", is_flag=True, help="Put the agent's events in the JSON.")
def ask_command(
    words: tuple[str, ...],
    prompt: str | None,
    agents: tuple[str, ...],
    role: str | None,
    folder: Path,
    session: str | None,
    model: str | None,
    timeout: float,
    full_access: bool,
    extended_thinking: bool,
    step_mode: Literal["on", "auto", "off"],
    as_json: bool,
    all_messages: bool,
) -> Exit:
    """Put one question to one or more agents. Piped input follows PROMPT, or is the prompt."""
    if words and prompt is not None:
        raise click.UsageError("Give the prompt as an argument or with --PROMPT, not both.")
    if session and len(set(agents)) > 1:
        raise click.UsageError("A session belongs to one agent. Give one --agent with --SESSION_ID.")
    prompt = _with_input(words) if prompt is None else prompt
    if not prompt.strip():
        raise click.UsageError("There is no prompt. Give it as an argument, or on standard input.")

    from ccloop.agents.base import Question
    from ccloop.cli.signals import run_until_signalled
    from ccloop.review.ask import Reply, ask

    as_json = as_json or not sys.stdout.isatty()

    def show(reply: Reply) -> None:
        if reply.passed_over:
            click.echo(printable(f"{reply.agent} answers in place of {reply.passed_over}"), err=True)
        if as_json:
            click.echo(_as_json(reply, all_messages))
        else:
            _show_text(reply)

    question = Question(
        prompt,
        folder,
        timeout,
        model=model or None,
        session=session or None,
        write_access=full_access,
        lowest_effort=not extended_thinking,
        step_mode=step_mode,
    )
    try:
        replies = run_until_signalled(ask(question, agents, role or "general", show))
    except CcloopError as error:
        # A calling script reads a line for each agent, whatever went wrong.
        for agent in dict.fromkeys(agents or [""]) if as_json else ():
            show(Reply(agent, "", None, [], str(error)))
        raise
    return Exit.ERROR if any(reply.error for reply in replies) else Exit.DONE


def _with_input(words: tuple[str, ...]) -> str:
    given = " ".join(word for word in words if word != "-")
    if sys.stdin is None or ("-" not in words and sys.stdin.isatty()):
        return given
    if given and "-" not in words and not select.select([sys.stdin], [], [], _PIPE_PATIENCE)[0]:
        click.echo("Nothing has come on standard input, so it is left out. To wait for it, add `-`.", err=True)
        return given
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise CcloopError(f"The input is over {MAX_INPUT_BYTES:,} bytes. Name the files, and the agent will read them.")
    return "\n\n".join(filter(None, [given, data.decode("utf-8-sig", "replace")]))


def _as_json(reply: "Reply", all_messages: bool) -> str:
    fields = {
        "success": not reply.error,
        "SESSION_ID": reply.session,
        "agent_messages": reply.text,
        "all_messages": reply.messages if all_messages else [],
        "agent": reply.agent,
    }
    return json.dumps(fields | ({"error": reply.error} if reply.error else {}))


def _show_text(reply: "Reply") -> None:
    if reply.error:
        click.echo(printable(f"ccloop: {reply.error}"), err=True)
        return
    click.secho(printable(reply.agent), bold=True)
    click.echo(f"{printable(reply.text)}\n")
    if reply.session:
        follow_up = f"ccloop ask --agent {reply.agent} --SESSION_ID {reply.session} PROMPT"
        click.secho(printable(f"To go on: {follow_up}\n"), dim=True)
