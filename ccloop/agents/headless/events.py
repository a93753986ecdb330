"""Reading JSON lines. The pane's runner imports this, so it needs only the standard library."""

import json
import os
from collections.abc import Iterator
from typing import Any

Event = dict[str, Any]

# ccloop's own lines among a CLI's.
TOLD = "ccloop.told"
EXITED = "ccloop.exited"


def parse_event(line: str | bytes) -> Event | None:
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) else None


def event_line(event: Event) -> bytes:
    """Begins with a newline too, which ends any line that a killed writer left torn."""
    return f"\n{json.dumps(event)}\n".encode()


class Tail:
    """A file that grows by JSON lines."""

    def __init__(self, path: os.PathLike[str]) -> None:
        self._path = path
        self._offset = 0
        self.changed_at = 0.0

    def news(self) -> Iterator[Event]:
        """The whole lines written since the last call."""
        try:
            with open(self._path, "rb") as file:  # noqa: PTH123
                self.changed_at = os.fstat(file.fileno()).st_mtime
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self._offset += len(line)
                    if event := parse_event(line):
                        yield event
        except FileNotFoundError:
            return
