"""The dashboard, read from a real terminal that is attached to a real run."""

import re

import psutil
import pytest

from tests.support.journals import HOSTILE
from tests.support.repo import SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.screen import Screen, run_tmux

HELD = f'until [ -e "$OUT/$CCLOOP_TASK_ID" ]; do sleep 0.1; done; {WRITE_AND_SIGNAL}'
IDLE = "exec sleep 600"


def tasks(count):
    return "".join(f"- [ ] T{number} Write part {number}\n" for number in range(1, count + 1))


def release(repo, task):
    (repo.outside / task).touch()


def manager_pane(repo, *options):
    return run_tmux(repo, "capture-pane", "-p", *options, "-t", "%0")


def test_one_worker_at_80_by_24_from_start_to_summary(repo):
    repo.project(tasks(2), HELD)
    screen = Screen(repo, "start")
    screen.showing("0/2 landed", "ccloop manager", "Ctrl+B d to detach", "cost unknown")
    screen.once(re.compile(r"T1 +Write part 1 +working +cycle 1 +scripted-worker +\d+s").search, "the task's row")

    release(repo, "T1")
    screen.showing("T1 scripted-reviewer approved", "T1 landed as", " left", "T2  Write part 2")
    wait_for(lambda: "1/2 landed" in screen.text().splitlines()[-1], "the status line")

    release(repo, "T2")
    wait_for(lambda: "Done: 2 of 2 tasks landed" in screen.tmux("capture-pane", "-p", "-S", "-"), "the summary")


def test_eight_workers_fit_in_80_by_24(repo):
    repo.project(tasks(10), IDLE, workers=8)
    screen = Screen(repo, "start")
    screen.showing("Ctrl+B n next worker", "Ctrl+B d to detach", "0/10 landed", "Log")
    active = re.compile(r"^ (T\d) +Write part \d +working +cycle 1", re.MULTILINE)
    wait_for(lambda: active.findall(screen.text()) == [f"T{number}" for number in range(1, 9)], "eight rows")

    # A task is "working" before its worker has a window.
    wait_for(lambda: len(run_tmux(repo, "list-windows").splitlines()) == 9, "the workers' windows")
    screen.press("C-b", "n")
    wait_for(lambda: re.search(r"^─+ T\d.* Write part \d", screen.text()), "a worker's window, titled with its task")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(repo, no_color):
    repo.env["NO_COLOR"] = no_color
    repo.project(tasks(1), IDLE)
    screen = Screen(repo, "start")
    screen.showing("working", "to detach")
    assert ("\x1b[" in manager_pane(repo, "-e")) != bool(no_color)
    assert ("colour" in run_tmux(repo, "show", "-gv", "status-style")) != bool(no_color)


@pytest.mark.parametrize("leaving", ["detach", "close the terminal"])
def test_nothing_is_drawn_while_nobody_is_attached(repo, leaving):
    repo.project(tasks(4), HELD)
    repo.ccloop("start", "--detach")
    manager = psutil.Process(repo.status()["manager_pid"])

    def land(task, next_task):
        release(repo, task)
        wait_for(lambda: repo.tasks()[next_task]["stage"] == "working", f"{next_task} to begin")

    land("T1", "T2")
    assert manager_pane(repo).strip() == ""

    screen = Screen(repo, "attach")
    screen.showing("1/4 landed", "T1 landed as", "T2  Write part 2")
    screen.press("C-b", "d") if leaving == "detach" else screen.close()
    wait_for(lambda: not run_tmux(repo, "list-clients") and not manager.children(), "the client to leave")

    land("T2", "T3")
    # tmux's word of the leaving may come late, but a landing makes the manager ask.
    wait_for(lambda: not manager.children(), "the manager to have tmux's answer")
    land("T3", "T4")
    assert "T3 landed" not in manager_pane(repo)
    assert "3/4" not in run_tmux(repo, "show", "-gv", "status-left")
    Screen(repo, "attach").showing("3/4 landed", "T3 landed as")


