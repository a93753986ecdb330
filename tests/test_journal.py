import shutil
from pathlib import Path

import pytest

from ccloop.errors import CcloopError
from ccloop.journal import (
    FORMAT_VERSION,
    JOURNAL_FILE,
    Journal,
    ListRead,
    Notice,
    Reviewed,
    RunStarted,
    Spent,
    Staged,
    TaskEnded,
    TaskStarted,
    Usage,
    Waiting,
    fold,
    next_run_dir,
    read_events,
    run_dirs,
)

STARTED = RunStarted(FORMAT_VERSION, "docs/todo.md", "main", 1, 1, "socket")


@pytest.fixture
def journal(tmp_path):
    journal = Journal(next_run_dir(tmp_path))
    journal.record(STARTED)
    journal.record(ListRead({"a": "First", "b": "Second"}))
    yield journal
    journal.close()


def test_a_format_1_journal_opens_whole():
    """The file stays as it is for good: it stands for what users have stored."""
    folder = Path(__file__).with_name("format-1")
    events = read_events(folder)
    assert len(events) == len((folder / JOURNAL_FILE).read_text().splitlines())
    run = fold(events)
    assert [(task.id, task.state, task.cycles) for task in run.tasks.values()] == [
        ("T1", "landed", 2),
        ("T2", "blocked", 1),
        ("T3", "skipped", 0),
    ]
    assert run.tasks["T3"].skipped_by == "dependency"
    assert next(each for each in events if isinstance(each, Reviewed)).findings[0].text == "not good enough"
    assert (run.state, run.ended.code) == ("finished", "tasks_left")


def test_a_torn_line_never_happened_and_spoils_no_later_one(journal):
    with (journal.dir / JOURNAL_FILE).open("ab") as file:
        file.write('{"event":"notice","text":"é'.encode()[:-1])
    again = Journal(journal.dir)
    again.record(Notice("whole"))
    again.close()
    assert [notice.text for notice in fold(read_events(journal.dir)).notices] == ["whole"]


def test_a_newer_format_is_refused(journal):
    (journal.dir / JOURNAL_FILE).write_text('{"event":"run_started","format":99}\n')
    with pytest.raises(CcloopError, match="Upgrade"):
        read_events(journal.dir)


def test_a_deleted_journal_comes_back_whole(journal):
    shutil.rmtree(journal.dir)
    journal.record(Notice("still here"))
    assert len(read_events(journal.dir)) == 3


def test_records_follow_ids_that_swap(journal):
    journal.record(TaskStarted("a", "attempt", 1, "ccloop/a", "claude"))
    journal.record(TaskEnded("b", "blocked", "why"))
    journal.record(ListRead({"a": "Second", "b": "First"}, renamed={"a": "b", "b": "a"}))
    assert [(task.id, task.state) for task in journal.run.tasks.values()] == [("a", "blocked"), ("b", "working")]


def test_a_wait_outlasts_a_new_reason_but_not_a_new_stage(journal):
    journal.record(Staged("a", "checking", 1, "no place"))
    journal.record(Waiting("a", "usage limit"))
    journal.record(Staged("a", "checking", 1))
    assert journal.run.tasks["a"].waiting.reason == "usage limit"
    journal.record(Staged("a", "working", 2))
    assert journal.run.tasks["a"].waiting is None


def test_unknown_spending_is_not_zero(journal):
    journal.record(Spent("a", "codex", Usage(tokens=5)))
    spent = journal.run.tasks["a"].spent
    assert (spent.tokens, spent.cost_usd, spent.cost_incomplete) == (5, None, True)


def test_runs_are_ordered_by_number_and_a_projects_own_are_left_out(tmp_path):
    names = ["9999-20270101T000000", "10000-20260101T000000"]
    for name in (*names, "mine"):
        (tmp_path / name).mkdir()
        (tmp_path / name / JOURNAL_FILE).touch()
    assert [path.name for path in run_dirs(tmp_path)] == names
