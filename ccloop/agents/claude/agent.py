"""Claude Code: an interactive worker, and a partner in print mode."""

import asyncio
import shutil
from dataclasses import dataclass
from pathlib import Path

from ccloop.agents.base import Answer, Desk, Problem, Question, Role
from ccloop.agents.claude import arguments, checks, partner, sandbox
from ccloop.agents.claude.environment import PROGRAM
from ccloop.agents.claude.launch import users_settings
from ccloop.agents.claude.worker import ClaudeWorker
from ccloop.config import AgentSettings, Permissions
from ccloop.errors import CcloopError


@dataclass(frozen=True)
class ClaudeAgent:
    name: str
    table: AgentSettings
    vendor = "claude"
    reports_cost = True
    reports_tokens = True

    def installed(self, root: Path) -> bool:
        return shutil.which(PROGRAM) is not None

    def worker(self, desk: Desk) -> ClaudeWorker:
        return ClaudeWorker(self.table, desk)

    async def ask(self, question: Question) -> Answer:
        return await partner.ask(self.table, question)

    def problems(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        if not self.installed(root):
            what = f"The agent {self.name} needs Claude Code, and `{PROGRAM}` is not on the PATH."
            return [Problem(what, f"Install it with `{checks.INSTALL}`.", fatal=True)]
        if role == "partner":
            return self._ignored(arguments.unfit_for_read_only(self.table.args), "when it is to be read-only")
        return [
            *self._ignored(arguments.unfit_for_worker(self.table.args), "as a worker"),
            *self._unreadable_settings(root),
            *checks.untrusted(root),
            *(sandbox.missing_tools() if permissions == "sandbox" else ()),
            *(checks.bypass_refused() if permissions == "full" else ()),
        ]

    async def examine(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        if not self.installed(root):
            return []
        sandboxed = role == "worker" and permissions == "sandbox"
        version, *others = await asyncio.gather(
            checks.too_old(root),
            checks.logged_out(root, arguments.value_of(self.table.args, "--settings")),
            *([sandbox.try_sandbox(root, checks.PROBE_SECONDS)] if sandboxed else []),
        )
        return version or [problem for found in others for problem in found]

    def _ignored(self, flags: list[str], when: str) -> list[Problem]:
        if not flags:
            return []
        what = f"The agent {self.name} runs without {', '.join(flags)} {when}."
        return [Problem(what, f"Take that out of `args` under [agents.{self.name}], or give each role its own agent.")]

    def _unreadable_settings(self, root: Path) -> list[Problem]:
        try:
            users_settings(self.table, root)
        except CcloopError as error:
            return [Problem(f"The `args` of the agent {self.name} cannot be used.", str(error), fatal=True)]
        return []
