"""Several workers, the merge queue, and working ahead."""

import pytest

from tests.support.repo import APPROVE, REVISE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, note, noted, only_for, reach, release, second_after_first, tasks

GATED = f"{note('slots', '$CCLOOP_TASK_ID:$CCLOOP_SLOT')}; {gate('$CCLOOP_TASK_ID')}; {WRITE_AND_SIGNAL}"


def states(repo):
    return [task["state"] for task in repo.tasks().values()]


def test_sixteen_work_at_once(repo):
    # Not `note`, which would write an empty line if the queue ended this run's git before its shell.
    repo.project(tasks(16), worker=GATED, verify='git rev-parse HEAD^{tree} >> "$OUT/trees"')
    manager = repo.spawn("start", "--foreground", "--workers", "16")
    for number in range(1, 17):
        reach(repo, f"T{number}")
    assert sorted(noted(repo, "slots")) == sorted(f"T{number}:{number}" for number in range(1, 17))
    assert "Write file 16" in repo.read("work/task-16.md")
    for number in range(1, 17):
        release(repo, f"T{number}")
    finish(repo, manager)

    assert len(set(repo.landed())) == len(repo.landed()) == 16
    verified = {repo.git("ls-tree", "--name-only", tree) for tree in noted(repo, "trees")}
    for commit in repo.git("rev-list", "-16", "HEAD").split():
        assert repo.git("ls-tree", "--name-only", commit) in verified


def test_a_task_in_its_checks_frees_its_worker_up_to_twice_the_slots(repo):
    repo.project(tasks(5), worker=GATED, reviewer=f"{gate('review')}; {APPROVE}", workers=2)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T2")
    assert states(repo) == ["working", "working", "open", "open", "open"]
    release(repo, "T2")
    reach(repo, "T3")
    # T2 gives up its seat before its work is recorded, so T3 can get here first.
    reach(repo, "review")
    assert states(repo) == ["working", "checking", "working", "open", "open"]
    for name in ("T1", "T3", "T4", "T5"):
        release(repo, name)
    wait_for(lambda: states(repo) == ["checking"] * 4 + ["open"])
    release(repo, "review")
    finish(repo, manager)


def test_headings_and_named_files_keep_tasks_apart(repo):
    todo = "## A\n- [ ] T1 One\n  files: a.py\n- [ ] T2 Two\n  files: a.py\n"
    todo += "## B\n- [ ] T3 Three\n- [ ] T4 Four\n  after: none\n"
    repo.project(todo, worker=GATED, workers=4)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T4")
    assert states(repo) == ["working", "open", "open", "working"]
    for name in ("T1", "T2", "T3", "T4"):
        release(repo, name)
    finish(repo, manager)
    assert [each for each in repo.landed() if each != "T4"] == ["T1", "T2", "T3"]


@pytest.mark.parametrize("jobs", [None, 1])
def test_queued_tasks_are_verified_side_by_side_each_on_those_ahead(repo, jobs):
    verify = f"{note('saw', '$(echo *.txt)')}; {gate('verify-$CCLOOP_TASK_ID')}"
    repo.project(tasks(2), worker=GATED, verify=verify, workers=2, verify_jobs=jobs)
    manager = repo.spawn("start", "--foreground")
    release(repo, "T1")
    reach(repo, "verify-T1")
    release(repo, "T2")
    wait_for(lambda: len(repo.events("reviewed")) == 2)
    if jobs:
        assert noted(repo, "saw") == ["T1.txt"]
    else:
        reach(repo, "verify-T2")
    release(repo, "verify-T2")
    release(repo, "verify-T1")
    finish(repo, manager)
    assert (repo.landed(), noted(repo, "saw")) == (["T1", "T2"], ["T1.txt", "T1.txt T2.txt"])


def test_a_failure_ahead_in_the_queue_costs_those_behind_no_cycle(repo):
    verify = f"{gate('verify-$CCLOOP_TASK_ID')}; test ! -e T1.txt"
    repo.project(tasks(2), worker=GATED, verify=verify, workers=2, review_cycles=1)
    manager = repo.spawn("start", "--foreground")
    release(repo, "T1")
    reach(repo, "verify-T1")
    release(repo, "T2")
    release(repo, "verify-T2")
    wait_for(lambda: repo.events("verified"))
    release(repo, "verify-T1")
    finish(repo, manager, expect=3)
    assert states(repo) == ["blocked", "landed"] and not (repo.root / "T1.txt").exists()


