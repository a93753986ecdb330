"""The real claude's dialogs and input box, which the manager shares with the user."""

import json
import threading

import pytest

from tests.support.anthropic import say
from tests.support.claude import bench, change_state, in_a_loop


@in_a_loop
async def test_a_draft_is_put_aside_and_the_users_own_turn_is_busy_until_the_signal(repo, server):
    gate = threading.Event()
    server.script = [say("one"), say("two"), say("three").after(gate)]
    async with bench(repo) as b:
        await b.turn()
        await b.press("-l", "half a thought")
        await b.showing("half a thought")
        await b.turn("Read the review.")
        assert "half a thought" not in server.requests[1].text
        await b.showing("half a thought")
        await b.press("Enter")
        await b.reach("busy")
        gate.set()
        assert (await b.when(lambda report: report.last_message == "three")).phase == "busy"
        (b.worktree / "logs/.claude_done").touch()
        assert b.worker.report().phase == "idle"
    assert "half a thought" in server.requests[2].news


@pytest.mark.parametrize("renderer", ["fullscreen", "default"])
@pytest.mark.parametrize(
    ("keys", "shown"),
    # Whole phrases, since a tip that Claude picks at random may be on the screen before the keys have been read.
    [
        (["!"], "\n!"),
        (["/model", "Enter"], "Select model"),
        (["C-r"], "earch prompts"),
        (["C-o"], "Showing detailed transcript"),
    ],
    ids=["shell mode", "menu", "search", "transcript view"],
)
@in_a_loop
async def test_a_message_is_never_typed_into_what_the_user_has_left_open(repo, server, renderer, keys, shown):
    async with bench(repo, {"args": ["--settings", json.dumps({"tui": renderer})]}) as b:
        await b.turn("message 1")
        mark = b.pane.mark
        await b.turn("message 2")
        assert b.pane.mark == mark
        await b.press(*keys)
        await b.showing(shown)
        await b.turn("Run `touch signal`.")
        assert not (b.worktree / "signal").exists()
    assert "message 1" in server.requests[2].text
    assert "Run `touch signal`." in server.requests[2].news
    assert len(server.requests) == 3


def distrust(repo):
    change_state(repo, projects={})


def forget_key(repo):
    change_state(repo, customApiKeyResponses={})


def break_settings(repo):
    repo.write(".claude/settings.json", '{"permissions": ')


@pytest.mark.parametrize(
    ("prepare", "shown", "named"),
    [
        (distrust, "No, exit", "trust"),
        (forget_key, "(recommended)", "API key"),
        (break_settings, "Fix with", "settings"),
    ],
)
@in_a_loop
async def test_a_dialog_is_named_and_left_to_the_user(repo, server, prepare, shown, named):
    prepare(repo)
    async with bench(repo) as b:
        await b.worker.tell("Do the task.", 1)
        assert named in b.worker.dialog(await b.showing(shown))
        assert b.worker.report().phase == "starting"
    assert server.requests == []


@in_a_loop
async def test_a_conversation_that_quotes_a_dialog_is_none(repo, server):
    server.script = [say("Trust this folder? Enter to confirm")]
    async with bench(repo) as b:
        await b.turn()
        assert b.worker.dialog(await b.showing("Trust this folder?")) is None


@in_a_loop
async def test_the_left_arrow_does_not_send_the_conversation_away(repo, server):
    gate = threading.Event()
    server.script = [say("one").after(gate)]
    async with bench(repo) as b:
        await b.worker.tell("Do the task.", 1)
        await b.until(lambda: server.requests)
        assert "for agents" not in await b.showing("esc to interrupt")
        await b.press("Left")
        gate.set()
        assert (await b.reach("idle")).last_message == "one"
    assert len(server.requests) == 1
