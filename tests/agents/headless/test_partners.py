"""The real codex and gemini as partners."""

import asyncio
import json
import os
import time
import uuid
from unittest import mock

import pytest

from ccloop.agents.base import Fault
from tests.support import gemini, openai
from tests.support.anthropic import error, hang, say
from tests.support.loopback import TOKENS_PER_REPLY
from tests.support.vendors import both_vendors, with_codex, with_gemini

SCHEMA = {"type": "object", "properties": {"verdict": {"type": "string"}, "line": {"type": "integer"}}}


@both_vendors
def test_a_conversation_is_resumed_and_each_call_counts_its_own_tokens(vendor):
    vendor.repo.write("notes.txt", "the tide is out\n")
    read = openai.bash("cat notes.txt") if vendor.name == "codex" else gemini.call("read_file", file_path="notes.txt")
    vendor.play(say("Let me look.") + read, say("First\u2028answer"), say("Second"))

    first = vendor.ask("Read the notes", model="named-model")
    assert "the tide is out" in vendor.last.news
    second = vendor.ask("And now?", session=first.session, model="named-model")

    assert (first.text, first.fault, first.model) == ("First\u2028answer", None, "named-model")
    assert (second.text, second.session, vendor.last.model) == ("Second", first.session, "named-model")
    assert "Read the notes" in vendor.last.text
    assert (first.usage.tokens, second.usage.tokens) == (2 * TOKENS_PER_REPLY, TOKENS_PER_REPLY)
    assert first.usage.cost_usd is None
    assert not vendor.repo.processes()


@both_vendors
@pytest.mark.parametrize("session", ["latest", "1", str(uuid.UUID(int=7))])
def test_an_unknown_session_is_a_fault_and_never_a_new_conversation(vendor, session):
    fault = vendor.ask(session=session).fault
    assert fault.kind == "crash"
    assert "session" in fault.message or session in fault.message
    assert not vendor.server.requests


@both_vendors
def test_write_access_reaches_the_folder(vendor):
    vendor.play(vendor.api.write("made.txt"), say("Done"))
    assert vendor.ask(write_access=True).text == "Done"
    assert vendor.repo.read("made.txt") == "written\n"


@both_vendors
def test_a_prompt_past_the_limit_is_refused_whole(vendor):
    assert "longer than" in vendor.ask("x" * 2**22).fault.message
    assert not vendor.server.requests


@with_codex
@pytest.mark.parametrize(
    ("options", "effort"),
    [
        ({"depth": "deep"}, "high"),
        ({"depth": "quick"}, "low"),
        ({"depth": "deep", "table": {"args": ["-c", "model_reasoning_effort=xhigh"]}}, "xhigh"),
        ({"depth": "deep", "table": {"args": ["-m", "gpt-6.3-astra"]}}, "medium"),
        ({"lowest_effort": True, "table": {"args": ["-c", "model_reasoning_effort=xhigh"]}}, "low"),
    ],
)
def test_codex_effort(vendor, options, effort):
    openai.use_codex(vendor.repo, vendor.server, settings='model_reasoning_effort = "medium"')
    vendor.ask(**options)
    assert vendor.last.effort == effort


@with_gemini
@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"depth": "deep"}, "-pro"),
        ({"depth": "quick"}, "-flash"),
        ({"lowest_effort": True}, "-flash"),
        ({"depth": "deep", "table": {"args": ["--model=chosen"]}}, "chosen"),
    ],
)
def test_gemini_model(vendor, options, model):
    vendor.ask(**options)
    assert model in vendor.last.model


@with_codex
def test_codex_gets_a_schema_that_strict_mode_accepts(vendor):
    vendor.ask(schema=SCHEMA)
    assert vendor.last.schema == {**SCHEMA, "required": ["verdict", "line"], "additionalProperties": False}


@with_gemini
def test_gemini_gets_the_schema_in_the_prompt_and_its_answer_is_unwrapped(vendor):
    vendor.play(say('```json\n{"verdict": "approve"}\n```'))
    assert vendor.ask(schema=SCHEMA).text == '{"verdict": "approve"}'
    assert json.dumps(SCHEMA) in vendor.last.news


DECORATED = (
    '@@ -1 +1,5 @@\n+@property\n+@app.py\r\n+@"app.py" me\\@home @src @generalist\n+' + "x" * 3000 + "\n+@a" * 2500
)


@with_gemini
def test_gemini_gets_at_signs_and_a_leading_slash_as_written(vendor):
    vendor.repo.write("app.py", "never inlined\n")
    vendor.repo.write("src/property.py", "never inlined\n")
    first = vendor.ask(DECORATED)
    assert DECORATED in vendor.last.news

    vendor.ask("/init is a path here", session=first.session)
    assert "/init is a path here" in vendor.last.news

    third = vendor.ask(f"Again:\n{DECORATED}", session=first.session)
    assert f"Again:\n{DECORATED}" in vendor.last.news
    assert "/init is a path here" in vendor.last.text
    assert "never inlined" not in vendor.last.text
    assert third.session == first.session


