"""The user's git, another worktree and tmux, each caught halfway through a step."""

import subprocess

import psutil
import pytest

from tests.support.repo import WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, hook, note, noted, only_for, reach, release, tasks, wait_until_warm


def through_held_git(repo, *args):
    """git is held after it has written the files and freed the index, until the manager has said what it waits for."""
    repo.write("../hooks/post-index-change", f'#!/bin/sh\n[ "$1" = 0 ] || {{ {gate("git")}; }}\n').chmod(0o755)
    argv = ["git", "-c", f"core.hooksPath={repo.root.parent}/hooks", *args]
    with subprocess.Popen(argv, cwd=repo.root, env=repo.env) as git:
        try:
            reach(repo, "git")
            release(repo, "work")
            wait_for(lambda: f"once `git {args[0]}` has ended" in repo.log)
        finally:
            release(repo, "git")
    assert git.returncode == 0


@pytest.mark.parametrize("take_back", [("reset", "-q", "--hard", "HEAD~"), ("revert", "--no-edit", "HEAD")], ids=min)
def test_a_slow_git_that_takes_a_landing_back_leaves_no_tick(repo, take_back):
    repo.project(tasks(2), worker=f"{note('runs')}; {only_for('T2', gate('work'))}; {WRITE_AND_SIGNAL}")
    # This edit lands with T1 and goes away with it, so the file looks like a stale editor's.
    repo.write("docs/todo.md", tasks(3))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    through_held_git(repo, *take_back)
    finish(repo, manager)
    assert noted(repo, "runs") == ["T1:1", "T2:1", "T1:1"]
    assert repo.git("show", "HEAD:T1.txt") == "1"


def test_a_slow_switch_is_not_taken_for_an_edit_of_the_todo(repo):
    repo.project(tasks(1), worker=f"{note('runs')}; {gate('work')}; {WRITE_AND_SIGNAL}")
    repo.git("switch", "-qc", "other")
    repo.write("docs/todo.md", "- [ ] Something else\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    wait_until_warm(repo)
    through_held_git(repo, "switch", "-q", "other")
    repo.git("switch", "-q", "main")
    finish(repo, manager)
    assert (repo.landed(), noted(repo, "runs")) == (["T1"], ["T1:1"])


def test_a_reset_that_overlaps_the_end_of_a_landing_leaves_no_false_tick(repo):
    repo.project(tasks(1))
    hook(repo, "post-merge", gate("merged"))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "merged")
    slow = '[ "$1" = 0 ] || { touch "$OUT/go-merged"; sleep 1; }'
    repo.write("../hooks/post-index-change", f"#!/bin/sh\n{slow}\n").chmod(0o755)
    repo.git("-c", f"core.hooksPath={repo.root.parent}/hooks", "reset", "-q", "--hard", "HEAD~")
    finish(repo, manager)
    assert repo.landed() == ["T1"]


def test_a_todo_that_git_restores_gets_no_tick_back(repo):
    repo.project(tasks(2), worker=f"{only_for('T2', gate('work'))}; {WRITE_AND_SIGNAL}")
    repo.write("docs/todo.md", tasks(3))
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    readings = len(repo.events("list_read"))
    repo.git("restore", "--source=HEAD~", "--staged", "--worktree", ".")
    wait_for(lambda: len(repo.events("list_read")) > readings)
    repo.git("commit", "-qam", "Take T1 back")
    release(repo, "work")
    finish(repo, manager)
    assert repo.landed() == ["T1", "T2", "T1"]


@pytest.mark.parametrize("command", ["commit -qa", "-c alias.look=!$GIT_EDITOR look revert"])
def test_an_edit_is_read_beside_a_git_that_rewrites_nothing(repo, command):
    repo.project(tasks(1), worker=f"{gate('work')}; {WRITE_AND_SIGNAL}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    repo.write("ccloop.toml", repo.read("ccloop.toml") + "# mine\n")
    editor = repo.write("../editor", f'#!/bin/sh\n{gate("editor")}\ncase $1 in *MSG) echo Mine > "$1";; esac\n')
    editor.chmod(0o755)
    with subprocess.Popen(["git", *command.split()], cwd=repo.root, env={**repo.env, "GIT_EDITOR": str(editor)}):
        try:
            reach(repo, "editor")
            repo.write("docs/todo.md", tasks(2))
            wait_for(lambda: len(repo.events("list_read")) == 2)
        finally:
            release(repo, "editor")
    release(repo, "work")
    finish(repo, manager)
    assert repo.landed() == ["T1", "T2"]
    assert "has ended" not in repo.log


def test_a_half_made_worktree_is_waited_for(repo):
    repo.project(tasks(1))
    repo.git("worktree", "add", "-q", "--detach", str(repo.outside / "theirs"))
    commondir = repo.write(".git/worktrees/theirs/commondir", "")
    # It is made whole only once it has failed ccloop's own `worktree add` four times.
    shim = f"""\
        #!/bin/sh
        PATH=${{PATH#*{repo.bin}:}} git "$@" && exit
        status=$?
        if [ "$1 $2" = "worktree add" ]; then
            {note("failures", "one")}
            [ $(wc -l < "$OUT/failures") -lt 4 ] || echo ../.. > {commondir}
        fi
        exit $status
    """
    repo.write("../bin/git", shim).chmod(0o755)
    repo.ccloop("start", "--foreground")
    assert len(noted(repo, "failures")) >= 4
    assert repo.landed() == ["T1"]


def test_a_killed_tmux_server_that_lingers_is_waited_for(repo):
    repo.project(tasks(1), worker=f"{gate('work')}; {WRITE_AND_SIGNAL}")
    shim = f"""\
        #!/bin/sh
        case "$*" in *new-session*) echo one >> {repo.outside}/starts;; esac
        PATH=${{PATH#*{repo.bin}:}} exec tmux "$@"
    """
    repo.write("../bin/tmux", shim).chmod(0o755)
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    tmux = ("tmux", "-S", repo.status()["tmux_socket"])
    with subprocess.Popen([*tmux, "set", "-g", "@came", "yes", ";", "wait-for", "never"], env=repo.env) as client:
        try:
            wait_for(lambda: "yes" in repo.run(*tmux, "show", "-gqv", "@came").stdout)
            psutil.Process(client.pid).suspend()
            repo.run(*tmux, "kill-server")
            wait_for(lambda: len(noted(repo, "starts")) > 10 or manager.poll() is not None)
        finally:
            client.kill()
    release(repo, "work")
    finish(repo, manager)
    assert repo.landed() == ["T1"]


def test_a_crashed_workers_last_words_outlast_a_slow_tmux(repo):
    last_try = f"{note('pids', '$$ $PPID')}; {gate('crash')}; seq 1500; echo out of luck"
    repo.project(tasks(1), worker=f'{note("runs")}; [ $(wc -l < "$OUT/runs") -lt 3 ] || {{ {last_try}; }}; exit 1')
    manager = repo.spawn("start", "--foreground")
    reach(repo, "crash")
    worker, server = (psutil.Process(int(pid)) for pid in noted(repo, "pids")[0].split())
    server.suspend()
    release(repo, "crash")
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    server.resume()
    finish(repo, manager, expect=3)
    assert "out of luck" in repo.tasks()["T1"]["reason"]
