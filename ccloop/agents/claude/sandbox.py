"""Claude's OS sandbox: its settings, what it needs of the machine, and what it leaves behind."""

import contextlib
import shutil
import stat
import sys
from pathlib import Path
from typing import Any

from ccloop.agents.base import Desk, Problem
from ccloop.system import processes
from ccloop.system.project import find_project
from ccloop.system.text import last_lines

_LINUX_TOOLS = {"bwrap": "bubblewrap", "socat": "socat"}
_TRIAL = ("bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--unshare-pid", "--proc", "/proc", "true")
_OTHERWISE = 'or set permissions = "safe" in ccloop.toml.'


def sandbox_settings(desk: Desk) -> dict[str, Any]:
    project = find_project(desk.root)
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "autoAllowBashIfSandboxed": True,
        # The sandbox opens .git, for commits. The hooks' settings and the manager's state lie in there too.
        "filesystem": {"denyWrite": [str(desk.home), *([str(project.state)] if project else [])]},
    }


def remove_placeholders(desk: Desk) -> None:
    """While a command runs, an empty read-only file holds the place of each absent dotfile that it may not create.

    Claude removes them, unless it is killed. They would then land with the task, and the one at .git/config.lock would
    stop every `git config` in the user's checkout.
    """
    project = find_project(desk.root)
    lock = [project.common_dir / "config.lock"] if project else []
    for path in (*desk.worktree.glob(".*"), *desk.worktree.glob(".claude/*"), *lock):
        with contextlib.suppress(OSError):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & 0o222:
                path.unlink()


def missing_tools() -> list[Problem]:
    packages = [package for tool, package in _LINUX_TOOLS.items() if sys.platform == "linux" and not shutil.which(tool)]
    if not packages:
        return []
    what = f"Claude's sandbox needs {' and '.join(packages)}, which this machine lacks."
    return [Problem(what, f"Run `apt install {' '.join(packages)}` or the like, {_OTHERWISE}", fatal=True)]


async def try_sandbox(root: Path, timeout: float) -> list[Problem]:
    if sys.platform != "linux" or missing_tools():
        return []
    result = await processes.run(_TRIAL, cwd=root, timeout=timeout)
    if result.ok:
        return []
    what = f"Claude's sandbox does not start: {last_lines(result.stderr, 1) or 'bwrap failed'}"
    return [Problem(what, f"Allow unprivileged user namespaces, {_OTHERWISE}", fatal=True)]
