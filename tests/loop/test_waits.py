"""Waits that hold up too much, end too soon, or go unexplained."""

import time

from tests.support.repo import APPROVE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import SHORT_TIMEOUT, finish, gate, reach, release, tasks, wait_until_waiting

GATED = f"{gate('$CCLOOP_TASK_ID')}; {WRITE_AND_SIGNAL}"


def away_while_t1_is_ready(repo):
    repo.write("T1.txt", "old\n")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T1")
    repo.git("switch", "-qc", "side")
    release(repo, "T1")
    wait_for(lambda: "not on main" in (repo.tasks()["T1"]["reason"] or ""))
    return manager


def test_an_edit_in_one_tasks_way_holds_up_no_other_after_a_switch_of_branch(repo):
    repo.project(tasks(2), worker=GATED, workers=2)
    away_while_t1_is_ready(repo)
    # `git switch` trips over a worktree that is half made.
    reach(repo, "T2")
    repo.git("switch", "-q", "main")
    wait_for(lambda: "uncommitted" in (repo.tasks()["T1"]["reason"] or ""))
    release(repo, "T2")
    wait_for(repo.landed, "T2 to land")


def test_time_on_another_branch_does_not_use_up_the_wait_for_an_edit(repo):
    repo.project(tasks(1), worker=GATED, timeout=SHORT_TIMEOUT)
    manager = away_while_t1_is_ready(repo)
    began = time.time()
    wait_for(lambda: time.time() > began + SHORT_TIMEOUT, "`timeout` to pass")
    repo.git("switch", "-q", "main")
    # The new wait is running, so read the journal: starting `status` would use some of it up.
    wait_for(lambda: any("uncommitted" in event.get("reason", "") for event in repo.events()))
    assert not repo.events("task_ended")
    (repo.root / "T1.txt").unlink()
    finish(repo, manager)


def test_turning_off_a_signing_that_fails_lets_the_task_land(repo):
    repo.project(tasks(1), worker=GATED)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T1")
    repo.git("config", "gpg.program", "false")
    repo.git("config", "commit.gpgSign", "true")
    release(repo, "T1")
    wait_until_waiting(repo, "cannot make the commit")
    repo.git("config", "commit.gpgSign", "false")
    finish(repo, manager)


def test_status_says_whom_a_task_without_a_base_waits_for(repo):
    """T3 needs two tasks that conflict, so no worker is started for it."""
    todo = "- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three\n  after: T1, T2\n"
    worker = f"echo $CCLOOP_TASK_ID > shared; {WRITE_AND_SIGNAL}"
    repo.project(todo, worker=worker, reviewer=f"{gate('review')}; {APPROVE}", workers=2, ahead=True)
    repo.spawn("start", "--foreground")
    wait_for(lambda: len(repo.events("task_started")) == 3)
    wait_for(lambda: repo.tasks()["T3"]["reason"] == "it is behind T1, T2")


def test_status_names_the_task_that_has_reserved_a_file(repo):
    """T2 is resolving a conflict in `shared`. T3 has passed its review, and nothing is ahead of it in the queue."""
    repo.write("shared", "top\n")
    worker = f"""
        {gate("$CCLOOP_TASK_ID")}
        if [ -e work/review.md ]; then {gate("resolve")}; fi
        echo $CCLOOP_TASK_ID > shared; {SIGNAL}
    """
    repo.project(tasks(3), worker=worker, workers=3)
    repo.spawn("start", "--foreground")
    reach(repo, "T2")
    reach(repo, "T3")
    release(repo, "T1")
    wait_for(repo.landed)
    release(repo, "T2")
    reach(repo, "resolve")
    release(repo, "T3")
    wait_for(lambda: repo.tasks()["T3"]["stage"] == "queued")
    assert "T2" in (repo.tasks()["T3"]["reason"] or ""), repo.ccloop("status").stdout
