"""Ordinary machines and repositories."""

import shutil

import pytest

from ccloop.system.tmux import launch_command
from tests.support.repo import SIGNAL, WRITE_AND_SIGNAL
from tests.support.scripts import finish, gate, hook, note, noted, only_for, reach, release, tasks


def test_submodule_recurse(repo):
    repo.git("init", "-q", "../lib")
    repo.git("-C", "../lib", "commit", "-q", "--allow-empty", "-m", "One")
    repo.git("submodule", "add", "-q", str(repo.root.parent / "lib"), "lib")
    repo.project(tasks(2), setup="git submodule update --init")
    repo.git("config", "--global", "submodule.recurse", "true")
    repo.ccloop("start", "--foreground")


def test_a_new_folder_in_a_sparse_checkout(repo):
    repo.project(tasks(1), worker=f"mkdir new; echo 1 > new/file; {SIGNAL}")
    repo.git("sparse-checkout", "set", "docs")
    repo.ccloop("start", "--foreground")


def test_a_file_that_was_committed_before_its_line_endings_were_declared(repo):
    (repo.root / "gradlew.bat").write_bytes(b"echo a\r\necho b\r\n")
    repo.project(tasks(1))
    repo.write(".gitattributes", "*.bat text eol=crlf\n")
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Declare line endings")
    repo.write("ccloop.toml", "timeout = 30\n" + repo.read("ccloop.toml"))
    repo.ccloop("start", "--foreground")
    assert repo.git("show", "--name-only", "--format=").split() == ["T1.txt", "docs/todo.md"]


def test_an_exported_uid_where_sh_is_bash(repo):
    """As on macOS, Fedora and Arch; docker compose users export UID."""
    shell = repo.outside / "sh"
    shell.symlink_to(shutil.which("bash"))
    _, script = launch_command(repo.outside / "launch.sh", ["/bin/echo", "started"], repo.root, {"UID": "1000"})
    result = repo.run(shell, script)
    assert result.stdout == "started\n", result.stderr


def test_a_git_folder_that_is_a_link(repo):
    repo.project(tasks(1))
    (repo.root / ".git").rename(repo.outside / "git")
    (repo.root / ".git").symlink_to(repo.outside / "git")
    repo.ccloop("start", "--foreground")


def test_worktrees_on_another_disk_get_the_copied_files(repo):
    repo.project(tasks(1), copy=[".env"], verify="test -e .env", review_cycles=1)
    repo.write(".env", "A=1\n")
    (repo.root / ".worktrees").symlink_to(repo.outside)
    repo.ccloop("start", "--foreground")


@pytest.mark.parametrize("name", ["work", "logs"])
def test_a_tracked_file_with_a_folders_name_is_refused_before_anything_changes(repo, name):
    repo.write(name, "#!/bin/sh\n")
    repo.project(tasks(1))
    result = repo.ccloop("start", "--foreground", expect=1)
    assert "Errno" not in result.stdout + result.stderr


def test_a_worker_can_mend_a_message_that_the_hook_refuses(repo):
    worker = f"""
        if [ "$CCLOOP_CYCLE" = 1 ]; then touch a; git add a; git commit -qm "Add the a file"
        else git commit -q --amend --allow-empty -m "ABC-2 Add the a file"; fi
        {SIGNAL}
    """
    repo.project(tasks(1), worker=worker)
    repo.commit("ABC-1 Begin")
    # As with husky: the hooks' folder is not tracked, so the worker's own commits do not meet them.
    repo.write(".husky/_/commit-msg", "#!/bin/sh\ngrep -q '^ABC-' \"$1\"\n").chmod(0o755)
    repo.git("config", "core.hooksPath", ".husky/_")
    repo.ccloop("start", "--foreground")


def test_a_message_that_the_hook_accepts_is_not_restyled_into_one_that_it_refuses(repo):
    repo.project(tasks(1), worker=f"echo $CCLOOP_CYCLE > a; git add a; git commit -qm 'feat: add the a file'; {SIGNAL}")
    for subject in ("Write the parser", "Write the printer", "chore: adopt commitlint"):
        repo.commit(subject)
    hook(repo, "commit-msg", "grep -qE '^(feat|chore): ' \"$1\"")
    repo.ccloop("start", "--foreground")


def test_setup_runs_again_after_a_worker_has_wiped_what_it_made(repo):
    repo.write(".gitignore", "deps\n")
    worker = f"{note('saw', '$(ls deps)')}; rm -f deps; {WRITE_AND_SIGNAL}"
    repo.project(tasks(2), worker=worker, setup="touch deps")
    repo.ccloop("start", "--foreground")
    assert noted(repo, "saw") == ["deps", "deps"]


def test_retry_of_a_ticked_task_does_not_call_the_list_finished(repo):
    repo.project("- [x] T1 One\n- [ ] T2 Two\n")
    assert "No open tasks" not in repo.ccloop("retry", "T1", expect=None).stdout


def test_retry_straight_after_skip(repo):
    repo.project(tasks(2), worker=f"trap '' TERM; {gate('work')}")
    repo.spawn("start", "--foreground")
    reach(repo, "work")
    repo.ccloop("skip", "T1")
    repo.ccloop("retry", "T1")


def test_retry_and_resume_during_a_stop_promise_nothing_false(repo):
    worker = f"{only_for('T1', 'echo why > work/blocked.md; exit')}; {gate('work')}; {WRITE_AND_SIGNAL}"
    repo.project(tasks(2), worker=worker)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    repo.ccloop("stop")
    said = repo.ccloop("retry", "T1", expect=None).stdout
    release(repo, "work")
    finish(repo, manager, expect=3)
    assert "will be tried again" not in said or len(repo.events("task_started")) == 3


def test_a_blocked_task_that_is_reworded_between_runs_goes_on_from_its_branch(repo):
    worker = f"{note('saw', '$(ls half 2>/dev/null)')}; touch half; echo 'Which port?' > work/blocked.md"
    repo.project("- [ ] Add a health check to the server\n", worker=worker)
    repo.ccloop("start", "--foreground", expect=3)
    repo.write("docs/todo.md", "- [ ] Add a health check to the server on port 8080\n")
    repo.ccloop("start", "--foreground", expect=3)
    assert noted(repo, "saw") == ["", "half"]
