import json
import shutil

import pytest

from tests.support.repo import SIGNAL
from tests.support.scripts import gate, reach

TWO = "- [ ] T1 One\n  - [ ] a step\n- [ ] T2 Two\n"
FIRST_OPEN = "- [ ] T1 One\n  - [ ] a step\n- [x] T2 Two\n"


@pytest.fixture
def ran(repo):
    repo.write("mine.txt", "one\n")
    repo.project(TWO)
    repo.ccloop("start", "--foreground")
    return repo


def everything(repo):
    return repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain"), repo.git("diff", "HEAD"), repo.events()


def refused(repo, *args):
    before = everything(repo)
    message = repo.ccloop("undo", *args, expect=1).stderr
    assert everything(repo) == before
    return message


def test_undo_adds_one_commit_and_the_task_can_land_again(ran):
    tip = ran.git("rev-parse", "HEAD")
    ran.ccloop("undo", "T1")
    assert ran.git("rev-parse", "HEAD^") == tip
    assert ran.git("diff", "--name-status", "HEAD^").split() == ["D", "T1.txt", "M", "docs/todo.md"]
    assert (ran.read("docs/todo.md"), ran.git("status", "--porcelain")) == (FIRST_OPEN, "")
    assert [task["state"] for task in ran.status()["tasks"]] == ["open", "landed"]
    assert "already undone" in refused(ran, "T1")

    ran.ccloop("start", "--foreground")
    assert (ran.root / "T1.txt").exists()
    ran.ccloop("undo", "T1")
    assert not (ran.root / "T1.txt").exists()
    assert "already undone" in refused(ran, "T1")


def test_the_users_files_and_their_edits_of_the_todo_stay(ran):
    ran.write("staged.txt", "new\n")
    ran.git("add", "staged.txt")
    ran.write("mine.txt", "two\n")
    ran.write("docs/todo.md", "- [ ] T0 New\n- [x] T2 Two\n- [x] T1 One, reworded\n")
    ran.ccloop("undo", "T1")
    assert ran.git("status", "--porcelain").split() == ["M", "mine.txt", "A", "staged.txt"]
    assert ran.read("docs/todo.md") == "- [ ] T0 New\n- [x] T2 Two\n- [ ] T1 One, reworded\n"


@pytest.mark.parametrize("known_as", ["then", "now"])
def test_a_task_with_no_id_of_its_own_that_was_reworded_since(repo, known_as):
    repo.project("- [ ] Add a page for logging in\n- [ ] Something else\n")
    repo.ccloop("start", "--foreground")
    ids = {"then": repo.landed()[0]}
    repo.write("docs/todo.md", "- [x] Add a simple page for logging in\n- [x] Something else\n")
    ids["now"] = json.loads(repo.ccloop("list", "--json").stdout)["tasks"][0]["id"]
    assert ids["then"] != ids["now"]
    repo.ccloop("undo", ids[known_as])
    assert repo.read("docs/todo.md") == "- [ ] Add a simple page for logging in\n- [x] Something else\n"
    assert not (repo.root / f"{ids['then']}.txt").exists()


def test_a_conflict_changes_nothing_and_names_its_cause(ran):
    ran.write("T1.txt", "improved\n")
    assert "uncommitted changes to T1.txt" in refused(ran, "T1")
    ran.commit("Improve it")
    message = refused(ran, "T1")
    assert "T1.txt" in message
    assert "Improve it" in message


def test_a_locked_index_changes_nothing(ran):
    (ran.root / ".git/index.lock").touch()
    assert "index.lock" in refused(ran, "T1")


def test_after_a_rebase_and_with_the_journals_gone(ran):
    ran.git("rebase", "-q", "--force-rebase", "--signoff", "HEAD~2")
    ran.ccloop("undo", "T2")
    shutil.rmtree(ran.root / "logs")
    ran.ccloop("undo", "T1")
    assert (ran.read("docs/todo.md"), list(ran.root.glob("T*.txt"))) == (TWO, [])
    assert "already undone" in refused(ran, "T2")


def test_what_has_not_landed_here(ran):
    assert "No task T. " in refused(ran, "T.")
    ran.git("switch", "-qc", "other", "HEAD~2")
    assert "landed on main" in refused(ran, "T1")
    ran.git("switch", "-q", "main")
    ran.git("revert", "--no-edit", "HEAD")
    assert "already undone" in refused(ran, "T2")
    ran.write("docs/todo.md", "- [ ] T1 A new list's first task\n")
    assert "has not landed" in refused(ran, "T1")


@pytest.mark.parametrize("journals", ["kept", "cleaned"])
def test_the_same_id_in_two_lists(repo, journals):
    repo.write("other.md", "- [ ] T1 The other list's\n")
    repo.project(TWO, f'echo x > "$(grep -c other work/task.md)-$CCLOOP_TASK_ID.txt"; {SIGNAL}')
    repo.ccloop("start", "--foreground", "--only", "T1")
    (first,) = repo.root.glob("*-T1.txt")
    repo.ccloop("start", "--foreground", "other.md")
    if journals == "cleaned":
        repo.ccloop("clean", "--yes")

    repo.ccloop("undo", "T1")
    assert list(repo.root.glob("*-T1.txt")) == [first]
    assert (repo.read("other.md")[:5], repo.read("docs/todo.md")[:5]) == ("- [ ]", "- [x]")
    assert "already undone" in refused(repo, "T1")
    repo.ccloop("undo", "T1", "--todo", "docs/todo.md")
    assert (first.exists(), repo.read("docs/todo.md")) == (False, TWO)


def test_an_untracked_todo_is_only_edited(repo):
    repo.write(".gitignore", "docs/\n")
    repo.project(TWO)
    repo.ccloop("start", "--foreground")
    repo.ccloop("undo", "T1")
    assert (repo.read("docs/todo.md"), repo.git("ls-files", "docs")) == (FIRST_OPEN, "")


def test_a_todo_that_was_moved_since_is_left_alone(ran):
    ran.git("mv", "docs/todo.md", "docs/done.md")
    ran.commit("Archive the list")
    assert "no box" in ran.ccloop("undo", "T2").stdout
    assert ran.git("diff", "--name-only", "HEAD^") == "T2.txt"


def test_not_during_a_run(repo):
    repo.project(TWO, gate("work"))
    repo.ccloop("start", "--detach")
    reach(repo, "work")
    assert "already running" in repo.ccloop("undo", "T1", expect=1).stderr
    assert "already running" in repo.ccloop("clean", "--yes", "--force", expect=1).stderr
    assert (repo.root / ".worktrees/ccloop-1").is_dir()
