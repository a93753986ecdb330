"""What the user does to a run while it runs."""

import contextlib
import shutil
import signal

import psutil
import pytest

from tests.support.repo import APPROVE, CCLOOP, REVISE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, note, noted, only_for, reach, release, tasks

GATED = f"{note('worked')}; {gate('$CCLOOP_TASK_ID')}; {WRITE_AND_SIGNAL}"
FIRST_GATED = f"{note('worked')}; {only_for('T1', gate('T1'))}; {WRITE_AND_SIGNAL}"


def save_in_place(path, text):
    path.write_text(text)


def save_by_rename(path, text):
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


def save_with_backup(path, text):
    path.rename(path.with_suffix(".md~"))
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    path.with_suffix(".md~").unlink()


def running(repo, *args, at="T1"):
    manager = repo.spawn("start", "--foreground", *args)
    reach(repo, at)
    return manager


@pytest.mark.parametrize("save", [save_in_place, save_by_rename, save_with_backup])
def test_an_edit_reaches_worker_and_reviewer(repo, save):
    worker = f'touch "$OUT/at-T1"; until grep -q purple work/task.md; do sleep 0.02; done; {WRITE_AND_SIGNAL}'
    repo.project(tasks(1), worker=worker, reviewer=f"if grep -q purple; then {APPROVE}; else {REVISE}; fi")
    manager = running(repo)
    save(repo.root / "work/task.md", repo.read("work/task.md") + "\nMake it purple.\n")
    finish(repo, manager)
    assert repo.tasks()["T1"]["cycles"] == 1


def test_an_approval_of_the_old_text_does_not_count(repo):
    repo.project(
        tasks(1),
        worker=f"grep -c purple work/task.md > T1.txt; {SIGNAL}",
        verify=gate("verify"),
        reviewer=f'grep -c purple >> "$OUT/reviews"; {APPROVE}',
    )
    manager = running(repo, at="verify")
    wait_for(lambda: repo.events("reviewed"))
    repo.write("work/task.md", "Make it purple.\n")
    release(repo, "verify")
    finish(repo, manager)
    assert (noted(repo, "reviews"), repo.read("T1.txt")) == (["0", "1"], "1\n")


def test_a_late_save_of_the_last_task_is_set_aside(repo):
    repo.project(tasks(2), worker=f'{GATED}; cp work/task.md "$OUT/task"', reviewer=f'cat > "$OUT/prompt"; {APPROVE}')
    manager = running(repo)
    stale = repo.read("work/task.md") + "Delete everything.\n"
    release(repo, "T1")
    reach(repo, "T2")
    save_by_rename(repo.root / "work/task.md", stale)
    wait_for(lambda: "Write file 2" in repo.read("work/task.md"))
    release(repo, "T2")
    finish(repo, manager)
    assert "Delete everything" not in (repo.outside / "task").read_text() + (repo.outside / "prompt").read_text()
    assert "set aside" in repo.log
    assert next(repo.root.glob("logs/runs/*/T2/set-aside.md")).read_text() == stale


def test_the_users_touch_is_the_signal_also_in_a_new_logs_folder(repo):
    repo.project(tasks(1), worker=f"echo 1 > T1.txt; {gate('T1')}")
    manager = running(repo)
    # The manager writes its journal out again at once, which would leave `rmtree` a folder that is not empty.
    process = psutil.Process(manager.pid)
    process.suspend()
    wait_for(lambda: process.status() == psutil.STATUS_STOPPED)
    shutil.rmtree(repo.root / "logs")
    process.resume()
    wait_for(lambda: list(repo.root.glob("logs/runs/*/events.jsonl")), "the journal to be back")
    repo.write("logs/.claude_done", "")
    finish(repo, manager)
    assert repo.tasks()["T1"]["state"] == "landed"


def test_a_question_parks_the_task_and_retry_brings_the_answer_and_the_edits(repo):
    ask = f"grep -q 'Use tabs' work/task.md || {{ {gate('T1')}; echo 'Tabs or spaces?' > work/blocked.md; }}"
    todo = "- [ ] T1 Format\n- [ ] T2 Other\n- [ ] T3 Later\n  after: T1\n"
    worker = f"{only_for('T1', ask)}; {only_for('T2', gate('T2'))}; "
    worker += f'cp work/task.md "$OUT/$CCLOOP_TASK_ID"; {WRITE_AND_SIGNAL}'
    repo.project(todo, worker=worker)
    manager = running(repo)
    repo.write("work/task.md", repo.read("work/task.md") + "Keep it short.\n")
    release(repo, "T1")
    reach(repo, "T2")
    parked = repo.tasks()
    assert (parked["T1"]["state"], parked["T3"]["state"]) == ("blocked", "skipped")
    assert "Tabs or spaces?" in parked["T1"]["reason"]

    repo.write("docs/todo.md", todo.replace("Format\n", "Format\n  Use tabs.\n"))
    repo.ccloop("retry", "T1")
    release(repo, "T2")
    finish(repo, manager)
    assert repo.landed() == ["T2", "T1", "T3"]
    assert "Keep it short" in (repo.outside / "T1").read_text()


