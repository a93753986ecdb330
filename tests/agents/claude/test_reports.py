"""Orders of events that the real claude gives only after long waits or with a live service, fed through its hooks."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from ccloop.agents.base import Desk
from ccloop.agents.claude.activity import Activity
from ccloop.agents.claude.hooks import hook_settings
from tests.support.claude import agent, in_a_loop


class Stage:
    def __init__(self, folder):
        self.home = folder / "home"
        self.worker = agent().worker(Desk(folder, folder, self.home, SimpleNamespace(alive=True), {}))
        self._common = {"session_id": "s", "transcript_path": str(folder / "config/projects/p/s.jsonl")}
        Activity(self.home).record_launch(0, None)
        self._run_hooks("SessionStart", source="startup")
        self._run_hooks("UserPromptSubmit", prompt="[ccloop] Begin.")

    def fire(self, event, **fields):
        """Run the event's hooks as Claude would. Returns the phase."""
        self._run_hooks(event, **fields)
        return self.worker.report().phase

    def _run_hooks(self, event, **fields):
        payload = json.dumps({**self._common, "hook_event_name": event, **fields})
        for entry in hook_settings(self.home)["hooks"][event]:
            subprocess.run(entry["hooks"][0]["command"], shell=True, input=payload, text=True, check=True)


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


@in_a_loop
async def test_a_dialog_in_mid_turn_is_asking_until_the_tool_has_run(stage):
    assert stage.fire("Notification", notification_type="permission_prompt", message="May I?") == "asking"
    assert stage.worker.report().detail == "May I?"
    assert stage.fire("PostToolBatch") == "busy"


@in_a_loop
async def test_going_on_by_itself_after_a_fault_clears_the_fault(stage):
    assert stage.fire("StopFailure", error="server_error") == "idle"
    assert stage.worker.report().fault.kind == "server"
    assert stage.fire("UserPromptSubmit", prompt="Continue the task.") == "busy"
    stage.fire("Stop")
    assert stage.fire("Notification", notification_type="idle_prompt") == "idle"
    assert stage.worker.report().fault is None


@in_a_loop
async def test_idle_prompt_does_not_end_background_work(stage):
    assert stage.fire("Stop", background_tasks=[{"status": "running"}]) == "busy"
    assert stage.fire("Notification", notification_type="idle_prompt") == "busy"


@in_a_loop
async def test_a_turn_that_another_stop_hook_prolongs_is_busy_again(stage):
    assert stage.fire("Stop") == "idle"
    assert stage.fire("PreToolUse", tool_input={"agent_id": "only an argument"}) == "busy"


@in_a_loop
async def test_the_users_prompt_does_not_acknowledge_the_managers(stage):
    stage.fire("Stop")
    Activity(stage.home).record_telling()
    assert stage.fire("UserPromptSubmit", prompt="The user was quicker.") == "busy"
    assert stage.fire("Stop") == "starting"
    assert stage.fire("UserPromptSubmit", prompt="[ccloop] Read the review.") == "busy"


@in_a_loop
async def test_a_torn_line_costs_no_later_one(stage):
    with (stage.home / "events.jsonl").open("a") as log:
        log.write('{"cost": {"total_co')
    assert stage.fire("Stop", last_assistant_message="é" * 300_000) == "idle"


@in_a_loop
async def test_hooks_never_fail_when_the_home_is_gone(stage):
    events = hook_settings(stage.home)["hooks"]
    assert stage.worker.report().phase == "busy"
    shutil.rmtree(stage.home)
    assert {stage.fire(event) for event in events} == {"busy"}
