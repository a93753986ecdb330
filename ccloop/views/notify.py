"""`notify`: the user's command, told when a run ends, a task is blocked or the user is needed."""

import asyncio
import os
from pathlib import Path
from typing import Literal

import msgspec

from ccloop import journal as events
from ccloop.journal import Event, Journal, Run
from ccloop.system import processes
from ccloop.system.bell import cancel
from ccloop.views import words

DEADLINE = 30.0
LAST_CHANCE = 3.0


class Notification(msgspec.Struct, frozen=True):
    event: Literal["run_ended", "task_blocked", "needs_user"]
    # One line for people. Chat webhooks look for this name.
    text: str
    project: str
    at: float
    state: str
    reason: str
    task: str | None = None
    title: str | None = None
    stop_reason: str | None = None
    command: str | None = None


def notification(event: Event, run: Run, root: Path) -> Notification | None:
    task = run.tasks.get(getattr(event, "task", ""))
    kind: Literal["run_ended", "task_blocked", "needs_user"]
    match event:
        case events.RunEnded():
            kind, reason = "run_ended", event.cause
            text = f"{'done' if event.code == 'done' else f'{run.state} ({event.code})'}: {words.counts(run)}. {reason}"
            command = words.way_on(run)
        case events.TaskEnded(state="blocked"):
            kind, reason, text = "task_blocked", event.reason, f"{event.task} is blocked: {event.reason}"
            command = words.retry_command(run, task) if task else None
        case events.Waiting(needs_user=True) | events.Paused(needs_user=True) | events.Notice(needs_user=True):
            kind, reason = "needs_user", event.text if isinstance(event, events.Notice) else event.reason
            if not reason:
                return None
            text = f"{task.id if task else 'the run'} needs you: {reason}"
            command = words.way_on(run) or "ccloop attach"
        case _:
            return None
    return Notification(
        event=kind,
        text=words.brief(f"ccloop in {root.name}: {text}", 400),
        project=str(root),
        at=event.at,
        state=run.state,
        reason=reason,
        task=task.id if task else None,
        title=task.title if task else None,
        stop_reason=words.stop_reason(run),
        command=command,
    )


class Notifier:
    """Each notification gets a process of its own, so one that hangs holds up no other."""

    def __init__(self, command: str, root: Path, journal: Journal) -> None:
        self._command = command
        self._root = root
        self._journal = journal
        self._running: set[asyncio.Task[None]] = set()
        self._last_need: tuple[str | None, str] | None = None
        self._complained = False

    def hear(self, event: Event) -> None:
        if isinstance(event, events.Resumed | events.Staged | events.TaskEnded):
            self._last_need = None
        if not (news := notification(event, self._journal.run, self._root)):
            return
        if news.event == "needs_user":
            # A wait is recorded again each time that its deadline moves.
            if self._last_need == (news.task, news.reason):
                return
            self._last_need = (news.task, news.reason)
        sending = asyncio.create_task(self._send(news))
        self._running.add(sending)
        sending.add_done_callback(self._running.discard)

    async def close(self) -> None:
        try:
            if self._running:
                await asyncio.wait(self._running, timeout=LAST_CHANCE)
        finally:
            await cancel(*self._running)

    async def _send(self, news: Notification) -> None:
        result = await processes.run(
            processes.shell(self._command),
            cwd=self._root,
            timeout=DEADLINE,
            env={**os.environ, "CCLOOP_EVENT": news.event, "CCLOOP_TEXT": news.text},
            stdin=msgspec.json.encode(news).decode() + "\n",
            merge_output=True,
            keep_children=True,
        )
        if not result.ok and not self._complained:
            self._complained = True
            fault = f"gave no answer within {DEADLINE:g} s" if result.timed_out else f"exited with {result.status}"
            self._journal.record(events.Notice(f"`notify` {fault}. {words.brief(result.stdout[-200:])}".strip()))