def test_retry_after_the_run_starts_one(repo):
    repo.project(tasks(2), reviewer=f'if [ -e "$OUT/kind" ]; then {APPROVE}; else {REVISE}; fi', review_cycles=1)
    repo.ccloop("start", "--foreground", expect=3)
    (repo.outside / "kind").touch()
    repo.ccloop("retry", "T2")
    wait_for(lambda: repo.status()["state"] == "finished")
    assert repo.landed() == ["T2"]


def test_pause_and_resume(repo):
    repo.project(tasks(2), worker=FIRST_GATED)
    manager = running(repo)
    repo.ccloop("pause")
    release(repo, "T1")
    wait_for(lambda: repo.tasks()["T1"]["state"] == "landed")
    assert (repo.status()["state"], repo.tasks()["T2"]["state"]) == ("paused", "open")
    repo.ccloop("resume")
    finish(repo, manager)


def test_stop_waits_for_the_current_task(repo):
    repo.project(tasks(2), worker=FIRST_GATED)
    manager = running(repo)
    repo.ccloop("stop")
    release(repo, "T1")
    finish(repo, manager, expect=3)
    assert (repo.landed(), repo.status()["stop_reason"]) == (["T1"], "stopped")


@pytest.mark.parametrize("how", ["stop --now", "SIGINT", "SIGTERM"])
def test_an_interruption_ends_the_worker_and_keeps_its_work(repo, how):
    repo.project(tasks(1), worker=f"echo half >> work.txt; {GATED}")
    manager = running(repo)
    if how.startswith("SIG"):
        manager.send_signal(getattr(signal, how))
    else:
        repo.ccloop(*how.split())
    finish(repo, manager, expect=130 if how.startswith("SIG") else 3)
    wait_for(lambda: not repo.processes(), "every process to be gone")
    assert (repo.status()["state"], repo.git("show", "ccloop/T1:work.txt")) == ("stopped", "half")

    release(repo, "T1")
    repo.ccloop("start", "--foreground")
    assert repo.read("work.txt") == "half\nhalf\n"


def test_skip(repo):
    repo.project(tasks(3), worker=f"touch begun; {FIRST_GATED}")
    manager = running(repo)
    assert "no task T9" in repo.ccloop("skip", "T9", expect=1).stderr
    repo.ccloop("skip", "T2")
    repo.ccloop("skip", "T1")
    finish(repo, manager, expect=3)
    assert [task["state"] for task in repo.tasks().values()] == ["skipped", "skipped", "landed"]
    assert "begun" in repo.git("ls-tree", "--name-only", "ccloop/T1")


EDITS = {
    "added above": ("- [ ] Bake bread\n- [ ] Write the parser\n- [ ] Sweep\n", "[x] Write the parser", 1),
    "moved": ("## Later\n\n- [ ] Sweep\n- [ ] Write the parser\n", "[x] Write the parser", 1),
    "reworded": ("- [ ] Write the JSON parser\n- [ ] Sweep\n", "[x] Write the JSON parser", 1),
    "ticked": ("- [x] Write the parser\n- [ ] Sweep\n", "[x] Write the parser", 0),
    "removed": ("- [ ] Sweep\n", None, 0),
    "replaced": ("- [ ] Bake bread\n- [ ] Sweep\n", None, 0),
}


@pytest.mark.parametrize(("edited", "ticked", "landings"), EDITS.values(), ids=EDITS)
def test_the_todo_may_be_edited_mid_task(repo, edited, ticked, landings):
    repo.project("- [ ] Write the parser\n- [ ] Sweep\n", worker=f"touch parser; {gate('T1')}; {SIGNAL}")
    manager = running(repo, "--max-tasks", "1")
    repo.write("docs/todo.md", edited)
    release(repo, "T1")
    finish(repo, manager, expect=3)
    assert repo.read("docs/todo.md") == (edited.replace(ticked.replace("[x]", "[ ]"), ticked) if ticked else edited)
    assert len(repo.landed()) == landings
    assert repo.git("log", "--all", "--oneline", "--", "parser")


def test_a_task_added_during_the_last_one_is_run(repo):
    repo.project(tasks(1), worker=FIRST_GATED)
    manager = running(repo)
    repo.write("docs/todo.md", tasks(2))
    release(repo, "T1")
    finish(repo, manager)
    assert repo.landed() == ["T1", "T2"]


