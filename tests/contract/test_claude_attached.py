"""A user who attaches to a run and types to the real claude."""

import threading

import pytest

from tests.support.anthropic import hang, say, write
from tests.support.claude import server as server
from tests.support.claude_loop import DONE, READ_TASK, SIGNAL, WORK, Model, in_transcript, start_project
from tests.support.repo import wait_for
from tests.support.screen import Screen


def at_the_worker(repo, model, requests):
    screen = Screen(repo, "start", width=160, height=50)
    wait_for(lambda: len(model.work) == requests)
    screen.showing("esc to interrupt")
    screen.press("C-b", "o")
    return screen


def heard(repo, event):
    return repo.read(".git/ccloop/attempts/1/agent/events.jsonl").count(f'"hook_event_name":"{event}"')


def send(repo, screen, text):
    before = heard(repo, "UserPromptSubmit")
    screen.press("-l", text)
    screen.showing(text)
    screen.press("Enter")
    wait_for(lambda: heard(repo, "UserPromptSubmit") > before)
    # In mid-turn, Claude queues a message only once its hooks have ended.
    wait_for(lambda: in_transcript(repo, text))


def lands(repo):
    wait_for(lambda: repo.status()["state"] == "finished")
    return repo.landed() == ["T1"]


def test_answers_to_the_user_bring_no_nudge(repo, server):
    start_project(repo)
    model = server.script = Model([READ_TASK, hang(), *(say(f"Answer {number}.") for number in range(5)), *WORK])
    screen = at_the_worker(repo, model, 2)
    screen.press("Escape")
    screen.showing("Interrupted")
    for number in range(5):
        send(repo, screen, f"Question {number}.")
        wait_for(lambda number=number: heard(repo, "Stop") > number)
    send(repo, screen, "Go ahead.")
    assert lands(repo)
    assert "no done signal" not in model.work[-1].text


def test_an_edit_of_the_task_does_not_wait_for_a_conversation_to_end(repo, server):
    start_project(repo)
    gate = threading.Event()
    model = server.script = Model([READ_TASK.after(gate), say("Because."), *WORK])
    screen = at_the_worker(repo, model, 1)
    send(repo, screen, "Why tides?")
    gate.set()
    wait_for(lambda: heard(repo, "Stop"))
    repo.write("work/task.md", repo.read("work/task.md") + "\nIn fathoms.\n")
    wait_for(lambda: len(model.work) > 2, timeout=30)
    assert "has edited work/task.md" in model.work[2].news
    assert lands(repo)


@pytest.mark.parametrize("messages", [1, 2])
def test_what_is_typed_during_the_last_reply_is_done_before_the_checks(repo, server, messages):
    start_project(repo)
    last_reply, thought = threading.Event(), threading.Event()
    replies = [write("tide.txt"), SIGNAL, DONE.after(last_reply), write("moon.txt").after(thought), DONE]
    model = server.script = Model(replies)
    screen = at_the_worker(repo, model, 3)
    for number in range(messages):
        send(repo, screen, f"Add moon {number} too.")
    last_reply.set()
    wait_for(lambda: len(model.work) == 4)
    assert all(f"moon {number}" in model.work[3].news for number in range(messages))
    assert repo.tasks()["T1"]["state"] == "working"
    thought.set()
    assert lands(repo)
    assert (repo.root / "moon.txt").exists()
    assert "moon.txt" in model.reviews[0].text
