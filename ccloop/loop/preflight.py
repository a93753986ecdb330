"""All that `start` reads and checks before it changes anything."""

import asyncio
import os
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ccloop.agents.base import Agent, Problem
from ccloop.agents.registry import find_agent
from ccloop.config import Settings, load_settings
from ccloop.errors import CcloopError
from ccloop.loop.branch import UserBranch
from ccloop.loop.budget import require_enforceable
from ccloop.loop.doctor import repository_problems
from ccloop.loop.guess import Commands, guess_commands
from ccloop.loop.idle import let_manager_tidy_up
from ccloop.loop.options import StartOptions
from ccloop.loop.push import push_remote
from ccloop.loop.slot import slot_home
from ccloop.loop.task_file import has_stamp, saved_text
from ccloop.review.panel import Panel
from ccloop.review.secrets import Redactor
from ccloop.system.files import read_text
from ccloop.system.git import Git
from ccloop.system.lock import ALREADY_RUNNING, manager_is_alive
from ccloop.system.project import BRANCH_PREFIX, REVIEW_FILE, TASK_FILE, Project, safe_name
from ccloop.tasks.ids import full_id
from ccloop.tasks.locate import locate_todo
from ccloop.tasks.model import Task
from ccloop.tasks.order import Order
from ccloop.tasks.todo import Todo, read_todo


@dataclass(frozen=True)
class Charter:
    """What a run is to do, and with what. Fixed when it starts."""

    project: Project
    # With the command line's choices in it.
    settings: Settings
    options: StartOptions
    todo_path: Path
    todo: Todo
    branch: UserBranch
    commands: Commands
    copies: list[str]
    remote: str | None
    worker: Agent
    redact: Redactor
    warnings: list[str]

    @property
    def todo_name(self) -> str:
        return self.branch.todo or str(self.todo_path)

    @property
    def tasks(self) -> list[Task]:
        only = self.options.only
        return [task for task in self.todo.tasks if not task.done and task.runnable and (not only or task.id in only)]

    @property
    def slots(self) -> int:
        """A task that is being checked keeps its slot, so twice as many slots keep every worker busy."""
        return 2 * self.settings.workers if self.settings.workers > 1 or self.settings.ahead else 1

    @property
    def is_default_list(self) -> bool:
        return self.todo_path.resolve() == (self.project.root / self.settings.todo).resolve()

    @property
    def start_command(self) -> str:
        return "ccloop start" if self.is_default_list else f"ccloop start {shlex.quote(self.todo_name)}"

    def branch_for(self, task_id: str) -> str:
        """Ids recur from list to list, and all checkouts of a repository share its branches."""
        project = self.project
        checkout = [f"in-{project.git_dir.name}"] if project.git_dir != project.common_dir else []
        todo = [] if self.is_default_list else [self.todo_name.removesuffix(".md")]
        return BRANCH_PREFIX + "/".join(map(safe_name, [*checkout, *todo, task_id]))

    def panel_for(self, worker: Agent) -> Panel:
        return Panel(self.settings, self.project.root, self.redact, worker)

    def verify_for(self, task: Task) -> str:
        return self.commands.verify if task.verify is None else task.verify

    def describe(self) -> list[str]:
        """What will run, counted by heading, so that a Backlog section is no surprise."""
        tasks, settings = self.tasks, self.settings
        noun = "task" if len(tasks) == 1 else "tasks"
        counts = Counter(" > ".join(task.headings[-2:]) or "(no heading)" for task in tasks)
        lines = [f"{len(tasks)} {noun} to do in {self.todo_name}, to land on {self.branch.name}"]
        lines += [f"{count:6}  {heading}" for heading, count in list(counts.items())[:30]]
        if len(counts) > 30:
            lines.append(f"        and more, under {len(counts) - 30} further headings")
        guessed = " (guessed; set `verify` in ccloop.toml to change it)" if self.commands.guessed else ""
        pace = (f" x {settings.workers}" if settings.workers > 1 else "") + (
            ", working ahead" if settings.ahead else ""
        )
        lines += [
            f"worker    {self.worker.name}{pace}",
            f"reviewer  {', '.join(self.panel_for(self.worker).names) or 'none'}",
            f"verify    {self.commands.verify or 'none: no tests will be run'}{guessed}",
            *([f"setup     {self.commands.setup}"] if self.commands.setup else []),
            *(f"warning: {warning}" for warning in self.warnings),
        ]
        return [self.redact(line) for line in lines]


