"""The dashboard: a run, laid out to fill a terminal of any size."""

import io
from collections.abc import Sequence

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from ccloop.journal import Run, TaskRecord
from ccloop.views import words
from ccloop.views.lines import Line
from ccloop.views.terminal import colour_allowed

_TONES = {"plain": "", "good": "green", "bad": "red", "urgent": "bold yellow"}
_STATES = {"running": "green", "finished": "green", "paused": "yellow", "waiting": "yellow", "stopped": "red"}
_STAGES = {"working": "cyan", "checking": "magenta", "landing": "green", "waiting": "yellow"}
# Blocked tasks wait for the user, so in a small pane they take rows from the log.
_BLOCKED_ROWS = 3


def dashboard(
    run: Run, verdicts: Sequence[Line], log: Sequence[Line], hints: Sequence[str], width: int, height: int, now: float
) -> list[Text]:
    """Exactly `height` rows. Room goes first to what needs the user, then to the active tasks."""
    inner = max(1, width - 2)
    heading = [_header(run, inner, now), _progress(run, inner, now)]
    active = _active(run, inner, now)
    room = height - len(heading) - 1
    needs = _capped(_needs(run, inner), max(1, height // 4, room - len(active)))
    room -= len(needs)
    active = _capped(active, room)
    room -= len(active)
    blocked = [task for task in run.tasks.values() if task.state == "blocked"][-height:]
    needs += _capped([*map(_blocked, reversed(blocked))], min(room, max(_BLOCKED_ROWS, room // 4)))
    room = height - len(needs) - len(heading) - len(active) - 1
    gaps = 3 if room >= 10 else 0
    room -= gaps
    judged = _section("Verdicts", verdicts, min(max(room // 2, 2), 9, room), inner)
    logged = _section("Log", log, room - len(judged), inner)
    rows = needs + heading
    for block in (active, judged, logged):
        rows += [Text(), *block] if block and gaps else block
    rows += [Text()] * (height - len(rows) - 1) + [_footer(hints, inner)]
    return [Text(" ") + _fitted(row, inner) for row in rows[:height]]


def painted(rows: Sequence[Text]) -> list[str]:
    colours = colour_allowed()
    console = Console(file=io.StringIO(), force_terminal=True, color_system="standard" if colours else None)
    with console.capture() as capture:
        console.print(Text("\n").join(rows), soft_wrap=True, end="")
    return capture.get().split("\n")


def time_left(run: Run, now: float) -> float | None:
    """From the mean time of the tasks that have ended; None before the first."""
    tasks = run.tasks.values()
    # One that stopped at a question, before any check, says little of how long a task takes.
    ended = [task for task in tasks if task.state == "landed" or (task.state == "blocked" and task.cycles)]
    took = [task.ended_at - task.started_at for task in ended if task.ended_at and task.started_at]
    if not (took and run.started and run.state == "running"):
        return None
    mean = sum(took) / len(took)
    each = [mean for task in tasks if task.state == "open"]
    # A task that is overdue is likely to need longer, the longer it has taken.
    so_far = [now - (task.started_at or now) for task in tasks if task.state in ("working", "checking")]
    each += [max(mean - seconds, seconds / 4) for seconds in so_far]
    return max(sum(each) / run.started.workers, *each) if each else None


def _needs(run: Run, width: int) -> list[Text]:
    label = " NEEDS YOU "
    rows = []
    needs = words.needs(run)
    for need in needs:
        # One need may take several rows; of several, each gets its own.
        text = words.brief(need, 600)
        parts = _wrapped(text, max(8, width - len(label) - 1)) if len(needs) == 1 else [text]
        for number, part in enumerate(parts):
            lead = " " * len(label) if number else Text(label, "bold black on yellow")
            rows.append(Text.assemble(lead, " ", (part, "bold yellow")))
    if run.paused and not run.paused.needs_user:
        rows.append(Text(f"Paused: {words.brief(words.wait(run.paused))}", "yellow"))
    return rows


def _wrapped(text: str, width: int) -> list[str]:
    rows = [""]
    for word in text.split():
        for piece in chop_cells(word, width):
            if rows[-1] and cell_len(f"{rows[-1]} {piece}") > width:
                rows.append("")
            rows[-1] = f"{rows[-1]} {piece}".lstrip()
    return rows


def _header(run: Run, width: int, now: float) -> Text:
    if run.started is None:
        return Text("starting", "bold")
    left = Text.assemble(
        (run.state, f"bold {_STATES[run.state]}"), "  ", words.brief(f"{run.started.todo} → {run.started.branch}")
    )
    took = words.duration((run.ended.at if run.ended else now) - run.started.at)
    spent = words.spending(run.spent) if run.spent.cost_usd is None else words.cost(run.spent)
    return _spread(left, Text.assemble(took, ("  ·  cost ", "dim"), spent), width)


def _progress(run: Run, width: int, now: float) -> Text:
    states, total = words.tally(run), len(run.tasks)
    label = Text(f"{states['landed']}/{total} landed", "bold")
    for state, style in (("blocked", "not bold red"), ("skipped", "not bold")):
        if states[state]:
            label.append(f", {states[state]} {state}", style)
    if (left := time_left(run, now)) is not None:
        rough = words.duration(max(left, 1)) if left < 59 or left >= 3570 else f"{round(left / 60)}m"
        label.append(f", about {rough} left", "not bold")
    length = max(5, width - label.cell_len - 2)
    bar, so_far = Text(), 0
    for count, mark, style in (
        (states["landed"], "━", "green"),
        (states["blocked"] + states["skipped"], "╍", "red"),
    ):
        so_far += count
        bar.append(mark * (length * so_far // max(total, 1) - len(bar)), style)
    bar.append("─" * (length - len(bar)), "dim")
    return Text.assemble(bar, "  ", label)


def _active(run: Run, width: int, now: float) -> list[Text]:
    tasks = sorted((task for task in run.pending if task.state != "open"), key=lambda task: task.slot)
    ids = min(_id_room(width), max((cell_len(task.id) for task in tasks), default=0))
    agents = min(16, width // 4, max((cell_len(task.agent) for task in tasks), default=0))
    rows = []
    for task in tasks:
        stage = "waiting" if task.waiting else task.stage or ""
        left = Text.assemble(_fitted(Text(words.brief(task.id), "bold"), ids, pad=True), "  ", words.brief(task.title))
        right = Text.assemble(
            (f"{stage:<8}", _STAGES.get(stage, "")),
            (f"  cycle {task.cycle}  ", "yellow" if task.cycle > 1 else "dim"),
            _fitted(Text(words.brief(task.agent)), agents, pad=True),
            f" {words.duration(now - (task.started_at or now)):>7}",
        )
        rows += [_spread(left, right, width)] if width - right.cell_len >= 20 else [left, right]
    # One usage limit holds many tasks, and is said once.
    waits: dict[str, list[str]] = {}
    for task in tasks:
        if task.waiting and not task.waiting.needs_user:
            until = f" until {words.clock(task.waiting.until)}" if task.waiting.until else ""
            waits.setdefault(f"{until}: {task.waiting.reason}", []).append(task.id)
    for wait, names in waits.items():
        who = f"{names[0]} waits" if len(names) == 1 else f"{len(names)} tasks wait"
        rows.append(Text(words.brief(who + wait), "yellow"))
    delays: dict[str, list[str]] = {}
    for task in tasks:
        if task.stage == "checking" and task.reason:
            delays.setdefault(task.reason, []).append(task.id)
    for delay, names in delays.items():
        who = names[0] if len(names) == 1 else f"{len(names)} tasks"
        rows.append(Text(words.brief(f"{who}: {delay}"), "dim"))
    return rows


def _id_room(width: int) -> int:
    """Commands take an id whole, so it is cut only where it would crowd out the rest."""
    return max(16, width // 4 if width >= 100 else 0)


def _blocked(task: TaskRecord) -> Text:
    label = Text(" BLOCKED ", "bold black on red")
    return Text.assemble(label, " ", (words.brief(task.id), "bold"), " ", words.brief(task.reason))


def _section(title: str, lines: Sequence[Line], room: int, width: int) -> list[Text]:
    """The latest lines that fit, under a title if there is room for one."""
    if room < 1 or not lines:
        return []
    heading = [Text(f"{title} ".ljust(width, "─"), "dim")] if room > 1 else []
    shown = lines[-(room - len(heading)) :]
    return heading + [
        Text.assemble(
            (line.time, "dim"),
            " ",
            _fitted(Text(line.task, "bold"), _id_room(width)) + " " if line.task else "",
            (line.text, _TONES[line.tone]),
        )
        for line in shown
    ]


def _footer(hints: Sequence[str], width: int) -> Text:
    while len(hints) > 1 and cell_len(" · ".join(hints)) > width:
        hints = hints[:-1]
    return Text(" · ".join(hints), "dim")


def _capped(rows: list[Text], room: int) -> list[Text]:
    if len(rows) <= room or room < 2:
        return rows[: max(room, 0)]
    return [*rows[: room - 1], Text("… more in `ccloop status`", "dim")]


def _spread(left: Text, right: Text, width: int) -> Text:
    return Text.assemble(_fitted(left, max(8, width - right.cell_len - 2), pad=True), "  ", right)


def _fitted(text: Text, width: int, pad: bool = False) -> Text:
    text.truncate(max(width, 1), overflow="ellipsis", pad=pad)
    return text
