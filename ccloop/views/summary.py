"""A run's closing text."""

import time

from ccloop.journal import Run, TaskRecord
from ccloop.system.text import one_line
from ccloop.views import words

SHOWN = 10


def summary(run: Run) -> str:
    lines = [headline(run)]
    for state in ("blocked", "skipped", "open"):
        tasks = [task for task in run.tasks.values() if task.state == state]
        if tasks:
            lines += ["", f"{state.capitalize()}:"]
            lines += [line for task in tasks[:SHOWN] for line in _left_over(task)]
        if len(tasks) > SHOWN:
            lines.append(f"  and {len(tasks) - SHOWN:,} more, in `ccloop report`")
    # What needs the user is the last to be cut.
    if notices := sorted(words.recent_notices(run), key=lambda notice: notice.needs_user)[-SHOWN // 2 :]:
        lines += ["", "Notices:", *(f"  {words.brief(words.notice(notice), 300)}" for notice in notices)]
    return "\n".join([*lines, *way_on(run)])


def headline(run: Run) -> str:
    """The state, why a run stopped, and the totals."""
    if run.started is None:
        return f"No run yet. Begin one with `{words.GO_ON}`."
    totals = f"{words.counts(run)}. Time {words.run_time(run, time.time())}, cost {words.spending(run.spent)}."
    if run.ended and run.ended.code == "done":
        return f"Done: {totals}"
    if run.ended:
        cause = f": {words.brief(run.ended.cause, 1000)}" if run.ended.cause else "."
        return f"{run.state.capitalize()} ({run.ended.code}){cause}\n{totals}"
    if run.paused:
        return f"{run.state.capitalize()}: {words.brief(words.wait(run.paused), 1000)}\n{totals}"
    return f"{run.state.capitalize()}: {totals}"


def way_on(run: Run) -> list[str]:
    return ["", f"To go on: {one_line(command)}"] if (command := words.way_on(run)) else []


def _left_over(task: TaskRecord) -> list[str]:
    details = [words.brief(task.reason, 300), f"Its work is on {task.branch}." if task.branch else ""]
    return [f"  {words.brief(task.id)}  {words.brief(task.title, 100)}", *(f"    {line}" for line in details if line)]
