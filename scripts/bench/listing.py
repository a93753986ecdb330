"""Time `ccloop list` on long lists, and what the loop does with such a list.

Run it with the Python that ccloop is installed in: `python scripts/bench/listing.py [--tasks N] [--runs N]`.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ccloop.tasks.follow import follow
from ccloop.tasks.order import Order
from ccloop.tasks.ticking import write_boxes
from ccloop.tasks.todo import parse_todo

CCLOOP = Path(sys.executable).with_name("ccloop")
SHAPES = {
    "flat": "- [ ] Add the report for region {n}\n",
    "spec-kit": "- [ ] T{n:05} [P] Add model {n} in src/models/model_{n}.py (depends on T{previous:05})\n",
    "with fields": "- [ ] T{n:05} Add model {n}\n  - after: T{previous:05}\n  - files: src/model_{n}.py\n",
    "with steps": "- [ ] Add the report for region {n}\n  - [ ] Write the query\n  - [ ] Write a test\n",
}


def make_list(shape, tasks):
    parts = ["# Plan\n\n- [x] T00000 Set up\n"]
    for n in range(1, tasks + 1):
        if n % 100 == 1:
            parts.append(f"\n## Phase {n // 100}\n\n")
        parts.append(SHAPES[shape].format(n=n, previous=n - 1))
    return "".join(parts).encode()


def processor_time():
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure(action, runs):
    """The median of the elapsed time and, since other programs may share the machine, of the processor time."""
    elapsed, busy = [], []
    for _ in range(runs):
        start, used = time.perf_counter(), processor_time()
        action()
        elapsed.append(time.perf_counter() - start)
        busy.append(processor_time() - used)
    return f"{statistics.median(elapsed) * 1000:8.2f} ms  ({statistics.median(busy) * 1000:.2f} ms of CPU)"


def report(shape, tasks, runs, folder):
    data = make_list(shape, tasks)
    path = folder / "todo.md"
    path.write_bytes(data)
    todo = parse_todo(data)
    edited = parse_todo(data.replace(b"## Phase", b"## Part").replace(b"Add ", b"Add and test "))
    order = Order(todo, parallel=True)
    waiting = {task.id for task in todo.tasks if not task.done}
    last = todo.tasks[-1].id

    def run_list(*options):
        subprocess.run([CCLOOP, "list", path, *options], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def tick_and_restore():
        ticked = todo.ticked(last)
        assert write_boxes(path, todo, ticked) and write_boxes(path, ticked, todo)

    print(f"{shape}: {tasks:,} tasks, {len(data):,} bytes")
    for name, action in {
        "ccloop list": run_list,
        "ccloop list --json": lambda: run_list("--json"),
        "parse": lambda: parse_todo(data),
        "build the order": lambda: Order(todo, parallel=True),
        "first ready task": lambda: next(order.ready(waiting, waiting, ())),
        "tick, two writes": tick_and_restore,
        "follow, no change": lambda: follow(todo, todo),
        "follow, all reworded": lambda: follow(todo, edited),
    }.items():
        print(f"  {name:22}{measure(action, runs)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for each in SHAPES:
            report(each, arguments.tasks, arguments.runs, Path(scratch))
