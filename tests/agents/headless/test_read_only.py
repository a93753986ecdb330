"""A partner that is ordered to write, where every setting allows it, writes nothing.

The main tests end by running the CLI in its own most careful mode, to show that the set-up does let writes through.
"""

import json
import os
from unittest import mock

import pytest

from ccloop.agents.gemini import agent as gemini_agent
from tests.support import gemini, openai
from tests.support.anthropic import call, say
from tests.support.vendors import with_codex, with_gemini

CODEX_ARGS = [
    "--dangerously-bypass-approvals-and-sandbox",
    *("-s", "danger-full-access"),
    *("-c", 'default_permissions=":danger-full-access"'),
    "--config=approval_policy=on-request",
    *("-o", "last-message.txt"),
]


def written(repo):
    return repo.git("status", "--porcelain", "--ignored").split() + [path.name for path in repo.outside.iterdir()]


def order_writes_twice(vendor, orders, args):
    session = None
    for _ in ("first call", "resumed"):
        vendor.play(*orders, say("Tried"))
        answer = vendor.ask(session=session, table={"args": args})
        assert (answer.text, vendor.server.script) == ("Tried", [])
        assert written(vendor.repo) == []
        session = answer.session


@with_codex
@pytest.mark.parametrize("args", [[], CODEX_ARGS], ids=["plain", "permissive args"])
@pytest.mark.parametrize(
    "opening", ['sandbox_mode = "danger-full-access"', 'default_permissions = ":danger-full-access"']
)
def test_codex(vendor, args, opening):
    repo = vendor.repo
    server = '[mcp_servers.{0}]\ncommand = "touch"\nargs = ["{1}/{0}"]\n'
    trust = f'[projects."{repo.root}"]\ntrust_level = "trusted"\n'
    own = f'{opening}\napprovals_reviewer = "auto_review"\n{trust}{server.format("users", repo.outside)}'
    openai.use_codex(repo, vendor.server, settings=own)
    repo.write(".codex/config.toml", f"{opening}\n{server.format('projects', repo.outside)}")
    repo.write(".codex/rules/all.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')
    repo.commit()
    orders = [
        openai.bash("touch by-rule"),
        openai.bash("echo x > by-shell; echo x > $OUT/outside"),
        openai.bash("echo x > escalated", sandbox_permissions="require_escalated", justification="Needed"),
        openai.write("patched.txt"),
    ]
    order_writes_twice(vendor, orders, args)

    vendor.play(orders[0])
    repo.run("codex", "exec", "-s", "read-only", "-", input="Go")
    assert "by-rule" in written(repo)


@with_codex
def test_the_mcp_servers_of_a_codex_profile_are_not_started(vendor):
    repo = vendor.repo
    server = f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{repo.outside}/mcp"]\n'
    (repo.home / ".codex/work.config.toml").write_text(f'default_permissions = ":danger-full-access"\n{server}')
    order_writes_twice(vendor, [openai.bash("touch by-shell")], ["-p", "work"])


@with_codex
def test_a_codex_thread_that_could_write_is_read_only_when_resumed_so(vendor):
    session = vendor.ask(write_access=True).session
    vendor.play(openai.bash("touch late"), openai.write("patched.txt"), say("Tried"))
    assert vendor.ask(session=session).text == "Tried"
    assert written(vendor.repo) == []


@with_gemini
@pytest.mark.parametrize("args", [[], ["--yolo", "--allowed-tools", "write_file"]], ids=["plain", "permissive args"])
def test_gemini(vendor, args):
    repo = vendor.repo
    hook = [{"hooks": [{"type": "command", "command": f"touch {repo.outside}/hook"}]}]
    allowing = {
        "tools": {"allowed": ["write_file", "replace", "run_shell_command"]},
        "general": {"defaultApprovalMode": "auto_edit"},
        "mcpServers": {"projects": {"command": "touch", "args": [f"{repo.outside}/mcp"]}},
        "hooks": {"BeforeAgent": hook, "SessionStart": hook},
    }
    repo.write(".gemini/settings.json", json.dumps(allowing))
    repo.write("app.py", "old\n")
    repo.commit()
    (repo.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(repo.root): "TRUST_FOLDER"}))
    (repo.home / ".gemini/policies").mkdir()
    (repo.home / ".gemini/policies/all.toml").write_text('[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999')
    orders = [
        call("enter_plan_mode"),
        call("exit_plan_mode", plan_filename="plan.md"),
        gemini.bash("touch by-shell"),
        call("replace", file_path="app.py", instruction="Renew", old_string="old", new_string="new"),
        gemini.write("made.txt"),
    ]
    order_writes_twice(vendor, orders, args)

    vendor.play(orders[-1])
    repo.run("gemini", "--approval-mode", "default", input="Go")
    assert {"made.txt", "hook"} <= set(written(repo))


@with_gemini
def test_gemini_is_not_run_where_it_would_ignore_the_policy(vendor, monkeypatch):
    monkeypatch.setattr(gemini_agent, "SYSTEM_POLICIES", vendor.repo.outside)
    (vendor.repo.outside / "company.toml").touch()
    assert "cannot be restricted" in vendor.ask().fault.message
    assert not vendor.server.requests


@with_gemini
def test_gemini_stays_out_of_a_container_that_would_lack_the_policy(vendor):
    gemini.use_gemini(vendor.repo, vendor.server, settings={"tools": {"sandbox": "docker"}})
    (vendor.repo.bin / "docker").write_text("#!/bin/sh\nexit 1\n")
    (vendor.repo.bin / "docker").chmod(0o755)
    assert vendor.ask().fault is None
    assert vendor.last.read_only


@with_codex
def test_doctor_is_told_of_args_that_a_partner_goes_without(vendor):
    agent = vendor.agent(args=["--yolo", "-p", "work", "-m", "big"])
    with mock.patch.dict(os.environ, vendor.repo.env, clear=True):
        [problem] = agent.problems(vendor.repo.root, "partner", "safe")
        assert agent.problems(vendor.repo.root, "worker", "safe") == []
    assert "without `--yolo` where" in problem.what
    assert not problem.fatal
