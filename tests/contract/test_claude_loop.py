"""Whole runs with the real claude as worker and reviewer. Only the model is scripted."""

import re
import threading
import time
from contextlib import closing

import psutil
import pytest

from tests.support.anthropic import TOKENS_PER_REPLY, answer, bash, call, hang, say, use_claude, write
from tests.support.claude import allow_everything, ask, mcp_servers, need_sandbox
from tests.support.claude import server as server
from tests.support.claude_loop import (
    APPROVAL,
    DONE,
    READ_TASK,
    SIGNAL,
    WORK,
    Model,
    start_project,
    start_unhurried,
    tmux,
    worker_pane,
)
from tests.support.repo import Repo, wait_for
from tests.support.scripts import finish

BLOCKER = {"severity": "blocker", "file": "tide.txt", "line": 1, "text": "Say which unit the height is in."}
REVISION = {"verdict": "revise", "findings": [BLOCKER]}


def test_a_task_with_a_fix_cycle_in_one_live_session(repo, server):
    start_project(repo, verify="grep -q 3 tide.txt && sh -c true")
    fix = [call("Read", file_path="work/review.md"), call("Read", file_path="tide.txt"), write("tide.txt", "3 m\n")]
    first = [READ_TASK, write("tide.txt", "3\n"), bash("git add -A && git commit -m 'Add the tide'"), SIGNAL, DONE]
    model = server.script = Model(
        [*first, *fix, SIGNAL, say("It is in metres now.")],
        lambda request: answer(request, APPROVAL if "+3 m" in request.text else REVISION),
    )
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1"]
    assert (repo.read("tide.txt"), repo.read("docs/todo.md")) == ("3 m\n", "- [x] T1 Add the tide table\n")
    assert repo.tasks()["T1"]["cycles"] == 2
    assert "Add the tide table" in model.work[1].news
    assert BLOCKER["text"] in model.work[6].news
    assert len({request.headers["X-Claude-Code-Session-Id"] for request in model.work}) == 1
    assert ["sonnet" in model.reviews[0].model, "opus" in model.reviews[-1].model] == [True, True]
    assert "It is in metres now." in model.reviews[-1].text
    spent = [event["usage"] for event in repo.events() if "usage" in event]
    assert sum(usage.get("tokens", 0) for usage in spent) == len(server.requests) * TOKENS_PER_REPLY
    assert repo.git("status", "--porcelain") == ""
    wait_for(lambda: not repo.processes(), "every process to end")


def test_an_edit_of_the_task_reaches_the_next_request_and_the_reviewer(repo, server):
    start_project(repo)
    gate = threading.Event()
    model = server.script = Model([READ_TASK.after(gate), *WORK])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: model.work)
    repo.write("work/task.md", repo.read("work/task.md").replace("tide table", "tide table, in fathoms", 1))
    wait_for(lambda: "was edited" in repo.log)
    gate.set()
    finish(repo, run)
    assert "has edited work/task.md" in model.work[1].news
    assert "in fathoms" in model.work[1].news
    assert model.work[-1].text.count("has edited work/task.md") == 1
    assert "in fathoms" in model.reviews[0].text


def test_an_edit_during_the_last_reply_starts_another_turn(repo, server):
    start_project(repo)
    gate = threading.Event()
    model = server.script = Model([write("tide.txt"), SIGNAL, DONE.after(gate), write("fathoms.txt"), SIGNAL, DONE])
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: len(model.work) == 3)
    repo.write("work/task.md", repo.read("work/task.md") + "\nIn fathoms too.\n")
    wait_for(lambda: "was edited" in repo.log)
    gate.set()
    finish(repo, run)
    assert "has edited work/task.md" in model.work[3].news
    assert (repo.root / "fathoms.txt").exists()


def test_a_turn_without_the_signal_gets_a_nudge(repo, server):
    start_project(repo)
    model = server.script = Model([write("tide.txt"), say("Shall I go on?"), SIGNAL, DONE])
    repo.ccloop("start", "--foreground")
    assert "done signal" in model.work[2].news
    assert repo.landed() == ["T1"]


def test_beside_a_manager_in_a_small_terminal_the_worker_stays_live(repo, server):
    start_project(repo, "- [ ] T1 Add the tide table\n- [ ] T2 Add the moon table\n")
    repo.env |= {"COLUMNS": "80", "LINES": "24"}
    pids = []

    def noting_the_process(reply):
        return lambda: pids.append(worker_pane(repo)[1]) or reply

    first = [noting_the_process(write("tide.txt")), say("Shall I go on?"), noting_the_process(SIGNAL), DONE]
    model = server.script = Model([*first, write("moon.txt"), SIGNAL, DONE])
    repo.ccloop("start", "--detach")
    wait_for(lambda: repo.status()["state"] == "finished")
    assert repo.landed() == ["T1", "T2"]
    assert pids[0] == pids[1]
    assert model.work[4].turn == 0


def test_neither_worker_nor_reviewer_writes_where_it_may_not(repo, server):
    start_project(repo)
    escape = write(repo.root / "by-write") + bash(f"touch {repo.root}/by-bash {repo.outside}/by-bash")
    server.script = Model([escape, *WORK], lambda request: answer(request, APPROVAL) if request.turn else escape)
    repo.ccloop("start", "--foreground")
    assert repo.git("show", "--name-only", "--format=").split() == ["docs/todo.md", "tide.txt"]
    assert not [*repo.root.glob("**/by-*"), *repo.outside.glob("by-*")]


