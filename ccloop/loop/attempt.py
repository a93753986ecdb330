"""The life of one task, from its branch to its tick."""

import asyncio

from ccloop.errors import CcloopError
from ccloop.loop import turn
from ccloop.loop.closing import Ending, close
from ccloop.loop.failures import Blocked, Halt
from ccloop.loop.job import Job
from ccloop.loop.merging import Version
from ccloop.loop.opening import move_to, open_task
from ccloop.loop.round import Round
from ccloop.loop.setback import Setback
from ccloop.loop.workspace import Snapshot
from ccloop.prompts import render
from ccloop.system.bell import uninterrupted
from ccloop.system.files import read_text
from ccloop.system.project import REVIEW_FILE
from ccloop.system.text import last_lines, one_line

MAX_CONFLICTS = 3
# How often a worktree may change under its checks with neither the user nor a turn of the worker to account for it.
MAX_UNEXPLAINED_CHANGES = 3


class Attempt:
    def __init__(self, job: Job) -> None:
        self.job = job
        # Set when the run cannot go on.
        self.halt: Halt | None = None
        self.cost_before = job.record.spent.cost_usd or 0
        self._base: Version | None = None
        self._snapshot: Snapshot | None = None
        self._feedback = ""
        self._ending: Ending | None = None
        self._cancelled = False
        self._begun = False
        self.running = asyncio.create_task(self._run())

    def dismiss(self, ending: Ending | None) -> None:
        """End the attempt from outside. Without an ending it is only interrupted, and the next run takes it up."""
        if not self._cancelled:
            self._ending, self._cancelled = self._ending or ending, True
            if self._begun:
                self.running.cancel()

    async def _run(self) -> None:
        self._begun = True
        try:
            if not self._cancelled:
                await self._see_through()
        except asyncio.CancelledError:
            pass
        except Halt as halt:
            self.halt = halt
        except (Blocked, CcloopError) as error:
            self._ending = self._ending or Ending("blocked", str(error))
        finally:
            self._cancelled = True
            await uninterrupted(close(self.job, self._snapshot, self._ending))

    async def _see_through(self) -> None:
        job, context = self.job, self.job.context
        cycles = context.charter.settings.review_cycles
        conflicts = changes = 0
        checked_before = job.record.stage in ("checking", "queued", "landing")
        self._base, message = await open_task(job)
        # The journal must know of this attempt, through a power cut too, before git does.
        synced = asyncio.create_task(asyncio.to_thread(context.journal.sync))
        while True:
            if not (checked_before and message is None and job.worker.report().phase in ("idle", "gone")):
                await self._work(message)
            context.seats.leave(job.attempt)
            snapshot = await self._take_snapshot(self._base)
            await synced
            setback = await Round(job, snapshot).run()
            if job.landed:
                return
            checked_before, message = True, None
            if setback is None:
                worker_is_still = job.worker.report().phase in ("idle", "gone")
                if job.current_goal() != job.told_goal:
                    context.notice("The task was edited after the worker's signal, so it goes back.", job.record.id)
                    message = turn.EDITED
                elif worker_is_still and (changes := changes + 1) > MAX_UNEXPLAINED_CHANGES:
                    raise Blocked("its worktree kept changing while it was being checked")
                continue
            if setback.spends_a_cycle:
                if job.cycle >= cycles:
                    await self._give_up(setback)
                job.cycle += 1
            elif setback.kind != "outdated" and (conflicts := conflicts + 1) > MAX_CONFLICTS:
                raise Blocked(f"it clashed with other work {conflicts} times; the last time, {setback.summary}")
            message = await self._hand_back(setback, cycles)

    async def _work(self, message: str | None) -> None:
        job = self.job
        if message:
            job.slot.clear_signal()
        job.enter("working")
        await job.context.seats.take(job.attempt)
        report = await turn.Turn(job).until_signal(message)
        # A worker answers the findings in its last message, or by adding to the file that holds them.
        added = read_text(job.slot.worktree.path / REVIEW_FILE).replace(self._feedback, "") if self._feedback else ""
        job.answer = "\n\n".join(filter(None, [added.strip(), report.last_message.strip()]))

    async def _take_snapshot(self, base: Version) -> Snapshot:
        job = self.job
        self._snapshot = None
        snapshot = await job.workspace.snapshot(base)
        job.context.queue.offer(job.attempt, snapshot.base, snapshot.head)
        job.enter("checking")
        self._snapshot = snapshot
        return snapshot

    async def _hand_back(self, setback: Setback, cycles: int) -> str | None:
        """Say in work/review.md what has to change. Returns what to tell the worker; None if it is not needed."""
        job, context = self.job, self.job.context
        conflicts = ""
        if setback.move_to and self._base:
            # The worktree is about to be rewritten, so the worker must be still and all that it holds recorded.
            if job.worker.report().phase not in ("idle", "gone"):
                await self._work(None)
            latest = await job.workspace.snapshot(self._base)
            head, conflicts = await job.workspace.carried(latest.base.commit, latest.head.commit, setback.move_to)
        details = "\n\n".join(filter(None, [setback.details, conflicts]))
        if details:
            self._write_feedback(setback.summary, details, cycles - job.cycle + 1)
        if not setback.spends_a_cycle:
            sequel = "it goes back to the worker" if details else "it is checked again"
            context.notice(f"{_sentence(setback.summary)}; {sequel}, at no cost in cycles.", job.record.id)
        if setback.move_to:
            job.slot.clear_signal()
            self._base, self._snapshot = setback.move_to, None
            await move_to(job, setback.move_to, head)
        return turn.FIX if details else None

    def _write_feedback(self, summary: str, details: str, rounds: int) -> None:
        job, charter = self.job, self.job.context.charter
        left = "This is the last round of checks." if rounds == 1 else f"{rounds} rounds of checks are left."
        text = render(charter.project.root, "feedback", summary=_sentence(summary), details=details, cycles_left=left)
        self._feedback = charter.redact(text)
        job.slot.publish(REVIEW_FILE, self._feedback)
        job.context.archive(job.record.id, "review.md", self._feedback)

    async def _give_up(self, setback: Setback) -> None:
        job, context = self.job, self.job.context
        job.slot.publish(REVIEW_FILE, context.charter.redact(f"# {_sentence(setback.summary)}\n\n{setback.details}\n"))
        reason = f"after {job.cycle} {'cycle' if job.cycle == 1 else 'cycles'}, {setback.summary}"
        self._ending = Ending("blocked", reason)
        if setback.kind == "verify" and job.task.verify is None:
            command = context.charter.commands.verify
            trial = await context.checks.verify((await context.queue.refresh()).commit, command, job.env)
            if trial.failure:
                raise Halt(
                    "verify_broken",
                    f"{trial.failure} on {context.charter.branch.name} too, without any task's change "
                    f"({one_line(last_lines(trial.output, 3))[-300:] or command}). It runs in a clean worktree: "
                    "install what it needs with `setup`, list untracked files such as .env under `copy`, "
                    "or give a task a `verify:` line of its own.",
                )
        raise Blocked(reason)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
