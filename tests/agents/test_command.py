"""Where the script of a `command` agent is taken from."""

import json

import pytest

from tests.planning.plans import listed, plan, set_answer
from tests.support.repo import SIGNAL


def table(command):
    return f"[agents.mine]\ncommand = {json.dumps(command)}\n"


@pytest.mark.parametrize("command", [["./agent"], ["sh", "agent"]])
@pytest.mark.parametrize("committed", [True, False])
def test_a_workers_script_runs_whether_or_not_it_is_committed(repo, command, committed):
    repo.project("- [ ] T1 Say where\n", worker=None, worker_name="mine", tables=table(command))
    repo.write("agent", f'#!/bin/sh\necho "$0" > from.txt; {SIGNAL}\n').chmod(0o755)
    if committed:
        repo.commit()
    repo.ccloop("start", "--foreground")
    assert repo.read("from.txt").strip() == (command[-1] if committed else str(repo.root / "agent"))


def test_a_planners_script_need_not_be_committed_and_its_arguments_stay_relative(repo):
    repo.write("notes", "committed\n")
    repo.project("# Todo\n", planner="mine", tables=table(["sh", "think", "notes"]))
    repo.write("notes", "edited\n")
    repo.write("think", 'grep -q committed "$1" && cat "$OUT/answer"\n')
    set_answer(repo, plan())
    repo.ccloop("plan", "Export the data")
    assert len(listed(repo)) == 2
