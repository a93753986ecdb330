"""Crashes. scripts/soak runs the same storm for longer."""

import random
import shutil
import signal

import pytest

from tests.support.chaos import chaos_project, check_ticks, finish_and_check, reboot, start_dying, storm
from tests.support.repo import APPROVE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import crash, finish, gate, note, noted, reach, release, tasks

GATED = f"{note('worked')}; echo half >> work.txt; {gate('work')}; {WRITE_AND_SIGNAL}"
MODES = {"one worker": {}, "three workers": {"workers": 3}, "ahead": {"ahead": True}}
STRIDE = 6


def steps_of(offset):
    return range(offset, 400, STRIDE)


@pytest.mark.parametrize("offset", range(STRIDE))
def test_the_manager_is_killed_at_every_step_of_a_tasks_life(repo, offset):
    """Each manager finishes the task that the last one left, and dies further into the next."""
    chaos_project(repo, 1)
    count = 0
    for step in steps_of(offset):
        count += 1
        with (repo.root / "docs/todo.md").open("a") as todo:
            todo.write(f"- [ ] T{count} Write file {count}\n" if count > 1 else "")
        died = start_dying(repo, step)
        check_ticks(repo)
        if not died:
            break
    assert 10 < count < len(steps_of(offset))
    finish_and_check(repo, count)


@pytest.mark.parametrize("settings", [{"workers": 3}, {"ahead": True}], ids=["three workers", "ahead"])
def test_the_manager_is_killed_at_seeded_steps_of_overlapping_tasks(repo, settings):
    chaos_project(repo, 30, **settings)
    for step in random.Random(3).sample(range(150), 25):
        assert start_dying(repo, step) or "[ ]" not in repo.read("docs/todo.md")
        check_ticks(repo)
    finish_and_check(repo, 30)


@pytest.mark.parametrize("settings", MODES.values(), ids=MODES)
def test_a_seeded_storm_of_faults(repo, settings):
    chaos_project(repo, 24, pace=0.1, **settings)
    assert len(storm(repo, random.Random(7), 20)) >= 5
    finish_and_check(repo, 24)


def crash_at(repo, name):
    manager = repo.spawn("start", "--foreground")
    reach(repo, name)
    wait_for((repo.root / ".git/ccloop/attempts/1/pane.json").exists)
    crash(repo, manager)
    assert (repo.status()["state"], repo.status()["stop_reason"]) == ("stopped", "crashed")


def test_a_live_worker_is_adopted(repo):
    repo.project(tasks(1), worker=GATED)
    crash_at(repo, "work")
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: repo.status()["state"] == "running")
    # The answer to a request comes after recovery, so the worker is still at work when it is found.
    repo.ccloop("resume")
    release(repo, "work")
    finish(repo, manager)
    assert noted(repo, "worked") == ["T1:1"]


def test_a_signal_and_an_edit_that_came_in_between_are_taken(repo):
    repo.project(tasks(1), worker=GATED, reviewer=f'cat > "$OUT/prompt"; {APPROVE}')
    crash_at(repo, "work")
    repo.write("work/task.md", repo.read("work/task.md") + "Make it purple.\n")
    repo.write("docs/todo.md", "- [ ] T0 Done by hand\n  run: no\n- [ ] T7 Write file 1\n")
    release(repo, "work")
    wait_for((repo.root / ".worktrees/ccloop-1/logs/.claude_done").exists)
    repo.ccloop("start", "--foreground")
    assert (noted(repo, "worked"), repo.landed()) == (["T1:1"], ["T7"])
    assert "purple" in (repo.outside / "prompt").read_text()


def test_stop_ends_what_a_crashed_manager_left(repo):
    repo.project(tasks(1), worker=GATED)
    crash_at(repo, "work")
    repo.ccloop("stop")
    wait_for(lambda: not repo.processes())


def test_starting_another_list_keeps_the_crashed_ones_work(repo):
    repo.write("other.md", "- [ ] T1 Something else\n")
    repo.project(tasks(1), worker=f"grep -q else work/task.md && {{ touch other; {SIGNAL}; exit; }}; {GATED}")
    crash_at(repo, "work")
    repo.ccloop("start", "--foreground", "other.md")
    assert repo.git("show", "ccloop/T1:work.txt") == "half" and "work.txt" not in repo.git("ls-files")


def test_work_survives_the_loss_of_the_journal(repo):
    repo.project(tasks(1), worker=GATED)
    crash_at(repo, "work")
    shutil.rmtree(repo.root / "logs")
    repo.ccloop("stop")
    release(repo, "work")
    repo.ccloop("start", "--foreground")
    assert [path.read_text() for path in repo.root.glob(".worktrees/ccloop-kept-*/work.txt")] == ["half\n"]


def test_a_copied_project_leaves_the_original_alone(repo):
    repo.project(tasks(2))
    repo.ccloop("start", "--foreground", "--only", "T1")
    copy = shutil.copytree(repo.root, repo.outside / "copy", symlinks=True)
    before = repo.git("worktree", "list"), repo.git("for-each-ref")
    repo.ccloop("start", "--foreground", cwd=copy)
    assert (repo.git("worktree", "list"), repo.git("for-each-ref")) == before
    assert (copy / "T2.txt").exists()


def test_a_landing_that_a_power_cut_left_half_written_is_finished(repo):
    repo.project(tasks(1), worker=f"{note('worked')}; {WRITE_AND_SIGNAL}")
    script = f'#!/bin/sh\ngrep -q refs/heads/main && [ "$1" = prepared ] || exit 0\n{gate("ref")}\n'
    hook = repo.write(".git/hooks/reference-transaction", script)
    hook.chmod(0o755)
    repo.spawn("start", "--foreground")
    reach(repo, "ref")
    reboot(repo, random.Random(0))
    hook.unlink()
    assert (repo.root / "T1.txt").exists() and (repo.root / ".git/refs/heads/main.lock").exists()
    assert repo.read("docs/todo.md") == tasks(1)

    repo.ccloop("start", "--foreground")
    assert (repo.landed(), noted(repo, "worked"), repo.git("status", "--porcelain")) == (["T1"], ["T1:1"], "")


def test_start_tidies_up_after_a_crash_at_the_very_end(repo):
    # The manager gives its last `notify` only a moment, too little for the test to be sure of stepping in.
    repo.project(tasks(1), notify=f"kill -9 $PPID; {gate('notify')}")
    finish(repo, repo.spawn("start", "--foreground"), expect=-signal.SIGKILL)
    reach(repo, "notify")
    assert "No open tasks" in repo.ccloop("start").stdout
    wait_for(lambda: not repo.processes())


@pytest.mark.parametrize("where", ["docs/todo.md", "work/task.md"])
@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_task_edited_after_its_checks_were_cut_short_goes_back_to_its_worker(repo, how, where):
    worker = f"grep -o 'in [a-z]*$' work/task.md | head -1 > paint.txt; {SIGNAL}"
    todo = "- [ ] T1 Paint the door\n  Do it in red\n"
    repo.project(todo, worker=worker, reviewer=None, reviewer_name="none", verify=gate("verify"))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "verify")
    repo.ccloop("stop", "--now") if how == "stop" else crash(repo, manager)
    manager.wait(60)
    repo.write(where, repo.read(where).replace("in red", "in blue"))
    release(repo, "verify")
    said = repo.ccloop("start", "--foreground").stdout
    assert "[x] T1" in repo.read("docs/todo.md")
    assert repo.read("paint.txt") == "in blue\n", said
