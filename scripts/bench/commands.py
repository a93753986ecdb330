"""Time each command, on an ordinary project and on a large one.

Run it with the Python that ccloop is installed in: `python scripts/bench/commands.py [--runs N]`.
Each time is also given as a multiple of starting Python and doing nothing, measured in the same run.
"""

import argparse
import json
import shutil
import statistics
import sys

from bench import SIGNAL, scratch, tasks, timed

WORKER = f'echo done > "$CCLOOP_TASK_ID.txt"; {SIGNAL}'
PLAN = {
    "title": "Greeting",
    "tasks": [{"id": "A", "title": "Add a greeting", "files": ["a.py"], "done_when": "it greets"}],
}


def repeat_run(repo, runs, events):
    """Make the last run the latest of many, and repeat its tasks under new ids until it has that many events."""
    (last,) = repo.root.glob("logs/runs/*")
    latest = last.rename(last.with_name(f"{runs:04}{last.name[4:]}"))
    for number in range(1, runs):
        shutil.copytree(latest, last.with_name(f"{number:04}{last.name[4:]}"))
    started, listed, *body, ended = map(json.loads, (latest / "events.jsonl").read_text().splitlines())
    copies = [
        {**event, "task": f"{event['task']}x{copy}"}
        for copy in range(events // len(body))
        for event in body
        if "task" in event
    ]
    listed["tasks"] |= {event["task"]: "An earlier task" for event in copies}
    lines = map(json.dumps, [started, listed, *copies, *body, ended])
    (latest / "events.jsonl").write_text("\n".join(lines) + "\n")


def measure(files, task_count, diff_bytes, runs_kept, events, runs):
    found = {}
    with scratch(files) as repo:
        planner = f"[agents.planner]\ncommand = {json.dumps(['echo', json.dumps(PLAN)])}\n"
        repo.project(tasks(task_count), worker=WORKER, planner="planner", tables=planner)

        def command(*args, name=None, times=runs, expect=0):
            seconds = statistics.median(timed(lambda: repo.ccloop(*args, expect=expect)) for _ in range(times))
            found[name or " ".join(args)] = seconds

        found["python -c pass"] = statistics.median(
            timed(lambda: repo.run(sys.executable, "-c", "pass")) for _ in range(9)
        )
        command("--help")
        command("list")
        command("init")
        command("doctor")
        command("start", "--foreground", "--max-tasks", "1", name="start: the first task ever", times=1, expect=3)
        shutil.rmtree(repo.root / "logs/runs")
        command("start", "--foreground", "--max-tasks", "5", name="start: five more tasks", times=1, expect=3)
        repeat_run(repo, runs_kept, events)
        command("status")
        command("status", "--json")
        command("report")
        command("report", "--html", str(repo.outside / "report.html"), name="report --html")
        command("undo", "T6", name="undo", times=1)
        command("clean")
        command("ask", "Why?", name="ask")
        command("plan", "Greet the user", name="plan", times=1)
        for number in range(max(1, diff_bytes // 50_000)):
            lines = min(diff_bytes, 50_000) // 25
            repo.write(f"new/file{number}.py", "".join(f"value_{line:05} = {line:10}\n" for line in range(lines)))
        command("review")
        command("install")
        command("uninstall", times=1)
        command("clean", "--yes", times=1)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    print("ordinary: 300 files, 20 tasks, a 5 kB diff, 3 runs, about 100 events")
    print("large: 50,000 files, 10,000 tasks, a 5 MB diff, 100 runs, 100,000 events")
    results = measure(300, 20, 5_000, 3, 60, runs), measure(50_000, 10_000, 5_000_000, 100, 100_000, runs)
    for name in results[0]:
        cells = (f"{each[name] * 1000:8.0f} ms {each[name] / each['python -c pass']:6.1f} x" for each in results)
        print(f"{name:28}", *cells)
