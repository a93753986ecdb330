"""Random lists, agents and users against the promises of parallel work. SEEDS=0-40 picks other seeds."""

import asyncio
import json
import os
import re
import sys
import time
from pathlib import Path
from random import Random

import pytest

from ccloop.loop.requests import Request, send
from ccloop.system.project import require_project
from tests.support.repo import wait_for
from tests.support.scripts import crash, noted

AGENT = f"exec {sys.executable} -IS {Path(__file__).parents[1] / 'support/random_agent.py'}"
PASSING = ["breaks once", "ugly once", "asks once", "crashes once"]
HOPELESS = ["breaks always", "ugly always", "asks always", "crashes always"]
SEEDS = range(*map(int, os.environ.get("SEEDS", "0-6").split("-")))


def make_plan(random):
    tasks, heading = {}, 0
    for number in range(1, random.randint(6, 16)):
        heading += random.random() < 0.15
        named = random.random() < 0.4
        tasks[f"T{number}"] = {
            "heading": heading,
            "named": named,
            "after": random.sample(sorted(tasks), min(len(tasks), random.randint(0, 2))) if named else [],
            "kind": random.choice(["plain"] * 16 + PASSING * 2 + HOPELESS),
            "shared": random.choice(["", "", "", "shared-a", "shared-b"]),
            "file": random.choice(["", "", "", "", "x.py"]),
            "rival": "",
            "work": random.choice([0, 0.05, 0.3]),
            "review": random.choice([0, 0, 0.2, 0.8]),
        }
    plain = [id_ for id_, task in tasks.items() if task["kind"] == "plain"]
    if len(plain) > 2:
        one, other = random.sample(plain, 2)
        tasks[one] |= {"kind": "rival", "rival": other}
        tasks[other] |= {"kind": "rival", "rival": one}
    workers = random.choice([1, 2, 2, 3, 4, 8, 16])
    return {"tasks": tasks, "workers": workers, "ahead": random.random() < 0.6, "verify": random.choice([0, 0.2])}


def todo_of(plan):
    text, heading = "", None
    for id_, task in plan["tasks"].items():
        text += f"\n## Part {task['heading']}\n\n" if task["heading"] != heading else ""
        heading = task["heading"]
        text += f"- [ ] {id_} Write file {id_[1:]}\n"
        text += f"  after: {', '.join(task['after']) or 'none'}\n" if task["named"] else ""
        text += f"  files: {task['file']}\n" if task["file"] else ""
    return text


def meddle(repo, random, plan, manager, restarts):
    """Acts as a user at random moments. Returns the manager, which may be a new one."""
    for _ in range(random.randint(0, 5)):
        time.sleep(random.uniform(0, 1))
        if manager.poll() is not None:
            break
        id_ = random.choice(sorted(plan["tasks"]))
        action = random.choice(["skip", "retry", "pause", "commit", "edit", *["kill", "interrupt"] * 2 * restarts])
        if action == "skip":
            repo.ccloop("skip", id_, expect=None)
        elif action == "retry":
            if ended := [each for each, task in repo.tasks().items() if task["state"] in ("blocked", "skipped")]:
                # The run can end at any moment, even when paused, and `ccloop retry` would then start one of its own.
                asyncio.run(send(require_project(repo.root), Request("retry", random.choice(ended)), manager.pid))
        elif action == "pause":
            repo.ccloop("pause", expect=None)
            repo.ccloop("resume", expect=None)
        elif action == "commit":
            name = f"mine-{random.randrange(10**6)}"
            repo.write(name, "mine\n")
            repo.run("sh", "-c", f"git add {name} && git commit -qm Mine -- {name}")
        elif action == "edit":
            with (repo.root / "docs/todo.md").open("a") as todo:
                todo.write(f"\n<!-- {random.random()} -->\n")
        else:
            crash(repo, manager) if action == "kill" else manager.terminate()
            manager.wait(60)
            manager = start(repo)
    return manager


def start(repo):
    before = len(repo.events("run_started"))
    manager = repo.spawn("start", "--foreground")
    wait_for(lambda: len(repo.events("run_started")) > before or manager.poll() is not None)
    return manager


