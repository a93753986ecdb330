"""What a report says, in a form that is neither Markdown nor HTML. Every string in it is plain text."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ccloop.journal import Event, Finding, Reviewed, Run, TaskRecord, Verified
from ccloop.system.text import last_lines, printable
from ccloop.views import words
from ccloop.views.timeline import Timeline, timeline

TAIL_LINES = 20
COLUMNS = ("Task", "Title", "Outcome", "Commit", "Cycles", "Time", "Cost")


@dataclass(frozen=True)
class Code:
    text: str


Phrase = Sequence[str | Code]


@dataclass(frozen=True)
class Fact:
    label: str
    phrase: Phrase
    points: Sequence[Phrase] = ()
    # A program's output, with its lines kept.
    output: str = ""
    bad: bool = False


@dataclass(frozen=True)
class Section:
    task: TaskRecord
    # Its row of the overview, under COLUMNS.
    row: Sequence[Phrase]
    facts: Sequence[Fact]


@dataclass(frozen=True)
class Document:
    title: str
    facts: Sequence[Fact]
    sections: Sequence[Section]
    timeline: Timeline


def document(run: Run, events: Sequence[Event]) -> Document:
    history = timeline(events, None if run.ended else time.time())
    sections = [_section(run, task, history) for task in run.tasks.values()]
    return Document(words.counts(run), _overview(run, history), sections, history)


def _overview(run: Run, history: Timeline) -> list[Fact]:
    if run.started is None:
        return []
    started, code = run.started, words.stop_reason(run)
    began = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(run.first_started_at))
    cause = f": {run.ended.cause}" if run.ended and run.ended.cause else ""
    state: Phrase = [run.state, " (", Code(code), ")", cause] if code else [run.state]
    facts = [Fact("State", state, bad=bool(code))]
    facts += [Fact("To go on", [Code(command)])] if (command := words.way_on(run)) else []
    facts += [Fact("Needs you", [need], bad=True) for need in words.needs(run)]
    reviewers = f"reviewed by {', '.join(started.reviewers)}" if started.reviewers else "not reviewed"
    verified: Phrase = ["verified by ", Code(started.verify)] if started.verify else ["no verify command"]
    facts += [
        Fact("List", [Code(started.todo), " on ", Code(started.branch)]),
        Fact("Agents", [f"{words.counted(started.workers, 'worker')} ({started.worker}), {reviewers}, ", *verified]),
        Fact("Time", [f"{words.duration(history.length)}, from {began}"]),
        Fact("Cost", [words.spending(run.spent)]),
    ]
    notices = list(dict.fromkeys(map(words.notice, run.notices)))
    return facts + ([Fact("Notices", [], [[notice] for notice in notices[-30:]])] if notices else [])


def _section(run: Run, task: TaskRecord, history: Timeline) -> Section:
    begun = task.started_at is not None
    took = words.duration(history.seconds.get(task.id, 0))
    figures = [[str(task.cycles)], [took], [words.cost(task.spent)]] if begun else [[], [], []]
    row: list[Phrase] = [[task.id], [task.title], [task.state], [Code(task.commit[:10])] if task.commit else []]
    if not (begun or task.reason):
        return Section(task, [*row, *figures], [])
    outcome: Phrase = [task.state, " as ", Code(task.commit[:10])] if task.commit else [task.state]
    facts = [Fact("Outcome", outcome, bad=task.state == "blocked")]
    if why := words.reason(task).strip():
        first, _, rest = why.partition("\n")
        facts.append(Fact("Waiting" if task.waiting else "Why", [first], output=last_lines(rest, 2 * TAIL_LINES)))
    if task.branch:
        facts.append(
            Fact("Later work" if task.state == "landed" else "Its work", ["on the branch ", Code(task.branch)])
        )
    if task.state == "blocked":
        facts.append(Fact("To go on", [Code(words.retry_command(run, task))]))
    if task.diffstat:
        facts.append(Fact("Change", [task.diffstat]))
    checks = history.checks.get(task.id, [])
    verifies = [check for check in checks if isinstance(check, Verified)]
    for check in checks:
        if isinstance(check, Reviewed):
            facts.append(_review(check))
        else:
            facts.append(_verify(check, check is verifies[-1], id(check) in history.replaced))
    if task.state == "landed":
        facts += [] if verifies else [Fact("Verify", ["not run"])]
        facts += [] if len(checks) > len(verifies) else [Fact("Review", ["none"])]
    if begun:
        facts.append(Fact("Spent", [f"{took} with {task.agent}, cost {words.spending(task.spent)}"]))
    return Section(task, [*row, *figures], facts)


def _verify(check: Verified, is_last: bool, replaced: bool) -> Fact:
    outcome = f" {'passed' if check.passed else 'failed'} in {words.duration(check.seconds)}"
    # Unexplained, a failure and then a pass would read as trying until the tests agree.
    outcome += ", and was run again, as the code that it would land on had changed" if replaced else ""
    tail = last_lines(check.tail, TAIL_LINES) if is_last and not check.passed else ""
    bad = not (check.passed or replaced)
    return Fact(f"Verify, cycle {check.cycle}", [Code(check.command), outcome], output=tail, bad=bad)


def _review(review: Reviewed) -> Fact:
    said = words.verdict(review)
    if review.verdict == "exempt":
        said += f": {review.why}"
    else:
        said += f"{f' with {review.model}' if review.model else ''} in {words.duration(review.seconds)}"
        said += f". Why this depth: {review.why}" if review.why else ""
    points: list[Phrase] = [[review.error]] if review.error else []
    points += map(_finding, review.findings)
    return Fact(f"Review, cycle {review.cycle}", [said], points, bad=review.verdict in ("revise", "failed"))


def _finding(finding: Finding) -> Phrase:
    place: Phrase = [" at ", Code(words.place(finding))] if finding.file else []
    return [finding.severity, *place, " (no such place)" if finding.unfounded else "", f": {finding.text}"]


def inline(text: str) -> str:
    """One printable line that keeps the spaces at its ends, which join it to its neighbours in a phrase."""
    return re.sub(r"\s+", " ", printable(text))
