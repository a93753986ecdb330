import pytest

from ccloop import journal as j
from ccloop.views.dashboard import dashboard, time_left
from ccloop.views.lines import log_line
from tests.support.journals import BEGINNING, HOSTILE, night, started


def rows(events, width=80, height=24):
    run = j.fold(events)
    log = [line for event in events if (line := log_line(event, run))]
    return dashboard(run, log, log, ["Ctrl+B d detach"], width, height, BEGINNING + 700)


def busy(workers):
    ids = [f"T{number}" for number in range(workers)]
    begun = [j.TaskStarted(id_, id_, slot, "b", "claude", at=BEGINNING) for slot, id_ in enumerate(ids, 1)]
    return [started(workers=workers), j.ListRead(dict.fromkeys(ids, "漢字" * 60)), *begun]


@pytest.mark.parametrize(("width", "height"), [(1, 1), (20, 4), (40, 6), (80, 11), (70, 50), (80, 22), (300, 90)])
@pytest.mark.parametrize("events", [[], night(HOSTILE, HOSTILE)[:12], night(HOSTILE, HOSTILE), busy(64)])
def test_it_fills_any_terminal_exactly(events, width, height):
    drawn = rows(events, width, height)
    assert len(drawn) == height
    assert all(row.cell_len <= max(width, 2) and row.plain.isprintable() for row in drawn)


def test_what_needs_the_user_comes_first_and_whole():
    reason = "Claude asks whether you trust this folder. Run `ccloop attach`, and answer it in the worker's pane."
    drawn = [row.plain for row in rows([*busy(8), j.Waiting("T3", reason, needs_user=True)])]
    assert " ".join(" ".join(drawn[:2]).split()) == f"NEEDS YOU T3: {reason}"


def test_a_wait_shows_its_reason_and_deadline():
    assert any("until" in row.plain and "claude: usage limit" in row.plain for row in rows(night()[:8]))


def test_what_verify_waits_for_is_said_once():
    delays = [j.Staged(f"T{number}", "checking", 1, "no free place") for number in range(3)]
    drawn = [row.plain.strip() for row in dashboard(j.fold([*busy(8), *delays]), [], [], [], 80, 24, BEGINNING)]
    assert [row for row in drawn if "no free place" in row] == ["3 tasks: no free place"]


def test_waits_never_crowd_out_a_task():
    waits = [j.Waiting(f"T{number}", "claude: usage limit", BEGINNING) for number in range(8)]
    drawn = "\n".join(row.plain for row in rows([*busy(8), *waits], height=12))
    assert all(f"\n T{number} " in drawn for number in range(8))
    assert drawn.count("usage limit") == 1


def test_time_left_comes_from_the_tasks_that_have_ended():
    events = night()
    assert time_left(j.fold(events[:10]), BEGINNING + 240) is None
    asked = j.TaskEnded("T2", "blocked", "the worker asks: Why?", at=BEGINNING + 9)
    assert time_left(j.fold([*events[:6], asked]), BEGINNING + 10) is None
    # T1 took 360 s, and T3 cannot be quicker for there being two workers.
    assert time_left(j.fold(events[:17]), BEGINNING + 360) == 360


def test_beside_a_worker_at_80_by_24_the_log_gives_way_to_what_needs_the_user():
    reason = "Claude asks whether you trust this folder. Run `ccloop attach`, and answer it in the worker's pane."
    drawn = " ".join(row.plain for row in rows([*busy(1), j.Waiting("T0", reason, needs_user=True)], height=10)[:3])
    assert reason in " ".join(drawn.split())
    ends = [j.TaskEnded(f"T{number}", "blocked", "the worker asks: Why?") for number in range(2)]
    assert sum("BLOCKED" in row.plain for row in rows([*busy(3), *ends], height=10)) == 2


def test_a_wide_terminal_shows_derived_ids_whole():
    id_ = "add-smallest-helper-df757"
    events = [started(), j.ListRead({id_: "Add a helper"}), j.TaskStarted(id_, "a", 1, "b", "claude")]
    assert not any("…" in row.plain for row in rows(events, width=120))
