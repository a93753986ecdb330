import shutil

import psutil

from tests.support.repo import SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import gate, note, noted, reach, wait_until_warm

TWO = "- [ ] T1 One\n- [ ] T2 Two\n"


def holdings(repo):
    """Worktrees, branches, and the number of runs."""
    folders = sorted(path.name for path in repo.root.glob(".worktrees/*"))
    branches = repo.git("branch", "--format=%(refname:short)").split()
    return folders, branches, len(list(repo.root.glob("logs/runs/*/events.jsonl")))


def test_it_shows_first_and_keeps_unlanded_work_until_forced(repo):
    assert repo.ccloop("clean").stdout == "Nothing to clean.\n"
    repo.project(TWO, verify="test ! -e T2.txt", review_cycles=1)
    for _ in range(2):
        repo.ccloop("start", "--foreground", expect=3)
    repo.git("branch", "ccloop/merged", "HEAD^")
    squashed = repo.git("commit-tree", "HEAD^{tree}", "-p", "HEAD^", "-m", "The same change")
    repo.git("branch", "ccloop/squashed", squashed)
    before = holdings(repo)

    shown = repo.ccloop("clean").stdout
    assert "ccloop/T2: it has changes that have not landed" in shown.partition("Would keep")[2]
    assert ".worktrees/ccloop-1\n" in shown.partition("Would keep")[0]
    repo.ccloop("clean", "--force")
    assert holdings(repo) == before

    repo.ccloop("clean", "--yes")
    assert holdings(repo) == ([], ["ccloop/T2", "main"], 1)
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert repo.tasks()["T2"]["state"] == "blocked"
    repo.ccloop("clean", "--yes", "--force")
    assert holdings(repo) == ([], ["main"], 1)


def test_what_is_not_ccloops_is_never_touched(repo):
    repo.project(TWO)
    repo.ccloop("start", "--foreground")
    for name, branch in (("mine", "mine"), ("ccloop-docs", "ccloop-docs"), ("ccloop-fix-2", "ccloop/T7")):
        repo.git("worktree", "add", "-q", "-b", branch, f".worktrees/{name}")
    repo.git("worktree", "add", "-q", "--detach", str(repo.outside / "unplugged"))
    shutil.rmtree(repo.outside / "unplugged")
    files = [repo.write(name, "{}") for name in ("logs/app.log", "logs/runs/0-mine/events.jsonl", "work/task.md")]

    repo.ccloop("clean", "--yes", "--force")
    assert holdings(repo)[:2] == (["ccloop-docs", "ccloop-fix-2", "mine"], ["ccloop-docs", "ccloop/T7", "main", "mine"])
    assert "unplugged" in repo.git("worktree", "list")
    assert all(path.exists() for path in files)


def test_the_users_own_work_in_a_slot_needs_force(repo):
    repo.project(TWO)
    repo.ccloop("start", "--foreground")
    slot = repo.root / ".worktrees/ccloop-1"
    (slot / "idea.txt").write_text("mine")
    assert "uncommitted changes" in repo.ccloop("clean", "--yes").stdout
    repo.git("-C", str(slot), "add", "idea.txt")
    repo.git("-C", str(slot), "commit", "-qm", "An idea")
    kept = repo.write(".worktrees/ccloop-kept-12345678/file.txt", "work")
    assert "on no branch" in repo.ccloop("clean", "--yes").stdout
    assert (slot / "idea.txt").exists()
    assert kept.exists()
    repo.ccloop("clean", "--yes", "--force")
    assert holdings(repo)[0] == []


def test_a_worktree_that_was_deleted_by_hand_is_forgotten(repo):
    repo.project(TWO)
    repo.ccloop("start", "--foreground")
    shutil.rmtree(repo.root / ".worktrees")
    repo.ccloop("clean", "--yes")
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_after_a_crash_the_pending_attempt_needs_force_and_the_list_then_runs_afresh(repo):
    stall = f"echo half > half.txt; {note('worker', '$$')}; {gate('work')}"
    repo.project(TWO, f'[ -e "$OUT/go" ] || {{ {stall}; }}; {WRITE_AND_SIGNAL}')
    repo.ccloop("start", "--detach")
    half = repo.root / ".worktrees/ccloop-1/half.txt"
    reach(repo, "work")
    wait_until_warm(repo)
    psutil.Process(repo.status()["manager_pid"]).kill()
    wait_for(lambda: repo.status()["stop_reason"] == "crashed")

    assert "T1 is under way" in repo.ccloop("clean", "--yes").stdout
    assert half.exists()
    assert int(noted(repo, "worker")[0]) in [process.pid for process in repo.processes()]

    repo.ccloop("clean", "--yes", "--force")
    assert holdings(repo) == ([], ["main"], 1)
    assert not (repo.root / "work/task.md").exists()
    wait_for(lambda: not repo.processes(), "the worker and its tmux server to end")

    (repo.outside / "go").touch()
    repo.ccloop("start", "--foreground")
    assert (repo.landed(), (repo.root / "half.txt").exists()) == (["T1", "T2"], False)


def test_an_attempt_that_landed_unrecorded_is_kept_even_by_force(repo):
    repo.project("- [ ] T1 One\n")
    repo.ccloop("start", "--foreground")
    (journal,) = repo.root.glob("logs/runs/*/events.jsonl")
    journal.write_text(journal.read_text().partition('{"event":"task_ended"')[0])
    assert "T1 has landed" in repo.ccloop("clean", "--yes", "--force").stdout
    assert not repo.events("task_ended")


def test_an_edit_of_a_task_that_has_no_changes_yet_is_unlanded_work(repo):
    ask = 'until grep -q fathoms work/task.md; do sleep 0.05; done; echo "Why?" > work/blocked.md'
    repo.project("- [ ] T1 One\n", f'touch "$OUT/begun"; {ask}; {SIGNAL}')
    run = repo.spawn("start", "--foreground")
    wait_for((repo.outside / "begun").exists)
    repo.write("work/task.md", repo.read("work/task.md") + "\nIn fathoms.\n")
    assert run.wait(60) == 3
    assert "ccloop/T1: your edit" in repo.ccloop("clean", "--yes").stdout
    assert holdings(repo)[1] == ["ccloop/T1", "main"]
