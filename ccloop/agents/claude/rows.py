"""Claude's JSON lines as typed rows."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from ccloop.agents.headless.events import Tail

Row = TypeVar("Row")


def new_rows(tail: Tail, kind: type[Row]) -> Iterator[Row]:
    """The lines added since the last call, but for those of another shape."""
    for event in tail.news():
        with contextlib.suppress(msgspec.ValidationError):
            yield msgspec.convert(event, kind)
