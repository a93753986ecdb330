"""Whole runs in which the real claude meets limits, outages, dialogs and kills."""

import json
import os
import signal
import threading
import time
from functools import partial

import pytest

from tests.contract.unhurried import LEAP
from tests.support.anthropic import answer, bash, call, error, hang, say, usage_limit, write
from tests.support.claude import change_state, need_sandbox, subscribe
from tests.support.claude import server as server
from tests.support.claude_loop import (
    APPROVAL,
    DONE,
    READ_TASK,
    SIGNAL,
    WORK,
    Model,
    in_transcript,
    kill_manager,
    start_project,
    start_unhurried,
    tmux,
    worker_pane,
)
from tests.support.repo import wait_for
from tests.support.screen import accept_trust
from tests.support.scripts import finish

either_role = pytest.mark.parametrize("role", ["worker", "reviewer"])


def failing(role, model, failure):
    """`model`, but one role gets what `failure()` gives, for as long as it gives anything."""
    return lambda request: (request.read_only == (role == "reviewer") and failure()) or model(request)


def costly(reply):
    return reply.using(output_tokens=120_000)


def landed_in_one_cycle(repo):
    return repo.landed() == ["T1"] and repo.tasks()["T1"]["cycles"] == 1


@either_role
def test_a_lost_login_pauses_the_run_until_resume(repo, server, role):
    start_project(repo)
    logged_in = threading.Event()
    server.script = failing(role, Model(), lambda: not logged_in.is_set() and error(401))
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: repo.status()["state"] == "paused")
    assert "not logged in" in repo.ccloop("status").stdout
    logged_in.set()
    repo.ccloop("resume")
    finish(repo, run)
    assert landed_in_one_cycle(repo)


@either_role
def test_a_run_goes_on_by_itself_after_a_usage_limit(repo, server, role):
    subscribe(repo)
    start_project(repo)
    server.script = failing(role, Model(), lambda: not repo.events("waiting") and usage_limit(time.time() + 3))
    repo.ccloop("start", "--foreground")
    assert landed_in_one_cycle(repo)
    assert "usage limit" in repo.events("waiting")[0]["reason"]


@either_role
def test_a_run_is_waiting_until_the_stated_reset(repo, server, role):
    subscribe(repo)
    start_project(repo)
    resets_at = int(time.time()) + 3000
    server.script = failing(role, Model(), lambda: not repo.events("waiting") and usage_limit(resets_at))
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: repo.status()["state"] == "waiting")
    assert repo.events("waiting")[0]["until"] == pytest.approx(resets_at, abs=1)
    repo.ccloop("resume")
    finish(repo, run)
    assert landed_in_one_cycle(repo)


@either_role
def test_an_overloaded_server_is_tried_again(repo, server, role):
    start_project(repo)
    server.script = failing(role, Model(), lambda: not repo.events("waiting") and error(529))
    repo.ccloop("start", "--foreground")
    assert "server error" in repo.events("waiting")[0]["reason"]
    assert landed_in_one_cycle(repo)


def test_a_hung_stream_meets_the_timeout_and_the_conversation_goes_on(repo, server):
    start_project(repo, timeout=LEAP)
    model = server.script = Model([write("tide.txt"), hang(), SIGNAL, DONE])
    run = start_unhurried(repo)
    # Spending shows that the manager is following the turn, so its timer has been set.
    wait_for(lambda: len(model.work) == 2 and in_transcript(repo, "tool_result") and repo.events("spent"))
    run.send_signal(signal.SIGUSR1)
    finish(repo, run)
    assert "hit the timeout" in repo.log
    assert "tide.txt" in model.work[2].text
    assert landed_in_one_cycle(repo)


def test_a_killed_worker_is_resumed(repo, server):
    start_project(repo)
    model = server.script = Model([write("tide.txt"), say("never").after(threading.Event()), SIGNAL, DONE])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: len(model.work) == 2)
    wait_for(lambda: in_transcript(repo, "tool_result"))
    os.kill(worker_pane(repo)[1], signal.SIGKILL)
    finish(repo, run)
    assert "interrupted" in model.work[2].news
    assert model.work[2].turn >= 1
    assert landed_in_one_cycle(repo)


