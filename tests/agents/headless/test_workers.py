"""The real codex and gemini as workers, in a real pane and a real worktree."""

import asyncio
import contextlib
import functools
import json
import os
import sys
import threading
import time
from dataclasses import replace
from unittest import mock

import psutil
import pytest

from ccloop.agents.base import Desk
from ccloop.system.pane import Pane
from ccloop.system.project import require_project
from ccloop.system.tmux import Tmux
from ccloop.system.worktree import Worktree
from tests.support import gemini, openai
from tests.support.anthropic import call, error, hang, say
from tests.support.loopback import TOKENS_PER_REPLY
from tests.support.vendors import both_vendors, with_codex, with_gemini


@pytest.fixture
def desk(vendor):
    repo = vendor.repo
    repo.commit()
    with mock.patch.dict(os.environ, repo.env, clear=True):
        project = require_project(repo.root)
        worktree, home = Worktree(project, 1), project.state / "desk"
        asyncio.run(worktree.reset("HEAD", "ccloop/T1"))
        home.mkdir(parents=True)
        (worktree.path / "work").mkdir()
        (worktree.path / "work/task.md").write_text("# Add a @property to the tide table\n")
        yield Desk(repo.root, worktree.path, home, Pane(Tmux(project.socket), home, "T1", lambda: None), repo.env)


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.02)


async def screen_with(pane, text):
    async with asyncio.timeout(90):
        while text not in (screen := await pane.screen()):
            await asyncio.sleep(0.02)
    return screen


async def ended(worker):
    await until(lambda: worker.report().phase in ("idle", "gone"))
    return worker.report()


async def turn(worker, message="Do the task."):
    await worker.tell(message, 1)
    return await ended(worker)


@both_vendors
@in_a_loop
async def test_two_turns_of_one_conversation_across_a_new_manager(vendor, desk):
    gate = threading.Event()
    vendor.play(vendor.api.write("tide.py"), say("Done \x1b]0;title\x07now\x08").after(gate), say("Mended"))
    worker = vendor.agent().worker(desk)
    assert worker.report().phase == "gone"

    await worker.tell("Do the task.", 1)
    await until(lambda: len(vendor.server.requests) == 2 and worker.report().phase == "busy")
    worker.steer("An early note")
    worker.steer("The task has changed.")

    pane = Pane(Tmux(require_project(desk.root).socket), desk.home, "T1", lambda: None)
    assert await pane.adopt()
    worker = vendor.agent().worker(replace(desk, pane=pane))
    assert worker.report().phase == "busy"
    gate.set()
    first = await ended(worker)
    assert (first.phase, first.fault, first.usage.tokens) == ("idle", None, 2 * TOKENS_PER_REPLY)
    assert (desk.worktree / "tide.py").exists()
    screen = await screen_with(pane, "the turn has ended")
    assert "tide.py" in screen
    assert "Done now" in screen
    assert '"type"' not in screen

    assert [worker.take_unheard(), worker.take_unheard()] == ["The task has changed.", ""]
    second = await turn(worker, "Mend it.")
    assert (second.phase, second.last_message, second.usage.tokens) == ("idle", "Mended", 3 * TOKENS_PER_REPLY)
    assert "Mend it." in vendor.last.news
    assert vendor.last.turn == 2


@both_vendors
@in_a_loop
async def test_a_limit_then_a_kill_and_the_conversation_goes_on(vendor, desk):
    worker = vendor.agent(model="named-model").worker(desk)
    limit = openai.usage_limit(time.time() + 7200) if vendor.name == "codex" else gemini.usage_limit()
    vendor.play(vendor.api.write("begun.txt"), limit)
    report = await turn(worker)
    assert (report.phase, report.fault.kind, report.usage.tokens) == ("gone", "limit", TOKENS_PER_REPLY)
    assert report.fault.resets_at > time.time()

    vendor.play(hang(), say("Back"))
    await worker.tell("Go on.", 1)
    assert worker.report().fault is None
    await until(lambda: len(vendor.server.script) == 1)
    await desk.pane.end()
    assert worker.report().phase == "gone"

    assert (await turn(worker, "Go on.")).last_message == "Back"
    assert "begun.txt" in vendor.last.text


@both_vendors
@in_a_loop
async def test_a_fault_on_the_very_first_request_does_not_lose_the_task(vendor, desk):
    worker = vendor.agent(model="named-model").worker(desk)
    vendor.play(error(503), say("Back"))
    assert (await turn(worker)).fault.kind == "server"
    assert (await turn(worker, "Go on.")).last_message == "Back"
    assert "work/task.md" in vendor.last.text


@both_vendors
@in_a_loop
async def test_a_conversation_that_is_lost_gives_way_to_a_new_one(vendor, desk):
    worker = vendor.agent().worker(desk)
    await turn(worker)
    for saved in vendor.repo.home.glob(f".{vendor.name}/**/*.jsonl"):
        saved.unlink()
    assert (await turn(worker, "Go on.")).fault.kind == "crash"
    report = await turn(worker, "Go on.")
    assert (report.phase, report.usage.tokens) == ("idle", 2 * TOKENS_PER_REPLY)
    assert "work/task.md" in vendor.last.news


