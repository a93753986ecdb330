"""The last run as it truly stands: the lock, git and the todo file all outrank its journal."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ccloop.errors import CcloopError
from ccloop.journal import Based, Event, Notice, Run, RunEnded, RunStarted, fold, read_events, run_dirs
from ccloop.system.files import read_text
from ccloop.system.lock import manager_is_alive
from ccloop.system.project import Project
from ccloop.views.words import counted, start_command

if TYPE_CHECKING:
    from ccloop.tasks.todo import Todo

_COMMENT_OR_OPEN_BOX = re.compile(r"<!--.*?(?:-->|\Z)|(\[ ?\])", re.DOTALL)


def current_run(project: Project) -> tuple[Path | None, Run]:
    return current_history(project)[:2]


def current_history(project: Project) -> tuple[Path | None, Run, list[Event]]:
    # The lock is tried on both sides of the read, so that a manager that starts or ends meanwhile is no crash.
    was_alive = manager_is_alive(project)
    folders = run_dirs(project.runs)
    if not folders:
        return None, Run(), []
    events = read_events(folders[-1])
    run = fold(events)
    # Whatever changed after this moment, the journal has not heard of.
    known_until = run.ended.at if run.ended else 0
    if run.started and not run.ended and not was_alive and not manager_is_alive(project):
        _end_as_crashed(run)
    if run.started and run.ended:
        if run.pending or _changed_since(project.common_dir / "refs/heads" / run.started.branch, known_until):
            _heed_git(project, run, run.started, events)
        if _changed_since(project.root / run.started.todo, known_until):
            _heed_todo(project, run, run.started)
        if run.ended.code == "done" and any(task.state == "open" for task in run.tasks.values()):
            run.ended = RunEnded("tasks_left", "Tasks were opened again after the run.", at=run.ended.at)
        elif run.ended.code == "done":
            _note_other_tasks(project, run, run.started)
        _forget_removed_branches(project, run)
    return folders[-1], run, events


def earlier_history(project: Project, number: int) -> tuple[Path | None, Run, list[Event]]:
    """A run as it ended. Only the last one is checked against what has happened since."""
    folders = run_dirs(project.runs)
    folder = next((each for each in folders if each.name.startswith(f"{number:04}-")), None)
    if folder is None:
        raise CcloopError(f"There is no run {number}. The folders in {project.runs} begin with the runs' numbers.")
    if folder == folders[-1]:
        return current_history(project)
    events = read_events(folder)
    run = fold(events)
    if not run.ended:
        _end_as_crashed(run)
    return folder, run, events


def _end_as_crashed(run: Run) -> None:
    cause = "The manager died before it could end the run."
    run.apply(RunEnded("crashed", cause, start_command(run), at=run.last_event_at))


def _changed_since(path: Path, moment: float) -> bool:
    try:
        # File times come from a coarser clock.
        return path.stat().st_ctime > moment - 0.004
    except OSError:
        return True


def _heed_git(project: Project, run: Run, started: RunStarted, events: Sequence[Event]) -> None:
    from ccloop.loop.history import landed_attempts, landings

    base = next((event.base for event in events if isinstance(event, Based)), None)
    commits = landed_attempts(project, started.branch, base) if base else None
    if commits is None:
        return
    for id_, landing in landings(events).items():
        task = run.tasks.get(id_)
        if task and task.state == "landed" and task.commit:
            task.commit = commits.get(landing.attempt, "")
            task.reason = task.reason if task.commit else f"its commit is no longer on {started.branch}"
    for task in run.pending:
        if task.attempt in commits:
            # It stays pending, for the next manager to tick its box and tidy up.
            task.state, task.commit, task.branch = "landed", commits[task.attempt], ""


def _forget_removed_branches(project: Project, run: Run) -> None:
    heads = project.common_dir / "refs/heads"
    # git is asked only about those that are not plain files, which is rare.
    if doubtful := [task for task in run.tasks.values() if task.branch and not (heads / task.branch).is_file()]:
        from ccloop.loop.history import task_branches

        if (branches := task_branches(project)) is not None:
            for task in doubtful:
                task.branch = task.branch if task.branch in branches else ""


def _todo_of(project: Project, started: RunStarted) -> "Todo | None":
    # On another branch the file is that branch's.
    if not project.may_be_on(started.branch):
        return None
    from ccloop.tasks.todo import read_todo

    try:
        return read_todo(project.root / started.todo)
    except (CcloopError, OSError):
        return None


def _note_other_tasks(project: Project, run: Run, started: RunStarted) -> None:
    """A run of one task, as by `retry`, is done long before its list is."""
    # The reader is slow to import, and a finished list does not need it.
    if not any(_COMMENT_OR_OPEN_BOX.findall(read_text(project.root / started.todo))):
        return
    todo = _todo_of(project, started)
    if todo and (left := sum(task.runnable and not task.done for task in todo.tasks if task.id not in run.tasks)):
        text = f"{started.todo} has {counted(left, 'other open task')}, for `{start_command(run)}`."
        run.notices.append(Notice(text, at=run.last_event_at))


def _heed_todo(project: Project, run: Run, started: RunStarted) -> None:
    if (todo := _todo_of(project, started)) is None:
        return
    for task in run.tasks.values():
        now = todo.by_id.get(task.id)
        if task.state != "landed":
            if now is None or now.done:
                task.state, task.reason = "skipped", f"{'ticked by hand' if now else 'no longer'} in {started.todo}"
        elif now and not now.done and now.title == task.title:
            if task.attempt:
                task.reason = f"`{start_command(run)}` will tick its box"
            else:
                task.state, task.reason, task.commit = "open", task.reason or "its box was opened again", ""
