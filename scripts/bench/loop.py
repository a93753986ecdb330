"""Time whole runs of `ccloop start`, with scripted agents and with `verify` and review on.

Run it with the Python that ccloop is installed in: `python scripts/bench/loop.py [WORKLOAD...] [--seeds N]`.
Every baseline is computed or measured in the same run.
"""

import argparse
import asyncio
import heapq
import math
import random
import statistics
import subprocess
import time
from itertools import pairwise

import psutil
from bench import APPROVE, SIGNAL, gate, note, noted, reach, release, scratch, tasks, timed

from ccloop.system.bell import Bell
from ccloop.system.watch import Watch

WORK = 'echo done > "$CCLOOP_TASK_ID.txt"'
MIB = 2**20


def run_list(repo, count, *options):
    seconds = timed(lambda: repo.ccloop("start", "--foreground", *options, timeout=900))
    assert len(repo.landed()) == count
    return seconds


def night(seed):
    """24 independent tasks of log-normal length, 4 workers."""
    draw = random.Random(seed)
    lengths = [round(draw.lognormvariate(math.log(2), 0.8), 3) for _ in range(24)]
    free_at = [0.0] * 4
    for length in lengths:
        heapq.heapreplace(free_at, free_at[0] + length)
    batches = sum(max(lengths[first : first + 4]) for first in range(0, 24, 4))
    with scratch() as repo:
        repo.env |= {f"T{number}": str(length) for number, length in enumerate(lengths, 1)}
        repo.project(tasks(24), worker=f'eval "sleep \\$$CCLOOP_TASK_ID"; {WORK}; {SIGNAL}')
        seconds = run_list(repo, 24, "--workers", "4")
    return {
        "x the free-slot schedule": seconds / max(free_at),
        "x the lower bound": seconds / max(sum(lengths) / 4, *lengths),
        "x faster than batches of four": batches / seconds,
        "x faster than one at a time": sum(lengths) / seconds,
    }


def chain(seed):
    """10 tasks in a chain: 2 s of work, 1 s of verify, 1 s of review."""
    todo = "".join(f"- [ ] T{n} Write file {n}\n  after: {f'T{n - 1}' if n > 1 else 'none'}\n" for n in range(1, 11))
    with scratch() as repo:
        repo.project(todo, worker=f"sleep 2; {WORK}; {SIGNAL}", verify="sleep 1", reviewer=f"sleep 1; {APPROVE}")
        return {"x faster than the steps in turn": 40 / run_list(repo, 10, "--ahead")}


def queue(seed):
    """24 tasks of 2 s, a 2 s verify, 8 workers."""
    with scratch() as repo:
        repo.project(tasks(24), worker=f"sleep 2; {WORK}; {SIGNAL}", verify="sleep 2")
        return {"of the 48 s of verifying in turn": run_list(repo, 24, "--workers", "8") / 48}


async def bare_calls(repo, count):
    """Seconds for each task of the least that any loop with checks does, with nothing to make it safe."""
    tree, socket = repo.outside / "tree", f"{repo.env['TMUX_TMPDIR']}/bare"
    done, todo, bell = tree / "logs/.claude_done", repo.root / "docs/todo.md", Bell()

    def call(*argv, cwd=tree):
        return subprocess.run(argv, cwd=cwd, env=repo.env, check=True, capture_output=True, text=True).stdout.strip()

    repo.git("worktree", "add", "-q", "--detach", str(tree))
    repo.write(".git/info/exclude", "logs\n")
    done.parent.mkdir()
    call("tmux", "-S", socket, "new-session", "-d", "sleep 900", ";", "set", "-wg", "remain-on-exit", "on")
    times = []
    with Watch(tree) as watch:
        watch.on_file(done, bell.ring)
        for number in range(1, count + 1):
            began = time.perf_counter()
            call("git", "switch", "-qfC", "task", "main")
            script = f"echo done > T{number}.txt; {SIGNAL}"
            pane = call("tmux", "-S", socket, "new-window", "-dPF", "#{pane_id}", "-c", str(tree), "sh", "-c", script)
            await bell.until(done.exists)
            done.unlink()
            call("git", "add", "-A")
            call("git", "commit", "-qm", "Task")
            call("git", "diff", "main", "HEAD")
            call("sh", "-c", "true")
            call("sh", "-c", APPROVE)
            call("git", "merge", "-q", "--ff-only", "task", cwd=repo.root)
            todo.write_text(todo.read_text().replace("[ ]", "[x]", 1))
            call("git", "commit", "-qm", "Tick", "docs/todo.md", cwd=repo.root)
            call("tmux", "-S", socket, "kill-pane", "-t", pane)
            times.append(time.perf_counter() - began)
    return times


