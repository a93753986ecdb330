"""One round of checks: `verify` and the review side by side, through the merge queue, and on to the landing."""

import asyncio
import contextlib
from collections.abc import Callable

from ccloop.loop import judging
from ccloop.loop.branch import Obstacle
from ccloop.loop.checks import Trial
from ccloop.loop.failures import Blocked
from ccloop.loop.job import Job
from ccloop.loop.landing import Landing, Reworked
from ccloop.loop.merging import Version, stack
from ccloop.loop.queue import Place
from ccloop.loop.setback import Setback, failed_merge, failed_trial
from ccloop.loop.workspace import Snapshot
from ccloop.system.bell import cancel, uninterrupted, unless

# The least that an approved change waits behind one that is still under review.
_PATIENCE = 1.0


class Round:
    def __init__(self, job: Job, snapshot: Snapshot) -> None:
        self._job = job
        self._snapshot = snapshot
        self._queue = job.context.queue
        self._bell = job.context.bell
        self._goal = job.told_goal
        self._verifier = judging.Verifier(job, snapshot.head)
        self._landing = Landing(job, snapshot, self._goal)
        self._review: asyncio.Task[Setback | None]

    async def run(self) -> Setback | None:
        """None if the task has landed, or if its text or its worktree changed under the checks."""
        if self._job.current_goal() != self._goal:
            return None
        if setback := judging.screen(self._job, self._snapshot):
            return setback
        self._review = asyncio.create_task(judging.review(self._job, self._snapshot, self._goal))
        self._review.add_done_callback(lambda _: self._bell.ring())
        try:
            return await unless(self._to_the_end(), self._job.slot.bell.until(self._is_disturbed))
        except Reworked:
            return None
        finally:
            await uninterrupted(asyncio.gather(cancel(self._review), self._verifier.close()))

    def _is_disturbed(self) -> bool:
        job = self._job
        return not job.landed and (job.current_goal() != self._goal or job.worker.report().phase in ("busy", "asking"))

    def _is_rejected(self) -> bool:
        return self._review.done() and bool(self._review.exception() or self._review.result())

    def _is_approved(self) -> bool:
        return self._review.done() and not self._review.cancelled() and not self._is_rejected()

    @property
    def _stands_alone(self) -> bool:
        """All that its base holds has landed as it is there, so a fault in its own commit is its own."""
        return not self._queue.needs[self._job.attempt] and self._job.attempt not in self._queue.outdated

    async def _to_the_end(self) -> Setback | None:
        job, queue = self._job, self._queue
        while True:
            await queue.refresh()
            try:
                with queue.joined(job.attempt, self._snapshot.change.paths, self._is_approved) as place:
                    setback = await unless(self._through_queue(place), self._bell.until(self._is_rejected))
            except Obstacle as obstacle:
                await self._landing.wait_out(obstacle)
                continue
            if job.landed or (setback and setback.kind in ("conflict", "outdated")):
                return setback
            return await self._all_that_failed(setback)

    async def _all_that_failed(self, setback: Setback | None) -> Setback | None:
        """Let the other check finish too, so that one cycle tells the worker everything."""
        if setback:
            with contextlib.suppress(Blocked):
                return setback.plus(await self._review)
            return setback
        rejection = await self._review
        # The reviewer may have objected to the work beneath, so see first what becomes of that.
        await self._wait(lambda: not self._queue.needs[self._job.attempt])
        if not self._stands_alone:
            return self._outdated()
        if (trial := await self._verify(self._snapshot.head)).failure:
            return failed_trial("verify", trial, self._verifier.command).plus(rejection)
        return rejection

    def _outdated(self) -> Setback:
        return Setback("outdated", "the work that it was built on has been revised", move_to=self._queue.tip)

    async def _through_queue(self, place: Place) -> Setback | None:
        queue, snapshot = self._queue, self._snapshot
        while True:
            await self._wait(lambda: queue.ground(place))
            onto = queue.ground(place)
            assert onto
            result, conflicts = await stack(self._job.context.charter.branch.git, snapshot.base, snapshot.head, onto)
            queue.put(place, onto, result)
            trial = Trial()
            if result:
                if queue.is_next(place):
                    self._landing.prepare(result)
                outcome = await unless(self._verify(result), self._bell.until(lambda: queue.has_shifted(place)))
                if outcome is None:
                    continue
                trial = outcome
            if trial.failure:
                queue.put(place, onto, None)
                if self._stands_alone and (alone := await self._verify(snapshot.head)).failure:
                    moved = queue.tip if queue.tip.tree != snapshot.base.tree else None
                    return failed_trial("verify", alone, self._verifier.command, moved)
            # A conflict, or a failure together with others, counts only once they have landed.
            if not await self._reach_the_front(place, trial, to_land=bool(result and not trial.failure)):
                continue
            if result is None:
                queue.reserve(place, conflicts)
                return Setback("conflict", "it conflicts with work that has landed", move_to=queue.tip)
            if self._job.attempt in queue.outdated and (trial.failure or snapshot.change.empty):
                # "Already done" was said of work that has changed since.
                return self._outdated()
            if trial.failure:
                if (await self._verify(snapshot.head)).failure:
                    return failed_trial("verify", trial, self._verifier.command, queue.tip)
                return failed_merge(trial, self._verifier.command, queue.tip)
            if refusal := await self._land(place, result):
                return failed_trial("hook", refusal, "", None if result is snapshot.head else queue.tip)
            if self._job.landed:
                return None

    async def _reach_the_front(self, place: Place, trial: Trial, to_land: bool) -> bool:
        """False if what lies ahead has changed first.

        Overtaking costs another run of `verify`, so it waits for a slow review ahead as long as that run would take.
        """
        queue = self._queue

        def over() -> bool:
            return queue.has_shifted(place) or (queue.is_next(place) and (not to_land or self._is_approved()))

        while not over():
            await self._wait(lambda: over() or queue.could_overtake(place))
            if not over():
                self._job.wait_in_queue()
                if not await self._bell.until(over, max(trial.seconds, _PATIENCE)):
                    queue.overtake()
        return not queue.has_shifted(place)

    async def _land(self, place: Place, result: Version) -> Trial | None:
        try:
            return await self._landing.land(place, result)
        except Obstacle as obstacle:
            if obstacle.for_this_change:
                raise
            # It would stop those behind too, so nothing is gained by letting them pass.
            await self._landing.wait_out(obstacle)
            return None

    async def _wait(self, condition: Callable[[], object]) -> None:
        await self._bell.until(lambda: condition() or self._review.done())
        if not condition():
            self._job.wait_in_queue()
            await self._bell.until(condition)

    async def _verify(self, version: Version) -> Trial:
        if not self._verifier.known(version):
            self._job.enter("checking", self._verifier.waits_for)
            if self._review.done():
                self._job.context.holds.show(self._job.record, "")
        return await self._verifier.verify(version)
