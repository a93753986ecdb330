"""`notify`, and the lines of `start --foreground`."""

import json
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ccloop import journal as j
from ccloop.views.notify import notification
from tests.support.journals import HOSTILE, night
from tests.support.repo import CCLOOP, SIGNAL, WRITE_AND_SIGNAL, wait_for

TWO = "- [ ] T1 One\n- [ ] T2 Two\n"
FIRST_ASKS = f'[ $CCLOOP_TASK_ID = T1 ] && cp "$OUT/question" work/blocked.md && {SIGNAL} && exit; {WRITE_AND_SIGNAL}'


def notified(repo):
    return {news["event"]: news for news in (json.loads(path.read_text()) for path in repo.outside.glob("*.json"))}


def run_patiently(repo, expect=0):
    """The output of a run that waits for its last notifier, which a busy machine can keep past the usual seconds."""
    code = "from ccloop.views import notify; notify.LAST_CHANCE *= 10; import ccloop.__main__"
    result = repo.run(sys.executable, "-c", code, "start", "--foreground")
    assert result.returncode == expect and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result.stdout


def test_notify_hears_of_a_blocked_task_and_of_the_end(repo):
    (repo.outside / "question").write_text(HOSTILE)
    notify = 'cat > "$OUT/$CCLOOP_EVENT.json"; printf %s "$CCLOOP_TEXT" > "$OUT/$CCLOOP_EVENT.txt"'
    repo.project(TWO, FIRST_ASKS, notify=notify)
    output = run_patiently(repo, expect=3)

    news = notified(repo)
    assert set(news) == {"task_blocked", "run_ended"}
    assert (news["task_blocked"]["task"], news["task_blocked"]["command"]) == ("T1", "ccloop retry T1")
    assert "$(touch pwned)" in news["task_blocked"]["reason"]
    assert (news["run_ended"]["state"], news["run_ended"]["stop_reason"]) == ("finished", "tasks_left")
    assert (repo.outside / "run_ended.txt").read_text() == news["run_ended"]["text"]
    assert not list(repo.root.parent.rglob("pwned"))
    assert "T1 blocked: " in output
    assert "T2 landed as " in output
    assert "\x1b" not in output


def test_notify_hears_that_the_user_is_needed(repo):
    worker = f'echo mine > "$OUT/../repo/T1.txt"; {WRITE_AND_SIGNAL}'
    repo.project("- [ ] T1 One\n", worker, notify='cat > "$OUT/new" && mv "$OUT/new" "$OUT/$CCLOOP_EVENT.json"')
    repo.spawn("start", "--foreground")
    assert "T1.txt" in wait_for(lambda: notified(repo).get("needs_user"))["reason"]


def test_the_notifiers_in_the_docs_work(repo):
    page = (Path(__file__).parents[2] / "docs/watching.md").read_text()
    desktop, _, webhook = (tomllib.loads(line)["notify"] for line in page.splitlines() if line.startswith("notify ="))
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    if not shutil.which("curl", path=repo.env["PATH"]):
        pytest.skip("curl is not installed")
    (repo.bin / "notify-send").write_text('#!/bin/sh\nprintf %s "$2" > "$OUT/desktop"\n')
    (repo.bin / "notify-send").chmod(0o755)
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        repo.env["WEBHOOK_URL"] = f"http://127.0.0.1:{server.server_port}/"
        repo.project(TWO, notify=f"{desktop}; {webhook}")
        run_patiently(repo)
    assert [news["text"] for news in received] == ["ccloop in repo: done: 2 of 2 tasks landed."]
    assert (repo.outside / "desktop").read_text() == received[0]["text"]


def test_only_what_matters_is_notified(tmp_path):
    run = j.fold(night())
    assert [news.event for event in night() if (news := notification(event, run, tmp_path))] == [
        "task_blocked",
        "run_ended",
    ]
    assert notification(j.Paused("You asked."), run, tmp_path) is None
    assert notification(j.Paused("Log in again.", needs_user=True), run, tmp_path).event == "needs_user"


def test_a_hanging_notifier_stops_nothing_and_is_ended(repo):
    (repo.outside / "question").write_text("Why?")
    # The shell makes the file itself, since the run's end leaves it little time to start another program.
    repo.project(TWO, FIRST_ASKS, notify=': > "$OUT/$CCLOOP_EVENT"; sleep 600')
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.landed() == ["T2"]
    assert (repo.outside / "run_ended").exists()
    wait_for(lambda: not repo.processes(), "every process to end")


def test_a_failing_notifier_is_mentioned(repo):
    repo.project(TWO, notify="no-such-notifier")
    assert "`notify` exited with 127" in run_patiently(repo)


def test_a_pipe_that_is_closed_or_never_read_stops_nothing(repo):
    repo.project(TWO, f'until [ -e "$OUT/$CCLOOP_TASK_ID" ]; do sleep 0.05; done; {WRITE_AND_SIGNAL}')
    reader, writer = os.pipe()
    manager = subprocess.Popen([CCLOOP, "start", "--foreground"], cwd=repo.root, env=repo.env, stdout=writer)
    wait_for(lambda: repo.events("task_started"))
    os.set_blocking(writer, False)
    for size in (4096, 1):
        try:
            while os.write(writer, b"x" * size):
                pass
        except BlockingIOError:
            pass
    os.set_blocking(writer, True)
    (repo.outside / "T1").touch()
    wait_for(lambda: repo.landed() == ["T1"], "a landing, with the pipe full")

    os.close(reader)
    os.close(writer)
    (repo.outside / "T2").touch()
    manager.wait(60)
    assert repo.landed() == ["T1", "T2"]
    assert repo.status()["state"] == "finished"
