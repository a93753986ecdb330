"""Getting a note to the real claude in mid-turn."""

import threading

from tests.support.anthropic import TOKENS_PER_REPLY, bash, call, say
from tests.support.claude import ANY_COMMAND, bench, in_a_loop


@in_a_loop
async def test_a_note_arrives_once_with_the_next_request_even_after_a_failed_tool(repo, server):
    gate = threading.Event()
    server.script = [call("Read", file_path="absent").after(gate), bash("ls"), say("Done.")]
    async with bench(repo) as b:
        await b.worker.tell("Do the task.", 1)
        await b.until(lambda: server.requests)
        b.worker.steer("outdated note")
        b.worker.steer('use "metres" \\n\n$HOME')
        gate.set()
        await b.reach("idle")
        assert b.worker.take_unheard() == ""
    assert 'use "metres" \\n\n$HOME' in server.requests[1].news
    assert server.requests[2].text.count("metres") == 1
    assert "outdated" not in server.requests[2].text


@in_a_loop
async def test_a_note_goes_to_the_model_or_back_to_the_manager_and_never_to_both(repo, server):
    steps = 25
    server.script = lambda request: call("Read", file_path="absent") if request.turn < steps else say("Done.")
    taken, notes = [], []
    async with bench(repo) as b:
        await b.worker.tell("Do the task.", 1)
        while b.worker.report().phase != "idle":
            notes.append(f"note-{len(notes)}.")
            b.worker.steer(notes[-1])
            await b.bell.wait(0.05)
            await b.bell.wait(0.05)
            taken.append(b.worker.take_unheard())
    heard = server.requests[-1].text
    assert [heard.count(note) + taken.count(note) for note in notes] == [1] * len(notes)


@in_a_loop
async def test_a_note_that_a_killed_claude_had_just_taken_comes_back(repo, server):
    gate = threading.Event()
    server.script = [bash("ls").after(gate), say("never").after(threading.Event())]
    async with bench(repo) as b:
        await b.worker.tell("Do the task.", 1)
        b.worker.steer("use metres")
        gate.set()
        await b.until(lambda: len(server.requests) == 2)
        assert b.worker.take_unheard() == ""
        await b.kill()
        assert [b.worker.take_unheard(), b.worker.take_unheard()] == ["use metres", ""]


@in_a_loop
async def test_a_subagent_keeps_it_busy_and_counts_but_does_not_take_the_note(repo, server):
    gate = threading.Event()

    def script(request):
        if "Do the task." not in request.text:
            return say("found") if request.turn else bash("ls").after(gate)
        return say("Waiting.") if request.turn else call("Agent", description="Look", prompt="Look around.")

    server.script = script
    async with bench(repo, ANY_COMMAND) as b:
        await b.worker.tell("Do the task.", 1)
        report = await b.when(lambda report: report.last_message == "Waiting.")
        assert report.phase == "busy"
        b.worker.steer("use metres")
        gate.set()
        await b.reach("idle")
        assert b.worker.take_unheard() == "use metres"
        await b.until(lambda: b.worker.report().usage.tokens == len(server.requests) * TOKENS_PER_REPLY)
