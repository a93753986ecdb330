"""Where a task stands in its file, and what it stands under."""

from collections.abc import Iterator

from msgspec import Struct

from ccloop.tasks.fields import Fields
from ccloop.tasks.outline import Item


class Scope(Struct, eq=False):
    """What tasks stand under: the file, a heading, a numbered group, or a plain bullet that holds boxes."""

    parent: "Scope | None"
    # The line of the nearest heading, and the headings down to it.
    phase: int
    headings: tuple[str, ...]
    # Those headings, then the titles of the groups.
    place: tuple[str, ...]
    fields: Fields
    # The lines of its own text.
    notes: list[int] = []
    level: int = 0
    # For a group: its item, its number, and the lines of the boxes that must be ticked before its own.
    item: Item | None = None
    label: str = ""
    boxes: list[int] = []

    def chain(self) -> "Iterator[Scope]":
        """This scope and those around it, innermost first."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class Entry(Struct, eq=False):
    """A task, or a step, which is a task of its own while it is open inside a ticked box."""

    line: int
    body: range
    label: str
    title: str
    scope: Scope
    # The lines of all the boxes that are ticked with it.
    boxes: list[int]
    is_heading: bool = False
    number: str = ""
    id: str = ""
    parent: "Entry | None" = None
    steps: "list[Entry]" = []

    @property
    def place(self) -> tuple[str, ...]:
        return (*self.parent.place, self.parent.title) if self.parent else self.scope.place

    def family(self) -> "Iterator[Entry]":
        yield self
        for step in self.steps:
            yield from step.family()
