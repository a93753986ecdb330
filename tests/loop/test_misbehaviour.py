"""Workers that misbehave, and the brakes."""

import subprocess

import psutil

from tests.support.repo import REVISE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import finish, gate, note, noted, reach, release, tasks


def test_a_crash_is_tried_again_and_spends_no_cycle(repo):
    repo.project(
        tasks(1), worker=f"{note('runs')}; test -e begun || {{ touch begun; kill -9 $$; }}; {WRITE_AND_SIGNAL}"
    )
    repo.ccloop("start", "--foreground")
    assert noted(repo, "runs") == ["T1:1", "T1:1"]


def test_a_closed_pane_or_a_killed_server_is_survived(repo):
    repo.project(tasks(1), worker=f"{note('runs')}; {gate('work')}; {WRITE_AND_SIGNAL}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    tmux = ("tmux", "-S", repo.status()["tmux_socket"])
    for runs, command in enumerate((["kill-pane", "-t", "%1"], ["kill-server"]), 2):
        assert repo.run(*tmux, *command).returncode == 0
        wait_for(lambda runs=runs: len(noted(repo, "runs")) == runs)
    release(repo, "work")
    finish(repo, manager)


def test_ending_a_worker_ends_all_that_it_started_and_nothing_else(repo):
    daemon = "os.fork() and os._exit(0); os.setsid(); print(os.getpid(), flush=True); time.sleep(600)"
    detach = f"python -c 'import os, time; {daemon}'"
    worker = f"""
        trap '' HUP TERM
        {detach} >> "$OUT/pids"
        env -i /bin/sleep 600 & echo $! >> "$OUT/pids"
        echo $$ >> "$OUT/pids"
        rm -r logs; mkdir logs; {WRITE_AND_SIGNAL}; {gate("work")}
    """
    repo.project(
        tasks(1),
        worker=worker,
        verify=f'{detach} >> "$OUT/pids"; until [ $(wc -l < "$OUT/pids") = 4 ]; do sleep 0.02; done',
    )
    manager = repo.spawn("start", "--foreground")
    reach(repo, "work")
    bystander = subprocess.Popen(["sleep", "600"], cwd=repo.root / ".worktrees/ccloop-1", env=repo.env)
    finish(repo, manager)
    assert bystander.poll() is None and "still running after its signal" in repo.log
    bystander.kill()
    bystander.wait()
    alive = {process.pid for process in psutil.process_iter(["status"]) if process.info["status"] != "zombie"}
    assert len(noted(repo, "pids")) == 4 and not alive & set(map(int, noted(repo, "pids")))


def test_a_worker_that_wipes_its_ignored_files_loses_nothing(repo):
    worker = f"test -e work/task.md || exit; git clean -qfdx; mkdir logs; {WRITE_AND_SIGNAL}"
    repo.project(tasks(2), worker=worker, verify="grep -q 2 $CCLOOP_TASK_ID.txt")
    repo.ccloop("start", "--foreground")


def test_a_worker_that_deletes_its_git_link_harms_nothing(repo):
    repo.project(tasks(2), worker=f"test $CCLOOP_TASK_ID = T2 || rm .git; {WRITE_AND_SIGNAL}")
    repo.write("mine", "x\n")
    repo.ccloop("start", "--foreground", expect=3)
    assert (repo.landed(), repo.git("status", "--porcelain")) == (["T2"], "?? mine")
    assert list(repo.root.glob(".worktrees/ccloop-kept-*/T1.txt"))


def test_three_blocked_in_a_row_stop_the_run(repo):
    repo.project(tasks(5), reviewer=REVISE, review_cycles=1)
    output = repo.ccloop("start", "--foreground", expect=3).stdout
    assert [task["state"] for task in repo.tasks().values()] == ["blocked"] * 3 + ["open"] * 2
    assert repo.status()["stop_reason"] == "too_many_blocked"
    for part in ("too_many_blocked", "3 tasks in a row", "Write file 5", "To go on: ccloop start"):
        assert part in output


def test_a_branch_that_fails_verify_by_itself_stops_the_run(repo):
    repo.project(tasks(2), verify="no-such-test-runner")
    output = repo.ccloop("start", "--foreground", expect=3).stdout
    assert (repo.status()["stop_reason"], repo.tasks()["T2"]["state"]) == ("verify_broken", "open")
    for part in ("`setup`", "`copy`", "`verify:`", "no-such-test-runner"):
        assert part in output


def test_a_failing_setup_stops_the_run_before_any_worker(repo):
    repo.project(
        tasks(2),
        setup='test -e "$OUT/online" || { echo no network; false; }',
        worker=f"{note('runs')}; {WRITE_AND_SIGNAL}",
    )
    assert "no network" in repo.ccloop("start", "--foreground", expect=1).stdout
    assert noted(repo, "runs") == []
    (repo.outside / "online").touch()
    repo.ccloop("start", "--foreground")


def test_words_about_a_limit_are_only_words(repo):
    repo.project(tasks(1), worker=f'echo "You\'ve hit your usage limit. 429 rate_limit" | tee notes; {SIGNAL}')
    repo.ccloop("start", "--foreground")
    assert repo.events("waiting") == []
