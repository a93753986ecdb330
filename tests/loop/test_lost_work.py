"""Promise 2: nothing is lost, neither the worker's nor the user's."""

import psutil
import pytest

from tests.support.repo import REVISE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, only_for, reach, release, tasks, wait_until_warm

CLONE = "git init -q lib && echo made-$CCLOOP_TASK_ID > lib/code.txt && git -C lib add . && git -C lib commit -qm Lib"


def with_submodule(repo):
    repo.git("init", "-q", "../lib")
    repo.write("../lib/version", "1\n")
    repo.git("-C", "../lib", "add", ".")
    repo.git("-C", "../lib", "commit", "-qm", "One")
    repo.git("submodule", "add", "-q", str(repo.root.parent / "lib"), "lib")


def is_kept(repo, text):
    """`text` is in a commit that some ref reaches, or in a file anywhere in the project."""
    return text in repo.git("log", "--all", "-p") or repo.run("grep", "-rqxF", text, ".").returncode == 0


def test_starting_on_a_blocked_tasks_own_branch_harms_nothing(repo):
    repo.project(tasks(1), verify="test ! -e T1.txt || test -e fix.txt", review_cycles=1)
    repo.ccloop("start", "--foreground", expect=3)
    repo.git("switch", "-q", "ccloop/T1")
    repo.write("fix.txt", "my own fix\n")
    repo.commit("Mend it by hand")
    said = repo.ccloop("start", "--foreground", expect=None).stdout
    assert "my own fix" in repo.git("log", "--branches", "-p"), said


def test_a_branch_that_the_user_has_checked_out_elsewhere_is_left_alone(repo):
    repo.project(tasks(1), verify='test ! -e T1.txt || test -e "$OUT/pass"', review_cycles=1)
    repo.ccloop("start", "--foreground", expect=3)
    repo.git("worktree", "add", "-q", "../look", "ccloop/T1")
    before = repo.git("-C", "../look", "rev-parse", "HEAD")
    (repo.outside / "pass").touch()
    repo.ccloop("start", "--foreground", expect=None)
    assert repo.run("git", "-C", "../look", "rev-parse", "HEAD").stdout.strip() == before


def test_runs_in_two_linked_worktrees_keep_their_work_apart(repo):
    worker = f'echo "work for $NAME" > "$NAME.txt"; {gate("$NAME")}; {SIGNAL}'
    repo.project("- [ ] T1 Write the parser\n", worker=worker)
    repo.git("worktree", "add", "-q", "-b", "feature", "../feature")
    repo.write("../feature/docs/todo.md", "- [ ] T1 Paint the login page\n")
    repo.git("-C", "../feature", "commit", "-qam", "Plan the feature")
    repo.env["NAME"] = "main"
    manager = repo.spawn("start", "--foreground")
    reach(repo, "main")
    wait_until_warm(repo)
    repo.env["NAME"] = "feature"
    release(repo, "feature")
    repo.ccloop("start", "--foreground", cwd=repo.root.parent / "feature")
    release(repo, "main")
    finish(repo, manager)
    assert repo.read("main.txt") == "work for main\n"


def test_a_blocked_task_in_one_linked_worktree_is_not_taken_by_another(repo):
    worker = f'echo "work for $NAME" > "$NAME.txt"; {SIGNAL}'
    repo.project("- [ ] T1 Set up the project\n", worker=worker, verify='test "$NAME" = feature -o ! -e main.txt')
    repo.git("worktree", "add", "-q", "-b", "feature", "../feature")
    repo.env["NAME"] = "main"
    repo.ccloop("start", "--foreground", expect=3)
    repo.env["NAME"] = "feature"
    repo.ccloop("start", "--foreground", cwd=repo.root.parent / "feature")
    assert repo.run("git", "rev-parse", "--verify", repo.tasks()["T1"]["branch"]).returncode == 0


def test_a_nested_repository_that_has_a_commit_is_set_aside(repo):
    repo.project(tasks(2), worker=f"{only_for('T1', CLONE)}; {WRITE_AND_SIGNAL}")
    said = repo.ccloop("start", "--foreground", expect=3).stdout
    assert is_kept(repo, "made-T1"), said


def test_a_nested_repository_that_the_worker_commits_does_not_land_as_an_empty_folder(repo):
    repo.project(tasks(1), worker=f"{CLONE}; git add -A; git commit -qm 'Vendor the library'; {SIGNAL}")
    repo.ccloop("start", "--foreground", expect=None)
    assert not repo.landed() or (repo.root / "lib/code.txt").exists()


def test_a_task_does_not_take_back_the_users_submodule_update(repo):
    with_submodule(repo)
    repo.project(tasks(2), setup="git submodule update --init")
    repo.ccloop("start", "--foreground", "--only", "T1")
    repo.write("../lib/version", "2\n")
    repo.git("-C", "../lib", "commit", "-qam", "Two")
    repo.git("-C", "lib", "pull", "-q")
    repo.commit("Update the library")
    wanted = repo.git("rev-parse", "HEAD:lib")
    repo.ccloop("start", "--foreground")
    assert repo.git("rev-parse", "HEAD:lib") == wanted


def test_an_edit_inside_a_submodule_is_not_dropped_in_silence(repo):
    with_submodule(repo)
    repo.project(tasks(1), worker=f"echo mended > lib/version; {WRITE_AND_SIGNAL}", setup="git submodule update --init")
    said = repo.ccloop("start", "--foreground", expect=None).stdout
    assert not repo.landed() or "lib" in said.partition("Done")[2], said


