"""What keeps a run from starting. Where a message gives a command, the test runs it."""

import asyncio
import os
import re

import pytest

from ccloop.loop.doctor import repository_problems
from ccloop.system.project import require_project
from tests.support.wheels import succeed


@pytest.fixture
def problems(repo, monkeypatch):
    def find():
        with monkeypatch.context() as patch:
            for name in list(os.environ):
                patch.delenv(name)
            for name, value in repo.env.items():
                patch.setenv(name, value)
            return asyncio.run(repository_problems(require_project(repo.root)))

    repo.write("a.txt", "a")
    return find


def only(problems, words):
    (problem,) = problems()
    assert problem.fatal and words in problem.what
    return problem


def follow(repo, problem, *which):
    commands = re.findall("`(.*?)`", problem.fix)
    for index in which:
        succeed(repo, "sh", "-c", commands[index].replace("<name>", "mine"))


def test_no_commit(repo, problems):
    follow(repo, only(problems, "no commit"), 0)
    assert problems() == []


def test_detached_head(repo, problems):
    repo.commit()
    repo.git("switch", "-q", "--detach")
    follow(repo, only(problems, "detached"), 1)
    assert problems() == []


def test_a_rebase_is_named_as_the_reason_for_a_detached_head(repo, problems):
    repo.commit()
    repo.run("git", "rebase", "--root", "--exec", "false")
    follow(repo, only(problems, "detached"), 0)
    assert problems() == []


def test_no_identity(repo, problems):
    repo.commit()
    # On some machines git would make one up from the host's name.
    (repo.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    follow(repo, only(problems, "identity"), 0, 1)
    assert problems() == []


def test_a_branch_in_the_way(repo, problems):
    repo.commit()
    repo.git("branch", "ccloop")
    follow(repo, only(problems, "A branch called ccloop"), 0)
    repo.git("branch", "ccloop/T1")
    assert problems() == []


def test_tracked_protocol_files_but_not_the_projects_own(repo, problems):
    for name in ("work/task.md", "work/review-2.md", "work/task-list.md", "logs/app.log", "lib/work/task.md"):
        repo.write(name, "")
    repo.commit()
    follow(repo, only(problems, "git tracks work/review-2.md, work/task.md, which"), 1)
    assert problems() == []


@pytest.mark.parametrize("name", ["tmux", "git"])
def test_a_missing_program(repo, problems, tools, name):
    repo.commit()
    other = {"tmux": "git", "git": "tmux"}[name]
    (repo.bin / other).symlink_to(tools / other)
    repo.env["PATH"] = str(repo.bin)
    assert f" {name}`" in only(problems, f"{name} is not installed").fix


@pytest.mark.parametrize(
    ("script", "what"),
    [
        ("echo tmux 3.1c", "tmux 3.1c is too old."),
        ("echo tmux 3.2a", None),
        ("echo tmux next-3.10", None),
        ("echo tmux master", None),
        ("echo no libevent >&2; exit 1", "`tmux -V` failed: no libevent"),
    ],
)
def test_versions(repo, problems, script, what):
    repo.commit()
    (repo.bin / "tmux").write_text(f"#!/bin/sh\n{script}\n")
    (repo.bin / "tmux").chmod(0o755)
    assert [problem.what for problem in problems()] == ([what] if what else [])


def test_a_repository_that_git_cannot_read_gives_one_problem(repo, problems):
    repo.write(".git/config", "[broken")
    only(problems, "git cannot read this repository")