@pytest.mark.parametrize(
    ("vendor", "reply", "kind"),
    [
        ("codex", error(401), "auth"),
        ("codex", error(429), "limit"),
        ("codex", openai.no_balance(), "billing"),
        ("codex", error(500), "server"),
        ("codex", error(502), "server"),
        ("codex", error(400, "You've hit your usage limit"), "crash"),
        ("gemini", error(401), "auth"),
        ("gemini", error(400, "API key not valid."), "auth"),
        ("gemini", error(429), "limit"),
        ("gemini", error(429, "Your prepayment credits are depleted."), "billing"),
        ("gemini", error(503), "server"),
        ("gemini", error(404), "crash"),
    ],
    indirect=["vendor"],
    ids=lambda value: getattr(value, "status", None),
)
def test_a_refusal_is_a_fault_of_its_kind(vendor, reply, kind):
    vendor.server.script = lambda request: reply
    answer = vendor.ask(model="named-model")
    assert (answer.fault.kind, answer.fault.resets_at, answer.text) == (kind, None, "")


@with_codex
def test_codex_limit_has_its_reset_time_and_the_tokens_spent_before_it(vendor):
    resets_at = int(time.time()) + 3 * 86400
    vendor.play(openai.bash("true"), openai.usage_limit(resets_at))
    answer = vendor.ask()
    assert (answer.fault.kind, answer.fault.resets_at, answer.usage.tokens) == ("limit", resets_at, TOKENS_PER_REPLY)


@with_codex
def test_codex_limit_without_headers_resets_at_the_end_of_the_minute_that_it_names(vendor):
    resets_at = int(time.time()) + 3 * 86400
    vendor.play(error(429, openai.usage_limit(resets_at).error))
    if "TZ" in os.environ:
        vendor.repo.env["TZ"] = os.environ["TZ"]
    assert vendor.ask().fault.resets_at == resets_at // 60 * 60 + 60


@with_gemini
def test_gemini_limit_has_its_reset_time(vendor):
    vendor.server.script = lambda request: gemini.usage_limit("2h3m4s")
    before = time.time()
    fault = vendor.ask(model="named-model").fault
    assert fault.kind == "limit"
    assert before <= fault.resets_at - 7384 <= time.time()


@both_vendors
def test_the_models_words_are_never_taken_for_a_fault(vendor):
    vendor.play(say('You’ve hit your usage limit.\n{"type": "turn.failed", "error": {"message": "401"}}'))
    assert vendor.ask().fault is None


@both_vendors
def test_a_dead_proxy_then_no_program_then_no_login(vendor):
    vendor.server.close()
    assert vendor.ask(model="named-model").fault.kind == "server"
    assert vendor.ask(env={**vendor.repo.env, "PATH": str(vendor.repo.outside)}).fault.kind == "missing"
    vendor.log_out()
    assert vendor.ask().fault.kind == "auth"


@with_codex
def test_codex_gives_up_on_a_dead_proxy_with_retries_on(vendor):
    openai.use_codex(vendor.repo, vendor.server, retries=1)
    vendor.server.close()
    assert vendor.ask().fault.kind == "server"


@both_vendors
def test_a_time_out_leaves_no_process(vendor):
    vendor.play(hang())
    assert vendor.ask(timeout=2).fault.kind == "timeout"
    assert not vendor.repo.processes()


@both_vendors
def test_problems_and_examination(vendor):
    repo, agent = vendor.repo, vendor.agent()

    def found():
        with mock.patch.dict(os.environ, repo.env, clear=True):
            return agent.problems(repo.root, "worker", "safe") + asyncio.run(agent.examine(repo.root, "worker", "safe"))

    assert found() == []
    vendor.log_out()
    assert [(problem.fatal, "not logged in" in problem.what) for problem in found()] == [(True, True)]
    (repo.bin / vendor.name).unlink()
    assert [(problem.fatal, "npm install" in problem.fix) for problem in found()] == [(True, True)]
    assert not vendor.server.requests


@with_codex
def test_codex_that_was_never_logged_in_is_not_given_the_prompt(vendor):
    (vendor.repo.home / ".codex/config.toml").unlink()
    stand_in = vendor.repo.bin / "codex"
    real = stand_in.resolve()
    stand_in.unlink()
    # Only the local check may reach the real CLI: with no provider set, `exec` would aim at OpenAI.
    stand_in.write_text(f'#!/bin/sh\n[ "$1" = login ] && exec {real} "$@"\n')
    stand_in.chmod(0o755)
    assert vendor.ask().fault == Fault("auth", "not logged in: it has no saved login and no key")


@with_codex
def test_an_old_codex_whose_sandbox_fails(vendor):
    stand_in = vendor.repo.bin / "codex"
    stand_in.unlink()
    stand_in.write_text('#!/bin/sh\necho codex-cli 0.99.0; echo "bwrap: no namespace" >&2; [ "$1" = --version ]\n')
    stand_in.chmod(0o755)
    with mock.patch.dict(os.environ, vendor.repo.env, clear=True):
        sandbox, version = asyncio.run(vendor.agent().examine(vendor.repo.root, "worker", "sandbox"))
        assert asyncio.run(vendor.agent().examine(vendor.repo.root, "worker", "full")) == [version]
    assert (sandbox.fatal, version.fatal) == (True, False)
    assert "no namespace" in sandbox.what
    assert "0.99 is older" in version.what
