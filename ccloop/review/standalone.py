"""Reviews outside a task: of a range of commits, or of what is not yet committed."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ccloop.agents.registry import find_agent
from ccloop.config import Settings
from ccloop.errors import CcloopError
from ccloop.journal import Event
from ccloop.review.change import conflict_markers, read_change
from ccloop.review.findings import merged
from ccloop.review.panel import Outcome, Panel, ReviewRequest
from ccloop.review.paths import is_env_file
from ccloop.review.secrets import Redactor, added_secrets
from ccloop.system.git import Git
from ccloop.system.project import Project
from ccloop.system.worktree import temporary_checkout

_MAX_MESSAGES = 50
_UNSTATED_GOAL = "Uncommitted work, with no stated task. Judge whether it is correct and safe to commit."
# For a commit that is on no branch, and so must not need the user to have an identity.
NOBODY = {f"GIT_{who}_{what}": "ccloop" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@dataclass(frozen=True)
class Subject:
    base: str
    head: str
    goal: str
    empty: bool


async def review_range(
    project: Project,
    settings: Settings,
    base: str,
    head: str,
    goal: str,
    record: Callable[[Event], None],
    deep_because: str = "",
) -> Outcome:
    """The loop's own review of `base` to the commit `head`, with its checks for secrets and conflict markers."""
    change = await read_change(Git(project.root), base, head)
    if change.empty:
        return Outcome(True)
    redactor = Redactor(project.root, settings.copy, os.environ)
    panel = Panel(settings, project.root, redactor, find_agent(settings.worker, settings))
    async with temporary_checkout(project, head) as checkout:
        request = ReviewRequest("", 1, goal, change, checkout, os.environ, deep_because=deep_because)
        outcome = await panel.review(request, record)
    faults = [*added_secrets(change, redactor), *conflict_markers(change)]
    return Outcome(outcome.approved and not faults, merged([*faults, *outcome.findings]), outcome.failures)


async def commits(project: Project, revisions: str) -> Subject:
    """One commit, or what `git log A..B` lists, with the commit messages as the goal."""
    git = Git(project.root)
    left, dots, right = revisions.replace("...", "..").partition("..")
    if dots:
        head = await _commit(git, right or "HEAD")
        fork = await git.attempt("merge-base", await _commit(git, left or "HEAD"), head)
        if not fork.ok:
            raise CcloopError(f"The two ends of {revisions} share no history. Name a range within one branch.")
        base = fork.stdout.strip()
    else:
        head = await _commit(git, revisions)
        base = await git.resolve(f"{head}^") or await git("mktree")
    listed = (f"-{_MAX_MESSAGES}", f"{base}..{head}") if dots else ("-1", head)
    messages = await git("log", "--reverse", "--no-show-signature", "--format=%B", *listed, "--")
    return await _subject(git, base, head, messages)


async def uncommitted(project: Project, copy: list[str]) -> Subject:
    """The files as they are on disk, committed through a copy of the index, so that the user's is not touched."""
    git = Git(project.root)
    parent = await git.resolve("HEAD")
    base = parent or await git("mktree")
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index", **NOBODY}
        if (project.git_dir / "index").exists():
            # With its times, by which git knows which files it need not read again.
            shutil.copy2(project.git_dir / "index", Path(folder))
        files = ("ls-files", "-z", "--exclude-standard")
        spared = ("--", ".", *(f":(exclude){entry}" for entry in copy))
        edited = (await git(*files, "--modified", *spared, env=env)).split("\0")
        untracked = (await git(*files, "--others", *spared, env=env)).split("\0")
        # A name that ends with a slash is another repository.
        paths = [*edited, *(path for path in untracked if not is_env_file(path) and not path.endswith("/"))]
        listed = "".join(f"{path}\0" for path in paths if path)
        await git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed, env=env)
        if copy:
            await git("reset", "-q", base, "--", *copy, env=env)
        tree = await git("write-tree", env=env)
        head = await git("commit-tree", tree, *(("-p", parent) if parent else ()), "-m", "Uncommitted work", env=env)
    return await _subject(git, base, head, _UNSTATED_GOAL)


async def _commit(git: Git, name: str) -> str:
    commit = await git.resolve(f"{name}^{{commit}}")
    if commit is None:
        raise CcloopError(f"{name!r} is not a commit here. Give one commit, or a range such as main..HEAD.")
    return commit


async def _subject(git: Git, base: str, head: str, goal: str) -> Subject:
    before, after = (await git("rev-parse", f"{base}^{{tree}}", f"{head}^{{tree}}")).split()
    return Subject(base, head, goal, before == after)
