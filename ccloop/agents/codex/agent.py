"""OpenAI's Codex CLI, through `codex exec`. Its terminal interface gives no signal when it meets a usage limit."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from ccloop.agents.base import Desk, Fault, Problem, Role
from ccloop.agents.codex.config import overrides, strict_schema, users_settings
from ccloop.agents.codex.login import PROFILE_FLAGS, PROVIDER_FLAGS, missing_login
from ccloop.agents.codex.mcp import McpServers, translate_mcp_config
from ccloop.agents.codex.transcript import CodexTranscript
from ccloop.agents.headless.agent import PROBE_SECONDS, Call, HeadlessAgent
from ccloop.agents.headless.options import Option, words_of
from ccloop.agents.headless.worker import Launch
from ccloop.config import Permissions
from ccloop.prompts import render
from ccloop.system import processes
from ccloop.system.text import last_lines

_EFFORTS = {"quick": "low", "deep": "high"}
_LOWEST_EFFORT = "low"

_CONFIG_FLAGS = ("-c", "--config")
_HARMLESS_FLAGS = (*PROVIDER_FLAGS, "--disable", "--strict-config", "--ephemeral")
_GUARD_KEYS = ("sandbox", "approval", "permissions", "default_permissions", "projects", "mcp_servers")
_SANDBOX_FLAGS = ("-s", "--sandbox", "--yolo", "--dangerously-bypass-approvals-and-sandbox", "--approve-for-me")


class CodexAgent(HeadlessAgent):
    vendor = "codex"
    package = "@openai/codex"
    tested_version = (0, 177)
    prompt_limit = 2**20

    def transcript(self, env: Mapping[str, str], session: str | None) -> CodexTranscript:
        return CodexTranscript(env, session)

    def keeps_read_only(self, option: Option) -> bool:
        if option.flag in _CONFIG_FLAGS:
            return not option.value.lstrip(" \"'").startswith(_GUARD_KEYS)
        return option.flag in _HARMLESS_FLAGS

    async def launch_call(self, call: Call) -> Launch | Fault:
        question = call.question
        cwd = question.cwd.resolve()
        # Without a login Codex would still send the prompt to OpenAI, six times over.
        if missing := await missing_login(call.env, call.options, cwd):
            return Fault("auth", f"not logged in: {missing}")
        model = question.model or self.model
        # Of two `-c` for one key the later wins, so an effort in the user's `args` beats the depth's.
        flags = overrides({"model_reasoning_effort": _EFFORTS[question.depth]} if question.depth and not model else {})
        flags += _writing("workspace-write", call.options) if question.write_access else _reading(cwd, call)
        if question.lowest_effort:
            flags += overrides({"model_reasoning_effort": _LOWEST_EFFORT})
        if question.schema:
            schema = call.scratch / "schema.json"
            schema.write_text(json.dumps(strict_schema(question.schema)))
            flags += ["--output-schema", str(schema)]
        return Launch(_exec(flags, cwd, model, question.session), question.prompt)

    def launch_turn(self, desk: Desk, message: str, session: str | None) -> Launch:
        mcp = translate_mcp_config(desk.mcp_config, desk.env, desk.home) if desk.mcp_config else McpServers()
        flags = overrides({f"mcp_servers.{name}": table for name, table in mcp.tables.items()})
        if mcp.tables:
            # By default, Codex soon goes on without a server that is slow to start, as one run by npx is.
            flags += overrides({"mcp_optional_startup_grace_ms": 30_000})
        # The sandbox opens the temporary folders, and so would open a repository that lies in one.
        for key, folder in (("exclude_slash_tmp", "/tmp"), ("exclude_tmpdir_env_var", desk.env.get("TMPDIR"))):
            if folder and desk.root.resolve().is_relative_to(Path(folder).resolve()):
                flags += overrides({f"sandbox_workspace_write.{key}": True})
        options = [option for option in self.options if option.flag != "--ephemeral"]
        flags += _writing("danger-full-access" if desk.permissions == "full" else "workspace-write", options)
        prompt = message if session else render(desk.root, "worker-codex", message=message)
        return Launch(_exec(flags, desk.worktree, self.model, session), prompt, mcp.env, tuple(mcp.remarks))

    async def probe(self, root: Path, role: Role, permissions: Permissions) -> list[Problem]:
        found = []
        if missing := await missing_login(os.environ, self.options, root):
            found.append(
                Problem(f"Codex is not logged in: {missing}.", "Run `codex login`, or set the key.", fatal=True)
            )
        if role == "partner" or permissions != "full":
            sandbox = await processes.run(["codex", "sandbox", "--", "true"], cwd=root, timeout=PROBE_SECONDS)
            if not sandbox.ok:
                what = f"Codex's sandbox does not start, so it can run no command: {last_lines(sandbox.stderr, 1)}"
                fix = "On Linux, install bubblewrap and allow unprivileged user namespaces."
                found.append(Problem(what, fix, fatal=role == "worker"))
        return found


def _exec(flags: list[str], cwd: Path, model: str | None, session: str | None) -> list[str]:
    """A resumed thread forgets most flags, so each call has them all. Without -C it would run where it began."""
    settled = {"approval_policy": "never", "features.unbounded_connection_retries": False}
    return [
        *("codex", "exec", *flags, *overrides(settled), "--json", "--skip-git-repo-check", "-C", str(cwd)),
        *([f"--model={model}"] if model else []),
        *(["resume", session] if session else []),
        "-",
    ]


def _writing(sandbox: str, options: list[Option]) -> list[str]:
    chosen_by_user = any(option.flag in _SANDBOX_FLAGS for option in options)
    return [*words_of(options), *([] if chosen_by_user else ["-s", sandbox])]


def _reading(cwd: Path, call: Call) -> list[str]:
    """`-s read-only` is not enough: allow rules, MCP servers, apps and a trusted project's hooks run outside it."""
    settings: dict[str, object] = {
        "projects": {str(folder): {"trust_level": "untrusted"} for folder in (cwd, *cwd.parents)},
        "features.apps": False,
        "features.plugins": False,
    }
    if not any(option.flag == "--ignore-user-config" for option in call.options):
        profiles = ["", *(option.value for option in call.options if option.flag in PROFILE_FLAGS)]
        servers = [name for each in profiles for name in users_settings(call.env, each).get("mcp_servers", ())]
        settings["mcp_servers"] = {name: {"enabled": False} for name in servers}
    return [*words_of(call.options), "-s", "read-only", "--ignore-rules", *overrides(settings)]
