"""`ccloop doctor`: everything that a run depends on, looked at one by one. Nothing is changed."""

import re
from collections.abc import AsyncIterator
from pathlib import Path

from ccloop.agents.base import Problem
from ccloop.config import SETTINGS_FILE, Settings, load_settings
from ccloop.errors import CcloopError
from ccloop.loop.agent_checkup import check_agents
from ccloop.loop.doctor import TOOLS, Check, check_tool, checkout_problems
from ccloop.loop.guess import guess_commands
from ccloop.loop.options import StartOptions
from ccloop.loop.preflight import preflight
from ccloop.system import processes
from ccloop.system.lock import manager_is_alive
from ccloop.system.project import Project, find_project
from ccloop.tasks.locate import locate_todo
from ccloop.tasks.todo import read_todo

_WARNINGS_SHOWN = 3
# A command's first word, where that is a plain name or a full path.
_PROGRAM = re.compile(r"\s*([\w.+-]+|/[\w./+-]+)(?:\s|$)")


async def check_up(cwd: Path, live: bool) -> AsyncIterator[Check]:
    project = find_project(cwd)
    could_start = True
    async for check in _parts(project, project.root if project else cwd, live):
        has_no_list = check.subject == "todo" and not check.found
        could_start = could_start and not check.fatal and not has_no_list
        yield check
    if project and could_start and not manager_is_alive(project):
        # Whatever else `start` would refuse: a cap that cannot be enforced, a push without a remote, and so on.
        try:
            await preflight(project, StartOptions())
        except CcloopError as error:
            yield Check("start", "", [Problem(str(error), "", fatal=True)])


async def _parts(project: Project | None, root: Path, live: bool) -> AsyncIterator[Check]:
    for name in TOOLS:
        yield await check_tool(name)
    if project:
        yield Check("repository", str(root), await checkout_problems(project))
    else:
        what = f"{root} is not in a git repository."
        yield Check("repository", "", [Problem(what, "Go to your project, or run `git init` and commit.", fatal=True)])
    try:
        settings = load_settings(root)
        yield Check("settings", SETTINGS_FILE if (root / SETTINGS_FILE).exists() else "the defaults")
    except CcloopError as error:
        # Guessing at the rest could send a live request to a vendor that the settings rule out.
        yield Check("settings", "", [Problem(str(error), "Correct that, and run `ccloop doctor` again.", fatal=True)])
        return
    yield _check_todo(root, settings)
    for check in await _check_commands(root, settings):
        yield check
    for check in await check_agents(root, settings, live):
        yield check


def _check_todo(root: Path, settings: Settings) -> Check:
    """Having no list yet is no fault: `start` may be given another one."""
    path = locate_todo(None, root, root, settings)
    if not path.exists():
        return Check("todo", "", [Problem(f"{settings.todo} does not exist.", "`ccloop init` writes one.")])
    try:
        todo = read_todo(path)
    except CcloopError as error:
        return Check("todo", "", [Problem(str(error), "", fatal=True)])
    if not todo.has_boxes:
        fix = "Write each as a line like `- [ ] Add a login page`."
        return Check("todo", "", [Problem(f"{settings.todo} has no tasks yet.", fix)])
    left = sum(not task.done for task in todo.tasks)
    warned = [Problem(warning, "") for warning in todo.warnings[:_WARNINGS_SHOWN]]
    if more := len(todo.warnings) - len(warned):
        warned.append(Problem(f"There are {more} more warnings.", "`ccloop list` shows them all."))
    return Check("todo", f"{settings.todo}, {left} of {len(todo.tasks)} open", warned)


async def _check_commands(root: Path, settings: Settings) -> list[Check]:
    """They are not run: they could change the checkout, and only a worktree shows how they would fare."""
    commands = guess_commands(root, settings)
    checks = []
    for name, command, set_by_user in (
        ("verify", commands.verify, settings.verify),
        ("setup", commands.setup, settings.setup),
    ):
        if command:
            problems = await _program_problems(name, command, root)
            checks.append(Check(name, command + ("" if set_by_user else " (guessed)"), problems))
        elif name == "verify" and set_by_user is None:
            fix = f"Set `verify` in {SETTINGS_FILE}, so that tests check each task as well as a review."
            checks.append(Check(name, "", [Problem("Found no test command.", fix)]))
        elif name == "verify":
            checks.append(Check(name, "turned off"))
    return checks


async def _program_problems(name: str, command: str, root: Path) -> list[Problem]:
    program = _PROGRAM.match(command)
    # The shell knows its own keywords and built-in commands too.
    if not program or (await processes.run(processes.shell(f"command -v -- {program[1]}"), cwd=root, timeout=10)).ok:
        return []
    return [
        Problem(
            f"`{program[1]}` is {'missing' if '/' in program[1] else 'not on PATH'}.",
            f"Install it, or change `{name}` in {SETTINGS_FILE}.",
        )
    ]
