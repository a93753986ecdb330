"""Showing other people's text without letting it act."""

import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# Control characters but tab and newline, bidirectional overrides, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with nothing left that a terminal would obey."""
    return _UNPRINTABLE.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def last_lines(text: str, count: int) -> str:
    lines = [line.rstrip()[:2000] for line in text.rstrip().splitlines()[-count:]]
    return printable("\n".join(lines))


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that `text` cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"
