"""Sleeping until something may have changed."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Bell:
    """Carries no news: whoever wakes looks again. A ring is heard only by those who wait, so look before waiting."""

    def __init__(self) -> None:
        self._sleepers: set[asyncio.Future[None]] = set()

    def ring(self) -> None:
        for sleeper in self._sleepers:
            if not sleeper.done():
                sleeper.set_result(None)

    async def wait(self, timeout: float | None = None) -> None:
        sleeper: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._sleepers.add(sleeper)
        try:
            async with asyncio.timeout(timeout):
                await sleeper
        except TimeoutError:
            pass
        finally:
            self._sleepers.discard(sleeper)

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        try:
            async with asyncio.timeout(timeout):
                while not condition():
                    await self.wait()
        except TimeoutError:
            return bool(condition())
        return True


async def uninterrupted(work: Awaitable[T]) -> T:
    """Let `work` finish even if the caller is cancelled meanwhile; the cancellation then goes ahead."""
    future = asyncio.ensure_future(work)
    cancelled = False
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError:
            cancelled = True
    if cancelled:
        if not future.cancelled():
            future.exception()
        raise asyncio.CancelledError
    return future.result()


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel tasks and wait until they have cleaned up."""
    for task in tasks:
        task.cancel()
    await uninterrupted(asyncio.gather(*tasks, return_exceptions=True))


async def unless(work: Coroutine[Any, Any, T], interruption: Coroutine[Any, Any, object]) -> T | None:
    """The result of `work`, or None if `interruption` ends first. The loser is cancelled."""
    working, interrupting = asyncio.create_task(work), asyncio.create_task(interruption)
    try:
        await asyncio.wait([working, interrupting], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(working, interrupting)
    if not working.cancelled():
        return working.result()
    interrupting.result()
    return None