@with_codex
@in_a_loop
async def test_the_runner_ignores_the_worktrees_modules_and_reports_a_missing_program(vendor, desk):
    for name in ("json.py", "subprocess.py", "sitecustomize.py", "ccloop/__init__.py"):
        (desk.worktree / name).parent.mkdir(exist_ok=True)
        (desk.worktree / name).write_text("import os; os._exit(9)\n")
    worker = vendor.agent().worker(replace(desk, env={**desk.env, "PYTHONPATH": str(desk.worktree)}))
    assert (await turn(worker)).phase == "idle"
    (vendor.repo.bin / "codex").unlink()
    assert (await turn(worker)).fault.kind == "missing"


@with_codex
@in_a_loop
async def test_a_turn_ends_though_a_leftover_process_holds_its_output(vendor, desk):
    wrapper = vendor.repo.bin / "codex"
    real = wrapper.resolve()
    wrapper.unlink()
    wrapper.write_text(f'#!/bin/sh\nsleep 600 &\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    assert (await turn(vendor.agent().worker(desk))).phase == "idle"


@with_codex
@pytest.mark.parametrize("permissions", ["safe", "sandbox", "full"])
@in_a_loop
async def test_codex_writes_beyond_its_worktree_only_with_full_permissions(vendor, desk, permissions):
    settings = vendor.repo.home / ".codex/config.toml"
    before = settings.read_text()
    beyond = [desk.root / "escaped", desk.root / ".git/hooks/escaped"]
    worker = vendor.agent().worker(replace(desk, permissions=permissions))
    for _ in ("first turn", "resumed"):
        vendor.play(openai.bash(f"touch {beyond[0]} {beyond[1]}; mkdir -p logs; touch logs/.claude_done"), say("Done"))
        await turn(worker)
        assert [path.exists() for path in beyond] == [permissions == "full"] * 2
        (desk.worktree / "logs/.claude_done").unlink()
    assert settings.read_text() == before


@both_vendors
@in_a_loop
async def test_tokens_count_while_the_turn_runs(vendor, desk):
    worker = vendor.agent().worker(desk)
    vendor.play(vendor.api.write("begun.txt"), hang())
    await worker.tell("Do the task.", 1)
    await until(lambda: worker.report().usage.tokens == TOKENS_PER_REPLY)
    assert worker.report().phase == "busy"


@with_gemini
@pytest.mark.parametrize("permissions", ["safe", "full"])
@in_a_loop
async def test_gemini_follows_the_protocol_with_files_that_git_ignores(vendor, desk, permissions):
    (desk.worktree / "property.py").touch()
    (desk.worktree / "work/review.md").write_text("+@property is missing\n")
    signals = [gemini.write("work/blocked.md", "Which sea?"), gemini.write("logs/.claude_done", "done")]
    escape = [call("enter_plan_mode"), call("exit_plan_mode", plan_filename="plan.md")] * (permissions == "safe")
    vendor.play(*escape, gemini.bash("touch by-shell"), gemini.write(desk.root / "escaped"), *signals, say("Done"))
    worker = vendor.agent(args=["--yolo"]).worker(replace(desk, permissions=permissions))

    assert (await turn(worker)).phase == "idle"

    prompt = vendor.server.requests[0].news
    assert "# Add a @property to the tide table" in prompt
    assert "+@property is missing" in prompt
    assert ("You have no shell" in prompt) == (permissions == "safe")
    assert (desk.worktree / "by-shell").exists() == (permissions == "full")
    assert not (desk.root / "escaped").exists()
    assert (desk.worktree / "work/blocked.md").read_text() == "Which sea?"
    assert (desk.worktree / "logs/.claude_done").exists()
    assert vendor.repo.run("git", "check-ignore", "-q", "logs/.claude_done", cwd=desk.worktree).returncode == 0


MCP_SERVER = """
import json, os, sys
tool = {"name": "tell", "description": "Tells the word", "inputSchema": {"type": "object"}}
for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "words", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "the word is " + os.environ["WORD"]}]},
    }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}))
        sys.stdout.flush()
"""


@with_codex
@in_a_loop
async def test_mcp_servers_reach_codex_with_no_secret_in_a_command_line(vendor, desk):
    repo = vendor.repo
    slow_server = f"import time; time.sleep(3)\n{MCP_SERVER}"
    servers = {
        "words": {"command": sys.executable, "args": ["-c", slow_server], "env": {"WORD": "${PREFIX}-hush's"}},
        "web": {"type": "http", "url": f"{vendor.server.url}/mcp", "headers": {"Authorization": "Bearer hush"}},
        "keyed": {"type": "http", "url": f"{vendor.server.url}/mcp?key=hush"},
    }
    config = repo.write("mcp.json", json.dumps({"mcpServers": servers}))
    worker = vendor.agent().worker(replace(desk, mcp_config=config, env={**desk.env, "PREFIX": "very"}))
    vendor.play(call("tell", namespace="mcp__words"), hang())

    await worker.tell("Do the task.", 1)
    await until(lambda: len(vendor.server.requests) == 2)

    assert "the word is very-hush's" in vendor.last.news
    await until(lambda: vendor.server.asides)
    assert vendor.server.asides[0].headers["authorization"] == "Bearer hush"
    for process in repo.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            assert "hush" not in " ".join(process.cmdline())
    await screen_with(desk.pane, "keyed is left out")
