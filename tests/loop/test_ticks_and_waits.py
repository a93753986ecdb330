"""Promises 1 and 3: a tick is true, and nothing hangs in silence."""

import signal

import pytest

from tests.support.repo import SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, hook, only_for, reach, release, tasks, wait_until_waiting


@pytest.mark.parametrize(
    "take_back", [("reset", "-q", "--hard", "HEAD~"), ("revert", "--no-edit", "HEAD")], ids=" ".join
)
def test_a_landing_that_the_user_takes_back_is_not_ticked_again(repo, take_back):
    repo.project(tasks(2), worker=f"{only_for('T2', gate('work'))}; {WRITE_AND_SIGNAL}")
    # An uncommitted edit of the todo goes into the first landing, and so goes away with it.
    repo.write("docs/todo.md", tasks(3))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    readings = len(repo.events("list_read"))
    repo.git(*take_back)
    wait_for(lambda: len(repo.events("list_read")) > readings)
    release(repo, "work")
    manager.wait(60)
    assert ("[x] T1" in repo.git("show", "HEAD:docs/todo.md")) == (repo.root / "T1.txt").exists(), repo.log


def test_the_run_goes_on_after_a_merge_that_changed_the_todo(repo):
    repo.project(tasks(1), worker=f"{gate('work')}; {WRITE_AND_SIGNAL}")
    repo.git("switch", "-qc", "colleague")
    repo.write("docs/todo.md", tasks(2))
    repo.write("shared.txt", "theirs\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("shared.txt", "ours\n")
    repo.commit()
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    assert repo.run("git", "merge", "colleague").returncode
    release(repo, "work")
    wait_until_waiting(repo, "merge")
    repo.write("shared.txt", "both\n")
    repo.commit("Merge")
    wait_for(lambda: manager.poll() is not None, "the run to go on", timeout=40)
    assert repo.landed() == ["T1", "T2"]


def test_a_hook_that_leaves_a_program_running_holds_up_nothing(repo):
    repo.project(tasks(1))
    hook(repo, "post-merge", "sleep 1000 &")
    manager = repo.spawn("start", "--foreground")
    wait_for(repo.landed)
    wait_for(lambda: manager.poll() is not None, "the run to end")
    assert "[x]" in repo.read("docs/todo.md")


def test_a_push_that_hangs_can_be_interrupted(repo):
    repo.project(tasks(1), push=True)
    repo.git("init", "-q", "--bare", "../remote")
    repo.git("remote", "add", "origin", "../remote")
    hook(repo, "pre-push", gate("push"))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "push")
    wait_for(lambda: repo.tasks()["T1"]["state"] == "landed")
    manager.send_signal(signal.SIGINT)
    wait_for(lambda: manager.poll() is not None, "Ctrl+C to end the run")


def test_a_server_that_setup_starts_is_there_in_the_next_run_too(repo):
    setup = "sleep 1000 > /dev/null 2>&1 & echo $! > server.pid"
    repo.write(".gitignore", "server.pid\n")
    repo.project(tasks(2), setup=setup, verify='grep -q sleep "/proc/$(cat server.pid)/cmdline"')
    repo.ccloop("start", "--foreground", "--max-tasks", "1", expect=3)
    assert repo.landed() == ["T1"]
    repo.ccloop("start", "--foreground")


def test_a_box_that_is_opened_with_a_changed_note_is_new_work(repo):
    todo = "- [ ] T1 Paint the door\n  Make it red.\n- [ ] T2 Mend the roof\n"
    repo.project(todo, worker=f"{only_for('T2', gate('work'))}; {WRITE_AND_SIGNAL}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    readings = len(repo.events("list_read"))
    repo.write("docs/todo.md", todo.replace("red", "blue"))
    wait_for(lambda: len(repo.events("list_read")) > readings)
    release(repo, "work")
    finish(repo, manager)
    assert repo.landed().count("T1") == 2, repo.read("docs/todo.md")


def test_verify_does_not_import_the_main_checkouts_workspace_package(repo):
    repo.write(".gitignore", "node_modules\n")
    repo.write("package.json", '{"private": true, "workspaces": ["packages/*"], "scripts": {"test": "node test.js"}}')
    repo.write("packages/sum/package.json", '{"name": "sum", "version": "1.0.0"}')
    repo.write("packages/sum/index.js", "module.exports = (a, b) => a + b\n")
    repo.write("test.js", "require('assert').equal(require('sum')(1, 2), 3)\n")
    # What `npm install` leaves in a project with workspaces.
    (repo.root / "node_modules").mkdir()
    (repo.root / "node_modules/sum").symlink_to("../packages/sum")
    breaking = f"echo 'module.exports = () => 0' > packages/sum/index.js; {SIGNAL}"
    repo.project(tasks(1), worker=breaking, verify="node test.js", review_cycles=1)
    repo.ccloop("start", "--foreground", expect=None)
    assert repo.run("node", "test.js").returncode == 0, repo.read("docs/todo.md")
