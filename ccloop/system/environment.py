"""The environment of whatever runs in a worktree: workers, `setup` and `verify`."""

import os
from collections.abc import Mapping
from pathlib import Path


def worktree_environment(root: Path, worktree: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`env`, changed so that Python imports the worktree's code wherever it would have imported the main checkout's.

    An editable install names the main checkout by its path, so tests run in a worktree would pass or fail on the wrong
    code. Only the interpreter knows which install it has, so the cure runs there: see site_hook/sitecustomize.py.
    """
    hook = str(Path(__file__).with_name("site_hook"))
    inherited = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    return {
        **env,
        "PYTHONPATH": os.pathsep.join(dict.fromkeys([hook, *inherited])),
        "CCLOOP_ROOT": str(root),
        "CCLOOP_WORKTREE": str(worktree),
    }
