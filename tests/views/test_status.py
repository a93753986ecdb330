import json
import sys

from ccloop import journal as j
from ccloop.system.lock import manager_lock
from ccloop.system.project import require_project
from ccloop.views.summary import summary
from tests.support.journals import BEGINNING, HOSTILE, night, started, write_run
from tests.support.repo import WRITE_AND_SIGNAL, wait_for
from tests.support.screen import Screen

TWO = "- [ ] T1 One\n- [ ] T2 Two\n"


def finished(repo, todo=TWO, **options):
    repo.project(todo, **options)
    repo.ccloop("start", "--foreground", expect=None)


def test_before_any_run(repo):
    status = repo.status()
    assert [status[key] for key in ("state", "stop_reason", "manager_pid", "tmux_socket")] == ["none", None, None, None]
    assert status["tasks"] == []
    assert "ccloop start" in repo.ccloop("status").stdout
    assert "ccloop start" in repo.ccloop("status", "--watch").stdout
    assert not (repo.root / ".git/ccloop").exists()


def test_a_stopped_run(repo):
    repo.commit()
    repo.git("branch", "ccloop/T2")
    write_run(repo.root, night())
    status = repo.status()
    assert (status["state"], status["stop_reason"], status["manager_pid"]) == ("stopped", "max_tasks", None)
    fields = ("id", "state", "cycles", "branch", "commit")
    assert [tuple(task[key] for key in fields) for task in status["tasks"]] == [
        ("T1", "landed", 2, None, "1234567890" * 4),
        ("T2", "blocked", 1, "ccloop/T2", None),
        ("T3", "open", 0, None, None),
    ]
    assert [task["usage"]["cost_usd"] for task in status["tasks"]] == [1.25, None, None]
    assert "cost at least $1.25" in repo.ccloop("status").stdout


def test_a_wait_has_its_reason_and_deadline_while_the_manager_lives_and_no_longer(repo):
    write_run(repo.root, [*night()[:7], j.Waiting("T1", "a dialog is open", BEGINNING + 900, needs_user=True)])
    with manager_lock(require_project(repo.root)):
        status, text = repo.status(), repo.ccloop("status").stdout
    assert (status["state"], status["manager_pid"], status["until"]) == ("waiting", 1, BEGINNING + 300)
    assert status["needs_user"]
    assert status["tasks"][1]["reason"].startswith("claude: usage limit (until ")
    assert "Needs you: T1: a dialog is open" in text

    status = repo.status()
    assert (status["state"], status["stop_reason"], status["manager_pid"]) == ("stopped", "crashed", None)
    assert (status["command"], status["needs_user"]) == ("ccloop start", False)
    assert {task["state"] for task in status["tasks"]} == {"open"}


def test_the_todo_outranks_the_journal(repo):
    finished(repo)
    assert repo.status()["stop_reason"] is None
    repo.write("docs/todo.md", "- [x] T1 One\n- [ ] T2 Two\n")
    assert [task["state"] for task in repo.status()["tasks"]] == ["landed", "open"]
    assert repo.status()["stop_reason"] == "tasks_left"

    repo.write("docs/todo.md", "- [ ] T1 Another list's first task\n")
    assert [task["state"] for task in repo.status()["tasks"]] == ["landed", "landed"]


def test_a_blocked_task_that_the_user_did_by_hand(repo):
    finished(repo, "- [ ] T1 One\n", verify="test ! -e T1.txt", review_cycles=1)
    assert repo.tasks()["T1"]["state"] == "blocked"
    repo.write("docs/todo.md", "- [x] T1 One\n")
    assert repo.tasks()["T1"]["reason"] == "ticked by hand in docs/todo.md"


def test_git_outranks_the_journal(repo):
    finished(repo)
    repo.git("commit", "--amend", "--no-edit", "--date=2020-01-01T00:00:00")
    assert repo.tasks()["T2"]["commit"] == repo.git("rev-parse", "HEAD")
    repo.git("reset", "--hard", "HEAD^")
    assert (repo.tasks()["T2"]["state"], repo.tasks()["T2"]["commit"]) == ("open", None)
    assert repo.tasks()["T1"]["commit"] == repo.git("rev-parse", "HEAD")


