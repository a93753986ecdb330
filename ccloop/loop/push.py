"""`push = true`: sends the branch in the background after each landing. Never forced."""

import asyncio

from ccloop.journal import Journal, Notice
from ccloop.loop.branch import UserBranch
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
        if self._task:
            await self._task

    async def _push(self, remote: str) -> None:
        ref = self._branch.ref
        while self._due:
            self._due = False
            output = await self._branch.git.attempt("push", "-q", remote, f"{ref}:{ref}", hooks=True, timeout=DEADLINE)
            said = one_line(last_lines(output.stderr.partition("hint:")[0], 4))
            failure = "" if output.ok else f"The push to {remote} failed, so what has landed is only local: {said}"
            if bool(failure) != bool(self.failure):
                text = failure or f"The push to {remote} has gone through now."
                self._journal.record(Notice(text, needs_user=bool(failure), topic="push"))
            self.failure = failure
