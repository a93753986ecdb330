"""One clear message, and nothing changed."""

import shutil

import pytest

from tests.support.repo import WRITE_AND_SIGNAL
from tests.support.scripts import finish, gate, reach, release, tasks


def no_commit(repo):
    repo.git("update-ref", "-d", "HEAD")


def no_identity(repo):
    (repo.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")


def setting(line):
    return lambda repo: repo.write("ccloop.toml", f"{line}\n{repo.read('ccloop.toml')}")


def todo(text):
    return lambda repo: repo.write("docs/todo.md", text)


CASES = {
    "no repository": (lambda repo: shutil.rmtree(repo.root / ".git"), "git init"),
    "no commit": (no_commit, "commit"),
    "detached": (lambda repo: repo.git("switch", "-q", "--detach"), "git switch"),
    "no identity": (no_identity, "user.email"),
    "branch in the way": (lambda repo: repo.git("branch", "ccloop"), "ccloop"),
    "no todo": (lambda repo: (repo.root / "docs/todo.md").unlink(), "todo.md"),
    "no boxes": (todo("- just a bullet\n"), "no checkboxes"),
    "unknown dependency": (todo("- [ ] T1 One\n  after: T9\n"), "T9"),
    "cycle": (todo("- [ ] T1 One\n  after: T2\n- [ ] T2 Two\n  after: T1\n"), "line"),
    "unknown setting": (setting("worekrs = 2"), "workers"),
    "mistyped setting": (setting('workers = "two"'), "workers"),
    "missing agent": (lambda repo: repo.write("ccloop.toml", ""), "claude"),
    "cap without records": (setting("max_cost_usd = 5"), "cannot be enforced"),
    "push without a remote": (setting("push = true"), "git remote add"),
    "own task file": (lambda repo: repo.write("work/task.md", "My notes\n"), "Move it"),
}


def files(repo):
    return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("spoil", "words"), CASES.values(), ids=CASES)
def test_start_refuses(repo, spoil, words):
    repo.project(tasks(1))
    spoil(repo)
    before = files(repo)
    assert words in repo.ccloop("start", "--detach", expect=1).stderr
    assert files(repo) == before and not repo.processes()


def test_a_second_start_is_refused(repo):
    repo.project(tasks(1), worker=f"{gate('work')}; {WRITE_AND_SIGNAL}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    assert "already running" in repo.ccloop("start", expect=1).stderr
    release(repo, "work")
    finish(repo, manager)


def test_a_finished_list_is_not_an_error(repo):
    repo.project("- [x] T1 One\n")
    assert "No open tasks" in repo.ccloop("start").stdout


@pytest.mark.parametrize("command", ["attach", "pause", "resume", "skip T1"])
def test_steering_needs_a_run(repo, command):
    assert "not running" in repo.ccloop(*command.split(), expect=1).stderr
