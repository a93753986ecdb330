import re
import shlex
from pathlib import Path

import pytest

from tests.support import anthropic
from tests.support.repo import CCLOOP, wait_for
from tests.support.screen import accept_trust


@pytest.fixture(autouse=True)
def newcomer(repo):
    """Someone without a git identity, whose own git settings would fail any commit."""
    hook = repo.home / "hooks/pre-commit"
    hook.parent.mkdir()
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    settings = f"[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n[core]\nhooksPath = {hook.parent}\n"
    (repo.home / ".gitconfig").write_text(settings)
    (repo.outside / "temporary files").mkdir()
    repo.env["TMPDIR"] = str(repo.outside / "temporary files")


def sample(repo):
    return next(Path(repo.env["TMPDIR"]).glob("ccloop-demo-*"), None)


def test_three_tasks_land_and_one_of_them_after_a_failed_review(repo):
    shown = repo.ccloop("demo", cwd=repo.home).stdout
    repo.root = sample(repo)
    assert "scripted" in shown and f"is in {repo.root}." in shown
    assert re.findall(r"^  - \[(.)\] (T\d)", shown, re.MULTILINE) == [("x", "T1"), ("x", "T2"), ("x", "T3")]
    assert all(line in shown for line in repo.git("log", "--format=%h %s").splitlines())
    assert repo.landed() == ["T1", "T2", "T3"] and repo.git("status", "--porcelain") == ""
    verdicts = [(event["task"], event["verdict"]) for event in repo.events("reviewed")]
    assert verdicts == [("T1", "approve"), ("T2", "revise"), ("T2", "approve"), ("T3", "approve")]
    assert repo.run("python", "-c", "import bill; print(bill.split(1001, 3))").stdout == "[334, 334, 333]\n"
    (suggested,) = re.findall(r"^  (cd .*)", shown, re.MULTILINE)
    assert "loses a cent" in repo.run("sh", "-c", suggested, cwd=repo.home).stdout


def test_on_a_terminal_it_shows_the_worker_and_then_the_result(repo):
    def tmux(*args):
        return repo.run("tmux", "-S", repo.env["TMUX_TMPDIR"] + "/terminal", *args, check=True).stdout

    def see(text):
        wait_for(lambda: text in tmux("capture-pane", "-p", "-J"), text, timeout=120)

    command = f"{shlex.quote(CCLOOP)} demo; echo the demo ended with $?; read line"
    tmux("new-session", "-d", "-x", "160", "-y", "50", "sh", "-c", command)
    see("A scripted worker")
    see("the demo ended with 0")
    see("- [x] T3")


def test_real_without_claude_says_so_and_leaves_nothing(repo):
    assert "npm install" in repo.ccloop("demo", "--real", expect=1).stderr
    assert sample(repo) is None


def test_real_has_claude_work_and_review(repo):
    def model(request):
        if request.read_only:
            return anthropic.answer(request, {"verdict": "approve", "findings": []})
        if request.turn:
            return anthropic.say("Done.")
        return anthropic.write(sample(repo) / f".worktrees/ccloop-1/{len(server.requests)}.txt") + anthropic.bash(
            "touch logs/.claude_done"
        )

    with anthropic.AnthropicServer(model) as server:
        anthropic.use_claude(repo, server)
        demo = repo.spawn("demo", "--real")
        repo.root = wait_for(lambda: sample(repo))
        # The folder is new to Claude, and only the user may say that it is to be trusted.
        wait_for(lambda: any(event.get("needs_user") for event in repo.events("waiting")), "the trust dialog")
        socket = repo.status()["tmux_socket"]

        def tmux(*args):
            return repo.run("tmux", "-S", socket, *args).stdout

        panes = tmux("list-panes", "-a", "-F", "#{pane_id}").split()
        (pane,) = wait_for(lambda: [each for each in panes if "No, exit" in tmux("capture-pane", "-p", "-t", each)])
        accept_trust(tmux, pane, lambda: server.requests)
        assert demo.wait(200) == 0, repo.log
    assert repo.landed() == ["T1", "T2", "T3"] and "scripted" not in repo.log
