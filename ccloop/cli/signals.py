"""Running a command's coroutine so that being told to stop also stops the agents that it started."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """TERM and HUP count as Ctrl-C. Agents have sessions of their own, so a caller's signal never reaches them."""

    async def guarded() -> T:
        task = asyncio.create_task(work)
        for number in (signal.SIGTERM, signal.SIGHUP):
            # nohup means it.
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    try:
        return asyncio.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