def test_hostile_and_wide_titles_stay_text_and_keep_the_columns(repo):
    titles = [HOSTILE, "#[fg=red] #(touch pwned) [red]x[/red] %H", "日本語の課題を書く" * 9, "Plain 🎉 é"]
    repo.project("".join(f"- [ ] T{number} {title}\n" for number, title in enumerate(titles, 1)), IDLE, workers=4)
    screen = Screen(repo, "start")
    seen = screen.once(lambda seen: seen.count("working") == 4, "four rows")
    rows = [row for row in seen.splitlines() if "working" in row]
    assert "<script>document.title=" in rows[0]
    assert "#[fg=red] #(touch pwned) [red" in rows[1]
    columns = {sum(2 if ord(each) > 0x3000 else 1 for each in row.partition("working")[0]) for row in rows}
    assert len(columns) == 1
    assert run_tmux(repo, "display-message", "-p", "-t", "%0", "#{pane_title}").strip() != "run"
    assert not list(repo.root.parent.rglob("pwned"))


def test_the_hints_use_the_users_own_keys(repo):
    (repo.home / ".tmux.conf").write_text("set -g prefix C-a\nunbind d\nbind % detach-client\nset -g status off\n")
    repo.project(tasks(1), IDLE)
    screen = Screen(repo, "start")
    screen.showing("Ctrl+A % to detach", "Ctrl+A % detach")
    screen.press("C-a", "%")
    screen.showing("ccloop is running")


def test_what_needs_the_user_is_at_the_top_and_in_the_status_line(repo):
    repo.project(tasks(1), f'echo mine > "$OUT/../repo/T1.txt"; {WRITE_AND_SIGNAL}')
    screen = Screen(repo, "start")
    screen.showing("landed, NEEDS YOU")
    screen.once(
        lambda seen: (rows := seen.splitlines())[1].startswith("  NEEDS YOU  T1") and "T1.txt" in "".join(rows[1:3]),
        "the need at the top",
    )


def test_the_status_line_comes_back_at_the_next_event_after_tmux_was_killed(repo):
    repo.project(tasks(2), f'echo >> "$OUT/launches"; {HELD}')
    repo.spawn("start", "--foreground")
    launches = repo.outside / "launches"
    wait_for(lambda: launches.exists() and launches.read_text(), "the worker to be started")
    run_tmux(repo, "kill-server")
    wait_for(lambda: len(launches.read_text()) > 1, "the worker to be started again")
    screen = Screen(repo, "attach")
    release(repo, "T1")
    wait_for(lambda: "1/2 landed" in screen.text().splitlines()[-1], "the status line")


def test_a_blocked_task_and_a_resize(repo):
    ask = f'if [ $CCLOOP_TASK_ID = T1 ]; then echo "Which port?" > work/blocked.md; {SIGNAL}; else {IDLE}; fi'
    repo.project(tasks(2), ask, workers=2)
    screen = Screen(repo, "start")
    screen.showing("1 blocked", "BLOCKED  T1", "Which port?")
    screen.tmux("resize-window", "-x", "120", "-y", "40")
    wait_for(lambda: (rows := screen.text().splitlines())[-2].startswith(" Ctrl+B d") and len(rows[2]) == 119)


def test_watch_follows_a_run_from_another_terminal_to_its_end(repo):
    repo.project(tasks(2), HELD)
    repo.ccloop("start", "--detach")
    screen = Screen(repo, "status", "--watch")
    screen.showing("0/2 landed", "T1  Write part 1", "Ctrl+C leave")
    release(repo, "T1")
    screen.showing("1/2 landed", "T1 landed as")
    psutil.Process(repo.status()["manager_pid"]).kill()
    wait_for(lambda: "Stopped (crashed)" in screen.tmux("capture-pane", "-p", "-S", "-"), "the end")


def test_attaching_to_a_foreground_run_shows_the_dashboard(repo):
    repo.project(tasks(3), HELD)
    repo.spawn("start", "--foreground")
    wait_for(lambda: "T1 started" in repo.log)
    screen = Screen(repo, "attach")
    screen.showing("ccloop manager", "T1  Write part 1", "Ctrl+B d detach", "Ctrl+B d to detach")
    release(repo, "T1")
    screen.showing("T1 landed as")