def task_times(repo):
    starts = [event["at"] for event in repo.events("task_started")]
    return [later - earlier for earlier, later in pairwise(starts)]


def instant(files):
    with scratch(files) as repo:
        repo.project(tasks(60))
        floor = statistics.median(asyncio.run(bare_calls(repo, 60)))
    with scratch(files) as repo:
        repo.project(tasks(60), worker=f"{WORK}; {SIGNAL}")
        run_list(repo, 60)
        each = statistics.median(task_times(repo))
    return {"x the floor": each / floor, "ms a task": each * 1000, "ms the floor": floor * 1000}


def small(seed):
    """Instant tasks, 10 files."""
    return instant(10)


def large(seed):
    """Instant tasks, 5,000 files."""
    return instant(5000)


def long(seed):
    """500 instant tasks against 50. They rewrite one file, so that only the list grows."""
    found = []
    for count in (50, 500):
        with scratch() as repo:
            last = f'if [ "$CCLOOP_TASK_ID" = T{count} ]; then {gate("last")}; fi'
            repo.project(tasks(count), worker=f'{last}; echo "$CCLOOP_TASK_ID" > latest.txt; {SIGNAL}')
            manager = repo.spawn("start", "--foreground")
            while not (repo.outside / "at-last").exists():
                assert manager.poll() is None, repo.log
                time.sleep(0.2)
            memory = psutil.Process(manager.pid).memory_info().rss
            release(repo, "last")
            assert manager.wait() == 0
            found.append((statistics.mean(task_times(repo)), memory))
    (short_time, short_memory), (long_time, long_memory) = found
    return {"x the time a task": long_time / short_time, "x the memory": long_memory / short_memory}


def latency(seed):
    """From the worker's signal until `verify` runs, over 200 tasks."""
    now = "$(date +%s.%N)"
    with scratch() as repo:
        repo.project(tasks(200), worker=f"{WORK}; {note('signals', now)}; {SIGNAL}", verify=note("checks", now))
        run_list(repo, 200)
        pairs = zip(noted(repo, "signals"), noted(repo, "checks"), strict=True)
        delays = [(float(check) - float(signal)) * 1000 for signal, check in pairs]
    return {"ms p50": statistics.median(delays), "ms p99": statistics.quantiles(delays, n=100)[98]}


def idle(seed):
    """The manager in tmux, over 10 s in which a worker works."""
    with scratch() as repo:
        repo.project(
            tasks(2), worker=f'[ "$CCLOOP_TASK_ID" = T1 ] || {{ touch "$OUT/at-T2"; sleep 60; }}; {WORK}; {SIGNAL}'
        )
        repo.ccloop("start", "--detach")
        reach(repo, "T2")
        manager = psutil.Process(repo.status()["manager_pid"])
        time.sleep(1)
        before = sum(manager.cpu_times()[:2])
        time.sleep(10)
        return {"ms of CPU": (sum(manager.cpu_times()[:2]) - before) * 1000, "MiB": manager.memory_info().rss / MIB}


WORKLOADS = {each.__name__: each for each in (night, chain, queue, small, large, long, latency, idle)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.workloads or WORKLOADS:
        results = [WORKLOADS[name](seed) for seed in range(1, arguments.seeds + 1)]
        print(f"{name}: {WORKLOADS[name].__doc__}")
        for figure in results[0]:
            print("".join(f"{each[figure]:9.3f}" for each in results), figure, flush=True)
