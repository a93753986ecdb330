"""Working ahead: what a revised, blocked or interrupted task leaves to those built on it."""

import pytest

from tests.support.repo import APPROVE, REVISE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import crash, finish, gate, note, noted, only_for, reach, release, tasks


def ended(repo, task, state):
    return any((event["task"], event["state"]) == (task, state) for event in repo.events("task_ended"))


def by_task(**scripts):
    return "case $CCLOOP_TASK_ID in " + " ".join(f"{id_}) {script};;" for id_, script in scripts.items()) + " esac"


def test_already_done_is_asked_again_when_the_work_that_did_it_is_revised(repo):
    """T1 does T2's job too, and its reviewer has that taken out."""
    worker = by_task(
        T1='touch one; if [ "$CCLOOP_CYCLE" = 1 ]; then touch two; else rm two; fi', T2="test -e two || touch two"
    )
    reviewer = by_task(
        T1=f"{gate('review')}; if [ -e two ]; then {REVISE}; else {APPROVE}; fi",
        T2=f"if [ -e two ]; then {APPROVE}; else {REVISE}; fi",
    )
    repo.project(tasks(2), worker=f"{worker}; {SIGNAL}", reviewer=reviewer, ahead=True)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: repo.events("reviewed"))
    release(repo, "review")
    finish(repo, manager)
    assert "[x] T2" in repo.read("docs/todo.md")
    assert (repo.root / "two").exists(), "T2 is ticked, and nobody has done it"


@pytest.mark.parametrize("how", ["interrupt", "kill"])
def test_a_run_cut_short_while_a_task_is_set_up_ahead_can_go_on(repo, how):
    setup = f"case $PWD in */ccloop-2) {gate('setup')};; esac"
    repo.project(tasks(2), reviewer=f"{gate('review')}; {APPROVE}", setup=setup, ahead=True)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "setup")
    manager.terminate() if how == "interrupt" else crash(repo, manager)
    manager.wait(60)
    release(repo, "setup")
    release(repo, "review")
    results = [repo.ccloop("start", "--foreground", expect=None) for _ in range(3) if repo.landed() != ["T1", "T2"]]
    assert [each.returncode for each in results] == [0], results[-1].stdout


def test_a_task_interrupted_before_it_had_a_base_still_follows_what_it_needs(repo):
    """T3 needs two tasks that conflict, so it waits without a base. A slow `brief` opens the same gap."""
    todo = "- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three\n  after: T1, T2\n"
    worker = by_task(T3=note("saw", "$(echo T*.txt)"), T1="echo 1 > shared", T2="echo 2 > shared")
    reviewer = by_task(T1=gate("review"), T2=gate("review"))
    repo.project(todo, worker=f"{worker}; {WRITE_AND_SIGNAL}", reviewer=f"{reviewer}; {APPROVE}", workers=2, ahead=True)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: len(repo.events("task_started")) == 3)
    repo.ccloop("stop", "--now")
    manager.wait(60)
    (repo.outside / "at-review").unlink(missing_ok=True)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "review")
    release(repo, "review")
    finish(repo, manager)
    assert noted(repo, "saw") == ["T1.txt T2.txt"]
    assert repo.landed()[-1] == "T3"


def test_a_task_sent_back_is_first_carried_onto_the_revision(repo):
    """T1's first try breaks `verify`. Its second has landed by the time that T2's reviewer asks for a change."""
    worker = by_task(
        T1='if [ "$CCLOOP_CYCLE" = 1 ]; then touch broken; else rm broken; fi',
        T2=f"{note('saw', '$(cat T1.txt)')}; cat work/review.md >> $OUT/told",
    )
    reviewer = by_task(
        T1=f"{gate('first')}; {APPROVE}",
        T2=f'{gate("second")}; if [ "$CCLOOP_CYCLE" = 1 ]; then {REVISE}; else {APPROVE}; fi',
    )
    repo.project(
        tasks(2), worker=f"{worker}; {WRITE_AND_SIGNAL}", reviewer=reviewer, verify="test ! -e broken", ahead=True
    )
    manager = repo.spawn("start", "--foreground")
    reach(repo, "second")
    release(repo, "first")
    wait_for(repo.landed)
    release(repo, "second")
    finish(repo, manager)
    blamed = "`verify` failed" in (repo.outside / "told").read_text()
    assert (blamed, noted(repo, "saw")) == (False, ["1", "2"])


def test_a_flaw_of_the_task_beneath_blocks_no_other(repo):
    """T2's reviewer sees T1's flaw in its checkout, long after T1 has mended it and landed."""
    worker = only_for("T1", 'if [ "$CCLOOP_CYCLE" = 1 ]; then touch flaw; else rm flaw; fi')
    reviewer = f"{gate('$CCLOOP_TASK_ID')}; if [ -e flaw ]; then {REVISE}; else {APPROVE}; fi"
    repo.project(tasks(2), worker=f"{worker}; {WRITE_AND_SIGNAL}", reviewer=reviewer, ahead=True)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T2")
    release(repo, "T1")
    wait_for(repo.landed)
    release(repo, "T2")
    finish(repo, manager)


