"""Any other program as an agent: a worker follows the file protocol, a partner reads a prompt and prints."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ccloop.agents.base import Answer, Desk, Fault, Problem, Question, Report, Role
from ccloop.config import Permissions
from ccloop.system import processes
from ccloop.system.text import last_lines

PROMPT_FIELD = "{prompt}"
# A prompt can be too long for an argument, and arguments show in `ps`.
_PARTNER_ARGUMENT = "Answer the prompt on standard input."
# What may stand before the name of a script.
_LAUNCHER = r"(?:ba|da|z)?sh|python[\d.]*|node|deno|bun|npx|tsx|ruby|perl|php|env|uv|poetry|run"


@dataclass(frozen=True)
class CommandAgent:
    name: str
    command: list[str]
    vendor = "command"
    reports_cost = False
    reports_tokens = False

    def argv(self, prompt: str, root: Path, unless_in: Path | None = None) -> list[str]:
        """With the program and its script taken from `root`, each unless the folder `unless_in` has it."""
        words = list(self.command)
        for at in _places_of_code(words, root):
            if not (unless_in and (unless_in / words[at]).exists()):
                words[at] = str(root / words[at])
        return [word.replace(PROMPT_FIELD, prompt) for word in words]

    def installed(self, root: Path) -> bool:
        program = self.command[0]
        return shutil.which(root / program if "/" in program else program) is not None

    def worker(self, desk: Desk) -> "CommandWorker":
        return CommandWorker(self, desk)

    async def ask(self, question: Question) -> Answer:
        result = await processes.run(
            # From the user's copy, or a worker could rewrite its own judge.
            self.argv(_PARTNER_ARGUMENT, question.root or question.cwd),
            cwd=question.cwd,
            env=question.env,
            stdin=question.prompt,
            timeout=question.timeout,
        )
        if result.timed_out:
            return Answer(fault=Fault("timeout", f"no answer within {question.timeout:g} s"))
        if not result.ok:
            message = f"exit status {result.status}: {last_lines(result.stderr or result.stdout, 5)}"
            return Answer(fault=Fault("missing" if result.status == 127 else "crash", message))
        return Answer(result.stdout.strip())

    def problems(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        if self.installed(root):
            return []
        what = f"The agent {self.name} runs `{self.command[0]}`, which is missing or not executable."
        return [
            Problem(what, f"Install it, or correct `command` under [agents.{self.name}] in ccloop.toml.", fatal=True)
        ]

    async def examine(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        return []


def _places_of_code(command: list[str], root: Path) -> list[int]:
    """Which words are paths of what is run. Any later word is the program's data, and stays as it is."""
    places = [0] if "/" in command[0] else []
    for at, word in enumerate(command):
        if not (word.startswith("-") or re.fullmatch(_LAUNCHER, Path(word).name)):
            # Path.is_file raises for a long word.
            return [*places, at] if at and os.path.isfile(root / word) else places  # noqa: PTH113
    return places


class CommandWorker:
    """Run anew for each turn, which ends when it exits. It sees edits only by reading the task file again."""

    grace = 5.0

    def __init__(self, agent: CommandAgent, desk: Desk) -> None:
        self._agent = agent
        self._desk = desk

    async def tell(self, message: str, cycle: int) -> None:
        desk = self._desk
        # A script that is not committed is in no worktree.
        argv = self._agent.argv(message, desk.root, unless_in=desk.worktree)
        await desk.pane.start(argv, desk.worktree, {**desk.env, "CCLOOP_CYCLE": str(cycle)})

    def steer(self, note: str) -> None:
        pass

    def take_unheard(self) -> str:
        return ""

    def report(self) -> Report:
        return Report("busy" if self._desk.pane.alive else "gone")

    def dialog(self, screen: str) -> str | None:
        return None
