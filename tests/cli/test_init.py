import json
import re
import tomllib

import pytest

from ccloop.config import Settings, load_settings
from tests.support.wheels import make_venv, succeed


def test_it_writes_the_guess_and_a_list_whose_examples_do_not_run(repo):
    repo.write("package.json", '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}')
    repo.write("package-lock.json", "{}")
    (repo.root / "src").mkdir()
    assert "Guessed verify: npm test" in repo.ccloop("init", cwd=repo.root / "src").stdout
    assert load_settings(repo.root) == Settings(verify="npm test", setup="npm ci")
    assert json.loads(repo.ccloop("list", "--json").stdout)["tasks"] == []

    repo.write("docs/todo.md", repo.read("docs/todo.md") + "- [ ] My own task\n")
    assert [task["title"] for task in json.loads(repo.ccloop("list", "--json").stdout)["tasks"]] == ["My own task"]


def test_without_a_guess_it_says_so_and_leaves_verify_unset(repo):
    assert "There is no test command" in repo.ccloop("init").stdout
    assert load_settings(repo.root) == Settings()


def test_every_commented_setting_is_a_real_one(repo):
    repo.ccloop("init")
    text = re.sub(r"^# (?=\w+ = )", "", repo.read("ccloop.toml"), flags=re.MULTILINE)
    repo.write("ccloop.toml", text)
    assert len(tomllib.loads(text)) == 10 and load_settings(repo.root).max_cost_usd == 20


@pytest.mark.parametrize("folder", ["repo", "it's a repo"])
def test_the_virtualenv_is_named_in_a_way_that_suits_every_clone(repo, folder):
    repo.root = repo.root.rename(repo.root.with_name(folder))
    repo.write("test_a.py", "from unittest import TestCase\nclass A(TestCase):\n    def test_a(self): pass\n")
    repo.commit()
    make_venv(repo, repo.root / ".venv")
    said = repo.ccloop("init").stdout
    verify = load_settings(repo.root).verify
    assert f"Guessed verify: {verify}\n" in said
    assert verify == "../../.venv/bin/python -m unittest"
    repo.git("worktree", "add", "-q", "--detach", ".worktrees/ccloop-1")
    succeed(repo, "sh", "-c", verify, cwd=repo.root / ".worktrees/ccloop-1")


def test_it_overwrites_nothing_and_follows_the_todo_setting(repo):
    repo.write("ccloop.toml", 'todo = "PLAN.md"\n')
    assert "Kept ccloop.toml" in repo.ccloop("init").stdout
    repo.write("PLAN.md", repo.read("PLAN.md") + "- [ ] Mine\n")
    assert "Kept PLAN.md" in repo.ccloop("init").stdout
    assert repo.read("ccloop.toml") == 'todo = "PLAN.md"\n' and repo.read("PLAN.md").endswith("- [ ] Mine\n")
    assert not (repo.root / "docs").exists()


def test_outside_a_repository_it_writes_nothing(repo):
    assert "git init" in repo.ccloop("init", cwd=repo.outside, expect=1).stderr
    assert list(repo.outside.iterdir()) == []
