"""What keeps `verify` from starting is shown for as long as it does."""

import pytest

from tests.support.repo import WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, only_for, reach, release, tasks


def in_verify_worktree(script):
    return f'case "$PWD" in *verify*) {script};; esac'


@pytest.mark.parametrize("cause", ["new worktree", "new lock file"])
def test_a_wait_for_setup(repo, cause):
    slow = gate("setup") if cause == "new worktree" else f"if [ -e uv.lock ]; then {gate('setup')}; fi"
    worker = f"touch uv.lock; {WRITE_AND_SIGNAL}"
    repo.project(tasks(1), worker, setup=in_verify_worktree(slow), verify=gate("verify"))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "setup")
    wait_for(lambda: "waits for `setup`" in repo.ccloop("status").stdout)
    release(repo, "setup")
    reach(repo, "verify")
    assert not repo.tasks()["T1"]["reason"]
    release(repo, "verify")
    finish(repo, manager)


def test_a_wait_for_a_free_place(repo):
    worker = f"{only_for('T2', gate('work'))}; {WRITE_AND_SIGNAL}"
    repo.project(tasks(2), worker, workers=2, verify_jobs=1, verify=gate("$CCLOOP_TASK_ID"))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "T1")
    release(repo, "work")
    wait_for(lambda: "verify_jobs" in (repo.tasks()["T2"]["reason"] or ""))
    release(repo, "T1")
    reach(repo, "T2")
    assert not repo.tasks()["T2"]["reason"]
    release(repo, "T2")
    finish(repo, manager)
