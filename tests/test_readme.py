"""The README's own commands, in its own order, as a new user would run them on the oldest and the newest Python."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.repo import APPROVE, WRITE_AND_SIGNAL, wait_for
from tests.support.wheels import CHECKOUT, copy_checkout, forget_this_install, make_venv, pip, python, succeed

README = (CHECKOUT / "README.md").read_text()
BLOCKS = re.findall(r"^```(sh|markdown)\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
AGENTS = f"""
worker = "scripted-worker"
reviewer = "scripted-reviewer"
agents.scripted-worker.command = {json.dumps(["sh", "-c", WRITE_AND_SIGNAL])}
agents.scripted-reviewer.command = {json.dumps(["sh", "-c", APPROVE])}
"""


def new_machine(repo, which):
    """Only that Python, with pipx, and a clone of ccloop, which is returned."""
    forget_this_install(repo)
    (repo.bin / "python3").symlink_to(python(which))
    interpreter = make_venv(repo, repo.outside / "pipx", which)
    pip(repo, interpreter, "install", "--no-compile", "pipx")
    (repo.bin / "pipx").symlink_to(interpreter.with_name("pipx"))
    repo.env["PATH"] = f"{repo.home}/.local/bin:{repo.env['PATH']}"
    return copy_checkout(repo)


def runs_on(repo, program, which):
    interpreter = Path(program).resolve().with_name("python")
    return succeed(repo, interpreter, "--version") == succeed(repo, python(which), "--version")


def has_ended(repo):
    return json.loads(succeed(repo, "ccloop", "status", "--json"))["state"] in ("finished", "stopped")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("which", ["oldest", "newest"])
def test_the_commands(repo, which):
    clone = new_machine(repo, which)
    repo.write("test_export.py", "import unittest\nclass Export(unittest.TestCase):\n    def test_it(self): pass\n")
    repo.commit()
    shown, titles = {}, []
    for language, block in BLOCKS:
        if language == "markdown":
            repo.write("docs/todo.md", repo.read("docs/todo.md") + block)
            titles += re.findall(r"^- \[ \] (.*)", block, re.MULTILINE)
            continue
        for line in filter(None, (line.partition(" #")[0].strip() for line in block.splitlines())):
            if line == "scripts/test":
                # It is what runs this test.
                assert os.access(clone / line, os.X_OK)
                continue
            folder = repo.root if line.startswith("ccloop") else clone
            shown[line] = succeed(repo, "sh", "-c", line, cwd=folder, timeout=280)
            if line == "ccloop init":
                repo.write("ccloop.toml", repo.read("ccloop.toml") + AGENTS)
            elif line.startswith("ccloop start"):
                wait_for(lambda: has_ended(repo), "the run to end")

    assert runs_on(repo, repo.home / ".local/bin/ccloop", which)
    assert shown["ccloop demo"].count("- [x] T") == 3
    assert "Ready" in shown["ccloop doctor"]
    assert len(repo.landed()) == len(titles) > 0
    assert [event["passed"] for event in repo.events("verified")] == [True] * len(titles)
    for title in titles:
        assert f"- [x] {title}" in repo.read("docs/todo.md")
        for command in ("ccloop list", "ccloop report"):
            assert " ".join(title.split()[:2]) in shown[command]


@pytest.mark.timeout(600)
def test_scripts_demo_installs_what_is_missing_and_only_once(repo):
    assert "`scripts/demo`" in README
    clone = new_machine(repo, "newest")
    repo.env["PYTHONDONTWRITEBYTECODE"] = "1"
    assert succeed(repo, clone / "scripts/demo", timeout=280).count("- [x] T") == 3
    assert runs_on(repo, clone / ".venv/bin/ccloop", "newest")
    assert list(clone.glob("ccloop/cli/__pycache__/main.*.pyc"))
    assert succeed(repo, "git", "status", "--porcelain", cwd=clone) == ""
    again = repo.run(str(clone / "scripts/setup"))
    assert (again.returncode, again.stdout, again.stderr) == (0, "", "")
