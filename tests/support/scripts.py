"""Pieces of shell for scripted agents. They meet the test through files in $OUT."""

from tests.support.repo import wait_for

# A `timeout` for a test to sit out. It limits the healthy steps too, and they must fit on a busy machine.
SHORT_TIMEOUT = 10


def gate(name):
    """Says that it has come here, then waits until the test opens the gate."""
    return f'touch "$OUT/at-{name}"; until [ -e "$OUT/go-{name}" ]; do sleep 0.02; done'


def reach(repo, name):
    wait_for((repo.outside / f"at-{name}").exists, f"gate {name}")


def release(repo, name):
    (repo.outside / f"go-{name}").touch()


def note(name, text="$CCLOOP_TASK_ID:$CCLOOP_CYCLE"):
    """Appends a line to a list that `noted` reads."""
    return f'echo "{text}" >> "$OUT/{name}"'


def noted(repo, name):
    path = repo.outside / name
    return path.read_text().splitlines() if path.exists() else []


def only_for(task, script):
    return f'if [ "$CCLOOP_TASK_ID" = {task} ]; then {script}; fi'


def tasks(count):
    return "".join(f"- [ ] T{number} Write file {number}\n" for number in range(1, count + 1))


def finish(repo, manager, expect=0):
    assert manager.wait(120) == expect, repo.log
    assert "Traceback" not in repo.log, repo.log


def crash(repo, manager):
    """A child that the manager has just forked shares its lock, and can outlive it for a moment."""
    manager.kill()
    manager.wait()
    wait_for(lambda: repo.status()["manager_pid"] is None, "the manager's lock to be free")


def wait_until_warm(repo):
    """The checks' worktrees are made while the first worker works, and git trips over one that is half made."""
    wait_for((repo.root / ".git/worktrees/ccloop-verify-1/index").exists, "the worktree for `verify`")


def wait_until_waiting(repo, words):
    def reason():
        status = repo.status()
        reasons = [task["reason"] or "" for task in status["tasks"]]
        return status["state"] == "waiting" and any(words in each for each in reasons)

    wait_for(reason, f"a wait for {words}")


def hook(repo, name, script):
    path = repo.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def second_after_first(repo):
    """With two gated workers: T1 lands while T2 works from the same base."""
    manager = repo.spawn("start", "--foreground", "--workers", "2")
    reach(repo, "T2")
    release(repo, "T1")
    wait_for(repo.landed)
    release(repo, "T2")
    return manager
