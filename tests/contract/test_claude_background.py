"""A real worker that ends its turn with a command still running."""

from tests.support.anthropic import bash, say
from tests.support.claude import server as server
from tests.support.claude_loop import WORK, Model, start_project
from tests.support.repo import wait_for
from tests.support.scripts import finish


def test_status_says_that_the_task_waits_for_it(repo, server):
    command = f"until [ -e {repo.outside}/go ]; do sleep 0.05; done"
    start_project(repo, permissions="sandbox")
    server.script = Model([bash(command, run_in_background=True), say("It is running."), *WORK])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: server.script.work)
    wait_for(lambda: "background" in (repo.tasks()["T1"]["reason"] or ""))
    (repo.outside / "go").touch()
    finish(repo, run)
