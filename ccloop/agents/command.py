"""Any other program as an agent: a worker follows the file protocol, a partner reads a prompt and prints."""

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


@dataclass(frozen=True)
class CommandAgent:
    name: str
    command: list[str]
    vendor = "command"
    reports_cost = False
    reports_tokens = False

    def argv(self, prompt: str) -> list[str]:
        return [word.replace(PROMPT_FIELD, prompt) for word in self.command]

    def installed(self, root: Path) -> bool:
        program = self.command[0]
        return shutil.which(root / program if "/" in program else program) is not None

    def worker(self, desk: Desk) -> "CommandWorker":
        return CommandWorker(self, desk)

    async def ask(self, question: Question) -> Answer:
        result = await processes.run(
            self.argv(_PARTNER_ARGUMENT),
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


class CommandWorker:
    """Run anew for each turn, which ends when it exits. It sees edits only by reading the task file again."""

    grace = 5.0

    def __init__(self, agent: CommandAgent, desk: Desk) -> None:
        self._agent = agent
        self._desk = desk

    async def tell(self, message: str, cycle: int) -> None:
        desk = self._desk
        await desk.pane.start(self._agent.argv(message), desk.worktree, {**desk.env, "CCLOOP_CYCLE": str(cycle)})

    def steer(self, note: str) -> None:
        pass

    def take_unheard(self) -> str:
        return ""

    def report(self) -> Report:
        return Report("busy" if self._desk.pane.alive else "gone")

    def dialog(self, screen: str) -> str | None:
        return None
