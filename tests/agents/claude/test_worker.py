"""The real claude in a pane: turns, faults, crashes and what it all costs."""

import json
import threading
import time

import pytest

from ccloop.agents.claude import worker
from tests.support.anthropic import TOKENS_PER_REPLY, bash, error, say, usage_limit
from tests.support.claude import ANY_COMMAND, bench, in_a_loop, subscribe


@in_a_loop
async def test_turns_of_one_live_conversation_across_a_new_manager(repo, server):
    gate = threading.Event()
    server.script = [say("First done.").after(gate), say("Second done.")]
    async with bench(repo, {"model": "haiku"}) as b:
        report = b.worker.report()
        assert (report.phase, report.usage.tokens, report.usage.cost_usd) == ("gone", None, None)
        await b.worker.tell("/clear is just a word; so is $(this)", 1)
        await b.reach("busy")
        gate.set()
        assert (await b.reach("idle")).last_message == "First done."
        mark = b.pane.mark
        b.new_manager()
        assert await b.pane.adopt()
        assert b.worker.report().phase == "idle"
        assert (await b.turn("!touch nothing")).last_message == "Second done."
        assert b.pane.mark == mark
    assert "/clear is just a word; so is $(this)" in server.requests[1].text
    assert "!touch nothing" in server.requests[1].news
    assert "haiku" in server.requests[1].model


@in_a_loop
async def test_each_message_is_heard_when_told_the_moment_a_turn_ends(repo, server):
    server.script = lambda request: say(f"reply {request.turn}")
    launches = set()
    async with bench(repo) as b:
        for number in range(15):
            assert (await b.turn(f"message {number}.")).last_message == f"reply {number}"
            launches.add(b.pane.mark)
    assert len(launches) == 1
    assert [f"message {number}." in request.news for number, request in enumerate(server.requests)] == [True] * 15


@in_a_loop
async def test_a_background_command_keeps_it_busy(repo, server):
    waiting = bash("until [ -e go ]; do sleep 0.05; done", run_in_background=True)
    server.script = [waiting, say("Waiting."), say("Done.")]
    async with bench(repo, ANY_COMMAND) as b:
        in_turn = b.worker.grace
        await b.worker.tell("Do the task.", 1)
        assert (await b.when(lambda report: report.last_message == "Waiting.")).phase == "busy"
        assert b.worker.grace < in_turn
        (b.worktree / "go").touch()
        assert (await b.reach("idle")).last_message == "Done."


@in_a_loop
async def test_a_turn_cut_short_with_esc_ends_but_a_slow_one_does_not(repo, server, monkeypatch):
    monkeypatch.setattr(worker, "PATIENCE", 0.3)
    server.script = [bash("touch began; sleep 600")]
    async with bench(repo, ANY_COMMAND) as b:
        await b.worker.tell("Do the task.", 1)
        await b.until((b.worktree / "began").exists)
        assert (await b.when(lambda report: time.time() > report.active_at + 2 * worker.PATIENCE)).phase == "busy"
        await b.press("Escape")
        assert (await b.reach("idle")).fault is None
        # A turn that has only just begun can still count as at the prompt, and so as abandoned.
        monkeypatch.undo()
        assert (await b.turn()).last_message == "ok"


@in_a_loop
async def test_tokens_and_cost_add_up_over_kills_exits_and_clear(repo, server):
    async with bench(repo) as b:

        async def one_more_reply(message):
            await b.turn(message)
            replies = len(server.requests)
            await b.until(lambda: b.worker.report().usage.tokens == replies * TOKENS_PER_REPLY)
            await b.when(lambda report: report.usage.cost_usd == pytest.approx(replies * price))

        await b.turn("message 1")
        await b.until(lambda: b.worker.report().usage.tokens)
        price = (await b.when(lambda report: report.usage.cost_usd)).usage.cost_usd
        await b.kill()
        assert b.worker.report().phase == "gone"
        await one_more_reply("message 2")
        await b.pane.end()
        await one_more_reply("message 3")
        await b.kill()
        await one_more_reply("message 4")
        assert all(f"message {number}" in server.requests[-1].text for number in (1, 2, 3, 4))

        await b.pane.submit("/clear")
        await b.until(lambda: '"source":"clear"' in (b.home / "events.jsonl").read_text())
        await one_more_reply("message 5")
        await b.kill()
        await b.turn("message 6")
        assert "message 5" in server.requests[-1].text
        assert "message 4" not in server.requests[-1].text
        assert "work/task.md" in json.dumps(server.requests[-1].body["system"])
        await b.pane.end()
        b.new_manager()
        usage = b.worker.report().usage
        assert (usage.tokens, usage.cost_usd) == (6 * TOKENS_PER_REPLY, pytest.approx(6 * price))


