"""`ccloop doctor`, with `command` agents and with the real CLIs against scripted models."""

import re

import pytest

from tests.support import anthropic, gemini, openai

TODO = "- [ ] T1 One\n- [x] T2 Two\n"


def doctor(repo, *args, expect=0, **options):
    """Subject -> its mark and its text."""
    shown = repo.ccloop("doctor", *args, expect=expect, **options).stdout
    assert ("Not ready" in shown) == bool(expect)
    rows = re.findall(r"^(ok|warn|FAIL) +(\S+) +(.*(?:\n +.*)*)", shown, re.MULTILINE)
    return {subject: (mark, " ".join(text.split())) for mark, subject, text in rows}


def says(row, mark, *words):
    assert row[0] == mark and all(word in row[1] for word in words), row


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_sound_project_passes_and_nothing_is_changed_or_run(repo):
    repo.project(TODO, worker="touch $OUT/ran", reviewer="touch $OUT/ran", verify="touch $OUT/ran")
    before = snapshot(repo.root)
    rows = doctor(repo)
    subjects = ["tmux", "git", "repository", "settings", "todo", "verify", "scripted-worker", "scripted-reviewer"]
    assert list(rows) == subjects and {mark for mark, _ in rows.values()} == {"ok"}
    says(rows["todo"], "ok", "1 of 2 open")
    assert snapshot(repo.root) == before and not (repo.outside / "ran").exists()


def test_live_asks_a_command_reviewer_away_from_the_checkout_and_never_a_command_worker(repo):
    repo.write("review.sh", "cat > $OUT/prompt; touch litter; echo yes\n")
    repo.project(TODO, worker="touch $OUT/worked", reviewer="sh review.sh")
    before = snapshot(repo.root)
    rows = doctor(repo, "--live")
    says(rows["scripted-reviewer"], "ok", "answered")
    says(rows["scripted-worker"], "ok", "not asked")
    assert [path.name for path in repo.outside.iterdir()] == ["prompt"] and snapshot(repo.root) == before


def test_every_fault_is_listed_not_just_the_first(repo):
    rows = doctor(repo, expect=1)
    says(rows["repository"], "FAIL", "no commit", "git commit")
    says(rows["todo"], "warn", "ccloop init")
    says(rows["verify"], "warn", "Set `verify`")
    says(rows["claude"], "FAIL", "worker, reviewer", "npm install")
    assert rows["claude"][1].count("npm install") == 1


def test_outside_a_repository_the_rest_is_still_checked(repo):
    rows = doctor(repo, cwd=repo.outside, expect=1)
    says(rows["repository"], "FAIL", "git init")
    says(rows["tmux"], "ok")


@pytest.mark.parametrize(
    ("settings", "subject", "mark", "words"),
    [
        ({"wrokers": 2}, "settings", "FAIL", "wrokers"),
        ({"worker": None, "worker_name": "clod"}, "agents", "FAIL", "clod"),
        ({"push": True}, "start", "FAIL", "git remote add"),
        ({"max_cost_usd": 5}, "start", "FAIL", "cannot be enforced"),
        ({"verify": "no-such-runner -q"}, "verify", "warn", "`no-such-runner` is not on PATH"),
        ({"verify": "cd docs && true"}, "verify", "ok", "cd docs"),
        ({"verify": ""}, "verify", "ok", "turned off"),
        ({"verify": "true \x1b[2J\x07"}, "verify", "ok", "true \ufffd"),
        ({"reviewer": None, "reviewer_name": "codex"}, "codex", "FAIL", "not installed"),
        ({"fallback": "gemini"}, "gemini", "warn", "stand-in reviewer"),
        ({"planner": "codex"}, "codex", "warn", "planner"),
        ({"tables": '[routes]\npreset = "frontend-backend"\n'}, "gemini", "warn", "routes"),
        ({"tables": '[agents.spare]\ncommand = ["no-such-agent"]\n'}, "spare", "warn", "no-such-agent"),
    ],
)
def test_settings(repo, settings, subject, mark, words):
    repo.project(TODO, **settings)
    says(doctor(repo, expect=int(mark == "FAIL"))[subject], mark, words)


def test_a_list_that_cannot_be_read_fails_and_an_odd_box_warns(repo):
    repo.project("- [ ] One\n- [~] Odd\n")
    says(doctor(repo)["todo"], "warn", "2")
    (repo.root / "docs/todo.md").write_bytes(b"- [ ] caf\xe9\n")
    says(doctor(repo, expect=1)["todo"], "FAIL", "UTF-8")


@pytest.fixture
def servers():
    with anthropic.AnthropicServer() as claude, openai.OpenAIServer() as codex, gemini.GeminiServer() as google:
        yield {"claude": claude, "codex": codex, "gemini": google}


def test_the_real_clis_pass_and_only_live_sends_each_one_request(repo, servers):
    repo.project(TODO, worker=None, reviewer=None)
    anthropic.use_claude(repo, servers["claude"])
    openai.use_codex(repo, servers["codex"])
    gemini.use_gemini(repo, servers["gemini"])
    before = snapshot(repo.root)
    rows = doctor(repo)
    assert [rows[name] for name in servers] == [
        ("ok", "worker, stand-in reviewer"),
        ("ok", "reviewer"),
        ("ok", "stand-in reviewer"),
    ]
    assert [len(server.requests) for server in servers.values()] == [0, 0, 0]
    rows = doctor(repo, "--live")
    for name, server in servers.items():
        says(rows[name], "ok", "answered")
        assert len(server.requests) == 1
    assert snapshot(repo.root) == before


def test_claude_logged_out_and_in_a_folder_that_it_does_not_trust(repo, servers):
    repo.project(TODO, worker=None)
    anthropic.use_claude(repo, servers["claude"], trusted=False)
    says(doctor(repo)["claude"], "warn", "trust")
    del repo.env["ANTHROPIC_API_KEY"]
    says(doctor(repo, expect=1)["claude"], "FAIL", "logged in", "trust")


def test_a_logged_out_reviewer_is_fatal_only_if_nobody_can_stand_in(repo, servers):
    openai.use_codex(repo, servers["codex"], logged_in=False)
    gemini.use_gemini(repo, servers["gemini"], logged_in=False)
    repo.project(TODO, reviewer=None, reviewer_name="codex", fallback="gemini")
    rows = doctor(repo, expect=1)
    says(rows["codex"], "FAIL", "log")
    says(rows["gemini"], "FAIL", "logged in")
    repo.env["GEMINI_API_KEY"] = "loopback-only"
    rows = doctor(repo)
    assert (rows["codex"][0], rows["gemini"][0]) == ("warn", "ok")


@pytest.mark.parametrize(("status", "words"), [(401, "Log in again"), (404, "A real request failed")])
def test_only_live_finds_that_an_open_port_does_not_work(repo, status, words):
    repo.project(TODO, worker=None)
    with anthropic.AnthropicServer(lambda request: anthropic.error(status)) as server:
        anthropic.use_claude(repo, server)
        says(doctor(repo)["claude"], "ok")
        says(doctor(repo, "--live", expect=1)["claude"], "FAIL", words)


def test_a_sandbox_that_cannot_start(repo, servers):
    repo.project(TODO, worker=None, permissions="sandbox")
    anthropic.use_claude(repo, servers["claude"])
    says(doctor(repo)["claude"], "ok")
    (repo.bin / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
    (repo.bin / "bwrap").chmod(0o755)
    says(doctor(repo, expect=1)["claude"], "FAIL", "sandbox")
