"""The merge queue and the schedule: conflicts, seats, brakes and needless waits."""

import pytest

from tests.support.repo import APPROVE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import crash, finish, gate, note, noted, only_for, reach, release, second_after_first, tasks

GATED = f"{gate('$CCLOOP_TASK_ID')}; {WRITE_AND_SIGNAL}"


def started(repo):
    return [event["task"] for event in repo.events("task_started")]


@pytest.mark.parametrize(("workers", "count"), [(4, 12), (8, 8)])
def test_tasks_that_all_add_to_one_file_all_land(repo, workers, count):
    """Every worker resolves every conflict well."""
    repo.write("CHANGELOG", "Changes\n")
    worker = f"""
        {note("turns")}; sleep 0.5
        if grep -q '^<<<<<<<' CHANGELOG; then grep -v '^[<=>]' CHANGELOG > kept; mv kept CHANGELOG
        else echo $CCLOOP_TASK_ID >> CHANGELOG; fi
        {SIGNAL}
    """
    repo.project(tasks(count), worker=worker, reviewer=f"sleep 0.3; {APPROVE}", workers=workers)
    repo.ccloop("start", "--foreground", expect=None)
    blocked = {id_: task["reason"] for id_, task in repo.tasks().items() if task["state"] != "landed"}
    assert not blocked, f"after {len(noted(repo, 'turns'))} turns, {len(blocked)} did not land: {blocked}"


def test_workers_taken_over_after_a_crash_keep_their_seats(repo):
    repo.project(tasks(4), worker=GATED, workers=2)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T1")
    reach(repo, "T2")
    crash(repo, manager)
    repo.spawn("start", "--foreground")
    wait_for(lambda: len(repo.events("run_started")) == 2)
    # The answer to a request comes after the manager's first look at what can start.
    repo.ccloop("resume")
    repo.ccloop("resume")
    assert started(repo) == ["T1", "T2"]


@pytest.mark.parametrize("attribute", ["", "-diff", "conflict-marker-size=32"])
def test_markers_never_land_whatever_the_attributes(repo, attribute):
    repo.write(".gitattributes", f"shared {attribute}\n")
    repo.write("shared", "nobody\n")
    worker = f"{gate('$CCLOOP_TASK_ID')}; grep -q '<<<<<<<' shared || echo $CCLOOP_TASK_ID > shared; {SIGNAL}"
    repo.project(tasks(2), worker=worker)
    second_after_first(repo).wait(60)
    assert "<<<<<<<" not in repo.read("shared")


def test_a_conflict_without_markers_loses_no_work(repo):
    """git keeps the branch's side of a binary file. The worker finds no marker, and signals."""
    (repo.root / "logo.png").write_bytes(b"\0nobody")
    worker = f"""
        {gate("$CCLOOP_TASK_ID")}
        if [ -e work/review.md ]; then cp work/review.md "$OUT/told"
        else printf '\\0%s' $CCLOOP_TASK_ID > logo.png; {note("blobs", "$(git hash-object logo.png)")}; fi
        {WRITE_AND_SIGNAL}
    """
    repo.project(tasks(2), worker=worker)
    second_after_first(repo).wait(60)
    reachable = repo.git("rev-list", "--objects", "--branches")
    assert noted(repo, "blobs")[1] in reachable, (repo.landed(), (repo.outside / "told").read_text())


def test_a_conflict_keeps_the_workers_commit_message(repo):
    repo.write("shared", "nobody\n")
    worker = f"""
        {gate("$CCLOOP_TASK_ID")}
        if grep -q '<<<<<<<' shared; then echo both > shared
        else echo $CCLOOP_TASK_ID > shared; git commit -qam "Teach shared about $CCLOOP_TASK_ID" -m "The reason."; fi
        {SIGNAL}
    """
    repo.project(tasks(2), worker=worker)
    finish(repo, second_after_first(repo))
    assert "The reason." in repo.git("log", "-1", "--format=%B", "HEAD^")
    assert "The reason." in repo.git("log", "-1", "--format=%B")


def test_a_failing_merge_goes_back_to_its_worker_in_the_last_cycle_too(repo):
    mend = "if grep -q 'fails together' work/review.md; then touch truce; fi"
    repo.project(tasks(2), worker=f"{mend}; {GATED}", verify="test -e truce || ! ls T1.txt T2.txt", review_cycles=1)
    finish(repo, second_after_first(repo))


def test_scattered_questions_do_not_stop_a_healthy_run(repo):
    """A question ends a task sooner than work does. One worker gets through this list."""
    asks = "case $CCLOOP_TASK_ID in T1|T3|T5) echo Which? > work/blocked.md;; *) " + gate("work") + ";; esac"
    repo.project(tasks(12), worker=f"{asks}; {WRITE_AND_SIGNAL}", workers=4)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: len(repo.events("task_ended")) == 3)
    release(repo, "work")
    finish(repo, manager, expect=3)
    assert len(repo.landed()) == 9, repo.events("run_ended")


def behind_a_slow_review(repo, count, **settings):
    reviewer = f"{only_for('T1', gate('review'))}; {APPROVE}"
    worker = f"{note('turns')}; [ $CCLOOP_TASK_ID = T1 ] || {{ {gate('work')}; }}; {WRITE_AND_SIGNAL}"
    repo.project(tasks(count), worker=worker, reviewer=reviewer, workers=2, **settings)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "review")
    release(repo, "work")
    return manager


def test_one_slow_review_does_not_hold_up_every_other_task(repo):
    behind_a_slow_review(repo, 8)
    wait_for(lambda: len(repo.events("reviewed")) >= 3)
    wait_for(repo.landed, "a task that has passed both checks to land")


def test_a_task_that_fails_by_itself_hears_so_before_those_ahead_land(repo):
    behind_a_slow_review(repo, 2, verify="! grep -s 1 T2.txt")
    wait_for(lambda: "T2:2" in noted(repo, "turns"), "T2's second turn")


def test_tasks_that_name_one_file_keep_the_order_of_the_list(repo):
    todo = "- [ ] T1 Create a.py\n  files: a.py\n- [ ] T2 Extend it\n  files: a.py\n- [ ] T3 Describe\n  after: T2\n"
    repo.project(todo, workers=2)
    repo.ccloop("start", "--foreground")
    assert started(repo) == ["T1", "T2", "T3"]


def test_tasks_that_name_one_file_count_as_a_chain(repo):
    chained = "".join(f"- [ ] T{number} Extend it, step {number}\n  files: a.py\n" for number in range(5, 9))
    repo.project(tasks(4) + chained, workers=2)
    repo.ccloop("start", "--foreground")
    assert "T5" in started(repo)[:2], started(repo)


def test_a_moment_of_index_lock_does_not_verify_the_queue_again(repo):
    """An editor's `git status` takes that lock all day."""
    repo.project(tasks(4), worker=GATED, reviewer=f"{gate('review-$CCLOOP_TASK_ID')}; {APPROVE}", workers=4)
    manager = repo.spawn("start", "--foreground")
    for number in range(1, 5):
        release(repo, f"T{number}")
        wait_for(lambda number=number: len(repo.events("verified")) == number)
    lock = repo.write(".git/index.lock", "")
    # In the queue's order: a task that is approved before one ahead of it overtakes, and is rightly verified again.
    for number in range(1, 5):
        release(repo, f"review-T{number}")
        wait_for(lambda number=number: len(repo.events("reviewed")) == number)
    wait_for(lambda: len(repo.events("verified")) > 4 or repo.events("waiting"))
    lock.unlink()
    finish(repo, manager)
    assert len(repo.events("verified")) == 4
