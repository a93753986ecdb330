"""An interactive Claude in a pane, which the user can watch and type to."""

import asyncio
import contextlib
import time
from pathlib import Path
from typing import Literal

from ccloop.agents.base import Desk, Fault, Report
from ccloop.agents.claude import hooks
from ccloop.agents.claude.activity import SENDER, Activity
from ccloop.agents.claude.faults import fault_of
from ccloop.agents.claude.launch import worker_argv, worker_environment
from ccloop.agents.claude.sandbox import remove_placeholders
from ccloop.agents.claude.screen import draft_on, name_dialog
from ccloop.agents.claude.transcript import Transcript
from ccloop.config import AgentSettings
from ccloop.journal import Usage
from ccloop.system.files import write_atomically
from ccloop.system.project import DONE_FILE
from ccloop.system.text import one_line

# How long a user who has pressed Esc, or has had an answer, may think before the turn counts as over.
PATIENCE = 60.0
# How long the transcript may take to show a limit's reset time. The StopFailure hook's last alarm comes later.
_TRANSCRIPT_LAG = 10.0
# Puts a half-typed draft aside; Claude brings it back after the message. With no draft, it would fetch an older one.
_STASH_KEY = "C-s"
# The last reply of a turn can take minutes of thought; a server left in the background never ends.
_GRACE_IN_TURN = 300.0
_GRACE_IN_BACKGROUND = 20.0


class ClaudeWorker:
    def __init__(self, table: AgentSettings, desk: Desk) -> None:
        self.grace = _GRACE_IN_TURN
        self._table = table
        self._desk = desk
        self._activity = Activity(desk.home)
        self._transcripts: dict[str, Transcript] = {}
        self._alarm: asyncio.TimerHandle | None = None
        self._untidy = desk.permissions == "sandbox"

    async def tell(self, message: str, cycle: int) -> None:
        self._catch_up()
        activity, pane, line = self._activity, self._desk.pane, f"{SENDER} {one_line(message)}"
        fault = self._fault()
        # Only a new process reads a renewed login, and drops its own plan to go on after a limit.
        listening = pane.alive and activity.session and not activity.told and (not fault or fault.kind == "server")
        # If the user has left a menu or shell mode open, typing would choose from the one or run in the other.
        draft = draft_on(await pane.screen()) if listening else None
        if draft is None:
            await self._launch(line, cycle)
        else:
            activity.record_telling()
            await pane.submit(line, first=[_STASH_KEY] if draft else [])

    async def _launch(self, line: str, cycle: int) -> None:
        desk = self._desk
        await desk.pane.end()
        self._tidy()
        self._catch_up()
        # After a launch that never opened its conversation there is no session, so a broken one is tried only once.
        transcript = self._transcript
        resume = self._activity.session if transcript and transcript.resumable else None
        restored = transcript.saved_cost if transcript and resume else 0
        argv = worker_argv(self._table, desk, line, resume)
        self._activity.record_launch(self._cost() - restored, resume)
        await desk.pane.start(argv, desk.worktree, {**worker_environment(desk), "CCLOOP_CYCLE": str(cycle)})
        self._untidy = desk.permissions == "sandbox"

    def steer(self, note: str) -> None:
        write_atomically(self._desk.home / hooks.NOTE, hooks.note_output(f"{SENDER} {note}"))

    def take_unheard(self) -> str:
        self._activity.catch_up()
        died_with_it = self._activity.note_in_flight and not self._desk.pane.alive
        taken, note = self._desk.home / "note-taken.json", ""
        for name in (hooks.HANDED_NOTE, hooks.NOTE) if died_with_it else (hooks.NOTE,):
            with contextlib.suppress(FileNotFoundError):
                (self._desk.home / name).replace(taken)
                note = hooks.note_in(taken.read_text()).removeprefix(f"{SENDER} ")
        return note

    def dialog(self, screen: str) -> str | None:
        self._activity.catch_up()
        return name_dialog(screen, started=self._activity.session is not None)

    def report(self) -> Report:
        self._catch_up()
        activity = self._activity
        self.grace = _GRACE_IN_BACKGROUND if activity.turn == "background" else _GRACE_IN_TURN
        phase, detail = self._phase()
        if phase == "gone":
            self._tidy()
        fault = self._fault() if phase in ("idle", "gone") else None
        return Report(
            phase, fault, detail, activity.last_message, activity.active_at, self._usage(), activity.user_messages
        )

    def _phase(self) -> tuple[Literal["starting", "busy", "asking", "idle", "gone"], str]:
        activity = self._activity
        if not self._desk.pane.alive:
            return "gone", ""
        if (activity.turn == "running" or activity.question) and not self._abandoned():
            return ("asking", one_line(activity.question)) if activity.question else ("busy", "")
        if activity.told:
            return "starting", ""
        if activity.turn == "background":
            return "busy", "its background tasks still run"
        if self._awaiting_reset_time() or self._awaiting_user():
            return "busy", ""
        # Settled for good: the signal and the note are about to be taken away.
        activity.in_conversation = False
        return "idle", ""

    def _awaiting_user(self) -> bool:
        """An answer to the user is no reason for a nudge. A signal, a fault or a note for the worker does not wait."""
        activity, desk = self._activity, self._desk
        if not activity.in_conversation or activity.failure:
            return False
        return not ((desk.worktree / DONE_FILE).exists() or (desk.home / hooks.NOTE).exists() or self._abandoned())

    def _abandoned(self) -> bool:
        """Whether Claude has sat at its prompt for long, as after Esc. That fires no hook, so a timer looks."""
        now, quiet_since = time.time(), self._activity.active_at
        if now - quiet_since >= PATIENCE and self._transcript:
            quiet_since = self._transcript.at_prompt_since() or now
            if now - quiet_since >= PATIENCE:
                return True
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(quiet_since + PATIENCE - now, _touch, self._desk.home)
        return False

    def _awaiting_reset_time(self) -> bool:
        failure, transcript = self._activity.failure, self._transcript
        if not (failure and transcript and failure.error == "rate_limit"):
            return False
        return failure.prompt_id not in transcript.failures and time.time() < self._activity.active_at + _TRANSCRIPT_LAG

    def _fault(self) -> Fault | None:
        if not (failure := self._activity.failure):
            return None
        resets_at = self._transcript.failures.get(failure.prompt_id) if self._transcript else None
        return fault_of(failure.error, failure.last_assistant_message or "", resets_at)

    def _catch_up(self) -> None:
        self._activity.catch_up()
        for session, path in self._activity.transcripts.items():
            if session not in self._transcripts:
                self._transcripts[session] = Transcript(path)
            self._transcripts[session].catch_up()

    @property
    def _transcript(self) -> Transcript | None:
        return self._transcripts.get(self._activity.session or "")

    def _cost(self) -> float:
        """The status line's last word can be cut off by the exit, which saves the total in the transcript."""
        saved = {session: transcript.saved_cost for session, transcript in self._transcripts.items()}
        running = (max(cost, saved.get(session, 0)) for session, cost in self._activity.costs.items())
        return self._activity.carried_cost + sum(running)

    def _usage(self) -> Usage:
        # By message id, since a forked conversation repeats the messages of its parent.
        counts = {key: count for each in self._transcripts.values() for key, count in each.tokens.items()}
        return Usage(sum(counts.values()) or None, round(self._cost(), 9) or None)

    def _tidy(self) -> None:
        if self._untidy:
            self._untidy = False
            remove_placeholders(self._desk)


def _touch(home: Path) -> None:
    with contextlib.suppress(OSError):
        (home / hooks.ALARM).write_text("\n")
