import json
import os
import pty
import subprocess
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from ccloop.cli.ask import MAX_INPUT_BYTES, ROLES
from tests.support import anthropic, gemini, openai
from tests.support.anthropic import error, hang, say
from tests.support.repo import CCLOOP, wait_for
from tests.support.screen import all_shown

TOKEN = "ghp_" + "x7Kq2Vb9Lm4Zr8Tn1Wc6Yd3Hf5Js0PaE2uGi"


@pytest.fixture
def servers(repo):
    with ExitStack() as stack:
        servers = SimpleNamespace(
            claude=stack.enter_context(anthropic.AnthropicServer()),
            codex=stack.enter_context(openai.OpenAIServer()),
            gemini=stack.enter_context(gemini.GeminiServer()),
        )
        anthropic.use_claude(repo, servers.claude)
        openai.use_codex(repo, servers.codex)
        gemini.use_gemini(repo, servers.gemini)
        yield servers


def ask(repo, *args, **options):
    return [json.loads(line) for line in repo.ccloop("ask", *args, **options).stdout.splitlines()]


def scripted(repo, script="cat"):
    repo.write("ccloop.toml", f'reviewer = "mine"\n[agents.mine]\ncommand = {json.dumps(["sh", "-c", script])}\n')


def test_all_three_answer_at_once_outside_a_repository(repo, servers):
    everyone_asked = threading.Barrier(3, timeout=90)
    for name, server in vars(servers).items():
        server.script = lambda request, name=name: (everyone_asked.wait(), say(f"{name} says\nhello"))[1]
    agents = ["--agent", "gemini", "--agent", "claude", "--agent", "codex"]

    # The pipe is filled first, since `ask` with a prompt waits only briefly for input.
    reading, writing = os.pipe()
    os.write(writing, f"log: {TOKEN}".encode())
    os.close(writing)
    with os.fdopen(reading) as piped:
        replies = ask(repo, *agents, "--role", "debug", "Why", "is it slow?", stdin=piped, cwd=repo.outside)

    assert [reply["agent_messages"] for reply in replies] == [f"{name} says\nhello" for name in agents[1::2]]
    for reply, name in zip(replies, agents[1::2], strict=True):
        assert (reply["success"], reply["agent"], reply["all_messages"]) == (True, name, [])
        assert "error" not in reply
        [request] = getattr(servers, name).requests
        assert "Why is it slow?\n\nlog: [REDACTED]" in request.text
        assert "Debugger." in request.text
        assert request.read_only


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_the_bridges_flags(repo, servers, name):
    server, api = getattr(servers, name), {"claude": anthropic, "codex": openai, "gemini": gemini}[name]
    flags = ["--agent", name, "--cd", str(repo.outside), "--model", "named-model", "--timeout-s", "100"]
    # Codex offers its patch tool only to models that it knows.
    write = api.bash("touch made.txt") if name == "codex" else api.write(repo.outside / "made.txt")
    server.script = [write, say("Refused"), write, say(f"Made {TOKEN}")]

    [first] = ask(repo, *flags, "--PROMPT", "Make a file", "--no-full-access", "--no-extended-thinking")
    assert first["agent_messages"] == "Refused"
    assert not (repo.outside / "made.txt").exists()

    again = ["--SESSION_ID", first["SESSION_ID"], "--full-access", "--return-all-messages", "--step-mode", "on"]
    [second] = ask(repo, *flags, "--PROMPT", "Now you may", *again)
    assert (second["agent_messages"], second["SESSION_ID"]) == ("Made [REDACTED]", first["SESSION_ID"])
    assert (repo.outside / "made.txt").exists()
    assert "Made [REDACTED]" in json.dumps(second["all_messages"])
    assert "Make a file" in server.requests[-1].text
    assert {request.model for request in server.requests} == {"named-model"}


def test_the_default_is_the_reviewer_and_a_stand_ins_session_goes_on(repo, servers):
    assert ask(repo, "Hello")[0]["agent"] == "codex"

    servers.codex.script = lambda request: error(401)
    result = repo.ccloop("ask", "Remember the tide")
    assert "gemini answers in place of codex: unexpected status 401" in result.stderr

    session = json.loads(result.stdout)["SESSION_ID"]
    [reply] = ask(repo, "--SESSION_ID", session, "What was it?")
    assert (reply["agent"], reply["SESSION_ID"]) == ("gemini", session)
    assert "Remember the tide" in servers.gemini.requests[-1].text
    assert len(servers.codex.requests) == 2


