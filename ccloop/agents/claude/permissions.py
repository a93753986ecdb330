"""What a worker may do. Whatever would take a person's answer is refused instead."""

import re
from collections.abc import Iterable
from typing import Any

from ccloop.agents.base import Desk
from ccloop.agents.claude.sandbox import sandbox_settings
from ccloop.system.project import DONE_FILE

# In the sandbox the OS confines the shell, and auto mode would set the blanket rule for it aside.
MODES = {"safe": "auto", "sandbox": "acceptEdits", "full": "bypassPermissions"}

# The first three wait for a person even in bypass mode; the next two would move the work out of the worktree.
_DENIED = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree", "Bash(git push *)")
_ALLOWED = ("Edit(./**)", "Bash(git add *)", "Bash(git commit *)", f"Bash(touch {DONE_FILE})")
# One command of a list or a pipeline: up to an operator that is not quoted, escaped or part of a redirection.
_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|()\n])+""", re.DOTALL)
_SPECIAL_IN_RULES = re.compile(r"[\\()*]")


def permission_settings(desk: Desk, mcp_servers: Iterable[str]) -> dict[str, Any]:
    servers = [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', name)}" for name in mcp_servers]
    allowed = [*_ALLOWED, *_rules_for(desk.verify), *servers, *(["Bash"] if desk.permissions == "sandbox" else [])]
    settings: dict[str, Any] = {
        "permissions": {"denyInsteadOfPrompting": True, "allow": allowed, "deny": list(_DENIED)},
    }
    if desk.permissions == "sandbox":
        settings["sandbox"] = sandbox_settings(desk)
    elif desk.permissions == "full":
        settings["skipDangerousModePermissionPrompt"] = True
    return settings


def _rules_for(verify: str) -> list[str]:
    """Each command of `verify` on its own; a hook allows the whole. Exact, or `rm -r out` would allow `rm -r out ~`."""
    parts = filter(None, map(str.strip, _SIMPLE_COMMAND.findall(verify)))
    return [f"Bash({part})" for part in parts if not _SPECIAL_IN_RULES.search(part)]
