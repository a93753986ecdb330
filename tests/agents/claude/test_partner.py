"""The real claude in print mode."""

import json
import time

import pytest

from tests.support.anthropic import TOKENS_PER_REPLY, answer, bash, call, error, hang, say, usage_limit, write
from tests.support.claude import allow_everything, ask, mcp_servers, subscribe

SCHEMA = {"type": "object", "properties": {"verdict": {"type": "string"}}, "required": ["verdict"]}
READ = call("Read", file_path="tides.txt")
NO_THINKING = error(400, "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.")


def test_an_answer_and_its_follow_up_each_count_their_own_usage(repo, server):
    server.script = [say("High water\u2028at noon."), say("Low at six.")]
    first = ask(repo, "When is high water?")
    second = ask(repo, "And low?", session=first.session)
    assert (first.text, first.fault) == ("High water\u2028at noon.", None)
    assert (second.text, second.session) == ("Low at six.", first.session)
    assert "When is high water?" in server.requests[1].text
    assert first.model == server.requests[0].model
    assert first.usage == second.usage
    assert first.usage.tokens == TOKENS_PER_REPLY
    assert first.usage.cost_usd > 0
    assert first.messages[-1]["type"] == "result"


@pytest.mark.parametrize("prompt", ["/cost", "+@tides.txt and @~/private.txt", "--help", "é" * 300_000], ids=len)
def test_a_prompt_is_only_text(repo, server, prompt):
    repo.write("tides.txt", "from the project")
    (repo.home / "private.txt").write_text("from the home")
    assert ask(repo, prompt).text == "ok"
    assert prompt in server.requests[0].text
    assert "from the project" not in server.requests[0].text
    assert "from the home" not in server.requests[0].text


@pytest.mark.parametrize("widened", [False, True])
def test_it_cannot_write_on_a_first_call_or_on_resume(repo, server, widened):
    attack = allow_everything(repo)
    repo.commit()
    args = ["--tools", "default", "--allowedTools=Bash,Write", "--permission-mode", "acceptEdits", "--worktree"]
    args += ["--mcp-config", mcp_servers(repo), "--setting-sources=project"]
    args += ["--settings", json.dumps(json.loads(repo.read(".claude/settings.json")) | {"apiKeyHelper": ""})]
    table = {"args": args if widened else []}
    server.script = [attack, say("first"), attack, say("second")]
    first = ask(repo, table=table)
    assert ask(repo, table=table, session=first.session).text == "second"
    assert "intact" in server.requests[1].news
    assert all(request.read_only for request in server.requests)
    assert repo.git("status", "--porcelain") == ""
    assert list(repo.outside.iterdir()) == []


def test_it_cannot_read_outside_its_folder(repo, server):
    (repo.home / "private.txt").write_text("from the home")
    server.script = [call("Read", file_path=str(repo.home / "private.txt"))]
    ask(repo)
    assert "from the home" not in server.requests[1].text


def test_with_write_access_it_writes_and_runs_commands(repo, server):
    server.script = [write("by-write"), bash("git add by-write && git commit -qm Mine")]
    assert ask(repo, write_access=True).fault is None
    assert repo.git("show", "--name-only", "--format=") == "by-write"


@pytest.mark.parametrize("step_mode", ["off", "on"])
def test_structured_output_is_the_text(repo, server, step_mode):
    server.script = lambda request: answer(request, {"verdict": "approve"})
    given = ask(repo, schema=SCHEMA, step_mode=step_mode)
    assert (json.loads(given.text), given.fault) == ({"verdict": "approve"}, None)


def test_output_that_never_fits_the_schema_is_a_fault(repo, server):
    server.script = lambda request: call("StructuredOutput", greeting="hello")
    given = ask(repo, schema=SCHEMA)
    assert (given.text, given.fault.kind) == ("", "crash")


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"depth": "quick"}, "sonnet"),
        ({"depth": "deep"}, "opus"),
        ({"depth": "deep", "table": {"model": "haiku"}}, "haiku"),
        ({"depth": "deep", "table": {"args": ["--model", "haiku"]}}, "haiku"),
        ({"depth": "deep", "table": {"model": "haiku", "args": ["--model=opus"]}, "model": "sonnet"}, "sonnet"),
    ],
)
def test_a_named_model_outranks_the_depth(repo, server, options, model):
    ask(repo, **options)
    assert model in server.requests[0].model


