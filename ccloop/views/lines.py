"""The log: one line for each event that is worth reading."""

import time
from typing import Literal, NamedTuple

from ccloop import journal as events
from ccloop.journal import Event, Run
from ccloop.views import words

Tone = Literal["plain", "good", "bad", "urgent"]


class Line(NamedTuple):
    at: float
    task: str
    text: str
    tone: Tone

    @property
    def time(self) -> str:
        return time.strftime("%H:%M:%S", time.localtime(self.at))

    def __str__(self) -> str:
        return " ".join(filter(None, [self.time, self.task, self.text]))


def log_line(event: Event, run: Run) -> Line | None:
    text, tone = _say(event, run)
    return Line(event.at, words.brief(getattr(event, "task", "")), words.brief(text, 500), tone) if text else None


def _say(event: Event, run: Run) -> tuple[str, Tone]:
    match event:
        case events.RunStarted():
            return f"started on {event.branch} with {words.counted(event.workers, 'worker')}", "plain"
        case events.TaskStarted():
            title = run.tasks[event.task].title if event.task in run.tasks else ""
            return f"started by {event.agent}: {title}", "plain"
        case events.Staged(stage="working") if event.reason:
            return f"the worker has ended its turn, but {event.reason}", "plain"
        case events.Staged(stage="working") if event.cycle > 1:
            return f"back with the worker, cycle {event.cycle}", "plain"
        case events.Staged(stage="checking") if event.reason:
            return event.reason, "plain"
        case events.Staged(stage="checking"):
            return f"checking, cycle {event.cycle}", "plain"
        case events.Waiting() if event.reason:
            return _attention(("" if event.needs_user else "waiting: ") + words.wait(event), event.needs_user)
        case events.Verified():
            outcome = "passed" if event.passed else "failed"
            merged = ", merged with other work" if event.merged else ""
            return f"verify {outcome} in {words.duration(event.seconds)}{merged}", "good" if event.passed else "bad"
        case events.Reviewed():
            return review_text(event), review_tone(event)
        case events.TaskEnded(state="landed"):
            details = [f"landed as {event.commit[:7]}" if event.commit else "landed", event.diffstat or event.reason]
            return ": ".join(filter(None, details)), "good"
        case events.TaskEnded():
            outcome = "put back" if event.state == "open" else event.state
            return ": ".join(filter(None, [outcome, event.reason])), "bad" if event.state == "blocked" else "plain"
        case events.Paused():
            return _attention(f"paused: {event.reason}", event.needs_user)
        case events.Resumed():
            return "resumed", "plain"
        case events.Notice():
            return _attention(event.text, event.needs_user)
    return "", "plain"


def _attention(text: str, needs_user: bool) -> tuple[str, Tone]:
    return (f"NEEDS YOU: {text}", "urgent") if needs_user else (text, "plain")


def review_text(review: events.Reviewed) -> str:
    blockers = [finding.text for finding in review.findings if finding.severity == "blocker"]
    detail = review.error or (review.why if review.verdict == "exempt" else "") or next(iter(blockers), "")
    more = f" (and {len(blockers) - 1} more)" if len(blockers) > 1 else ""
    return words.verdict(review) + (f": {words.brief(detail)}{more}" if detail else "")


def review_tone(review: events.Reviewed) -> Tone:
    return "good" if review.verdict == "approve" else "bad" if review.verdict in ("revise", "failed") else "plain"