async def preflight(project: Project, options: StartOptions) -> Charter:
    await let_manager_tidy_up(project)
    if manager_is_alive(project):
        raise CcloopError(ALREADY_RUNNING)
    root, git = project.root, Git(project.root)
    settings = load_settings(root)
    settings = msgspec.structs.replace(
        settings, workers=options.workers or settings.workers, ahead=options.ahead or settings.ahead
    )
    problems, branch = await asyncio.gather(repository_problems(project), git.current_branch())
    warnings = _sift(problems)
    assert branch, "a detached HEAD is a fatal problem"
    if branch.startswith(BRANCH_PREFIX):
        raise CcloopError(
            f"{branch} is a task's branch. Commit what you have there, switch to your own, and start again."
        )
    todo_path = locate_todo(options.todo, Path.cwd(), root, settings)
    todo = read_todo(todo_path)
    options = msgspec.structs.replace(options, only=tuple(full_id(each, todo.by_id) for each in options.only))
    _require_runnable(todo_path, todo, options, settings.workers > 1)
    copies, missing = await _files_to_copy(git, settings.copy)
    remote = await push_remote(git, branch) if settings.push else None
    if settings.push and not remote:
        raise CcloopError("`push = true`, but there is no remote to push to. Add one with `git remote add origin URL`.")
    if settings.mcp_config and not (root / settings.mcp_config).is_file():
        raise CcloopError(f"`mcp_config` names {settings.mcp_config}, which does not exist. Correct it in ccloop.toml.")
    warnings += [*todo.warnings, *(f"`copy` names {name}, which does not exist" for name in missing)]
    charter = Charter(
        project,
        settings,
        options,
        todo_path,
        todo,
        UserBranch(project, branch, todo_path),
        guess_commands(root, settings),
        copies,
        remote,
        find_agent(settings.worker, settings),
        Redactor(root, copies, os.environ),
        warnings,
    )
    _require_free_protocol_files(charter)
    warnings += vet_worker(charter, charter.worker)
    return charter


def vet_worker(charter: Charter, worker: Agent) -> list[str]:
    """Raise if a worker or its reviewers cannot do their job. Returns warnings."""
    root, permissions = charter.project.root, charter.settings.permissions
    problems = worker.problems(root, "worker", permissions)
    panel = charter.panel_for(worker)
    for chain in panel.chains:
        found = [agent.problems(root, "partner", permissions) for agent in chain]
        # Those of the first agent that can review; if none can, those of the first.
        problems += next((each for each in found if not any(problem.fatal for problem in each)), found[0])
    warnings = _sift(problems)
    require_enforceable(charter.settings, [worker, *panel.agents])
    return warnings


def _sift(problems: list[Problem]) -> list[str]:
    for problem in problems:
        if problem.fatal:
            raise CcloopError(f"{problem.what} {problem.fix}")
    return [f"{problem.what} {problem.fix}" for problem in problems]


def _require_runnable(path: Path, todo: Todo, options: StartOptions, parallel: bool) -> None:
    if not todo.has_boxes:
        raise CcloopError(
            f"{path} has no checkboxes, so there are no tasks. Write each as a line like `- [ ] Add a login page`."
        )
    if not os.access(path, os.W_OK):
        raise CcloopError(f"{path} is read-only, so no box could be ticked. Run `chmod u+w` on it.")
    Order(todo, parallel)
    for task_id in options.only:
        task = todo.by_id.get(task_id)
        if task is None:
            raise CcloopError(f"There is no task {task_id} in {path}. `ccloop list` shows the ids.")
        if not task.runnable:
            raise CcloopError(f"{task_id} is marked `run: no` (line {task.line}). Remove that line to run it.")


async def _files_to_copy(git: Git, patterns: list[str]) -> tuple[list[str], list[str]]:
    """The untracked paths that `copy` names, and the entries that name nothing."""
    root = git.cwd
    found = {name: [root / name] if (root / name).exists() else sorted(root.glob(name)) for name in patterns}
    names = [path.relative_to(root).as_posix() for paths in found.values() for path in paths]
    tracked = await git.paths("--literal-pathspecs", "ls-files", "-z", "--", *names) if names else []
    copies = [name for name in names if name not in tracked]
    for folder in [name for name in copies if any(path.startswith(f"{name}/") for path in tracked)]:
        copies.remove(folder)
        others = await git.paths("--literal-pathspecs", "ls-files", "-z", "--others", "--directory", "--", folder)
        copies += [path.rstrip("/") for path in others]
    return copies, [name for name, paths in found.items() if not paths]


def _require_free_protocol_files(charter: Charter) -> None:
    project = charter.project
    taken = [path for name in ("work", "logs") if (path := project.root / name).is_file()]
    for slot in range(1, charter.slots + 1):
        if saved_text(slot_home(project, slot)) is None:
            paths = (project.user_file(name, slot) for name in (TASK_FILE, REVIEW_FILE))
            taken += [path for path in paths if path.exists() and not has_stamp(read_text(path))]
    if taken:
        raise CcloopError(f"{taken[0]} is your own file, and ccloop needs that name. Move it, then start again.")
