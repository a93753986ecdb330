"""A project's first settings file and task list."""

import json
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from ccloop.config import SETTINGS_FILE, load_settings
from ccloop.loop.guess import Commands, guess_commands

_SETTINGS = """\
# Settings for ccloop. All are optional; a "#" line shows a default or example.

# `verify` must pass before a task lands. It runs in a clean worktree, two
# folders below this one, with tracked files, `copy` and what `setup` makes.
{verify}
{setup}
# copy = [".env"]

# todo = "docs/todo.md"
# worker = "claude"      # or "codex", "gemini"
# reviewer = "auto"      # another vendor if installed; a name, a list, "none"
# workers = 1            # tasks at a time
# review_cycles = 3      # rounds of checks before a task is blocked
# permissions = "safe"   # or "sandbox", "full"
# max_cost_usd = 20      # stop the run at this cost
"""
_TODO = """\
# Tasks

<!--
Write your tasks below this comment, one box each, then run `ccloop start`.
Each task becomes one tested, reviewed commit, and ccloop ticks its box.
These examples are in a comment, so they do not run:

- [ ] Add a --version flag
- [ ] T2 Refuse an empty file name
  Lines under a task go to the worker. Say how to tell that it is done.
  files: src/cli.py
- [ ] Document the new error
  after: T2
-->

"""


@dataclass(frozen=True)
class Started:
    # Each file's name -> whether it was written, rather than found.
    files: dict[str, bool]
    todo: str
    commands: Commands


def write_starter_files(root: Path) -> Started:
    settings = load_settings(root)
    commands = guess_commands(root, settings)
    if commands.guessed:
        commands = replace(commands, verify=_for_any_clone(commands.verify, root))
    texts = {SETTINGS_FILE: _settings_text(commands), settings.todo: _TODO}
    return Started({name: _write_new(root / name, text) for name, text in texts.items()}, settings.todo, commands)


def _for_any_clone(verify: str, root: Path) -> str:
    """The file is shared with people whose checkout is elsewhere. A worktree lies two folders below its checkout."""
    words = [
        f"../../{os.path.relpath(word, root)}" if word.startswith(f"{root}/") else word for word in shlex.split(verify)
    ]
    return " ".join(word if word == "&&" else shlex.quote(word) for word in words)


def _settings_text(commands: Commands) -> str:
    return _SETTINGS.format(
        verify=_line("verify", commands.verify, example="make test"),
        setup=_line("setup", commands.setup, example="npm ci"),
    )


def _line(key: str, value: str, example: str) -> str:
    return f"{'' if value else '# '}{key} = {json.dumps(value or example, ensure_ascii=False)}"


def _write_new(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
