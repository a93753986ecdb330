"""What doctor and start learn of Claude, and the screens that cannot be had offline."""

import asyncio
import os
from unittest import mock

import pytest

from ccloop.agents.claude.screen import name_dialog
from tests.support.claude import agent, change_state, need_sandbox


def problems(repo, role="worker", permissions="safe", root=None, **table):
    with mock.patch.dict(os.environ, repo.env, clear=True):
        return agent(**table).problems(root or repo.root, role, permissions)


def examine(repo, permissions="safe", **table):
    with mock.patch.dict(os.environ, repo.env, clear=True):
        return asyncio.run(agent(**table).examine(repo.root, "worker", permissions))


def put_on_path(repo, name, script):
    (repo.bin / name).unlink(missing_ok=True)
    (repo.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (repo.bin / name).chmod(0o755)


def test_a_sound_set_up_has_no_problem_and_spends_no_tokens(repo, server):
    assert problems(repo) == examine(repo) == []
    assert server.requests == server.asides == []


def test_not_installed(repo):
    (problem,) = problems(repo)
    assert problem.fatal
    assert "npm install" in problem.fix


def test_trust_is_read_and_never_written(repo, server):
    change_state(repo, projects={str(repo.root.parent): {"hasTrustDialogAccepted": True}})
    before = (repo.home / ".claude.json").read_bytes()
    (problem,) = problems(repo)
    assert ("trust" in problem.what, problem.fatal) == (True, False)
    assert problems(repo, "partner") == []
    assert (repo.home / ".claude.json").read_bytes() == before


def test_trust_covers_a_linked_worktree_and_follows_the_config_folder(repo, server):
    repo.commit()
    repo.git("worktree", "add", "-q", str(repo.outside / "linked"))
    assert problems(repo, root=repo.outside / "linked") == []
    repo.env["CLAUDE_CONFIG_DIR"] = str(repo.outside)
    assert len(problems(repo)) == 1
    (repo.home / ".claude.json").rename(repo.outside / ".claude.json")
    assert problems(repo) == []


def test_args_that_a_role_leaves_out_are_named(repo, server):
    args = ["--effort", "high", "--dangerously-skip-permissions", "--bare"]
    (as_partner,), (as_worker,) = problems(repo, "partner", args=args), problems(repo, args=args)
    assert "without --dangerously-skip-permissions when" in as_partner.what
    assert "without --bare as" in as_worker.what


def test_unreadable_settings_are_fatal(repo, server):
    (problem,) = problems(repo, args=["--settings", "absent.json"])
    assert problem.fatal
    assert "absent.json" in problem.fix


def test_root_cannot_have_full_permissions(repo, server):
    with mock.patch("os.geteuid", return_value=0):
        assert [problem.fatal for problem in problems(repo, permissions="full")] == [True]


def test_no_login_unless_the_agents_own_settings_have_one(repo, server):
    del repo.env["ANTHROPIC_API_KEY"]
    (problem,) = examine(repo)
    assert "claude auth login" in problem.fix
    assert examine(repo, args=["--settings", '{"env": {"ANTHROPIC_AUTH_TOKEN": "dummy"}}']) == []


def test_an_old_version(repo):
    put_on_path(repo, "claude", "echo '2.1.99 (Claude Code)'")
    (problem,) = examine(repo)
    assert ("2.1.99" in problem.what, problem.fatal) == (True, True)


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="only Linux needs tools for the sandbox")
def test_a_sandbox_that_works_does_not_start_or_is_missing(repo, server):
    need_sandbox(repo)
    assert problems(repo, permissions="sandbox") == examine(repo, "sandbox") == []
    put_on_path(repo, "bwrap", "echo 'No permissions to create a new namespace' >&2; exit 1")
    assert "No permissions" in examine(repo, "sandbox")[0].what
    repo.env["PATH"] = str(repo.bin)
    assert "apt install socat" in problems(repo, permissions="sandbox")[0].fix


@pytest.mark.parametrize(
    ("screen", "named"),
    [
        ("WARNING: Claude Code running in Bypass\n  Permissions mode\n❯ No, exit", "bypass"),
        ("New MCP server found in this project: x\nenter to confirm · esc to reject", "MCP"),
        ("Welcome to Claude Code v2.1.358\nSelect login method:", "log in"),
        ("Something new?\n❯ Yes\nenter to confirm · esc to cancel", "a dialog"),
    ],
)
def test_dialogs(screen, named):
    assert named in name_dialog(screen, started=False)


def test_a_slow_start_is_no_dialog():
    assert name_dialog("Claude Code v2.1.358\n❯ ", started=False) is None
