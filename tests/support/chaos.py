"""A project whose agents keep evidence of their own, faults to throw at it, and the promises that must hold."""

import contextlib
import re
import signal
import sys
import time
from pathlib import Path

import psutil

from tests.support.repo import APPROVE, REVISE, SIGNAL, wait_for
from tests.support.scripts import note, noted, tasks

# Each turn adds a line to the task's file. Every task needs two: `verify` wants one, and the reviewer the other.
# A fault can kill `flock` itself, and that is no overlap.
WORKER = f"""
    exec 9> "$OUT/lock-$CCLOOP_TASK_ID"
    flock -n 9 || [ $? -gt 128 ] || {note("overlaps")}
    line="$CCLOOP_TASK_ID-$$-$(date +%s%N)"
    echo "$line" >> "$CCLOOP_TASK_ID.txt"
    {note("wrote", "$line")}
    sleep "$PACE"
    case $$ in *[0-2]) git add -A; git commit -qm wip;; esac
    {SIGNAL}
"""
_CODE = "git ls-tree {} | grep -v docs | git hash-object --stdin"
VERIFY = f'sleep "$PACE"; test -s "$CCLOOP_TASK_ID.txt" && {note("verified", "$(" + _CODE.format("HEAD") + ")")}'
REVIEWER = f"""
    if [ $(wc -l < "$CCLOOP_TASK_ID.txt") -lt 2 ]; then {REVISE}; exit; fi
    {note("approved", "$(git rev-parse HEAD:$CCLOOP_TASK_ID.txt)")}
    {APPROVE}
"""
MINE = {"staged.txt": "A  staged.txt", "untracked.txt": "?? untracked.txt"}


def chaos_project(repo, count, pace=0, **settings):
    repo.env["PACE"] = str(pace)
    repo.project(tasks(count), worker=WORKER, reviewer=REVIEWER, verify=VERIFY, **settings)
    for name in MINE:
        repo.write(name, "mine\n")
    repo.git("add", "staged.txt")


def start_dying(repo, step):
    """True if the manager got as far as that step."""
    dying = Path(__file__).with_name("dying.py")
    result = repo.run(sys.executable, "-P", str(dying), str(step), "start", "--foreground")
    assert result.returncode in (-signal.SIGKILL, 0, 3) and "Traceback" not in result.stderr, result
    return result.returncode == -signal.SIGKILL


def check_ticks(repo):
    """Must hold at every moment. The todo is read first, since a live run only ever adds landings."""
    ticked = set(re.findall(r"\[x\] (T\d+)", repo.read("docs/todo.md")))
    landed = repo.landed()
    assert ticked <= set(landed), f"false tick: {ticked - set(landed)}"
    assert len(landed) == len(set(landed)), f"double landing: {landed}"
    assert not [event for event in repo.events("run_ended") if event["code"] == "error"], repo.events("run_ended")[-1]
    assert not noted(repo, "overlaps"), f"ran twice at once: {noted(repo, 'overlaps')}"


def finish_and_check(repo, count):
    result = repo.ccloop("start", "--foreground", expect=None, timeout=280)
    if result.returncode == 3:
        # Enough killed workers block a task, and the next start tries it again.
        repo.ccloop("start", "--foreground", timeout=280)
    else:
        assert result.returncode == 0, result
    check_ticks(repo)
    assert sorted(repo.landed()) == sorted(f"T{number}" for number in range(1, count + 1))
    assert "[ ]" not in repo.read("docs/todo.md")

    verified, approved = set(noted(repo, "verified")), set(noted(repo, "approved"))
    for line in repo.git("log", "--format=%H %(trailers:key=Ccloop-Task,valueonly,separator=)").splitlines():
        commit, _, task = line.partition(" ")
        if task:
            code, file = repo.run(
                "sh", "-c", f"{_CODE.format(commit)}; git rev-parse {commit}:{task}.txt"
            ).stdout.split()
            assert code in verified, f"{task} landed as a tree that never passed verify"
            assert file in approved, f"{task} landed without approval"

    branches = repo.git("for-each-ref", "--format=%(refname)", "refs/heads").split()
    kept = set(repo.git("grep", "-h", "", *branches, "--", "T*.txt").split())
    assert set(noted(repo, "wrote")) <= kept, f"lost work: {set(noted(repo, 'wrote')) - kept}"
    assert [line for line in repo.git("status", "--porcelain").splitlines() if "todo" not in line] == list(
        MINE.values()
    )
    wait_for(lambda: not repo.processes(), "no stray process")


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _having(repo, test):
    found = []
    for process in repo.processes():
        with contextlib.suppress(psutil.Error):
            if test(process):
                found.append(process)
    return found


