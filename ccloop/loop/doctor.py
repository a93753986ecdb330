"""What in the machine or the repository keeps a run from starting, and the command that puts each thing right."""

import asyncio
import re
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ccloop.agents.base import Problem
from ccloop.system import git as git_module
from ccloop.system import processes, tmux
from ccloop.system.git import Git
from ccloop.system.project import BLOCKED_FILE, BRANCH_PREFIX, DONE_FILE, REVIEW_FILE, TASK_FILE, Project
from ccloop.system.worktree import unfinished_operation

# Program -> the option that prints its version, and the oldest that will do.
TOOLS = {"tmux": ("-V", tmux.MIN_VERSION), "git": ("--version", git_module.MIN_VERSION)}

_VERSION_DEADLINE = 10.0
_INSTALLERS = {
    "apt-get": "sudo apt-get install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "zypper": "sudo zypper install",
    "apk": "sudo apk add",
}
_PROTOCOL_FILES = (
    *(TASK_FILE, REVIEW_FILE, BLOCKED_FILE, DONE_FILE, f"{DONE_FILE}_[0-9]*"),
    *(
        f"{name.removesuffix('.md')}-{slot}.md"
        for name in (TASK_FILE, REVIEW_FILE)
        for slot in ("[1-9]", "[1-9][0-9]", "1[0-9][0-9]")
    ),
)


@dataclass(frozen=True)
class Check:
    subject: str
    # What there is, in a few words; empty if there is nothing.
    found: str
    problems: list[Problem] = field(default_factory=list)

    @property
    def fatal(self) -> bool:
        return any(problem.fatal for problem in self.problems)


async def repository_problems(project: Project) -> list[Problem]:
    """Every `start` waits for this, so the programs run side by side."""
    tools, checkout = await asyncio.gather(asyncio.gather(*map(check_tool, TOOLS)), checkout_problems(project))
    return [*(problem for check in tools for problem in check.problems), *checkout]


async def check_tool(name: str) -> Check:
    option, oldest = TOOLS[name]

    def failed(what: str) -> Check:
        fix = f"Install {name} {oldest[0]}.{oldest[1]} or later: `{_install_command()} {name}`."
        return Check(name, "", [Problem(what, fix, fatal=True)])

    if not shutil.which(name):
        return failed(f"{name} is not installed.")
    result = await processes.run([name, option], cwd=Path("/"), timeout=_VERSION_DEADLINE, merge_output=True)
    said = result.stdout.strip()
    if not result.ok:
        return failed(f"`{name} {option}` failed: {said}")
    # A build from source may give no number, as in "tmux master".
    version = re.search(r"(\d+)\.(\d+)\S*", said)
    if version and (int(version[1]), int(version[2])) < oldest:
        return failed(f"{name} {version[0]} is too old.")
    return Check(name, version[0] if version else said)


async def checkout_problems(project: Project) -> list[Problem]:
    if not shutil.which("git"):
        return []
    git = Git(project.root)
    blocker = BRANCH_PREFIX.rstrip("/")
    head, branch, author, committer, blocking, tracked = await asyncio.gather(
        git.resolve("HEAD"),
        git.current_branch(),
        git.attempt("var", "GIT_AUTHOR_IDENT"),
        git.attempt("var", "GIT_COMMITTER_IDENT"),
        git.resolve(f"refs/heads/{blocker}"),
        git.attempt("ls-files", "-z", "--", *_PROTOCOL_FILES),
    )
    if not tracked.ok:
        # Such as a repository that another user owns, for which git names the cure itself.
        return [Problem(f"git cannot read this repository: {tracked.stderr.strip()}", "Run `git status`.", fatal=True)]
    found = []
    if head is None:
        found.append(("The repository has no commit yet.", "Make one: `git add -A && git commit -m 'First commit'`."))
    elif branch is None:
        found.append(_detached(project))
    if not (author.ok and committer.ok):
        fix = "Run `git config --global user.name 'Your Name'` and `git config --global user.email you@example.com`."
        found.append(("git has no identity to put on commits.", fix))
    if blocking:
        what = f"A branch called {blocker} leaves no room for the tasks' branches, {BRANCH_PREFIX}<id>."
        found.append((what, f"Rename it: `git branch -m {blocker} {blocker}-work`."))
    if paths := tracked.stdout.split("\0")[:-1]:
        what = f"git tracks {', '.join(paths)}, which ccloop writes and deletes as it works."
        fix = f"Give it another name with `git mv`, or run `git rm {shlex.join(paths)}`; then commit."
        found.append((what, fix))
    return [Problem(what, fix, fatal=True) for what, fix in found]


def _detached(project: Project) -> tuple[str, str]:
    what = "HEAD is detached, so there is no branch for tasks to land on."
    match unfinished_operation(project.git_dir):
        case "rebase":
            return what, "Finish the rebase with `git rebase --continue`, or leave it with `git rebase --abort`."
        case "bisect":
            return what, "End the bisection: `git bisect reset`."
        case _:
            return what, "Go to a branch with `git switch <branch>`, or make one here with `git switch -c <name>`."


def _install_command() -> str:
    if sys.platform == "darwin":
        return "brew install"
    return next((command for name, command in _INSTALLERS.items() if shutil.which(name)), _INSTALLERS["apt-get"])
