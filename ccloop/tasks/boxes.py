"""One line's checkbox: reading it and changing it."""

import re
from enum import Enum

_MARKER = r"(?:[-*+]|\d{1,9}[.)])"
# `\s` takes in the no-break and full-width spaces that some keyboards slip in.
_ITEM = re.compile(
    r"\s*(?:[-*+]|(?P<number>\d{1,9})[.)])\s+"
    # A link such as `[x](url)` and a type such as `[]int` are no boxes.
    r"(?:\[(?P<mark>\s{1,3}|[xX]|(?=\]\s|\]$)|\s[xX]\s?|[xX]\s|[vVoO]|[^\w\s\]]\ufe0f?)\](?![(\[:])(?P<star>\\?\*(?=\s))?)?"
)
LOOKS_LIKE_BOX = re.compile(
    rf"[\s>]*(?:(?:{_MARKER}|[a-z][.)]|#{{1,6}}|[•・–—－])\s*){{0,4}}(?:[\[［][\sxX][\]］](?![(\[:])|☐)"
)
# The whole of a title, but for an id before it and a remark after it: `T3 ~~Add a cache~~ (not needed)`.
_STRUCK_OUT = re.compile(r"(?:[A-Z]{0,10}-?[0-9][0-9.]*:? )?~~[^~]+~~\.?(?:\s*\(.*\)|\s+[-–—]\s.*)?")


class Box(Enum):
    NONE = "none"
    OPEN = "open"
    TICKED = "ticked"
    # Kiro's `[ ]*`.
    OPTIONAL = "optional"
    # `[-]`, `[~]` and the like, which mean something else to every author.
    ODD = "odd"
    # An open box with no words after it.
    BLANK = "blank"
    # An open box whose words are struck out, which is how people cancel a task.
    STRUCK = "struck"


def read_item(line: str) -> tuple[Box, str, str]:
    """A list item's box, its text, and its number if the list is numbered."""
    match = _ITEM.match(line)
    if match is None:
        return Box.NONE, "", ""
    number, mark, star = match.groups("")
    text = line[match.end() :].strip()
    if match["mark"] is None:
        box = Box.NONE
    elif mark.strip() and mark not in "xX":
        box = Box.ODD
    elif not text:
        box = Box.NONE if mark.strip() else Box.BLANK
    elif mark.strip():
        box = Box.TICKED
    elif "~~" in text and _STRUCK_OUT.fullmatch(text):
        box = Box.STRUCK
    else:
        box = Box.OPTIONAL if star else Box.OPEN
    return box, text, number


def is_ticked(line: str) -> bool:
    """Whether the box is ticked, for a line that has one."""
    return line.startswith(("[x]", "[X]"), line.index("["))


def with_box(line: str, ticked: bool) -> str:
    if is_ticked(line) == ticked:
        return line
    return f"{line[: line.index('[') + 1]}{'x' if ticked else ' '}{line[line.index(']') :]}"