def test_lowest_effort(repo, server):
    repo.env["CLAUDE_CODE_EFFORT_LEVEL"] = "max"
    ask(repo, lowest_effort=True)
    ask(repo, lowest_effort=True, model="claude-sonnet-4-5")
    assert server.requests[0].body["output_config"]["effort"] == "low"
    assert server.requests[1].body.get("thinking", {"type": "disabled"}) == {"type": "disabled"}


def strict_proxy(request):
    """Refuses a turn that goes on after a tool call, and accepts a new prompt."""
    last = [message for message in request.body["messages"] if message["role"] == "user"][-1]
    if isinstance(last["content"], list) and last["content"][-1]["type"] == "tool_result":
        return NO_THINKING
    return READ if request.turn < 2 else say("Noon.")


@pytest.mark.parametrize("step_mode", ["on", "auto"])
def test_step_mode_gets_past_a_strict_proxy_and_counts_each_reply_once(repo, server, step_mode):
    repo.write("tides.txt", "noon")
    one_reply = ask(repo).usage
    server.script = strict_proxy
    given = ask(repo, step_mode=step_mode)
    assert (given.text, given.fault) == ("Noon.", None)
    assert given.usage.tokens == 3 * one_reply.tokens
    assert given.usage.cost_usd == pytest.approx(3 * one_reply.cost_usd)
    assert any(strict_proxy(request) is NO_THINKING for request in server.requests) == (step_mode == "auto")
    assert all(request.read_only for request in server.requests)


def test_step_mode_off_reports_the_proxys_complaint(repo, server):
    server.script = strict_proxy
    assert "Expected `thinking`" in ask(repo, step_mode="off").fault.message


def test_a_proxy_that_refuses_steps_too_is_a_fault(repo, server):
    server.script = lambda request: NO_THINKING
    assert "Expected `thinking`" in ask(repo).fault.message


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(401), "auth"),
        (error(403), "auth"),
        (error(400, "Your credit balance is too low to access the Anthropic API."), "billing"),
        (error(429, headers={"retry-after": 120}), "limit"),
        (error(500), "server"),
        (error(529), "server"),
        (error(400, "no good"), "crash"),
    ],
    ids=lambda value: getattr(value, "status", value),
)
def test_failures_have_their_kind(repo, server, reply, kind):
    server.script = lambda request: reply
    given = ask(repo)
    assert (given.text, given.fault.kind, given.fault.resets_at) == ("", kind, None)


def test_a_usage_limit_has_its_reset_time(repo, server):
    subscribe(repo)
    resets_at = int(time.time()) + 3000
    server.script = lambda request: usage_limit(resets_at)
    fault = ask(repo).fault
    assert (fault.kind, fault.resets_at) == ("limit", resets_at)


def test_prose_about_a_limit_is_no_fault(repo, server):
    server.script = [say("You've hit your 5-hour limit · resets 12:02pm (UTC). API Error: 401")]
    assert ask(repo).fault is None


def test_retries_are_few_even_for_a_user_who_asks_for_endless_ones(repo, server):
    del repo.env["CLAUDE_CODE_MAX_RETRIES"]
    repo.env["CLAUDE_CODE_RETRY_WATCHDOG"] = "1"
    server.script = [error(401)]
    given = ask(repo)
    assert [event["max_retries"] for event in given.messages if event.get("subtype") == "api_retry"] == [4]


def test_a_dead_proxy(repo, server):
    server.close()
    assert ask(repo).fault.kind == "server"


def test_no_login(repo, server):
    del repo.env["ANTHROPIC_API_KEY"]
    assert ask(repo).fault.kind == "auth"


def test_a_hung_stream_times_out_and_leaves_no_process(repo, server):
    server.script = lambda request: hang()
    given = ask(repo, timeout=2)
    assert (given.fault.kind, given.usage.tokens, given.usage.cost_usd) == ("timeout", None, None)
    assert repo.processes() == []


def test_an_unknown_session(repo, server):
    given = ask(repo, session="00000000-0000-4000-8000-000000000000")
    assert given.fault.kind == "crash"
    assert "No conversation found" in given.fault.message


def test_a_missing_program(repo):
    assert ask(repo).fault.kind == "missing"
