"""A usage limit among several workers, with the real claude."""

import json
import time

from tests.support.anthropic import usage_limit
from tests.support.claude import server as server
from tests.support.claude import subscribe
from tests.support.repo import WRITE_AND_SIGNAL, wait_for


def test_a_limit_of_one_agent_leaves_the_seats_to_another(repo, server):
    subscribe(repo)
    repo.project(
        "- [ ] T1 One\n- [ ] T2 Two\n- [ ] T3 Three\n  agent: other\n",
        worker=None,
        tables=f"[agents.other]\ncommand = {json.dumps(['sh', '-c', WRITE_AND_SIGNAL])}\n",
        workers=2,
    )
    resets_at = time.time() + 3000
    server.script = lambda request: usage_limit(resets_at)
    repo.spawn("start", "--foreground")
    wait_for(lambda: len({event["task"] for event in repo.events("waiting")}) == 2)
    wait_for(repo.landed, "the other agent's task to land")
