"""`ccloop status`, for programs and for people. Nothing here may be slow to import."""

import time
from pathlib import Path

from ccloop.journal import Run, TaskRecord
from ccloop.views import words
from ccloop.views.summary import closing, details, headline
from ccloop.views.terminal import columns, room, wrapped

SHOWN = 15


def status_data(folder: Path | None, run: Run) -> dict[str, object]:
    started, ended = run.started, run.ended
    deadlines = [task.waiting.until for task in run.pending if task.waiting and task.waiting.until]
    return {
        "state": run.state,
        "stop_reason": words.stop_reason(run),
        "manager_pid": started.manager_pid if started and not ended else None,
        "tmux_socket": started.tmux_socket if started else None,
        "reason": _reason(run) or None,
        "until": run.paused.until if run.paused else min(deadlines, default=None) if run.state == "waiting" else None,
        "command": words.way_on(run),
        "needs_user": bool(words.needs(run)),
        "run": folder.name if folder else None,
        "todo": started.todo if started else None,
        "branch": started.branch if started else None,
        "started_at": run.first_started_at or None,
        "ended_at": ended.at if ended else None,
        "usage": run.spent,
        "tasks": [_task_data(task) for task in run.tasks.values()],
    }


def _reason(run: Run) -> str:
    if run.ended:
        return run.ended.cause
    if run.paused:
        return words.wait(run.paused)
    return next((words.reason(task) for task in run.pending if task.waiting), "") if run.state == "waiting" else ""


def _task_data(task: TaskRecord) -> dict[str, object]:
    active, waiting = task.state in ("working", "checking"), task.waiting
    return {
        "id": task.id,
        "title": task.title,
        "state": task.state,
        "cycles": task.cycles,
        "reason": words.reason(task) or None,
        "branch": task.branch or None,
        "commit": task.commit or None,
        "stage": task.stage if active else None,
        "slot": task.slot if active else None,
        "agent": task.agent or None,
        "waiting": waiting
        and {"reason": waiting.reason, "since": waiting.at, "until": waiting.until, "needs_user": waiting.needs_user},
        "started_at": task.started_at,
        "ended_at": task.ended_at,
        "usage": task.spent,
    }


def status_text(run: Run) -> str:
    width = columns()
    lines = headline(run, width)
    lines += [wrapped("Needs you: ", words.brief(need, 1000), width) for need in words.needs(run)]
    shown, left_out = _worth_showing(run)
    id_width = max((len(task.id) for task in shown), default=0)
    lines += [""] if shown else []
    for task in shown:
        lead, facts = f"{task.state:<8}  {words.brief(task.id):<{id_width}}  ", _facts(task)
        lines.append(lead + words.brief(task.title, room(width, len(lead + facts), 70)) + facts)
        lines += details(task, 10, width)
    if left_out:
        lines.append(f"and {left_out:,} more, in `ccloop report`")
    return "\n".join([*lines, *closing(run, width)])


def _worth_showing(run: Run) -> tuple[list[TaskRecord], int]:
    """Every active task, the latest to land, and the first of each other kind."""
    kinds: dict[str, list[TaskRecord]] = {}
    for task in run.tasks.values():
        kinds.setdefault(task.state, []).append(task)
    chosen = {task.id for task in kinds.pop("landed", [])[-SHOWN:]}
    for state, tasks in kinds.items():
        chosen.update(task.id for task in (tasks if state in ("working", "checking") else tasks[:SHOWN]))
    return [task for task in run.tasks.values() if task.id in chosen], len(run.tasks) - len(chosen)


def _facts(task: TaskRecord) -> str:
    if task.state in ("working", "checking"):
        stage = f"{task.stage}, " if task.stage != task.state else ""
        elapsed = words.duration(time.time() - (task.started_at or 0))
        return f"  ({stage}cycle {task.cycle}, {words.brief(task.agent)}, {elapsed})"
    return f"  ({task.commit[:7]})" if task.commit else ""
