"""Google's Gemini CLI, headless. In its terminal interface no mode is both able to work and sure never to wait."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ccloop.agents.base import Answer, Desk, Fault, Problem, Question, Role
from ccloop.agents.gemini.delivery import Delivery, deliver
from ccloop.agents.gemini.transcript import NO_INPUT, NO_LOGIN, GeminiTranscript
from ccloop.agents.headless.agent import PROBE_SECONDS, Call, HeadlessAgent
from ccloop.agents.headless.options import Option, words_of
from ccloop.agents.headless.worker import Launch
from ccloop.config import Permissions
from ccloop.prompts import render
from ccloop.system import processes
from ccloop.system.files import read_text
from ccloop.system.project import REVIEW_FILE, TASK_FILE
from ccloop.system.text import fenced, last_lines

# Gemini has no flag for effort. These are its own names for its current models.
_MODELS = {"quick": "flash", "deep": "pro"}

_HARMLESS_FLAGS = ("--include-directories", "-e", "--extensions")
_MODE_FLAGS = ("-y", "--yolo", "--approval-mode")
_SYSTEM_FOLDER = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
SYSTEM_POLICIES = Path(_SYSTEM_FOLDER, "policies")
# In a container the policy's file would be missing, and so the model would have every tool.
_NO_CONTAINER = {"GEMINI_SANDBOX": "false"}
_FENCED_ANSWER = re.compile(r"```(?:json)?\s*\n(.*)\n```", re.DOTALL)


class GeminiAgent(HeadlessAgent):
    vendor = "gemini"
    package = "@google/gemini-cli"
    tested_version = (0, 72)
    # It cuts its input at 8 MiB without a word, and a character takes up to four bytes.
    prompt_limit = 2**21

    def transcript(self, env: Mapping[str, str], session: str | None) -> GeminiTranscript:
        return GeminiTranscript(env, session)

    def keeps_read_only(self, option: Option) -> bool:
        return option.flag in _HARMLESS_FLAGS

    async def ask(self, question: Question) -> Answer:
        if not question.schema:
            return await super().ask(question)
        demand = f"Answer with JSON alone, fitting this schema:\n{json.dumps(dict(question.schema))}"
        answer = await super().ask(replace(question, prompt=f"{question.prompt}\n\n{demand}"))
        wrapped = _FENCED_ANSWER.fullmatch(answer.text)
        return replace(answer, text=wrapped[1]) if wrapped else answer

    async def launch_call(self, call: Call) -> Launch | Fault:
        question = call.question
        if obstacle := _policy_obstacle():
            return Fault("missing", obstacle)
        depth = "quick" if question.lowest_effort else question.depth
        model = question.model or self.model or (_MODELS[depth] if depth else None)
        delivery = deliver(question.prompt, question.session, call.env, call.scratch)
        if question.write_access:
            return Launch(_gemini(_writing(call.options, shell=False), model, delivery), delivery.stdin, _NO_CONTAINER)
        flags = [*words_of(call.options), "--approval-mode=default", "--allowed-mcp-server-names=none"]
        # Settings load before --skip-trust takes effect, so this keeps out the project's hooks even where the user
        # trusts it. The change under review may have written them.
        env = {**_NO_CONTAINER, "GEMINI_CLI_TRUST_WORKSPACE": "false"}
        return Launch(_gemini([*flags, _policy("read-only")], model, delivery), delivery.stdin, env)

    def launch_turn(self, desk: Desk, message: str, session: str | None) -> Launch:
        shell = desk.permissions == "full"
        # Its read_file refuses what git ignores.
        texts = {name: read_text(desk.worktree / name) for name in (TASK_FILE, REVIEW_FILE)}
        files = "\n\n".join(f"{name} now reads:\n\n{fenced(text, 'markdown')}" for name, text in texts.items() if text)
        tools = "" if shell else render(desk.root, "worker-gemini-no-shell")
        prompt = render(desk.root, "worker-gemini", message=message, files=files, tools=tools)
        delivery = deliver(prompt, session, desk.env, desk.home)
        remarks = ("Gemini takes MCP servers only from its own settings, not mcp_config.",) if desk.mcp_config else ()
        argv = _gemini(_writing(self.options, shell), self.model, delivery)
        return Launch(argv, delivery.stdin, {} if shell else _NO_CONTAINER, remarks)

    def problems(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        found = super().problems(root, role, permissions)
        if (role == "partner" or permissions != "full") and (obstacle := _policy_obstacle()):
            found.append(Problem(f"{obstacle}.", "Choose another agent in ccloop.toml.", fatal=True))
        if role == "worker" and permissions == "sandbox":
            what = 'permissions = "sandbox" gives Gemini no sandbox: as under "safe", it edits files and has no shell.'
            found.append(Problem(what, "For a shell in a sandbox, choose Claude or Codex as the worker."))
        return found

    async def probe(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        # Given no prompt, it checks its login and then complains of the input.
        result = await processes.run(["gemini", "--skip-trust"], cwd=root, timeout=PROBE_SECONDS)
        if result.status == NO_INPUT:
            return []
        if result.status == NO_LOGIN:
            return [Problem("Gemini is not logged in.", "Run `gemini` once and choose how to sign in.", fatal=True)]
        what = f"Gemini does not start as expected: {last_lines(result.stderr, 2) or 'no answer'}"
        return [Problem(what, f"Run `gemini` to see why, or update it with `npm install -g {self.package}`.")]


def _gemini(flags: list[str], model: str | None, delivery: Delivery) -> list[str]:
    """A resumed conversation forgets its flags, so each call has them all."""
    chosen = [f"--model={model}"] if model else []
    return ["gemini", *flags, "--skip-trust", "--output-format=stream-json", *chosen, *delivery.flags]


def _writing(options: list[Option], shell: bool) -> list[str]:
    """Only `permissions` decides on a shell, so the user's choice of a mode is left out."""
    words = words_of(option for option in options if option.flag not in _MODE_FLAGS)
    return [*words, *(["--approval-mode=yolo"] if shell else ["--approval-mode=auto_edit", _policy("no-shell")])]


def _policy(name: str) -> str:
    return f"--admin-policy={Path(__file__).with_name(f'{name}.toml')}"


def _policy_obstacle() -> str:
    """Gemini runs unrestricted, and says nothing, if it does not load the policy that it is given."""
    if any(SYSTEM_POLICIES.glob("*.toml")):
        return f"Gemini cannot be restricted here: the policies in {SYSTEM_POLICIES} make it ignore ccloop's"
    if "," in __file__:
        return "Gemini cannot be restricted here: it would split the path of ccloop's installation at the comma"
    return ""
