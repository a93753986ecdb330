"""The last run as it truly stands."""

from pathlib import Path

from ccloop.journal import Run, RunEnded, fold, read_events, run_dirs
from ccloop.system.lock import manager_is_alive
from ccloop.system.project import Project
from ccloop.views.words import start_command


def current_run(project: Project) -> tuple[Path | None, Run]:
    # The lock is tried on both sides of the read, so that a manager that starts or ends meanwhile is no crash.
    was_alive = manager_is_alive(project)
    folders = run_dirs(project.runs)
    if not folders:
        return None, Run()
    run = fold(read_events(folders[-1]))
    if run.started and not run.ended and not was_alive and not manager_is_alive(project):
        cause = "The manager died before it could end the run."
        run.apply(RunEnded("crashed", cause, start_command(run), at=run.last_event_at))
    return folders[-1], run
