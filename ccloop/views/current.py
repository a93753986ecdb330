"""The last run as it truly stands: the lock, git and the todo file all outrank its journal."""

from collections.abc import Sequence
from pathlib import Path

from ccloop.errors import CcloopError
from ccloop.journal import Based, Event, Run, RunEnded, RunStarted, fold, read_events, run_dirs
from ccloop.system.files import read_text
from ccloop.system.lock import manager_is_alive
from ccloop.system.project import Project
from ccloop.views.words import start_command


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
        cause = "The manager died before it could end the run."
        run.apply(RunEnded("crashed", cause, start_command(run), at=run.last_event_at))
    if run.started and run.ended:
        if run.pending or _changed_since(project.common_dir / "refs/heads" / run.started.branch, known_until):
            _heed_git(project, run, run.started, events)
        if _changed_since(project.root / run.started.todo, known_until):
            _heed_todo(project, run, run.started)
        if run.ended.code == "done" and any(task.state == "open" for task in run.tasks.values()):
            run.ended = RunEnded("tasks_left", "Tasks were opened again after the run.", at=run.ended.at)
    return folders[-1], run, events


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


def _heed_todo(project: Project, run: Run, started: RunStarted) -> None:
    # On another branch the file is that branch's. With reftable storage, HEAD says ".invalid".
    if read_text(project.git_dir / "HEAD").strip().removeprefix("ref: refs/heads/") not in (started.branch, ".invalid"):
        return
    from ccloop.tasks.todo import read_todo

    try:
        listed = read_todo(project.root / started.todo).by_id
    except (CcloopError, OSError):
        return
    for task in run.tasks.values():
        now = listed.get(task.id)
        if task.state != "landed":
            if now is None or now.done:
                task.state, task.reason = "skipped", f"{'ticked by hand' if now else 'no longer'} in {started.todo}"
        elif now and not now.done and now.title == task.title:
            if task.attempt:
                task.reason = f"`{start_command(run)}` will tick its box"
            else:
                task.state, task.reason, task.commit = "open", task.reason or "its box was opened again", ""
