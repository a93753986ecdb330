"""The last step: one commit on the user's branch, and then the tick."""

import asyncio
import time

from ccloop.loop.branch import Obstacle
from ccloop.loop.checks import Trial
from ccloop.loop.failures import Blocked, Halt
from ccloop.loop.holds import LONGEST_WAIT
from ccloop.loop.job import Job
from ccloop.loop.merging import Version
from ccloop.loop.message import ATTEMPT_TRAILER, Style, commit_message, style_of
from ccloop.loop.queue import Place
from ccloop.loop.workspace import Snapshot
from ccloop.system.bell import uninterrupted

# Undoing an edit raises no event in .git, so what stands in a landing's way is also looked at again on a timer.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0


class Reworked(Exception):
    """What was checked is no longer the task, or no longer the work."""


class Landing:
    def __init__(self, job: Job, snapshot: Snapshot, goal: str) -> None:
        self._job = job
        self._snapshot = snapshot
        self._goal = goal
        self._context = job.context
        self._branch = job.context.charter.branch
        self._pause = _FIRST_PAUSE
        # Whether the obstacle holds up every task -> when such a wait began.
        self._obstructed_since: dict[bool, float] = {}

    def prepare(self, result: Version) -> None:
        """`result` is next to land, if it passes."""
        board = self._context.board
        if (task := board.task_of(self._job.record)) and not task.done:
            self._branch.prepare(result.tree, board.todo.ticked(task.id).data)

    async def land(self, place: Place, result: Version) -> Trial | None:
        """Land `result`, which has passed every check. Returns a commit hook's refusal.

        Returns None without landing if the branch or the todo has changed meanwhile, for the caller to look again.
        """
        job, context, queue = self._job, self._context, self._context.queue
        await context.bell.until(lambda: context.board.is_current() or context.board.problem)
        if context.board.problem:
            raise Obstacle(context.board.problem)
        messages = await job.workspace.worker_messages(self._snapshot)
        message = self._message(context.style, messages)
        if context.checks.has_hooks:
            # A commit-msg hook knows the style best, and may want the worker's latest words as they are.
            own_words = [self._message(style_of([each.partition("\n")[0]]), [each]) for each in messages[-1:]]
            wordings = list(dict.fromkeys([message, *own_words]))
            trial, amended = await context.checks.run_hooks(result.commit, queue.tip.commit, wordings, job.env)
            if trial.failure:
                return trial
            message = amended if f"{ATTEMPT_TRAILER}: {job.attempt}" in amended else message
        async with queue.landing:
            queue.move_tip(await self._branch.tip())
            if queue.is_next(place):
                await self._commit_and_advance(place, result, message)
        return None

    def _message(self, style: Style, worker_messages: list[str]) -> str:
        return self._context.charter.redact(commit_message(style, self._job.task, worker_messages, self._job.attempt))

    async def _commit_and_advance(self, place: Place, result: Version, message: str) -> None:
        job, board, tip = self._job, self._context.board, self._context.queue.tip
        todo, task = board.todo, board.task_of(job.record)
        if task is None or task.done:
            raise Reworked
        commit, moved = await asyncio.gather(
            self._branch.commit(result.tree, tip.commit, message, todo.ticked(task.id).data),
            job.workspace.has_moved_from(self._snapshot),
        )
        if moved or job.current_goal() != self._goal:
            raise Reworked
        if board.todo is todo and board.is_current():
            if not job.record.waiting:
                job.enter("landing")
            await uninterrupted(self._advance(place, tip, Version(commit, result.tree)))

    async def _advance(self, place: Place, tip: Version, landed: Version) -> None:
        await self._branch.advance(tip.commit, landed.commit, landed.tree)
        self._job.landed = landed.commit
        self._context.queue.move_tip(landed, place)
        await self._context.board.tick(self._job.record)
        self._job.ticked = True
        self._context.pusher.soon()

    async def wait_out(self, obstacle: Obstacle) -> None:
        """Return when landing is worth another try."""
        context, record = self._context, self._job.record
        reason: str | None = str(obstacle)
        while reason:
            # What holds up every task stops the run in the end; what holds up this one blocks only this one.
            holds_all = bool(context.board.problem or self._branch.away())
            self._obstructed_since = {holds_all: self._obstructed_since.get(holds_all, time.time())}
            until = self._obstructed_since[holds_all] + (
                LONGEST_WAIT if holds_all else context.charter.settings.timeout
            )
            if time.time() >= until:
                raise (
                    Halt("needs_user", reason)
                    if holds_all
                    else Blocked(f"it passed its checks but could not land: {reason}")
                )
            # A first miss is mostly the user's own git command, holding a lock for a moment.
            if self._pause > _FIRST_PAUSE:
                context.holds.show(record, f"waiting to land: {reason}", until, needs_user=True)
            await self._pause_a_while()
            context.board.is_current()
            reason = context.board.problem or self._branch.away()
            if obstacle.for_this_change:
                reason = reason or await self._branch.in_the_way(self._snapshot.change.paths)

    async def _pause_a_while(self) -> None:
        board, problem = self._context.board, self._context.board.problem
        await self._context.bell.until(lambda: board.problem != problem, self._pause)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
