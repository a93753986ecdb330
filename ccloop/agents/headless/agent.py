"""A headless CLI in both roles. A subclass supplies its flags and reads its events."""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ccloop.agents.base import Answer, Desk, Fault, Problem, Question, Role
from ccloop.agents.headless.events import parse_event
from ccloop.agents.headless.options import Option, parse_options, words_of
from ccloop.agents.headless.transcript import Transcript
from ccloop.agents.headless.worker import HeadlessWorker, Launch
from ccloop.config import AgentSettings, Permissions
from ccloop.journal import Usage
from ccloop.system import processes

PROBE_SECONDS = 30.0
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MODEL_FLAGS = ("-m", "--model")


@dataclass(frozen=True)
class Call:
    """A question, with what is settled before the CLI's flags are chosen."""

    question: Question
    env: Mapping[str, str]
    # The user's own options, as far as they may apply.
    options: list[Option]
    # A private folder that lasts as long as the call.
    scratch: Path


class HeadlessAgent(ABC):
    # Also the name of the program.
    vendor: str
    package: str
    tested_version: tuple[int, int]
    # Characters; the CLI would refuse or cut a longer prompt.
    prompt_limit: int
    reports_cost = False
    reports_tokens = True

    def __init__(self, name: str, table: AgentSettings) -> None:
        self.name = name
        options = parse_options(table.args)
        self.options = [option for option in options if option.flag not in _MODEL_FLAGS]
        self.model = table.model or next((option.value for option in options if option.flag in _MODEL_FLAGS), None)

    @abstractmethod
    def transcript(self, env: Mapping[str, str], session: str | None) -> Transcript: ...

    @abstractmethod
    def keeps_read_only(self, option: Option) -> bool: ...

    @abstractmethod
    async def probe(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        """What is wrong with its login or its sandbox."""

    @abstractmethod
    async def launch_call(self, call: Call) -> Launch | Fault: ...

    @abstractmethod
    def launch_turn(self, desk: Desk, message: str, session: str | None) -> Launch: ...

    def installed(self, root: Path) -> bool:
        return shutil.which(self.vendor) is not None

    def worker(self, desk: Desk) -> HeadlessWorker:
        lines_module = f"ccloop.agents.{self.vendor}.lines"
        return HeadlessWorker(desk, self.launch_turn, self.transcript(desk.env, None), lines_module)

    async def ask(self, question: Question) -> Answer:
        if fault := self._refusal(question):
            return Answer(fault=fault)
        env = os.environ if question.env is None else question.env
        options = [option for option in self.options if question.write_access or self.keeps_read_only(option)]
        transcript = self.transcript(env, question.session)
        with tempfile.TemporaryDirectory(prefix="ccloop-") as scratch:
            launch = await self.launch_call(Call(question, env, options, Path(scratch)))
            if isinstance(launch, Fault):
                return Answer(fault=launch)
            result = await processes.run(
                launch.argv, cwd=question.cwd, env={**env, **launch.env}, stdin=launch.stdin, timeout=question.timeout
            )
        # Not splitlines(), which also splits at separators that JSON strings may hold.
        events = tuple(filter(None, map(parse_event, result.stdout.split("\n"))))
        for event in events:
            transcript.take(event)
        if result.timed_out:
            fault = Fault("timeout", f"no answer within {question.timeout:g} s")
        else:
            fault = transcript.fault(result.status, result.stderr)
        text = "" if fault else transcript.turn.text.strip()
        return Answer(text, fault, transcript.session, transcript.model(), Usage(transcript.tokens()), events)

    def _refusal(self, question: Question) -> Fault | None:
        # Codex takes any other id for the name of a new thread, and Gemini for a place in its list of sessions.
        if question.session is not None and not _UUID.fullmatch(question.session):
            return Fault("crash", f"{question.session!r} is not a session id of {self.vendor}, which is a UUID")
        if len(question.prompt) > self.prompt_limit:
            return Fault("crash", f"the prompt is longer than the {self.prompt_limit:,} characters {self.vendor} takes")
        return None

    def problems(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        if not self.installed(root):
            fix = f"Install it with `npm install -g {self.package}`, or choose another agent in ccloop.toml."
            return [Problem(f"`{self.vendor}` is not installed.", fix, fatal=True)]
        left_out = words_of(option for option in self.options if not self.keeps_read_only(option))
        if role == "partner" and left_out:
            what = f"{self.name} is run without `{shlex.join(left_out)}` where it must be read-only."
            return [Problem(what, "Nothing, if these `args` are meant for it as a worker; otherwise remove them.")]
        return []

    async def examine(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        if not self.installed(root):
            return []
        asking = processes.run([self.vendor, "--version"], cwd=root, timeout=PROBE_SECONDS)
        found, version = await asyncio.gather(self.probe(root, role, permissions), asking)
        number = re.search(r"(\d+)\.(\d+)", version.stdout)
        if number and tuple(map(int, number.groups())) < self.tested_version:
            tested = ".".join(map(str, self.tested_version))
            what = f"{self.vendor} {number[0]} is older than {tested}, the version that ccloop is tested with."
            found.append(Problem(what, f"Update it with `npm install -g {self.package}`."))
        return found