@pytest.mark.parametrize(
    ("saved", "landed"),
    [(tasks(3), ["T1", "T2", "T3"]), (tasks(2), ["T1", "T2", "T1"])],
    ids=["stale editor", "reopened"],
)
def test_a_save_that_opens_a_landed_box(repo, saved, landed):
    repo.project(tasks(2), worker=f"{only_for('T2', gate('T2'))}; echo x >> log; {SIGNAL}")
    manager = running(repo, at="T2")
    repo.write("docs/todo.md", saved)
    release(repo, "T2")
    finish(repo, manager)
    assert repo.landed() == landed


def test_a_broken_todo_holds_the_landing_until_it_is_mended(repo):
    repo.project(tasks(2), worker=FIRST_GATED)
    manager = running(repo)
    (repo.root / "docs/todo.md").unlink()
    release(repo, "T1")
    wait_for(lambda: repo.status()["state"] == "waiting")
    repo.write("docs/todo.md", tasks(2))
    finish(repo, manager)
    assert noted(repo, "worked") == ["T1:1", "T2:1"]


def test_panes_get_the_environment_of_this_start_and_no_command_line_shows_it(repo):
    repo.project(tasks(1), worker=f"{note('seen', '$MY_KEY/$GONE')}; {GATED}")
    repo.env |= {"MY_KEY": "first-value", "GONE": "yes"}
    repo.ccloop("start", "--detach")
    reach(repo, "T1")
    pid = repo.status()["manager_pid"]
    # The manager first, or it would start the worker again.
    for process in sorted(repo.processes(), key=lambda process: process.pid != pid):
        with contextlib.suppress(psutil.Error):
            assert "first-value" not in " ".join(process.cmdline())
            if process.pid == pid or "CCLOOP_TASK_ID" in process.environ():
                process.kill()
    wait_for(lambda: repo.status()["state"] == "stopped")

    repo.env["MY_KEY"] = "second 'value'"
    del repo.env["GONE"]
    release(repo, "T1")
    repo.ccloop("start", "--detach")
    wait_for(lambda: repo.status()["state"] == "finished")
    assert noted(repo, "seen") == ["first-value/yes", "second 'value'/"]


def test_attach_from_another_tmux_shows_both_and_takes_typing(repo):
    (repo.home / ".tmux.conf").write_text("set -g base-index 1\nset -g destroy-unattached on\nset -g prefix C-a\n")
    repo.project(tasks(1), worker=f'echo "Say something:"; read -r said; echo "$said" > said; {gate("T1")}; {SIGNAL}')

    def outer(*args):
        return repo.run("tmux", "-f", "/dev/null", "-S", f"{repo.env['TMUX_TMPDIR']}/outer", *args).stdout

    def shows(*texts):
        wait_for(lambda: all(text in outer("capture-pane", "-p", "-J") for text in texts), f"{texts} on screen")

    # With job control, the shell takes the keyboard back from a command that was stopped for a moment.
    outer("new-session", "-d", "-x", "160", "-y", "40", "sh", "+m")
    outer("send-keys", f"{CCLOOP} start", "Enter")
    shows("Say something:", "Write file 1", "working")
    outer("send-keys", "C-a", "d")
    shows("ccloop is running")
    outer("send-keys", f"clear; {CCLOOP} attach; echo status $?", "Enter")
    shows("Say something:")
    outer("send-keys", "C-a", "o", "hello there", "Enter")
    reach(repo, "T1")
    release(repo, "T1")
    shows("Done:", "status 0")
    assert repo.read("said") == "hello there\n"


@pytest.mark.parametrize("packed", [False, True])
def test_a_stale_save_does_not_have_a_task_done_twice(repo, packed):
    """A worker's own `git commit` can set off the gc that packs them."""
    repo.project(tasks(2), worker=f"{only_for('T2', gate('work'))}; {WRITE_AND_SIGNAL}")
    in_editor = repo.read("docs/todo.md")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    if packed:
        repo.git("pack-refs", "--all")
    repo.write("docs/todo.md", f"{in_editor}- [ ] T3 Write file 3\n")
    wait_for(lambda: "T3" in repo.tasks())
    release(repo, "work")
    finish(repo, manager)
    assert repo.landed() == ["T1", "T2", "T3"]


def test_a_renamed_session_ends_with_the_run(repo):
    repo.project(tasks(1), worker=f"{gate('work')}; {WRITE_AND_SIGNAL}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    repo.run("tmux", "-S", repo.status()["tmux_socket"], "rename-session", "night")
    release(repo, "work")
    finish(repo, manager)
    wait_for(lambda: not repo.processes(), "no stray process")
