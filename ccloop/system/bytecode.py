"""Python's cached bytecode in a worktree that goes from commit to commit."""

import glob

from ccloop.system.git import Git


async def forget_bytecode(git: Git, old: str, new: str) -> None:
    """Remove the bytecode of each Python file that a checkout from `old` to `new` changes.

    Python and pytest trust their caches while a file keeps its size and the second of its last change. Two versions
    checked out within one second would be taken for one, and `verify` would judge the wrong code.
    """
    for name in await git.paths("diff-tree", "-r", "--name-only", "-z", old, new, "--", "*.py"):
        source = git.cwd / name
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            cached.unlink(missing_ok=True)
