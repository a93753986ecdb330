"""Output that neither a full pipe nor a dead terminal can hold up."""

import asyncio
import contextlib
import os
import queue
import select
import threading

# Past this many unwritten pieces nobody is reading, and the journal has it all anyway.
BACKLOG = 10_000
LAST_WORDS = 2.0


class Outlet:
    """Writes to a descriptor from a thread of its own."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._queue: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._drain, name="outlet", daemon=True)
        self._thread.start()

    @property
    def behind(self) -> bool:
        return not self._queue.empty()

    def write(self, text: str) -> None:
        if self._queue.qsize() < BACKLOG:
            self._queue.put(text)

    async def close(self) -> None:
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join, LAST_WORDS)

    def _drain(self) -> None:
        while (text := self._queue.get()) is not None:
            data = text.encode("utf-8", "replace")
            with contextlib.suppress(OSError):
                while data:
                    # Another program may have left the shared terminal non-blocking.
                    select.select([], [self._descriptor], [])
                    data = data[os.write(self._descriptor, data) :]
