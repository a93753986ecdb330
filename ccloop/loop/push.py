"""`push = true`: sends the branch in the background after each landing. Never forced."""

import asyncio
import time

from ccloop.journal import Journal, Notice, Paused
from ccloop.loop.branch import UserBranch
from ccloop.system.bell import cancel
from ccloop.system.git import Git
from ccloop.system.text import last_lines, one_line

DEADLINE = 120.0


async def push_remote(git: Git, branch: str) -> str | None:
    remotes = (await git("remote")).split()
    chosen = await git("for-each-ref", "--format=%(push:remotename)", f"refs/heads/{branch}")
    return next((name for name in (chosen, "origin", *remotes[: len(remotes) == 1]) if name in remotes), None)


class Pusher:
    def __init__(self, branch: UserBranch, remote: str | None, journal: Journal) -> None:
        # Why the last push failed.
        self.failure = ""
        self._branch = branch
        self._remote = remote
        self._journal = journal
        self._due = False
        self._task: asyncio.Task[None] | None = None

    def soon(self) -> None:
        if self._remote:
            self._due = True
            if not self._task or self._task.done():
                self._task = asyncio.create_task(self._push(self._remote))

    async def finish(self) -> None:
        """Wait for the last push. Cancelling the wait ends it."""
        if self._task:
            try:
                if not (await asyncio.wait([self._task], timeout=2))[0]:
                    self._journal.record(Paused(f"for the push to {self._remote}", until=time.time() + DEADLINE))
                await self._task
            except asyncio.CancelledError:
                self.failure = f"The push to {self._remote} was cut short."
                await cancel(self._task)
                raise

    async def _push(self, remote: str) -> None:
        ref = self._branch.ref
        while self._due:
            self._due = False
            output = await self._branch.git.with_hooks("push", "-q", remote, f"{ref}:{ref}", timeout=DEADLINE)
            said = one_line(last_lines(output.stderr.partition("hint:")[0], 4))
            failure = "" if output.ok else f"The push to {remote} failed, so what has landed is only local: {said}"
            if bool(failure) != bool(self.failure):
                text = failure or f"The push to {remote} has gone through now."
                self._journal.record(Notice(text, needs_user=bool(failure), topic="push"))
            self.failure = failure