def test_a_sandboxed_worker_killed_after_its_signal_lands_no_placeholder(repo, server):
    need_sandbox(repo)
    start_project(repo, permissions="sandbox")
    server.script = Model([bash("touch tide.txt logs/.claude_done; sleep 600")])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: list(repo.root.glob(".worktrees/*/logs/.claude_done")))
    os.kill(worker_pane(repo)[1], signal.SIGKILL)
    finish(repo, run)
    assert repo.git("show", "--name-only", "--format=").split() == ["docs/todo.md", "tide.txt"]


@pytest.mark.parametrize("meanwhile", ["works on", "finishes"])
def test_a_new_manager_adopts_the_live_worker(repo, server, meanwhile):
    start_project(repo)
    gate = threading.Event()
    model = server.script = Model([write("tide.txt"), SIGNAL.after(gate), DONE])
    first = repo.spawn("start", "--foreground")
    wait_for(lambda: len(model.work) == 2)
    pane = worker_pane(repo)
    kill_manager(repo, first)
    if meanwhile == "finishes":
        gate.set()
        wait_for(lambda: len(model.work) == 3)
    second = repo.spawn("start", "--foreground")
    if meanwhile == "works on":
        wait_for(lambda: repo.status()["manager_pid"] == second.pid)
        assert worker_pane(repo) == pane
        gate.set()
    finish(repo, second)
    assert len(model.work) == 3
    assert landed_in_one_cycle(repo)


def test_the_trust_dialog_is_reported_and_left_to_the_user(repo, server):
    change_state(repo, projects={})
    start_project(repo)
    answered = threading.Event()
    server.script = Model([WORK[0].after(answered), *WORK[1:]])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: "whether you trust" in repo.log)
    assert "whether you trust" in repo.ccloop("status").stdout
    assert server.requests == []
    pane, _ = worker_pane(repo)
    accept_trust(partial(tmux, repo), pane, lambda: server.requests)
    answered.set()
    finish(repo, run)
    assert landed_in_one_cycle(repo)


@pytest.mark.parametrize(
    ("cap", "stop_reason"), [({"max_cost_usd": 1}, "max_cost"), ({"max_tokens": 100_000}, "max_tokens")]
)
def test_a_cap_stops_the_run_in_mid_turn(repo, server, cap, stop_reason):
    start_project(repo, **cap)
    # The cap may end the worker before the costly reply's tool has run, so the work comes a reply earlier.
    recorded = threading.Event()
    server.script = Model([write("tide.txt"), costly(READ_TASK), READ_TASK.after(recorded), hang()])
    run = repo.spawn("start", "--foreground")
    # The count can reach the transcript after that tool's hooks; then the next tool's hooks wake the manager.
    wait_for(lambda: in_transcript(repo, '"output_tokens":120000') or run.poll() is not None)
    recorded.set()
    finish(repo, run, expect=3)
    assert repo.status()["stop_reason"] == stop_reason
    assert repo.landed() == []
    assert repo.git("show", "ccloop/T1:tide.txt") == "written"
    wait_for(lambda: not repo.processes(), "every process to end")


def test_a_task_over_its_cap_is_blocked_and_the_next_one_lands(repo, server):
    start_project(repo, "- [ ] T1 Count the grains of sand\n- [ ] T2 Add the tide table\n", max_task_cost_usd=1)
    model = Model([costly(write("sand.txt")), *WORK])
    # The first worker may be ended before it asks again, so its hang cannot have a place in the list.
    server.script = lambda request: hang() if "sand.txt" in request.news else model(request)
    repo.ccloop("start", "--foreground", expect=3)
    assert "max_task_cost_usd" in repo.tasks()["T1"]["reason"]
    assert repo.landed() == ["T2"]


def test_a_review_and_ask_get_past_a_proxy_that_needs_step_mode(repo, server):
    def proxied(request):
        if not request.turn:
            return call("Read", file_path="docs/todo.md")
        if "Go on from where you are" not in request.news:
            return error(400, "Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
        return answer(request, APPROVAL)

    start_project(repo)
    server.script = Model(WORK, proxied)
    repo.ccloop("start", "--foreground")
    assert landed_in_one_cycle(repo)
    for mode, success in (("on", True), ("auto", True), ("off", False)):
        result = repo.ccloop("ask", "--agent", "claude", "--step-mode", mode, "Is it sound?", expect=None)
        assert json.loads(result.stdout)["success"] is success
