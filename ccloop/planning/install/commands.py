"""The one table of `/ccloop:` commands, and the files that are made from it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ccloop.prompts import render

SKILL = "ccloop-ask"
_CONSULTED = ("claude", "codex", "gemini")


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    call: str
    # How the user's words travel: on standard input, or as one argument after `--`, where no word is an option.
    words: Literal["input", "argument", "none"]
    hint: str = ""
    # It may outlast the two minutes that Claude's shell tool allows by default.
    slow: bool = True


_BUILD = "ccloop plan --start --detach"

COMMANDS = (
    Command("workflow", "Plan a goal, then build and review it", f"{_BUILD} -", "input", "GOAL"),
    Command("plan", "Turn a goal into tasks in the todo", "ccloop plan -", "input", "GOAL"),
    Command("execute", "Run the task list", "ccloop start --detach", "argument", "[TODO]", slow=False),
    Command("frontend", "Plan and build a goal as front-end work", f"{_BUILD} --tag frontend -", "input", "GOAL"),
    Command("backend", "Plan and build a goal as back-end work", f"{_BUILD} --tag backend -", "input", "GOAL"),
    Command("analyze", "Have another agent analyze code or a design", "ccloop ask --role analyze", "input", "QUESTION"),
    Command("debug", "Have another agent find the cause of a fault", "ccloop ask --role debug", "input", "SYMPTOM"),
    Command("optimize", "Have another agent find what is slow", "ccloop ask --role optimize", "input", "TARGET"),
    Command("test", "Have another agent design tests", "ccloop ask --role test", "input", "TARGET"),
    Command("enhance", "Have another agent sharpen a request", "ccloop ask --role enhance", "input", "REQUEST"),
    Command("review", "Review uncommitted changes or a range of commits", "ccloop review", "argument", "[RANGE]"),
    Command("spec", "Write an OpenSpec change for a goal", "ccloop plan --spec auto -", "input", "GOAL"),
    Command("team", "Plan a goal and build it with four workers", f"{_BUILD} --workers 4 -", "input", "GOAL"),
    Command("status", "Show the current or last run", "ccloop status", "none", slow=False),
    Command("undo", "Revert a landed task and reopen its box", "ccloop undo", "argument", "ID", slow=False),
    Command("clean", "Show leftover worktrees, branches and old runs", "ccloop clean", "none", slow=False),
)


def command_text(command: Command, root: Path) -> str:
    allowed = [command.call, *([f"{command.call} -- *"] if command.words == "argument" else [])]
    fields = {
        "description": command.summary,
        **({"argument-hint": command.hint} if command.hint else {}),
        "allowed-tools": _rules(allowed),
        # These start runs, spend tokens and revert commits: only the user may call them.
        "disable-model-invocation": True,
    }
    body = render(
        root,
        "slash-command",
        call=render(root, f"slash-command-{command.words}", call=command.call).strip(),
        waiting=render(root, "slash-command-slow") + "\n" if command.slow else "",
    )
    return _front_matter(fields) + body


def skill_text(root: Path) -> str:
    fields: dict[str, object] = {
        "name": SKILL,
        "description": "Consult another coding agent (Claude, Codex or Gemini) through `ccloop ask`. Use it for a"
        " second opinion, a review, a design, a diagnosis or test ideas, or when the user names one of those agents.",
        # Whole calls, since a prefix would approve --full-access too.
        "allowed-tools": _rules([f"ccloop ask --agent {name}" for name in _CONSULTED]),
    }
    return _front_matter(fields) + render(root, "skill")


def _rules(calls: list[str]) -> str:
    return ", ".join(f"Bash({call})" for call in calls)


def _front_matter(fields: dict[str, object]) -> str:
    return "---\n" + "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items()) + "---\n\n"
