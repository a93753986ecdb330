"""One round of checks: `verify` and the review side by side, through the merge queue, and on to the landing."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from ccloop.journal import Finding, Verified
from ccloop.loop.branch import Obstacle
from ccloop.loop.checks import Trial
from ccloop.loop.failures import Blocked
from ccloop.loop.holds import PASSING_FAULTS
from ccloop.loop.job import Job
from ccloop.loop.landing import Landing, Reworked
from ccloop.loop.merging import Version, stack
from ccloop.loop.queue import Place
from ccloop.loop.setback import Setback, failed_trial
from ccloop.loop.workspace import Snapshot
from ccloop.prompts import render
from ccloop.review.change import conflict_markers
from ccloop.review.handoff import describe_failures
from ccloop.review.panel import ReviewRequest, render_findings
from ccloop.review.secrets import added_secrets
from ccloop.system.bell import cancel, unless
from ccloop.system.text import last_lines, one_line


class Round:
    def __init__(self, job: Job, snapshot: Snapshot) -> None:
        self._job = job
        self._snapshot = snapshot
        self._queue = job.context.queue
        self._bell = job.context.bell
        self._goal = job.current_goal()
        self._command = job.context.charter.verify_for(job.task)
        self._landing = Landing(job, snapshot, self._goal)
        self._verifying: tuple[str, asyncio.Task[Trial]] | None = None
        self._review: asyncio.Task[Setback | None]

    async def run(self) -> Setback | None:
        """None if the task has landed, or if its text or its worktree changed under the checks."""
        if setback := self._screen():
            return setback
        self._review = asyncio.create_task(self._reviewed())
        self._review.add_done_callback(lambda _: self._bell.ring())
        try:
            return await unless(self._to_the_end(), self._job.slot.bell.until(self._is_disturbed))
        except Reworked:
            return None
        finally:
            await cancel(self._review, *([self._verifying[1]] if self._verifying else []))

    def _is_disturbed(self) -> bool:
        job = self._job
        return not job.landed and (job.current_goal() != self._goal or job.worker.report().phase in ("busy", "asking"))

    def _screen(self) -> Setback | None:
        """What never lands, whatever a reviewer might say."""
        change = self._snapshot.change
        if change.empty and not self._job.panel.names:
            details = "If the task needs no change, say why in work/blocked.md."
            return Setback(
                "review", "the worker changed nothing, and there is no reviewer to confirm the task is done", details
            )
        if findings := [*conflict_markers(change), *added_secrets(change, self._job.context.charter.redact)]:
            return self._rejection(findings, "the change may not land")
        return None

    async def _to_the_end(self) -> Setback | None:
        while True:
            await self._queue.refresh()
            try:
                with self._queue.joined(self._job.attempt) as place:
                    setback = await unless(self._through_queue(place), self._bell.until(self._is_rejected))
            except Obstacle as obstacle:
                await self._landing.wait_out(obstacle)
                continue
            if self._job.landed or (setback and setback.kind == "conflict"):
                return setback
            return await self._all_that_failed(setback)

    def _is_rejected(self) -> bool:
        return self._review.done() and bool(self._review.exception() or self._review.result())

    async def _all_that_failed(self, setback: Setback | None) -> Setback | None:
        """Let the other check finish too, so that one cycle tells the worker everything."""
        if setback:
            with contextlib.suppress(Blocked):
                return setback.plus(await self._review)
            return setback
        rejection = await self._review
        # On top of work that has not landed, a failure may not be this task's.
        if not self._queue.needs[self._job.attempt] and (trial := await self._verify(self._snapshot.head)).failure:
            return failed_trial("verify", trial, self._command, None).plus(rejection)
        return rejection

    async def _through_queue(self, place: Place) -> Setback | None:
        queue, snapshot = self._queue, self._snapshot
        while True:
            await self._wait_in_line(lambda: queue.ground(place))
            onto = queue.ground(place)
            assert onto
            result = await stack(self._job.context.charter.branch.git, snapshot.base, snapshot.head, onto)
            queue.put(place, onto, result)
            trial = None
            if result:
                trial = await unless(self._verify(result), self._bell.until(lambda: queue.has_shifted(place)))
                if trial is None:
                    continue
                if trial.failure:
                    queue.put(place, onto, None)
            # A conflict or a failure on top of others counts only once they have landed.
            await self._wait_in_line(lambda: queue.has_shifted(place) or queue.is_next(place))
            if queue.has_shifted(place):
                continue
            if not (result and trial):
                return Setback("conflict", "it conflicts with work that has landed", move_to=queue.tip)
            merged_onto = None if result is snapshot.head else queue.tip
            if trial.failure:
                return failed_trial("verify", trial, self._command, merged_onto)
            await asyncio.wait([self._review])
            if self._is_rejected():
                return None
            if refusal := await self._landing.land(place, result):
                return failed_trial("hook", refusal, "", merged_onto)
            if self._job.landed:
                return None

    async def _wait_in_line(self, condition: Callable[[], object]) -> None:
        await self._bell.until(lambda: condition() or self._review.done())
        if not condition():
            self._job.enter("queued")
            await self._bell.until(condition)

    async def _verify(self, version: Version) -> Trial:
        """Survives its caller, so that a run of `verify` is not lost if the same tree is asked for again."""
        job = self._job
        if not self._command or (version.tree, self._command) in job.verified:
            return Trial()
        if self._verifying and self._verifying[0] != version.tree:
            stale, self._verifying = self._verifying[1], None
            await cancel(stale)
        if not self._verifying:
            job.enter("checking")
            if self._review.done():
                job.context.holds.show(job.record, "")
            self._verifying = (version.tree, asyncio.create_task(self._run_verify(version)))
        return await asyncio.shield(self._verifying[1])

    async def _run_verify(self, version: Version) -> Trial:
        job, context = self._job, self._job.context
        trial = await context.checks.verify(version.commit, self._command, self._environment())
        if not trial.failure:
            job.verified.add((version.tree, self._command))
        if trial.output:
            context.archive(job.record.id, f"verify-{job.cycle}.log", trial.output[-(2**20) :])
        tail = f"{last_lines(trial.output, 20)}\n{trial.failure}".strip()
        context.journal.record(
            Verified(job.record.id, job.cycle, self._command, not trial.failure, trial.seconds, tail)
        )
        return trial

    def _environment(self) -> dict[str, str]:
        return {**self._job.env, "CCLOOP_CYCLE": str(self._job.cycle)}

    async def _reviewed(self) -> Setback | None:
        """None is approval. Without a verdict, it waits or raises."""
        job, context, snapshot = self._job, self._job.context, self._snapshot
        if not job.panel.names:
            return None
        ignored = await job.workspace.ignored_files_since(job.record.started_at or time.time())
        while True:
            async with context.checks.review_checkouts.at(snapshot.head.commit, ignored_too=True) as checkout:
                request = ReviewRequest(
                    job.record.id,
                    job.cycle,
                    self._goal,
                    snapshot.change,
                    checkout.path,
                    self._environment(),
                    earlier=job.findings,
                    worker_answer=job.answer,
                    ignored_files=ignored,
                    failed_before=job.cycle > 1 or bool(job.findings),
                )
                outcome = await job.panel.review(request, context.journal.record)
            if outcome.approved or not outcome.failures or any(each.severity == "blocker" for each in outcome.findings):
                for agent in job.panel.agents:
                    context.holds.recovered(agent.name)
                return None if outcome.approved else self._rejection(outcome.findings, "the review asks for changes")
            passing = [(name, fault) for name, fault in outcome.failures if fault.kind in PASSING_FAULTS]
            if not passing:
                raise Blocked(f"the review gave no verdict ({describe_failures(outcome.failures)[:1000]})")
            # What ends by itself, and soonest, is the thing to wait for.
            name, fault = min(passing, key=lambda each: (each[1].kind in ("auth", "billing"), each[1].resets_at or 0))
            await context.holds.sit_out(job.record, name, fault)

    def _rejection(self, findings: list[Finding], summary: str) -> Setback:
        self._job.findings = findings
        first = next((each.text for each in findings if each.severity == "blocker"), "")
        details = render(
            self._job.context.charter.project.root, "feedback-findings", findings=render_findings(findings)
        )
        return Setback("review", f"{summary} ({one_line(first)[:200]})" if first else summary, details.strip())