def test_a_retry_lands_nothing_of_the_blocked_task_that_it_was_built_on(repo):
    """T2 extends T1's new file and asks a question. Only then is T1 blocked."""
    worker = by_task(
        T1="echo rejected > new.py", T2='echo mine >> new.py; [ -e "$OUT/answered" ] || echo Which? > work/blocked.md'
    )
    reviewer = by_task(T1=f"{gate('review')}; {REVISE}", T2=APPROVE)
    repo.project(tasks(2), worker=f"{worker}; {SIGNAL}", reviewer=reviewer, ahead=True, review_cycles=1)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: ended(repo, "T2", "blocked"))
    release(repo, "review")
    finish(repo, manager, expect=3)
    (repo.outside / "answered").touch()
    repo.ccloop("start", "--foreground", "--only", "T2")
    assert repo.landed() == ["T2"]
    assert "rejected" not in repo.read("new.py")


@pytest.mark.parametrize("attempt", range(3))
def test_many_tasks_built_on_a_blocked_one_are_put_back_at_once(repo, attempt):
    """Two `git branch -M` at one time share .git/logs/refs/.tmp-renamed-log."""
    todo = "- [ ] T1 One\n" + "".join(f"- [ ] T{number} File {number}\n  after: T1\n" for number in range(2, 17))
    reviewer = f"if [ $CCLOOP_TASK_ID = T1 ]; then {gate('review')}; {REVISE}; else {APPROVE}; fi"
    repo.project(todo, reviewer=reviewer, workers=16, ahead=True, review_cycles=1)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: len(repo.events("reviewed")) == 15)
    release(repo, "review")
    manager.wait(60)
    assert repo.events("run_ended")[0]["code"] == "tasks_left", repo.events("run_ended")[0]["cause"]


ASKS_ONCE = '[ -e "$OUT/answered" ] || { echo draft > draft.txt; echo Which? > work/blocked.md; }'


def test_an_edit_of_the_task_survives_the_blocking_of_the_task_beneath(repo):
    worker = only_for("T2", f'{gate("work")}; cp work/task.md "$OUT/told"')
    reviewer = f"if [ $CCLOOP_TASK_ID = T1 ]; then {gate('review')}; {REVISE}; else {APPROVE}; fi"
    repo.project(tasks(2), worker=f"{worker}; {WRITE_AND_SIGNAL}", reviewer=reviewer, ahead=True, review_cycles=1)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    repo.write("work/task-2.md", repo.read("work/task-2.md") + "Use tabs.\n")
    wait_for(lambda: "Use tabs." in repo.read(".worktrees/ccloop-2/work/task.md"))
    release(repo, "review")
    wait_for(lambda: ended(repo, "T2", "open"))
    release(repo, "work")
    finish(repo, manager, expect=3)
    assert repo.landed() == ["T2"]
    assert "Use tabs." in (repo.outside / "told").read_text()


def test_a_retry_keeps_its_work_while_the_task_beneath_is_still_in_review(repo):
    worker = only_for("T2", f"{ASKS_ONCE}; {note('turns')}")
    reviewer = f"{only_for('T1', gate('review'))}; {APPROVE}"
    repo.project(tasks(2), worker=f"{worker}; {WRITE_AND_SIGNAL}", reviewer=reviewer, ahead=True)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: ended(repo, "T2", "blocked"))
    (repo.outside / "answered").touch()
    repo.ccloop("retry", "T2")
    wait_for(lambda: len(noted(repo, "turns")) == 2)
    release(repo, "review")
    finish(repo, manager)
    assert (repo.root / "draft.txt").exists(), repo.log


def test_a_retry_that_is_interrupted_in_setup_keeps_its_work(repo):
    """T1, which T2's first try was built on, has landed."""
    reviewer = f"{only_for('T1', gate('review'))}; {APPROVE}"
    repo.project(tasks(2), worker=f"{only_for('T2', ASKS_ONCE)}; {WRITE_AND_SIGNAL}", reviewer=reviewer, ahead=True)
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: ended(repo, "T2", "blocked"))
    release(repo, "review")
    finish(repo, manager, expect=3)
    (repo.outside / "answered").touch()
    repo.write("ccloop.toml", f"setup = '{gate('setup')}'\n{repo.read('ccloop.toml')}")
    repo.commit("Add a setup")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "setup")
    manager.terminate()
    manager.wait(60)
    release(repo, "setup")
    said = repo.ccloop("start", "--foreground").stdout
    assert (repo.root / "draft.txt").exists(), said
