"""What `doctor` and `start` find out about Claude before a run."""

import contextlib
import os
import re
from pathlib import Path

import msgspec

from ccloop.agents.base import Problem
from ccloop.agents.claude.environment import PROGRAM, environment
from ccloop.system import processes
from ccloop.system.files import read_text
from ccloop.system.project import find_project
from ccloop.system.text import last_lines

# The first with `denyInsteadOfPrompting`. An older one ignores it, and waits at each prompt.
MIN_VERSION = (2, 1, 319)
INSTALL = "npm install -g @anthropic-ai/claude-code"
PROBE_SECONDS = 30.0


class _Folder(msgspec.Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False


class _State(msgspec.Struct):
    projects: dict[str, _Folder] = {}


class _Login(msgspec.Struct, rename="camel"):
    logged_in: bool


def untrusted(root: Path) -> list[Problem]:
    """Trust goes by repository: that of the main checkout covers every worktree, and a parent folder's covers none."""
    state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    project = find_project(root)
    repository = project.common_dir.parent if project and project.common_dir.name == ".git" else root.resolve()
    with contextlib.suppress(OSError, ValueError):
        folders = msgspec.json.decode(read_text(state), type=_State).projects
        if folders.get(str(repository), _Folder()).has_trust_dialog_accepted:
            return []
    what = "Claude does not trust this folder yet, so the first worker will wait at its trust dialog."
    return [Problem(what, f"Run `claude` once in {repository} and accept, or answer it after `ccloop attach`.")]


def bypass_refused() -> list[Problem]:
    if os.geteuid() or os.environ.get("IS_SANDBOX") == "1":
        return []
    what = 'Claude refuses permissions = "full" to root.'
    return [Problem(what, 'Run ccloop as another user, or set permissions = "sandbox" in ccloop.toml.', fatal=True)]


async def _run(root: Path, *args: str) -> processes.Result:
    return await processes.run([PROGRAM, *args], cwd=root, env=environment(os.environ), timeout=PROBE_SECONDS)


async def too_old(root: Path) -> list[Problem]:
    result = await _run(root, "--version")
    version = re.search(r"(\d+)\.(\d+)\.(\d+)", result.stdout)
    if not (result.ok and version):
        what = f"`claude --version` failed: {last_lines(result.stderr or result.stdout, 1) or 'no answer'}"
        return [Problem(what, f"Install it again with `{INSTALL}`.", fatal=True)]
    if tuple(map(int, version.groups())) >= MIN_VERSION:
        return []
    what = f"Claude Code {version[0]} is too old; ccloop needs {'.'.join(map(str, MIN_VERSION))} or later."
    return [Problem(what, "Run `claude update`.", fatal=True)]


async def logged_out(root: Path, settings: str | None) -> list[Problem]:
    """`settings` is the agent's own `--settings`, which may hold a key or name another provider."""
    result = await _run(root, *([f"--settings={settings}"] if settings else []), "auth", "status")
    try:
        if msgspec.json.decode(result.stdout, type=_Login).logged_in:
            return []
    except ValueError:
        what = f"`claude auth status` gave no report: {last_lines(result.stderr, 1) or 'no answer'}"
        return [Problem(what, "Run it yourself to see why.")]
    return [Problem("Claude is not logged in.", "Run `claude auth login`, or set ANTHROPIC_API_KEY.", fatal=True)]