def test_a_submodule_commit_that_only_the_slot_has_does_not_land(repo):
    with_submodule(repo)
    worker = f"echo mended > lib/version; git -C lib commit -qam Mend; {SIGNAL}"
    repo.project(tasks(1), worker=worker, setup="git submodule update --init")
    repo.ccloop("start", "--foreground", expect=None)
    update = repo.run("git", "submodule", "update")
    assert update.returncode == 0, update.stderr


def test_a_new_file_in_a_folder_that_setup_made_is_the_tasks_work(repo):
    repo.project(
        tasks(1), worker=f"echo seed > data/seed.sql; {WRITE_AND_SIGNAL}", setup="mkdir -p data; touch data/dev.db"
    )
    repo.ccloop("start", "--foreground")
    assert repo.git("ls-files", "data") == "data/seed.sql"


def test_the_users_own_review_file_survives_a_second_run(repo):
    repo.project(tasks(2))
    repo.ccloop("start", "--foreground", "--only", "T1")
    repo.write("work/review.md", "My own notes\n")
    repo.ccloop("start", "--foreground", expect=None)
    assert is_kept(repo, "My own notes")


def test_an_edit_of_the_task_survives_a_stop_and_a_run_of_another_task(repo):
    worker = f'{only_for("T1", gate("work"))}; cp work/task.md "$OUT/$CCLOOP_TASK_ID"; {WRITE_AND_SIGNAL}'
    repo.project(tasks(2), worker=worker)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    repo.write("work/task.md", repo.read("work/task.md") + "Use tabs.\n")
    wait_for(lambda: "Use tabs." in repo.read(".worktrees/ccloop-1/work/task.md"))
    repo.ccloop("stop", "--now")
    finish(repo, manager, expect=3)
    repo.ccloop("start", "--foreground", "--only", "T2")
    release(repo, "work")
    repo.ccloop("start", "--foreground")
    assert "Use tabs." in (repo.outside / "T1").read_text()


def test_a_window_that_the_user_opened_outlasts_the_run(repo):
    repo.project(tasks(1), worker=f"{gate('work')}; {WRITE_AND_SIGNAL}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    opened = repo.run("tmux", "-S", repo.status()["tmux_socket"], "new-window", "-P", "-F", "#{pane_pid}", "cat", "-")
    editor = psutil.Process(int(opened.stdout))
    release(repo, "work")
    finish(repo, manager)
    assert editor.pid in [process.pid for process in repo.processes()]


@pytest.mark.parametrize("setup", [None, "git submodule update --init"], ids=["empty", "checked-out"])
def test_a_new_file_inside_a_submodule_is_not_dropped_in_silence(repo, setup):
    with_submodule(repo)
    repo.project(tasks(1), worker=f"echo new-code > lib/new.py; {WRITE_AND_SIGNAL}", setup=setup)
    said = repo.ccloop("start", "--foreground", expect=None).stdout
    assert not repo.landed(), said
    assert is_kept(repo, "new-code")


def test_a_task_may_normalise_line_endings(repo):
    (repo.root / "old.txt").write_bytes(b"one\r\ntwo\r\n")
    worker = f"echo '* text=auto' > .gitattributes; git add --renormalize .; git add -A; git commit -qm LF; {SIGNAL}"
    repo.project("- [ ] T1 Normalise line endings\n", worker=worker)
    repo.ccloop("start", "--foreground")
    assert repo.git("ls-files", "--eol", "old.txt").startswith("i/lf")


def test_a_file_with_old_line_endings_can_be_made_executable(repo):
    (repo.root / "tool.py").write_bytes(b"one\r\ntwo\r\n")
    repo.commit()
    repo.write(".gitattributes", "*.py text\n")
    repo.git("add", ".gitattributes")
    repo.project(tasks(1), worker=f"chmod +x tool.py; {WRITE_AND_SIGNAL}", reviewer=REVISE, review_cycles=1)
    blob = repo.git("hash-object", "-w", "--no-filters", "tool.py")
    repo.git("update-index", "--cacheinfo", f"100644,{blob},tool.py")
    repo.git("commit", "-q", "--amend", "--no-edit")
    # Not landed, since git may take the user's own copy for an uncommitted change.
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.git("ls-tree", "ccloop/T1", "tool.py").startswith("100755")


def test_a_file_that_setup_once_made_can_be_changed_after_the_user_commits_it(repo):
    worker = f"[ $CCLOOP_TASK_ID = T1 ] || echo changed > settings.json; {WRITE_AND_SIGNAL}"
    repo.project(tasks(2), worker=worker, setup="[ -e settings.json ] || echo default > settings.json")
    repo.ccloop("start", "--foreground", "--only", "T1")
    repo.write("settings.json", "default\n")
    repo.commit("Track the settings")
    said = repo.ccloop("start", "--foreground").stdout
    assert repo.read("settings.json") == "changed\n", said


def test_no_file_of_ccloop_lands_where_dot_files_are_unignored(repo):
    repo.write(".gitignore", "!.*\n")
    repo.project(tasks(1), worker="echo 1 > T1.txt; touch logs/.claude_done")
    repo.ccloop("start", "--foreground")
    assert repo.git("ls-files", "logs") == ""
