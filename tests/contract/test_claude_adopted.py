"""A real worker that outlives its manager."""

import threading

from tests.support.claude import server as server
from tests.support.claude_loop import READ_TASK, WORK, Model, kill_manager, start_project
from tests.support.repo import wait_for
from tests.support.scripts import finish


def test_an_adopted_claude_is_told_of_an_edit_that_came_in_between(repo, server):
    start_project(repo)
    gate = threading.Event()
    model = server.script = Model([READ_TASK, WORK[0].after(gate), *WORK[1:]])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: len(model.work) == 2)
    kill_manager(repo, run)
    repo.write("work/task.md", repo.read("work/task.md") + "\nIn fathoms.\n")
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: "was edited" in repo.log)
    assert "In fathoms." in repo.read(".worktrees/ccloop-1/work/task.md")
    gate.set()
    finish(repo, run)
    assert "has edited work/task.md" in model.work[-1].text, repo.log
