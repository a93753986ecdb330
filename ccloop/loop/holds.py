"""Waiting for what the loop cannot hurry: usage limits, outages, logins and the user."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ccloop.agents.base import Fault
from ccloop.journal import Journal, Paused, Resumed, TaskRecord, Waiting
from ccloop.loop.failures import Halt
from ccloop.system.bell import Bell
from ccloop.system.text import one_line

# How long the run waits for a person, or for a limit that names no end, before it stops.
LONGEST_WAIT = 24 * 3600.0
# The first and the longest pause between tries.
_BACK_OFF = {"server": (2.0, 300.0), "limit": (15.0, 900.0)}
# An agent that has gone this long without a fault was working, and its next fault begins a new outage.
_WORKING_AGAIN = 600.0
_NEEDS_USER = {"auth": "is not logged in", "billing": "has no balance left"}
PASSING_FAULTS = (*_BACK_OFF, *_NEEDS_USER)


@dataclass
class _Outage:
    since: float
    reason: str = ""
    until: float = 0
    tries: int = 0


class Holds:
    def __init__(self, journal: Journal, bell: Bell, outage_limit: float) -> None:
        self._journal = journal
        self._bell = bell
        self._outage_limit = outage_limit
        self._outages: dict[str, _Outage] = {}

    def is_held(self, agent: str) -> bool:
        return agent in self._outages and self._outages[agent].until > time.time()

    def recovered(self, agent: str) -> None:
        if not self.is_held(agent):
            self._outages.pop(agent, None)

    def resume(self) -> None:
        """The user says that the cause is gone: try again now."""
        self._outages.clear()
        if self._journal.run.paused:
            self._journal.record(Resumed())
        self._bell.ring()

    async def sit_out(self, task: TaskRecord, agent: str, fault: Fault) -> None:
        """Return when it is worth asking the agent again after one of the PASSING_FAULTS."""
        said = one_line(fault.message)[:300]
        if fault.kind in _NEEDS_USER:
            reason = f"{agent} {_NEEDS_USER[fault.kind]} ({said}). Put that right, then run `ccloop resume`."
            if not self._journal.run.paused:
                self._journal.record(Paused(reason, needs_user=True))
            if not await self.wait(task, reason, lambda: not self._journal.run.paused, time.time() + LONGEST_WAIT):
                raise Halt("needs_user", reason)
            return
        now = time.time()
        if agent not in self._outages or now - self._outages[agent].until > _WORKING_AGAIN:
            self._outages[agent] = _Outage(now)
        outage = self._outages[agent]
        if not self.is_held(agent):
            outage.reason = f"{agent}: {'usage limit' if fault.kind == 'limit' else 'server error'} ({said})"
            first, longest = _BACK_OFF[fault.kind]
            if fault.resets_at and fault.resets_at > now:
                outage.until = outage.since = fault.resets_at + 1
            elif now - outage.since > (LONGEST_WAIT if fault.kind == "limit" else self._outage_limit):
                raise Halt("outage", f"{outage.reason}, for {(now - outage.since) / 60:.0f} minutes.")
            else:
                outage.until = now + min(first * 2 ** min(outage.tries, 10), longest)
                outage.tries += 1
        await self.until_free(task, agent)

    async def until_free(self, task: TaskRecord, agent: str) -> None:
        """A limit that one task has met holds every other task of that agent too."""
        while self.is_held(agent):
            outage = self._outages[agent]
            await self.wait(task, outage.reason, lambda: not self.is_held(agent), outage.until)

    async def wait(self, task: TaskRecord, reason: str, over: Callable[[], object], until: float) -> bool:
        with self.shown(task, reason, until):
            # In steps, by the wall clock, since timers stand still while a laptop sleeps.
            while not over() and (left := until - time.time()) > 0:
                await self._bell.wait(min(left, 60))
        return bool(over())

    @contextmanager
    def shown(self, task: TaskRecord, reason: str, until: float, needs_user: bool = False) -> Iterator[None]:
        self.show(task, reason, until, needs_user)
        try:
            yield
        finally:
            self.show(task, "")

    def show(self, task: TaskRecord, reason: str, until: float | None = None, needs_user: bool = False) -> None:
        """Say in `status` what a task waits for; an empty reason takes that back."""
        if reason != (task.waiting.reason if task.waiting else ""):
            self._journal.record(Waiting(task.id, reason, until, needs_user))
            self._bell.ring()