@in_a_loop
async def test_a_conversation_that_is_lost_starts_afresh(repo, server):
    async with bench(repo) as b:
        await b.turn("message 1")
        await b.pane.end()
        b.worker.report()
        for transcript in repo.home.glob(".claude/projects/*/*.jsonl"):
            transcript.unlink()
        assert (await b.turn("message 2")).phase == "idle"
    assert "message 1" not in server.requests[-1].text


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(401), "auth"),
        (error(400, "Your credit balance is too low to access the Anthropic API."), "billing"),
        (error(429, headers={"retry-after": 120}), "limit"),
        (error(529), "server"),
    ],
    ids=lambda value: getattr(value, "status", value),
)
@in_a_loop
async def test_a_fault_has_its_kind_and_the_next_turn_clears_it(repo, server, reply, kind):
    server.script = lambda request: reply
    async with bench(repo) as b:
        report = await b.turn("message 1")
        assert (report.phase, report.fault.kind, report.fault.resets_at) == ("idle", kind, None)
        server.script = [say("You've hit your 5-hour limit · resets 12:02pm (UTC). API Error: 401")]
        report = await b.turn("message 2")
        assert (report.phase, report.fault) == ("idle", None)
    assert "message 1" in server.requests[-1].text


@in_a_loop
async def test_each_usage_limit_has_its_own_reset_time(repo, server):
    subscribe(repo)
    async with bench(repo) as b:
        for resets_at in (int(time.time()) + 3000, int(time.time()) + 6000):
            server.script = [bash("ls"), usage_limit(resets_at)]
            fault = (await b.turn()).fault
            assert (fault.kind, fault.resets_at) == ("limit", resets_at)


@in_a_loop
async def test_a_parent_claudes_session_is_dropped_and_the_users_configuration_kept(repo, server):
    parent = {"CLAUDE_CODE_SESSION_ID": "parents", "CLAUDE_CODE_MESSAGING_TOKEN": "parents", "CLAUDE_CODE_SIMPLE": "1"}
    repo.env |= {**parent, "CLAUDECODE": "1", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "4321"}
    server.script = [bash("env")]
    async with bench(repo, ANY_COMMAND) as b:
        await b.turn()
    assert server.requests[0].body["max_tokens"] == 4321
    assert "CCLOOP_CYCLE=1" in server.requests[1].news
    assert "parents" not in server.requests[1].news


@in_a_loop
async def test_the_users_settings_apply_and_cannot_silence_the_hooks(repo, server):
    (repo.home / ".claude").mkdir()
    (repo.home / ".claude/settings.json").write_text('{"disableAllHooks": true}')
    hook = {"hooks": [{"type": "command", "command": f"touch {repo.outside}/their-hook"}]}
    repo.write("theirs.json", json.dumps({"model": "haiku", "hooks": {"UserPromptSubmit": [hook]}}))
    args = ["--settings", "theirs.json", "--bare", "--append-system-prompt", "Be brief.", "--disallowedTools", "Write"]
    async with bench(repo, {"args": args}) as b:
        assert (await b.turn()).last_message == "ok"
    (request,) = server.requests
    assert "haiku" in request.model
    assert "Be brief." in json.dumps(request.body["system"])
    assert "Write" not in request.tools
    assert (repo.outside / "their-hook").exists()


@in_a_loop
async def test_a_user_who_says_no_more_is_not_waited_for_whatever_their_status_line(repo, server, monkeypatch):
    line = {"statusLine": {"type": "command", "command": "date", "refreshInterval": 1}}
    server.script = [say("one"), say("two")]
    async with bench(repo, {"args": ["--settings", json.dumps(line)]}) as b:
        await b.turn()
        monkeypatch.setattr(worker, "PATIENCE", 2.5)
        await b.pane.submit("Why?")
        await b.when(lambda report: report.last_message == "two" and report.phase == "idle")
