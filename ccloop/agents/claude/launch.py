"""The command line, settings and environment of a worker."""

import json
from pathlib import Path
from typing import Any

from ccloop.agents.base import Desk
from ccloop.agents.claude import arguments
from ccloop.agents.claude.environment import PROGRAM, environment
from ccloop.agents.claude.hooks import allow_exactly, hook_settings
from ccloop.agents.claude.permissions import MODES, permission_settings
from ccloop.config import AgentSettings
from ccloop.errors import CcloopError
from ccloop.system.files import write_atomically
from ccloop.system.project import TASK_FILE

_NO_HOOKS_VARIABLES = ("CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE")
# A survey, a note on spending, and the offer to summarise a conversation that has lain idle, as after a usage limit.
_NO_ASIDES = {
    "CLAUDE_CODE_DISABLE_FEEDBACK_SURVEY": "1",
    "DISABLE_COST_WARNINGS": "1",
    "CLAUDE_CODE_IDLE_THRESHOLD_MINUTES": "1000000",
    "CLAUDE_CODE_RESUME_THRESHOLD_MINUTES": "1000000",
}
_STAY_PUT = {
    # One press of the left arrow would hand the conversation to a daemon, and show a box that starts other ones.
    "CLAUDE_CODE_DISABLE_AGENT_VIEW": "1",
    # After a `cd`, the signal and `verify` would run in the wrong folder.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
}
# Each is a further model call, for a reader who is not there.
_NO_EXTRAS = {"promptSuggestionEnabled": False, "awaySummaryEnabled": False}

# In the system prompt, where it outlasts /clear and compaction.
_STANDING_ORDERS = (
    f"You work unattended for ccloop. {TASK_FILE} holds your task and says how to signal that it is done."
)
_SANDBOX_ADVICE = (
    " The sandbox shows placeholder dotfiles in `git status`. Leave them alone, and stage your files by name:"
    " `git add -A` fails on them."
)


def worker_argv(table: AgentSettings, desk: Desk, prompt: str, resume: str | None) -> list[str]:
    """Also writes the settings file that the command line names, and what its hooks read."""
    allow_exactly(desk.home, desk.verify)
    settings = desk.home / "settings.json"
    write_atomically(settings, json.dumps(_settings(table, desk), indent=2), 0o600)
    orders = _STANDING_ORDERS + (_SANDBOX_ADVICE if desk.permissions == "sandbox" else "")
    if theirs := arguments.value_of(table.args, "--append-system-prompt"):
        orders += f"\n\n{theirs}"
    return [
        PROGRAM,
        f"--permission-mode={MODES[desk.permissions]}",
        *arguments.without(
            table.args, (*arguments.unfit_for_worker(table.args), "--settings", "--append-system-prompt")
        ),
        *([f"--model={table.model}"] if table.model else []),
        *(
            []
            if arguments.value_of(table.args, "--append-system-prompt-file")
            else [f"--append-system-prompt={orders}"]
        ),
        f"--settings={settings}",
        # A project's .mcp.json would open a dialog.
        "--strict-mcp-config",
        *([f"--mcp-config={desk.mcp_config}"] if desk.mcp_config else []),
        *([f"--resume={resume}"] if resume else []),
        # Without this, a flag that takes several values swallows the prompt.
        "--",
        prompt,
    ]


def worker_environment(desk: Desk) -> dict[str, str]:
    given = {name: value for name, value in environment(desk.env).items() if name not in _NO_HOOKS_VARIABLES}
    return given | _NO_ASIDES | _STAY_PUT


def users_settings(table: AgentSettings, root: Path) -> dict[str, Any]:
    """What `--settings` among the agent's `args` holds or names."""
    given = arguments.value_of(table.args, "--settings")
    if not given:
        return {}
    return _json_object(given if given.lstrip().startswith("{") else root / Path(given).expanduser(), "--settings")


def _settings(table: AgentSettings, desk: Desk) -> dict[str, Any]:
    servers = _json_object(desk.mcp_config, "mcp_config").get("mcpServers") if desk.mcp_config else {}
    if not isinstance(servers, dict):
        raise CcloopError(f'mcp_config {desk.mcp_config} must have the form {{"mcpServers": {{"name": {{...}}}}}}.')
    ours = hook_settings(desk.home) | permission_settings(desk, servers) | _NO_EXTRAS
    # Of two `--settings`, Claude reads only the last.
    return _merged(users_settings(table, desk.root), ours)


def _merged(theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    merged = theirs | ours
    for key in theirs.keys() & ours.keys():
        if isinstance(theirs[key], dict) and isinstance(ours[key], dict):
            merged[key] = _merged(theirs[key], ours[key])
        elif isinstance(theirs[key], list) and isinstance(ours[key], list):
            merged[key] = theirs[key] + ours[key]
    return merged


def _json_object(source: Path | str, setting: str) -> dict[str, Any]:
    named = f"{setting} {source}" if isinstance(source, Path) else setting
    try:
        value = json.loads(source.read_bytes() if isinstance(source, Path) else source)
    except (OSError, ValueError) as error:
        raise CcloopError(f"Cannot read {named}: {error}. Correct that, or remove it from ccloop.toml.") from error
    if not isinstance(value, dict):
        raise CcloopError(f"{named} must be a JSON object. Correct that, or remove it from ccloop.toml.")
    return value
