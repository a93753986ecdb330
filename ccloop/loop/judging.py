"""A snapshot's review, and the runs of `verify` on it and on what it becomes when merged."""

import asyncio
import time

from ccloop.journal import Finding, Verified
from ccloop.loop.checks import Trial
from ccloop.loop.failures import Blocked
from ccloop.loop.holds import PASSING_FAULTS
from ccloop.loop.job import Job
from ccloop.loop.merging import Version
from ccloop.loop.setback import Setback
from ccloop.loop.workspace import Snapshot
from ccloop.prompts import render
from ccloop.review.change import conflict_markers
from ccloop.review.handoff import describe_failures
from ccloop.review.panel import ReviewRequest, render_findings
from ccloop.review.secrets import added_secrets
from ccloop.system.bell import cancel
from ccloop.system.text import last_lines, one_line

_LOG_LIMIT = 2**20


def screen(job: Job, snapshot: Snapshot) -> Setback | None:
    """What never lands, whatever a reviewer might say."""
    change = snapshot.change
    if change.empty and not job.panel.names:
        summary = "the worker changed nothing, and there is no reviewer to confirm the task is done"
        return Setback("review", summary, "If the task needs no change, say why in work/blocked.md.")
    if findings := [*conflict_markers(change), *added_secrets(change, job.context.charter.redact)]:
        return _rejection(job, findings, "the change may not land")
    return None


async def review(job: Job, snapshot: Snapshot, goal: str) -> Setback | None:
    """None is approval. Without a verdict, it waits or raises."""
    context = job.context
    if not job.panel.names:
        return None
    ignored = await job.workspace.ignored_files_since(job.record.started_at or time.time())
    while True:
        async with context.checks.review_checkouts.at(snapshot.head.commit, ignored_too=True) as checkout:
            request = ReviewRequest(
                job.record.id,
                job.cycle,
                goal,
                snapshot.change,
                checkout.path,
                _environment(job),
                earlier=job.findings,
                worker_answer=job.answer,
                ignored_files=ignored,
                failed_before=job.cycle > 1 or bool(job.findings),
            )
            outcome = await job.panel.review(request, context.journal.record)
        if outcome.approved or not outcome.failures or any(each.severity == "blocker" for each in outcome.findings):
            for agent in job.panel.agents:
                context.holds.recovered(agent.name)
            return None if outcome.approved else _rejection(job, outcome.findings, "the review asks for changes")
        passing = [(name, fault) for name, fault in outcome.failures if fault.kind in PASSING_FAULTS]
        if not passing:
            raise Blocked(f"the review gave no verdict ({describe_failures(outcome.failures)[:1000]})")
        # What ends by itself, and soonest, is the thing to wait for.
        name, fault = min(passing, key=lambda each: (each[1].kind in ("auth", "billing"), each[1].resets_at or 0))
        await context.holds.sit_out(job.record, name, fault)


def _rejection(job: Job, findings: list[Finding], summary: str) -> Setback:
    job.findings = findings
    first = next((each.text for each in findings if each.severity == "blocker"), "")
    details = render(job.context.charter.project.root, "feedback-findings", findings=render_findings(findings))
    return Setback("review", f"{summary} ({one_line(first)[:200]})" if first else summary, details.strip())


def _environment(job: Job) -> dict[str, str]:
    return {**job.env, "CCLOOP_CYCLE": str(job.cycle)}


class Verifier:
    """Runs `verify` on one tree at a time, and on each only once. A failure is remembered for this round only."""

    def __init__(self, job: Job, own: Version) -> None:
        self._own = own
        self.command = job.context.charter.verify_for(job.task)
        # Why the run under way has not started its command yet.
        self.waits_for = ""
        self._job = job
        self._failed: dict[str, Trial] = {}
        self._running: tuple[str, asyncio.Task[Trial]] | None = None

    def known(self, version: Version) -> Trial | None:
        if not self.command:
            return Trial()
        return self._job.verified.get((version.tree, self.command)) or self._failed.get(version.tree)

    async def verify(self, version: Version) -> Trial:
        """The run survives its caller, so that it is not lost if the same tree is asked for again."""
        if trial := self.known(version):
            return trial
        if self._running and self._running[0] != version.tree:
            await self.close()
        if not self._running:
            self._running = (version.tree, asyncio.create_task(self._run(version)))
        return await asyncio.shield(self._running[1])

    async def close(self) -> None:
        if running := self._running:
            self._running = None
            await cancel(running[1])
            self._show_wait("")

    def _show_wait(self, reason: str) -> None:
        self.waits_for = reason
        if self._job.record.stage == "checking":
            self._job.enter("checking", reason)

    async def _run(self, version: Version) -> Trial:
        job, context = self._job, self._job.context
        trial = await context.checks.verify(version.commit, self.command, _environment(job), self._show_wait)
        if trial.failure:
            self._failed[version.tree] = trial
        else:
            job.verified[version.tree, self.command] = Trial(seconds=trial.seconds)
        if trial.output:
            context.archive(job.record.id, f"verify-{job.cycle}.log", trial.output[-_LOG_LIMIT:])
        tail = f"{last_lines(trial.output, 20)}\n{trial.failure}".strip()
        passed, merged = not trial.failure, version.tree != self._own.tree
        context.journal.record(Verified(job.record.id, job.cycle, self.command, passed, trial.seconds, tail, merged))
        return trial
