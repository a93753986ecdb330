"""A run's closing text, and the parts of it that `status` shares."""

import time

from ccloop.journal import Run, TaskRecord
from ccloop.system.text import one_line
from ccloop.views import words
from ccloop.views.terminal import columns, room, wrapped

SHOWN = 10


def summary(run: Run) -> str:
    width = columns()
    lines = headline(run, width)
    for state in ("blocked", "skipped", "open"):
        tasks = [task for task in run.tasks.values() if task.state == state]
        if tasks:
            lines += ["", f"{state.capitalize()}:"]
            lines += [line for task in tasks[:SHOWN] for line in _left_over(task, width)]
        if len(tasks) > SHOWN:
            lines.append(f"  and {len(tasks) - SHOWN:,} more, in `ccloop report`")
    return "\n".join([*lines, *closing(run, width)])


def headline(run: Run, width: int) -> list[str]:
    """The state, why a run stopped, and the totals."""
    if run.started is None:
        return [f"No run yet. Begin one with `{words.GO_ON}`."]
    state = run.state.capitalize()
    totals = f"{words.counts(run)}. Time {words.run_time(run, time.time())}, cost {words.spending(run.spent)}."
    if run.ended and run.ended.code != "done":
        cause = f": {words.brief(run.ended.cause, 1000)}" if run.ended.cause else "."
        lines = [f"{state} ({run.ended.code}){cause}", totals]
    elif run.paused:
        lines = [f"{state}: {words.brief(words.wait(run.paused), 1000)}", totals]
    else:
        lines = [f"{'Done' if run.ended else state}: {totals}"]
    return [wrapped("", line, width) for line in lines]


def closing(run: Run, width: int) -> list[str]:
    """The notices of a run that is over, and what the user can do next."""
    lines = []
    # What needs the user is the last to be cut.
    notices = sorted(words.recent_notices(run), key=lambda notice: notice.needs_user)[-SHOWN // 2 :]
    if run.ended and notices:
        lines += ["", "Notices:", *(wrapped("  ", words.brief(words.notice(each), 300), width) for each in notices)]
    steps = []
    if run.started and words.tally(run)["blocked"]:
        advice = (
            f"Put an answer or a hint under a blocked task in {run.started.todo}; `ccloop retry ID` tries it again."
        )
        steps.append(wrapped("", one_line(advice), width))
    if command := words.way_on(run):
        steps.append(f"To go on: {one_line(command)}")
    return lines + (["", *steps] if steps else [])


def details(task: TaskRecord, indent: int, width: int) -> list[str]:
    """What a task waits for, or why it did not land and where its work is."""
    reason = words.brief(("waiting: " if task.waiting else "") + words.reason(task), 300)
    kept = f"Its work is on {task.branch}." if task.branch and task.state in ("blocked", "skipped", "open") else ""
    return [wrapped(" " * indent, line, width) for line in (reason, kept) if line]


def _left_over(task: TaskRecord, width: int) -> list[str]:
    lead = f"  {words.brief(task.id)}  "
    return [lead + words.brief(task.title, room(width, len(lead), 100)), *details(task, 4, width)]
