"""The words and figures that every view shares."""

import shlex
import time
from collections import Counter

from ccloop.config import DEFAULT_TODO
from ccloop.journal import Finding, Notice, Paused, Reviewed, Run, Spending, TaskRecord, Waiting
from ccloop.system.text import one_line

GO_ON = "ccloop start"
_VERDICTS = {
    "approve": "approved",
    "revise": "asked for changes",
    "escalate": "asked for a deeper review",
    "failed": "gave no verdict",
}


def brief(text: str, limit: int = 200) -> str:
    """One printable line of at most `limit` characters."""
    line = one_line(text[: limit * 20])
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def clock(at: float) -> str:
    """A local time, with its date unless that is today's."""
    moment = time.localtime(at)
    return time.strftime("%H:%M" if moment[:3] == time.localtime()[:3] else "%b %d %H:%M", moment)


def cost(spent: Spending) -> str:
    if spent.cost_usd is None or (spent.cost_incomplete and not spent.cost_usd):
        return "unknown"
    amount = f"${spent.cost_usd:,.4f}" if 0 < spent.cost_usd < 0.01 else f"${spent.cost_usd:,.2f}"
    return f"at least {amount}" if spent.cost_incomplete else amount


def spending(spent: Spending) -> str:
    """The cost, and the tokens if any are known."""
    if not spent.tokens:
        return cost(spent)
    return f"{cost(spent)} ({'at least ' if spent.tokens_incomplete else ''}{counted(spent.tokens, 'token')})"


def tally(run: Run) -> Counter[str]:
    return Counter(task.state for task in run.tasks.values())


def counts(run: Run) -> str:
    states = tally(run)
    states["under way"] = states["working"] + states["checking"]
    rest = [f"{states[state]} {state}" for state in ("under way", "blocked", "skipped", "open") if states[state]]
    return ", ".join([f"{states['landed']} of {counted(len(run.tasks), 'task')} landed", *rest])


def run_time(run: Run, now: float) -> str:
    """How long the latest manager has run: the hours before a run was taken up again are not its time."""
    if run.started is None:
        return ""
    took = duration((run.ended.at if run.ended else now) - run.started.at)
    return took if run.started.at == run.first_started_at else f"{took} since the restart"


def wait(waiting: Waiting | Paused) -> str:
    return waiting.reason + (f" (until {clock(waiting.until)})" if waiting.until else "")


def reason(task: TaskRecord) -> str:
    """What the task waits for, or else why it ended as it did."""
    return wait(task.waiting) if task.waiting else task.reason


def verdict(review: Reviewed) -> str:
    """As in "codex approved (quick)"."""
    if review.verdict == "exempt":
        return "no review needed"
    who = review.agent + (f", standing in for {review.stands_in_for}," if review.stands_in_for else "")
    return f"{who} {_VERDICTS.get(review.verdict, review.verdict)}" + (f" ({review.depth})" if review.depth else "")


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file and finding.line else finding.file or ""


def retry_command(run: Run, task: TaskRecord) -> str:
    """What gives a blocked task another try."""
    if run.ended is None:
        return shlex.join(["ccloop", "retry", task.id])
    return f"{start_command(run)} --only {shlex.quote(task.id)}"


def start_command(run: Run) -> str:
    if run.started is None or run.started.todo == DEFAULT_TODO:
        return GO_ON
    return f"{GO_ON} {shlex.quote(run.started.todo)}"


def stop_reason(run: Run) -> str | None:
    return run.ended.code if run.ended and run.ended.code != "done" else None


def needs(run: Run) -> list[str]:
    """What holds a live run up until the user acts."""
    if run.ended or run.started is None:
        return []
    found = [run.paused.reason] if run.paused and run.paused.needs_user else []
    found += [f"{task.id}: {wait(task.waiting)}" for task in run.pending if task.waiting and task.waiting.needs_user]
    # A notice is never withdrawn, so it comes with its time.
    found += [f"{notice(each)} ({clock(each.at)})" for each in recent_notices(run) if each.needs_user]
    return found


def recent_notices(run: Run) -> list[Notice]:
    """Those of the latest manager, each text once."""
    since = run.started.at if run.started else 0
    return list({(each.task, each.text): each for each in run.notices[-200:] if each.at >= since}.values())


def notice(event: Notice) -> str:
    return f"{event.task}: {event.text}" if event.task and not event.text.startswith(event.task) else event.text


def way_on(run: Run) -> str | None:
    """The command that goes on with a run that has stopped or paused with work left."""
    if run.ended:
        return (run.ended.command or start_command(run)) if stop_reason(run) else None
    return "ccloop resume" if run.state == "paused" else None