def faults_in_history(repo, plan):
    verified, approved, landed = noted(repo, "verified"), noted(repo, "approved"), repo.landed()
    for line in repo.git("log", "--format=%H %(trailers:key=Ccloop-Task,valueonly,separator=)").splitlines():
        commit, _, id_ = line.partition(" ")
        if id_:
            code = [each for each in repo.git("ls-tree", commit).splitlines() if not each.endswith("docs")]
            if json.dumps(code) not in verified:
                yield f"{id_} landed unverified"
            if repo.git("rev-parse", f"{commit}:{id_}.txt") not in approved:
                yield f"{id_} landed unapproved"
    if sorted(landed) != sorted(re.findall(r"\[x\] (T\d+)", repo.read("docs/todo.md"))):
        yield f"the ticks are not {landed}"
    for id_, task in plan["tasks"].items():
        if (repo.root / f"{id_}.txt").exists() != (id_ in landed):
            yield f"{id_}.txt does not go with its tick"
        if id_ in landed and not set(task["after"]) <= set(landed[: landed.index(id_)]):
            yield f"{id_} landed before one of {task['after']}"
    for name in ("shared-a", "shared-b"):
        wanted = ["top", *(id_ for id_ in landed if plan["tasks"][id_]["shared"] == name)]
        if sorted(repo.read(name).split()) != sorted(wanted):
            yield f"{name} holds {repo.read(name).split()}, not {wanted}"
    branches = repo.git("for-each-ref", "--format=%(refname)", "refs/heads").split()
    kept = repo.run("git", "grep", "-h", "", *branches, "--", "T*.txt").stdout.split()
    if lost := set(noted(repo, "wrote")) - set(kept):
        yield f"lost work: {lost}"


def faults_in_journal(repo, plan):
    tasks, running, ended = plan["tasks"], set(), set()
    for event in repo.events():
        id_, kind = event.get("task"), event["event"]
        if kind == "task_started":
            task = tasks[id_]
            if not plan["ahead"] and plan["workers"] > 1:
                # One that has landed is still tidying up when the next starts.
                busy = running - {each for each in running if each in ended}
                if task["file"] and any(tasks[each]["file"] for each in busy):
                    yield f"{id_} started beside a task with the same file"
                if not task["named"] and any(
                    each["heading"] < task["heading"] and not each["named"] and other not in ended
                    for other, each in tasks.items()
                ):
                    yield f"{id_} started before an earlier heading had ended"
            running.add(id_)
        elif kind == "staged" and event["stage"] == "landing":
            ended.add(id_)
        elif kind == "staged" and event["cycle"] > 1 and tasks[id_]["kind"] == "plain":
            yield f"{id_} lost a cycle"
        elif kind == "task_ended":
            running.discard(id_)
            ended.add(id_)
            if event["state"] == "blocked" and tasks[id_]["kind"] not in (*HOPELESS, "asks once"):
                yield f"{id_} was blocked: {event['reason']}"
        elif kind == "notice" and "edited" in event["text"]:
            yield f"{id_} was taken for edited"
        elif kind == "run_ended" and event["code"] not in ("done", "tasks_left", "interrupted", "too_many_blocked"):
            yield f"the run ended with {event}"


@pytest.mark.parametrize("restarts", [False, True], ids=["steady", "restarts"])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_list_keeps_every_promise(repo, seed, restarts):
    random = Random(f"{seed} {restarts}")
    plan = make_plan(random)
    (repo.outside / "plan.json").write_text(json.dumps(plan))
    for name in ("shared-a", "shared-b"):
        repo.write(name, "top\n")
    repo.project(
        todo_of(plan),
        worker=f"{AGENT} work",
        reviewer=f"{AGENT} review",
        verify=f"{AGENT} verify",
        workers=plan["workers"],
        ahead=plan["ahead"],
        verify_jobs=random.choice([None, None, 1, 2]),
    )
    manager = meddle(repo, random, plan, start(repo), restarts)
    assert manager.wait(150) in (0, 3), repo.log[-1500:]
    faults = {*noted(repo, "faults"), *faults_in_history(repo, plan), *faults_in_journal(repo, plan)}
    assert not faults, f"{plan['workers']} workers, ahead={plan['ahead']}: {sorted(faults)}"
    assert "Traceback" not in repo.log
    wait_for(lambda: not repo.processes(), "no stray process")