def test_a_landing_that_a_crash_kept_out_of_the_journal(repo):
    finished(repo, "- [ ] T1 One\n")
    (journal,) = repo.root.glob("logs/runs/*/events.jsonl")
    journal.write_text(journal.read_text().partition('{"event":"task_ended"')[0] + '{"event":"task_en')
    task = repo.tasks()["T1"]
    assert (task["state"], task["commit"]) == ("landed", repo.git("rev-parse", "HEAD"))
    assert repo.status()["stop_reason"] == "crashed"
    repo.ccloop("start", "--foreground")
    assert (repo.status()["state"], repo.landed()) == ("finished", ["T1"])


def test_status_imports_nothing_slow(repo):
    finished(repo)
    repo.commit("The user goes on working")
    listing = repo.run(sys.executable, "-X", "importtime", "-m", "ccloop", "status").stderr
    imported = {line.rpartition("|")[2].strip() for line in listing.splitlines()}
    assert "ccloop.views.current" in imported
    assert not imported & {"rich", "git", "asyncio", "markdown_it", "libtmux", "watchdog", "psutil"}


def test_watch_into_a_pipe_gives_the_status_at_each_change(repo):
    repo.project(TWO, f'until [ -e "$OUT/go" ]; do sleep 0.05; done; {WRITE_AND_SIGNAL}')
    repo.ccloop("start", "--detach")
    watcher = repo.spawn("status", "--watch", "--json")
    wait_for(lambda: "\n" in repo.log)
    (repo.outside / "go").touch()
    assert watcher.wait(60) == 0
    states = [json.loads(line)["state"] for line in repo.log.splitlines()]
    assert (states[0], states[-1], states.count("finished")) == ("running", "finished", 1)


def test_the_summary_of_a_stop():
    text = summary(j.fold(night(text=HOSTILE)))
    assert text.startswith("Stopped (max_tasks): --max-tasks 2 was reached.\n1 of 3 tasks landed, 1 blocked, 1 open.")
    assert "Time 10m 00s, cost at least $1.25" in text
    assert "verify failed: <script>" in text
    assert "Its work is on ccloop/T2." in text
    assert "T3  Document the API" in text
    assert text.endswith("To go on: ccloop start")
    assert "\x1b" not in text


def test_the_summary_is_bounded_and_keeps_what_needs_the_user():
    tasks = {f"T{number}": "x" * 5000 for number in range(10_000)}
    notices = [j.Notice("The push failed.", needs_user=True), *(j.Notice(f"remark {number}") for number in range(50))]
    text = summary(j.fold([started(todo="my plan.md"), j.ListRead(tasks), *notices, j.RunEnded("stopped")]))
    assert len(text) < 2000
    assert "and 9,990 more" in text
    assert "The push failed." in text
    assert "cost unknown" in text
    assert text.endswith("To go on: ccloop start 'my plan.md'")


def test_a_run_of_one_task_does_not_pass_for_the_whole_list(repo):
    repo.project(f"{TWO}- [ ] T3 By hand\n  run: no\n")
    repo.ccloop("start", "--foreground", "--only", "T1")
    assert "docs/todo.md has 1 other open task, for `ccloop start`." in repo.ccloop("status").stdout
    repo.ccloop("start", "--foreground")
    assert "other open" not in repo.ccloop("status").stdout


def test_status_keeps_the_notices_of_a_run_that_is_over(repo):
    write_run(repo.root, [*night()[:-1], j.Notice("The push failed.", needs_user=True), night()[-1]])
    assert "The push failed." in repo.ccloop("status").stdout


def test_a_branch_is_named_only_while_it_exists(repo):
    finished(repo, "- [ ] T1 One\n", verify="test ! -e T1.txt", review_cycles=1)
    repo.git("pack-refs", "--all")
    assert "Its work is on ccloop/T1." in repo.ccloop("status").stdout
    repo.ccloop("clean", "--yes", "--force")
    assert repo.tasks()["T1"]["branch"] is None


def test_on_a_terminal_a_task_takes_one_row_and_its_reason_is_wrapped_at_words(repo):
    reason = "the test of the welcome mail could not reach the mail server, which the settings do not name"
    write_run(repo.root, night("Add a login page that " + "really " * 20, reason))
    screen = Screen(repo, "status", height=40)
    wait_for(lambda: "To go on" in screen.tmux("capture-pane", "-p", "-S", "-"))
    rows = screen.tmux("capture-pane", "-p", "-S", "-").splitlines()
    assert [row for row in rows if row.startswith("landed") and row.endswith("…  (1234567)")]
    assert reason in " ".join(row.strip() for row in rows if row.startswith(" " * 10))
    assert any("`ccloop retry" in row or "retry ID`" in row for row in rows)
