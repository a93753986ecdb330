"""Which parts of an outline are tasks, steps, groups and notes. No tick changes any of it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from ccloop.tasks.boxes import Box
from ccloop.tasks.entries import Entry, Scope
from ccloop.tasks.fields import Fields, read_fields
from ccloop.tasks.ids import IdMaker, split_id, split_task_heading
from ccloop.tasks.outline import Heading, Item, Outline

_REAL = (Box.OPEN, Box.TICKED)
_NOT_RUN = {
    Box.OPTIONAL: "`[ ]*` marks this as optional, so it is not run. Remove the star to run it.",
    Box.ODD: "this box is neither open nor ticked, so it is not run. Write `[ ]` or `[x]`.",
    Box.BLANK: "this box has no text, so it is not run.",
    Box.STRUCK: "this is struck out, so it is not run. Remove the `~~` to run it.",
}


class Layout:
    def __init__(self, outline: Outline) -> None:
        # The outermost entries, in file order.
        self.entries: list[Entry] = []
        self.problems = outline.problems
        self.has_boxes = False
        self._lines = outline.lines
        self._unseen = outline.unseen
        self._no_fields = outline.code | outline.unseen
        self._check_boxes([block for block in outline.blocks if isinstance(block, Item)])
        self._read(outline.blocks)
        self.by_id = self._give_ids()

    def fields(self, entry: Entry) -> Fields:
        return self._fields(entry.title, entry.line, entry.body, entry.scope)

    def names(self, task_ids: Iterable[str]) -> dict[str, list[list[str]]]:
        written: dict[str, dict[Entry | Scope, list[str]]] = {}
        # Numbers that no item has as its id: a numbered list's own, and the 2 of 2.1 and 2.2 under a heading.
        implied: dict[str, dict[Entry | Scope, list[str]]] = {}
        for entry in map(self.by_id.__getitem__, task_ids):
            for name in {entry.id, entry.label or entry.id}:
                written.setdefault(name.lower(), {})[entry] = [entry.id]
            for group in entry.scope.chain():
                if group.label:
                    written.setdefault(group.label.lower(), {}).setdefault(group, []).append(entry.id)
            if prefix := entry.label.rpartition(".")[0].lower():
                implied.setdefault(prefix, {}).setdefault(entry.scope, []).append(entry.id)
            elif entry.number:
                implied.setdefault(entry.number, {})[entry] = [entry.id]
        # A step stands for the task that it is ticked with.
        steps = {step.id.lower(): [[entry.id]] for entry in self.entries if entry.steps for step in entry.family()}
        return steps | {name: list(places.values()) for name, places in (implied | written).items()}

    def _fields(self, title: str, line: int, nested: range | list[int], scope: Scope) -> Fields:
        lines = [(each, self._lines[each]) for each in nested if each not in self._no_fields] if nested else ()
        return read_fields(title, line, lines, scope.fields)

    def _check_boxes(self, items: list[Item]) -> None:
        for item in items:
            if item.box in _REAL:
                self.has_boxes = True
            elif item.box is not Box.NONE:
                self.has_boxes = True
                self.problems[item.line] = _NOT_RUN[item.box]
            if item.children:
                self._check_boxes(item.children)

    def _read(self, blocks: list[Heading | Item]) -> None:
        task_headings = self._task_headings(blocks)
        scope = Scope(None, -1, (), (), Fields())
        groups: list[Scope] = []
        # The first line that is not accounted for yet.
        start = 0
        for index, block in enumerate(blocks):
            if block.line < start or (isinstance(block, Item) and not _holds_box(block)):
                continue
            if start < block.line:
                self._add_notes(scope, start, block.line)
            start = block.end
            if isinstance(block, Heading):
                groups = []
                while scope.parent and scope.level >= block.level:
                    scope = scope.parent
                if entry := task_headings.get(block.line):
                    entry.scope, start = scope, entry.body.stop
                    self.entries.append(entry)
                else:
                    path = (*scope.headings, block.text)
                    scope = Scope(scope, block.line, path, path, Fields(), level=block.level)
            elif not task_headings:
                self._add_item(block, scope, groups, _next_box(blocks, index))
            elif Box.OPEN in (item.box for item in _flatten([block])):
                self.problems[block.line] = (
                    "not a task: this file's tasks are headings such as `Task 1:`, and this box is under none of them."
                )
        self._add_notes(scope, start, len(self._lines))

    def _add_notes(self, scope: Scope, start: int, end: int) -> None:
        scope.notes += (line for line in range(start, end) if line not in self._unseen)

    def _task_headings(self, blocks: list[Heading | Item]) -> dict[int, Entry]:
        """By line, the headings that are tasks: named like one, with boxes, and with no such heading under them."""
        found: dict[int, Entry] = {}
        for index in reversed(range(len(blocks))):
            heading = blocks[index]
            if not isinstance(heading, Heading) or not (named := split_task_heading(heading.text)):
                continue
            items, end = [], len(self._lines)
            for block in (blocks[later] for later in range(index + 1, len(blocks))):
                if isinstance(block, Item):
                    items.append(block)
                elif block.level <= heading.level:
                    end = block.line
                    break
            if found and next(reversed(found)) < end:
                continue
            if boxes := [item.line for item in _flatten(items) if item.box in _REAL]:
                unplaced = Scope(None, -1, (), (), Fields())
                found[heading.line] = Entry(heading.line, range(heading.end, end), *named, unplaced, boxes, True)
            else:
                self.problems[heading.line] = "this heading has no box to tick, so it is not run. Add `- [ ]` steps."
        return found

    def _add_item(self, item: Item, scope: Scope, groups: list[Scope], following: Item | None) -> None:
        """`groups` are the unindented groups that are still open to members, outermost first."""
        label, title = split_id(item.text)
        number = label or item.number
        while groups and not number.startswith(f"{groups[-1].label}."):
            groups.pop()
        if groups:
            scope = groups[-1]
        members = [child for child in item.children if _holds_box(child)] if item.children else []
        is_group = item.box is Box.NONE or bool(
            number and any(each and split_id(each.text)[0].startswith(f"{number}.") for each in (*members, following))
        )
        if item.box in _REAL and not is_group:
            entry = self._entry(item, label, title, scope)
            self.entries.append(entry)
            self._count_in_groups(scope, entry.boxes)
        elif item.box in _REAL or item.box is Box.NONE:
            inside = {line for member in members for line in range(member.line, member.end)}
            notes = [line for line in range(item.line + 1, item.end) if line not in inside and line not in self._unseen]
            fields = self._fields(title, item.line, notes, scope)
            group = Scope(scope, scope.phase, scope.headings, (*scope.place, title), fields, notes, 0, item, number)
            inner: list[Scope] = []
            for index, member in enumerate(members):
                self._add_item(member, group, inner, members[index + 1] if index + 1 < len(members) else None)
            if number:
                groups.append(group)
        elif item.box is Box.ODD:
            # It may be unfinished work, which its group's box must not hide.
            self._count_in_groups(scope, [item.line])

    def _count_in_groups(self, scope: Scope, boxes: list[int]) -> None:
        while scope.item and scope.parent:
            scope.boxes += boxes
            scope = scope.parent

    def _entry(self, item: Item, label: str, title: str, scope: Scope) -> Entry:
        entry = Entry(item.line, range(item.line + 1, item.end), label, title, scope, [item.line], False, item.number)
        if item.children:
            for child in _outermost_boxes(item.children):
                step = self._entry(child, *split_id(child.text), scope)
                step.parent = entry
                entry.steps.append(step)
                entry.boxes += step.boxes
        return entry

    def _give_ids(self) -> dict[str, Entry]:
        maker = IdMaker()
        # Steps come last, so that none takes an id from a task.
        steps = (each for entry in self.entries for step in entry.steps for each in step.family())
        by_id = {}
        for entry in chain(self.entries, steps):
            entry.id = maker.make(entry.label, entry.place, entry.title)
            by_id[entry.id] = entry
        return by_id


def _holds_box(item: Item) -> bool:
    return item.box is not Box.NONE or any(map(_holds_box, item.children))


def _next_box(blocks: list[Heading | Item], index: int) -> Item | None:
    """The next item with a box under the same heading."""
    for later in range(index + 1, len(blocks)):
        block = blocks[later]
        if isinstance(block, Heading):
            break
        if _holds_box(block):
            return block
    return None


def _flatten(items: list[Item]) -> Iterator[Item]:
    """The items and all that is nested in them, but for what is inside a box that is not run."""
    for item in items:
        yield item
        if item.box not in _NOT_RUN:
            yield from _flatten(item.children)


def _outermost_boxes(items: list[Item]) -> Iterator[Item]:
    for item in items:
        if item.box in _REAL:
            yield item
        elif item.box is Box.NONE:
            yield from _outermost_boxes(item.children)
