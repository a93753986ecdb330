"""What `git add` gets wrong about a worker's files: repositories inside the worktree, and line endings."""

import re

from ccloop.review.change import SUBMODULE, Change
from ccloop.system.files import read_text
from ccloop.system.git import Git, GitError


async def require_no_work_in_inner_repositories(git: Git, change: Change) -> None:
    """git records only a pointer to such work, so it would be lost while its task was ticked."""
    submodules = re.findall(r"^\s*path\s*=\s*(.+?)\s*$", read_text(git.cwd / ".gitmodules"), re.MULTILINE)
    for path in submodules:
        inner = git.cwd / path
        checked_out = (inner / ".git").exists()
        if await Git(inner)("status", "--porcelain") if checked_out else any(inner.glob("*")):
            raise GitError(f"the worker changed files in the submodule {path}, and those cannot land here")
    for path in (file.path for file in change.files if file.mode == SUBMODULE):
        if path not in submodules:
            raise GitError(f"the worker made {path} a git repository of its own, so its files cannot land")
        inner = git.cwd / path
        published = ("for-each-ref", "--count=1", "--contains=HEAD", "refs/remotes", "refs/tags")
        if (inner / ".git").exists() and not await Git(inner)(*published):
            raise GitError(f"the worker moved the submodule {path} to a commit that nobody else can fetch")


async def only_renormalised(git: Git, change: Change) -> list[str]:
    """Untouched files that count as changed: they were committed with CRLF before .gitattributes said otherwise."""
    found: list[str] = []
    if any(path.endswith(".gitattributes") for path in change.paths):
        return found
    for file in change.files:
        removed = file.text("-") if file.mode == file.old_mode and any("\r" in hunk.body for hunk in file.hunks) else ""
        if removed and removed.replace("\r", "") == file.text("+"):
            as_it_is = await git.attempt("hash-object", "--no-filters", "--", file.path)
            found += [file.path] if as_it_is.stdout.strip() == file.old_blob else []
    return found
