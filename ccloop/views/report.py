"""The report as Markdown, fit for a pull request's body."""

import re
from collections.abc import Sequence

from ccloop.journal import Event, Run
from ccloop.system.text import fenced, printable
from ccloop.views.document import COLUMNS, Code, Fact, Phrase, document, inline

REPORT_FILE = "report.md"

# Mentions, issue references and addresses come alive on a hosting site even when escaped, but not in a code span.
_LIVE = re.compile(r"(\b(?:https?://|www\.)[^\s`|<>()\[\]]+|(?<![\w.+/-])[\w.+/-]*(?:@[\w./-]*\w|#\d+\b)|\bGH-\d+\b)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|\$(?!\d)|(?<![^\W_])_|_(?![^\W_])|#(?= *$)|^#")


def markdown(run: Run, events: Sequence[Event]) -> str:
    report = document(run, events)
    lines = [f"# ccloop: {report.title}", "", *_facts(report.facts), ""]
    if report.sections:
        lines += [f"| {' | '.join(COLUMNS)} |", "|" + " --- |" * len(COLUMNS)]
        lines += [f"| {' | '.join(map(_phrase, section.row))} |" for section in report.sections]
    for section in report.sections:
        if section.facts:
            lines += ["", f"## {_phrase([f'{section.task.id}: {section.task.title}'])}", "", *_facts(section.facts)]
    return "\n".join(lines) + "\n"


def _facts(facts: Sequence[Fact]) -> list[str]:
    lines = []
    for fact in facts:
        lines.append(f"- **{fact.label}:** {_phrase(fact.phrase)}".rstrip())
        # At the start of an item, "1." or "-" would begin a list.
        lines += ["  - " + re.sub(r"^(\d*)([-+.)])", r"\1\\\2", _phrase(point)) for point in fact.points]
        if fact.output.strip():
            lines += [f"  {line}" for line in fenced(printable(fact.output), "text").split("\n")]
    return lines


def _phrase(phrase: Phrase) -> str:
    return "".join(_code(part.text) if isinstance(part, Code) else _text(part) for part in phrase).strip()


def _text(text: str) -> str:
    parts = _LIVE.split(inline(text))
    # Two code spans that touched would read as one, so what lies between them is never empty.
    return "".join(
        _code(part) if index % 2 else _MARKUP.sub(r"\\\g<0>", part) or (" " if 0 < index < len(parts) - 1 else "")
        for index, part in enumerate(parts)
    )


def _code(text: str) -> str:
    text = inline(text).strip()
    if "`" not in text:
        return f"`{text}`" if text else ""
    fence = "`" * (max(map(len, re.findall("`+", text))) + 1)
    return f"{fence} {text} {fence}"