def _managers(repo):
    return _having(repo, lambda process: {"--foreground", "ccloop.cli.manage"} & set(process.cmdline()))


def _is_manager_gone(repo):
    return not _managers(repo)


def kill_manager(repo, random):
    _kill(_managers(repo))


def interrupt_manager(repo, random):
    managers = {process.pid: process for process in _managers(repo)}
    for process in managers.values():
        with contextlib.suppress(psutil.Error):
            # A child that was just forked looks like the manager, and may be its git by now.
            if process.ppid() not in managers:
                process.terminate()


def kill_tmux(repo, random):
    _kill(_having(repo, lambda process: process.name().startswith("tmux: server")))


def kill_worker(repo, random):
    workers = _having(repo, lambda process: "flock -n" in " ".join(process.cmdline()))
    _kill(random.sample(workers, min(1, len(workers))))


def reboot(repo, random):
    """Every process dies, git too, and the journal may end in half a line."""
    kill_manager(repo, random)
    while processes := repo.processes():
        # All stand still first, or git could see its hook die and tidy up.
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.suspend()
        _kill(processes)
    for journal in sorted(repo.root.glob("logs/runs/*/events.jsonl"))[-1:] if random.random() < 0.5 else ():
        with journal.open("a") as file:
            file.write('{"event":"task_ended","task":"T')


def user_commits(repo, random):
    """Without the index, which the run may hold at this moment."""
    script = (
        "old=$(git rev-parse main); git update-ref refs/heads/main $(git commit-tree -p $old -m Mine $old^{tree}) $old"
    )
    repo.run("sh", "-c", script)


def user_edits_todo(repo, random):
    with (repo.root / "docs/todo.md").open("a") as todo:
        todo.write(f"\n<!-- {random.random()} -->\n")


FAULTS = (*[kill_manager] * 4, *[reboot] * 2, kill_tmux, kill_worker, interrupt_manager, user_commits, user_edits_todo)


def storm(repo, random, most):
    """Throw up to `most` faults at random moments of a live run. Returns their names."""
    thrown = []
    while len(thrown) < most and "[ ]" in repo.read("docs/todo.md"):
        if _is_manager_gone(repo):
            starts = len(repo.events("run_started"))
            start = repo.spawn("start", random.choice(["--foreground", "--detach"]))
            wait_for(
                lambda starts=starts, start=start: len(repo.events("run_started")) > starts or start.poll() is not None
            )
            assert start.poll() in (None, 0, 3), repo.log
        # The moment is what is random; nothing is being waited for.
        time.sleep(random.uniform(0, 0.5))
        if _is_manager_gone(repo):
            continue
        fault = random.choice(FAULTS)
        fault(repo, random)
        thrown.append(fault.__name__)
        if fault in (kill_manager, interrupt_manager):
            wait_for(lambda: _is_manager_gone(repo) and repo.status()["manager_pid"] is None, "the manager to go")
        check_ticks(repo)
    wait_for(lambda: not _having(repo, lambda process: "--detach" in process.cmdline()), "`start` to return")
    kill_manager(repo, random)
    wait_for(lambda: repo.status()["manager_pid"] is None, "the manager to go")
    assert "Traceback" not in repo.log, repo.log
    return thrown