def test_a_named_agent_has_no_stand_in_and_one_failure_is_exit_1(repo, servers):
    scripted(repo, "echo fine")
    servers.codex.script = [openai.no_balance()]
    failed, fine = ask(repo, "--agent", "codex", "--agent", "mine", "Hello", expect=1)
    assert (failed["success"], failed["agent_messages"], fine["success"]) == (False, "", True)
    assert "Quota exceeded" in failed["error"]
    assert not servers.gemini.requests


def test_the_time_out_covers_retries_and_keeps_the_session(repo, servers):
    servers.codex.script = lambda request: hang()
    [reply] = ask(repo, "--timeout-s", "3", "Hello", expect=1)
    assert reply["error"] == "codex: no answer within 3 s"
    assert len(servers.codex.requests) <= 1
    assert not servers.gemini.requests
    assert reply["SESSION_ID"] or not servers.codex.requests


def test_being_terminated_ends_the_agent(repo, servers):
    servers.codex.script = [hang()]
    child = repo.spawn("ask", "Hello")
    wait_for(lambda: servers.codex.requests)
    child.terminate()
    assert child.wait(60) == 130
    assert not repo.processes()


def test_each_role_has_its_own_prompt_in_the_whole_contract(repo):
    scripted(repo)
    prompts = [ask(repo, "--role", role, input="$(touch x) ${y}")[0]["agent_messages"] for role in ROLES]
    assert len(set(prompts)) == len(ROLES)
    for field in ("AUTHORIZATION", "ROLE", "MODEL", "REPO", "SCOPE", "CONSTRAINTS", "OUTPUT FORMAT", "ESCALATION"):
        assert f"\n{field}" in f"\n{prompts[0]}"
    assert "QUESTION: $(touch x) ${y}" in prompts[0]


def test_the_default_is_no_vendor_that_the_review_table_rules_out(repo):
    repo.write("ccloop.toml", '[review]\nquick = "mine"\ndeep = "mine"\n[agents.mine]\ncommand = ["cat"]\n')
    assert ask(repo, "Hello")[0]["agent"] == "mine"


def test_a_projects_script_is_found_from_any_folder(repo):
    repo.write("tools/advise", "#!/bin/sh\npwd\n").chmod(0o755)
    repo.write("ccloop.toml", 'reviewer = "mine"\n[agents.mine]\ncommand = ["tools/advise"]\n')
    assert ask(repo, "--cd", "tools", "Where?")[0]["agent_messages"] == str(repo.root / "tools")


def test_a_script_gets_json_even_when_nobody_could_be_asked(repo):
    [reply] = ask(repo, "--agent", "nobody", "Hello", expect=1)
    assert (reply["success"], reply["agent"]) == (False, "nobody")
    assert "no agent called" in reply["error"]


@pytest.mark.parametrize("call", ["ask -", "plan", "plan -"])
def test_closed_input_is_wrong_usage(repo, call):
    assert repo.run("sh", "-c", f"ccloop {call} <&-").returncode == 2


def test_input_that_never_comes_is_not_waited_for(repo):
    scripted(repo)
    reading, writing = os.pipe()
    with os.fdopen(reading) as silent, os.fdopen(writing, "w"):
        result = repo.ccloop("ask", "Hello", stdin=silent)
    assert "QUESTION: Hello" in result.stdout
    assert "left out" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_terminal_gets_text_that_it_will_not_obey(repo, flags):
    scripted(repo, r"printf 'plain \033]0;title\007words'")
    ours, theirs = pty.openpty()
    subprocess.run([CCLOOP, "ask", *flags, "Hi"], cwd=repo.root, env=repo.env, stdin=theirs, stdout=theirs, check=True)
    shown = all_shown(ours, theirs)
    assert "\x1b]" not in shown
    assert json.loads(shown)["success"] if flags else "plain words" in shown


@pytest.mark.parametrize(
    ("args", "given", "status", "message"),
    [
        ([], " \n", 2, "no prompt"),
        (["Hi", "--PROMPT", "Ho"], "", 2, "not both"),
        (["Hi", "--agent", "codex", "--agent", "claude", "--SESSION_ID", "1"], "", 2, "one agent"),
        (["Hi", "--SESSION_ID", "1"], "", 1, "no sessions"),
        (["Hi", "--agent", "nobody"], "", 1, "no agent called"),
        (["Hi", "--cd", "nowhere"], "", 2, "nowhere"),
        pytest.param([], "x" * (MAX_INPUT_BYTES + 1), 1, "input is over", id="too long"),
    ],
)
def test_mistakes(repo, args, given, status, message):
    scripted(repo)
    assert message in repo.ccloop("ask", *args, input=given, expect=status).stderr
