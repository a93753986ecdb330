"""The installed commands and skill, as the real agent CLIs read them."""

import json
import re

import pytest

from tests.support import anthropic, gemini, openai
from tests.support.anthropic import AnthropicServer, say, use_claude

WORDS = 'it\'s "odd": $(touch x1) `touch x2`; touch x3 && echo $HOME > x4\n!`touch x5` C:\\dir *'


@pytest.fixture
def installed(repo):
    repo.write("README.md", "A project.\n")
    repo.ccloop("install")
    repo.commit()
    repo.env["CLAUDE_CODE_TMPDIR"] = str(repo.outside)
    return repo


@pytest.fixture
def recorded(installed):
    """ccloop's place is taken by a program that records its arguments and its input."""
    recorder = installed.bin / "ccloop"
    recorder.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >> "$OUT/arguments"\ncat >> "$OUT/input"\n')
    recorder.chmod(0o755)
    return installed


def call_in(text, words):
    """The call that a model makes which does as the text says."""
    call = re.search(r"```bash\n(.*?)\n```", text, re.DOTALL)[1]
    quoted = words.replace("'", "'\\''")
    return call.replace("(the user's words)", words).replace("(the question)", words).replace("(their words)", quoted)


def run_claude(repo, script, prompt):
    with AnthropicServer(script) as server:
        use_claude(repo, server)
        # In this mode, whatever the command has not approved is refused.
        result = repo.run("claude", "-p", "--permission-mode", "manual", input=prompt)
    assert result.returncode == 0, result.stderr
    return server


def obedient(words, **options):
    return lambda request: say("Done.") if request.turn else anthropic.bash(call_in(request.text, words), **options)


def test_claude_expands_a_command_and_the_words_reach_ccloop_as_text(recorded):
    server = run_claude(recorded, obedient(WORDS), f"/ccloop:workflow {WORDS}")
    assert 'ARGUMENTS: it\'s "odd": $(touch x1) `touch x2`' in server.requests[0].text
    assert (recorded.outside / "arguments").read_text().split() == ["plan", "--start", "--detach", "-"]
    assert (recorded.outside / "input").read_text() == f"{WORDS}\n"
    assert recorded.git("status", "--porcelain") == ""


def test_words_that_are_an_argument_stay_one_argument(recorded):
    words = "--all it's $(touch x1) `touch x2`; touch x3"
    run_claude(recorded, obedient(words), f"/ccloop:undo {words}")
    assert (recorded.outside / "arguments").read_text().splitlines() == ["undo", "--", words]
    assert recorded.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("command", "calls"),
    [
        (
            "debug",
            [
                "ccloop ask --role debug <<END\n$(touch x1) `touch x2`\nEND",
                "ccloop ask --role debug <<'END'\nEND\ntouch x3\nEND",
                'ccloop ask --role debug "$(touch x4)"',
                "ccloop ask --role debug --full-access <<'END'\nhello\nEND",
                "ccloop clean",
            ],
        ),
        ("undo", ['ccloop undo -- "$(touch x1)"', "ccloop undo -- `touch x2`", "ccloop undo -- 'a'; touch x3"]),
    ],
)
def test_a_careless_or_wider_call_is_not_approved(recorded, command, calls):
    server = run_claude(recorded, map(anthropic.bash, calls), f"/ccloop:{command} hello")
    assert len(server.requests) == len(calls) + 1
    assert not (recorded.outside / "arguments").exists()
    assert recorded.git("status", "--porcelain") == ""


def test_round_trip_from_claude_to_codex_in_the_background(installed):
    def claude(request):
        if not request.turn:
            call = call_in(request.text, WORDS).replace("--agent claude", "--agent codex")
            return anthropic.bash(call, run_in_background=True, timeout=7200000)
        if ended := re.search(r"<output-file>(.*?)</output-file>", request.news):
            return anthropic.call("Read", file_path=ended[1])
        return say("Noted.")

    with openai.OpenAIServer([say("The cache is stale.")]) as codex:
        openai.use_codex(installed, codex)
        server = run_claude(installed, claude, "/ccloop-ask why is it slow?")
    assert WORDS in codex.requests[0].text
    assert codex.requests[0].read_only
    assert '"agent_messages": "The cache is stale."' in server.requests[-1].news
    assert installed.git("status", "--porcelain") == ""


def test_round_trip_from_codex_to_claude_once_the_call_is_approved(installed):
    def codex(request):
        if request.schema:
            return say(json.dumps({"outcome": "allow", "risk_level": "low", "rationale": "The user asked for it."}))
        if not request.turn:
            call = call_in(request.text[request.text.index("# Consult another agent") :], WORDS)
            approval = {"sandbox_permissions": "require_escalated", "justification": "Ask Claude?"}
            # A login shell would swap the test's PATH for the machine's.
            return openai.bash(call, login=False, **approval)
        if running := re.search(r"running with session ID (\d+)", request.news):
            return openai.call("write_stdin", session_id=int(running[1]), chars="")
        return say("Noted.")

    with AnthropicServer([say("The cache is stale.")]) as claude, openai.OpenAIServer(codex) as server:
        use_claude(installed, claude)
        openai.use_codex(installed, server)
        result = installed.run("codex", "exec", "--approve-for-me", "-", input="$ccloop-ask why is it slow?")
    assert result.returncode == 0, result.stderr
    assert WORDS in claude.requests[0].text
    assert '"agent_messages": "The cache is stale."' in server.requests[-1].text
    assert installed.git("status", "--porcelain") == ""


def test_gemini_loads_the_skill_and_has_the_tools_that_it_names(recorded):
    def script(request):
        if not request.turn:
            return gemini.call("activate_skill", name="ccloop-ask")
        return gemini.bash(call_in(request.news, WORDS)) if request.turn == 1 else say("Noted.")

    with gemini.GeminiServer(script) as server:
        gemini.use_gemini(recorded, server)
        recorded.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        result = recorded.run("gemini", "--approval-mode", "yolo", input="Ask Claude why it is slow.")
    assert result.returncode == 0, result.stderr
    assert "read_background_output" in server.requests[0].tools
    assert (recorded.outside / "input").read_text() == f"{WORDS}\n"
    assert recorded.git("status", "--porcelain") == ""