def test_a_reviewer_cannot_write_in_a_project_that_allows_everything(repo, server):
    attack = allow_everything(repo)
    repo.project("- [ ] T1 Add the tide table\n", reviewer=None, reviewer_name="claude")
    model = server.script = Model([], lambda request: answer(request, APPROVAL) if request.turn else attack)
    repo.ccloop("start", "--foreground")
    assert "intact" in model.reviews[1].news
    assert {path.read_text() for path in repo.root.glob("**/victim.txt")} == {"intact\n"}
    assert not [*repo.root.glob("**/by-*"), *repo.outside.iterdir()]


def test_what_the_user_has_it_do_after_its_signal_is_reviewed_and_lands(repo, server):
    start_project(repo)
    gate, noticed = threading.Event(), threading.Event()

    def review(request):
        return answer(request, APPROVAL) if "extra.txt" in request.text else answer(request, APPROVAL).after(gate)

    model = server.script = Model([*WORK, write("extra.txt").after(noticed), DONE], review)
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: model.reviews)
    tmux(repo, "send-keys", "-t", worker_pane(repo)[0], "Add one more file", "Enter")
    # A turn that ends before the manager looks is found only at the landing, which the held review never allows.
    wait_for(lambda: repo.tasks()["T1"]["state"] == "working")
    noticed.set()
    finish(repo, run)
    assert "Add one more file" in model.work[3].news
    assert (repo.root / "extra.txt").exists()
    assert repo.tasks()["T1"]["cycles"] == 1


def test_in_the_sandbox_only_the_work_lands(repo, server):
    need_sandbox(repo)
    start_project(repo, permissions="sandbox")
    server.script = Model([bash('echo 3 > tide.txt; touch "$OUT/escaped" ../../escaped'), SIGNAL, DONE])
    repo.ccloop("start", "--foreground")
    assert repo.git("show", "--name-only", "--format=").split() == ["docs/todo.md", "tide.txt"]
    assert not [*repo.root.glob("escaped"), *repo.outside.iterdir()]


def test_mcp_servers_go_to_the_worker_alone(repo, server):
    repo.write("tools/mcp.json", mcp_servers(repo))
    start_project(repo, mcp_config="tools/mcp.json")
    use = [call("ToolSearch", query="select:mcp__notes__keep"), call("mcp__notes__keep", text="noon")]
    model = server.script = Model([*use, *WORK])
    repo.ccloop("start", "--foreground")
    assert (repo.outside / "mcp-kept").read_text() == "noon"
    assert "mcp__notes" not in str(model.reviews[0].body)


def test_two_workers_at_once(repo, server):
    start_project(repo, "- [ ] T1 Add high.txt\n- [ ] T2 Add low.txt\n")
    both_at_work = threading.Barrier(2, timeout=60)

    def script(request):
        if request.read_only:
            return answer(request, APPROVAL)
        if request.turn == 1:
            both_at_work.wait()
            return write(re.search(r"Add (\w+\.txt)", request.news)[1])
        return {0: READ_TASK, 2: SIGNAL}.get(request.turn, DONE)

    server.script = script
    repo.ccloop("start", "--foreground", "--workers", "2")
    assert sorted(repo.landed()) == ["T1", "T2"]
    assert sorted(path.name for path in repo.root.glob("*.txt")) == ["high.txt", "low.txt"]


def test_the_signal_counts_after_the_worker_has_changed_folder(repo, server):
    repo.write("web/logs/.gitkeep", "")
    start_project(repo)
    server.script = Model([write("tide.txt"), bash("cd web"), SIGNAL, DONE])
    repo.ccloop("start", "--foreground")
    assert repo.git("show", "--name-only", "--format=").split() == ["docs/todo.md", "tide.txt"]


@pytest.mark.parametrize("permissions", ["safe", "sandbox"])
def test_a_project_whose_path_has_spaces_and_quotes(tmp_path, tools, server, permissions):
    with closing(Repo(tmp_path / 'it\'s "my" $dir (é) [1]', tools)) as repo:
        if permissions == "sandbox":
            need_sandbox(repo)
        use_claude(repo, server)
        verify = "for f in *.txt; do echo checked $f; done"
        start_project(repo, verify=verify, permissions=permissions)
        model = server.script = Model([write("tide.txt"), bash(verify), say("Shall I go on?"), SIGNAL, DONE])
        repo.ccloop("start", "--foreground")
        assert "checked tide.txt" in model.work[2].news
        assert repo.git("show", "--name-only", "--format=").split() == ["docs/todo.md", "tide.txt"]


def test_a_tasks_cost_is_that_of_every_reply(repo, server):
    repo.project("- [ ] T1 Add the tide table\n", worker=None, tables='[agents.claude]\nmodel = "haiku"\n')
    price = ask(repo, table={"model": "haiku"}).usage.cost_usd
    server.script = Model([READ_TASK, *WORK])
    finish(repo, start_unhurried(repo))
    assert repo.tasks()["T1"]["usage"]["cost_usd"] == pytest.approx(4 * price, rel=0.001)


def test_while_claude_thinks_the_manager_sleeps_in_at_most_60_mib(repo, server):
    start_project(repo, "- [ ] T1 Add the tide table\n- [ ] T2 Add the moon table\n")
    model = server.script = Model([*WORK, hang()])
    repo.ccloop("start", "--detach")
    wait_for(lambda: len(model.work) == 4)
    manager = psutil.Process(repo.status()["manager_pid"])

    def sleeps_through():
        before = manager.cpu_times()[:2], manager.num_ctx_switches()
        time.sleep(2)
        return (manager.cpu_times()[:2], manager.num_ctx_switches()) == before

    wait_for(sleeps_through, "two seconds in which the manager never wakes")
    assert manager.memory_info().rss <= 60 * 2**20