@pytest.mark.parametrize("mended", [True, False])
def test_two_that_pass_alone_and_fail_together(repo, mended):
    mend = "if grep -q 'fails together' work/review.md && test -e T1.txt; then touch truce; fi" if mended else "true"
    repo.project(tasks(2), worker=f"{mend}; {GATED}", verify="test -e truce || ! ls T1.txt T2.txt")
    finish(repo, second_after_first(repo), expect=0 if mended else 3)
    assert repo.landed() == (["T1", "T2"] if mended else ["T1"])


@pytest.mark.parametrize("resolution", ["printf 'T1\\nT2\\n' > shared", "true"], ids=["resolved", "markers left"])
def test_a_conflict_goes_back_to_its_worker(repo, resolution):
    repo.write("shared", "nobody\n")
    worker = f"""
        {gate("$CCLOOP_TASK_ID")}
        if grep -q '<<<<<<<' shared; then grep -q shared work/review.md && {resolution}
        else echo $CCLOOP_TASK_ID > shared; fi
        {SIGNAL}
    """
    repo.project(tasks(2), worker=worker, reviewer=f'cat > "$OUT/prompt"; {APPROVE}')
    manager = second_after_first(repo)
    if resolution == "true":
        finish(repo, manager, expect=3)
        assert repo.read("shared") == "T1\n" and "marker" in repo.tasks()["T2"]["reason"]
    else:
        finish(repo, manager)
        assert (repo.read("shared"), repo.tasks()["T2"]["cycles"]) == ("T1\nT2\n", 1)
        assert " T1\n+T2" in (repo.outside / "prompt").read_text()


def test_a_blocked_dependency_skips_only_those_that_name_it(repo):
    todo = "## A\n- [ ] T1 One\n## B\n- [ ] T2 Two\n  after: T1\n- [ ] T3 Three\n  after: T2\n- [ ] T4 Four\n"
    repo.project(todo, verify="test ! -e T1.txt", workers=3)
    repo.ccloop("start", "--foreground", expect=3)
    assert states(repo) == ["blocked", "skipped", "skipped", "landed"]


SEES = note("saw", "$CCLOOP_TASK_ID:$(cat T1.txt)")


def ahead_of_first_review(repo, first_verdicts, worker=f"{SEES}; {WRITE_AND_SIGNAL}", count=2):
    reviewer = f'if [ "$CCLOOP_TASK_ID" = T1 ]; then {gate("review")}; {first_verdicts}; else {APPROVE}; fi'
    repo.project(tasks(count), worker=worker, reviewer=reviewer)
    manager = repo.spawn("start", "--foreground", "--ahead")
    wait_for(lambda: any(event["task"] == "T2" for event in repo.events("reviewed")))
    assert repo.landed() == []
    release(repo, "review")
    return manager


def test_ahead_starts_on_the_commit_that_is_being_checked(repo):
    finish(repo, ahead_of_first_review(repo, APPROVE, count=3))
    assert (repo.landed(), noted(repo, "saw")) == (["T1", "T2", "T3"], ["T1:", "T2:1", "T3:1"])
    assert len(repo.events("verified")) == 3


def test_ahead_is_carried_onto_a_revision(repo):
    finish(repo, ahead_of_first_review(repo, f'if [ "$CCLOOP_CYCLE" = 1 ]; then {REVISE}; else {APPROVE}; fi'))
    assert (repo.landed(), repo.read("T1.txt")) == (["T1", "T2"], "2\n")
    assert noted(repo, "saw") == ["T1:", "T2:1", "T1:1"]


def test_ahead_lands_nothing_of_a_blocked_task(repo):
    worker = f"{only_for('T2', 'cp T1.txt borrowed.txt')}; {WRITE_AND_SIGNAL}"
    finish(repo, ahead_of_first_review(repo, REVISE, worker), expect=3)
    assert repo.landed() == ["T2"]
    assert repo.git("ls-files", "*.txt") == "T2.txt"
    assert repo.git("log", "--all", "--oneline", "--", "borrowed.txt")
