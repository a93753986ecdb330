"""What the terminal allows: colour, and a width. Into a pipe or a file, each line stays whole."""

import os
import sys
import textwrap

# With less room than this for text, the terminal's own wrapping reads better.
_NARROWEST = 20


def colour_allowed() -> bool:
    return not os.environ.get("NO_COLOR")


def columns() -> int:
    """0 where output does not go to a terminal."""
    try:
        return os.get_terminal_size(sys.stdout.fileno()).columns
    except (OSError, ValueError):
        return 0


def wrapped(lead: str, text: str, width: int) -> str:
    """`text` after `lead`, and in line with its start on any further rows."""
    if width - len(lead) < _NARROWEST or len(lead) + len(text) <= width:
        return lead + text
    rows = textwrap.wrap(text, width - len(lead), break_long_words=False, break_on_hyphens=False)
    return lead + f"\n{' ' * len(lead)}".join(rows)


def room(width: int, taken: int, most: int) -> int:
    """How long a text may be, on a row of which `taken` columns are in use."""
    return min(most, max(_NARROWEST, width - taken)) if width else most
