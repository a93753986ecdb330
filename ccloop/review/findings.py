"""Checking, merging and showing findings."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from ccloop.journal import Finding
from ccloop.review.change import Change
from ccloop.system.text import one_line, printable


def has_blocker(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "blocker" for finding in findings)


def checked(finding: Finding, checkout: Path, change: Change, redact: Callable[[str], str]) -> Finding:
    """The finding, safe to show, with its path as the repository spells it and a mark if its place is not there."""
    text = redact(printable(finding.text).strip())
    if not finding.file:
        return Finding(finding.severity, text)
    top = checkout.resolve()
    cited, line = printable(finding.file).strip(), finding.line
    if (suffixed := re.fullmatch(r"(.+):(\d{1,9})", cited)) and not os.path.lexists(top / cited):
        cited, line = suffixed[1], line or int(suffixed[2])
    cited = cited.removeprefix(f"{checkout}/").removeprefix(f"{top}/").removeprefix("./")
    for path in (cited, re.sub("^[ab]/", "", cited)):
        if (count := _line_count(top, path)) is not None:
            return Finding(finding.severity, text, redact(path), line, unfounded=(line or 0) > count)
        if path in change.paths:
            # Deleted, renamed, or a link that leads out of the tree: a fair thing to cite.
            return Finding(finding.severity, text, redact(path), line)
    return Finding(finding.severity, text, redact(cited), line, unfounded=True)


def _line_count(top: Path, path: str) -> int | None:
    try:
        place = (top / path).resolve()
        if not place.is_relative_to(top):
            return None
        if place.is_dir():
            return 0
        with place.open("rb") as file:
            return max(1, sum(1 for _ in file))
    except (OSError, RuntimeError):
        return None


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """Blockers first, and each finding once, at the worst severity that it was given."""
    unique: dict[tuple[str | None, int | None, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity != "blocker"):
        unique.setdefault((finding.file, finding.line, one_line(finding.text).casefold()), finding)
    return list(unique.values())


def render_findings(findings: Iterable[Finding]) -> str:
    """A Markdown list. Later lines of a finding are indented, so that they stay inside its item."""
    items = []
    for finding in findings:
        place = f" `{one_line(finding.file)}{f':{finding.line}' if finding.line else ''}`" if finding.file else ""
        doubt = " (no such place in the reviewed tree)" if finding.unfounded else ""
        text = printable(finding.text).replace("\n", "\n  ")
        items.append(f"- **{finding.severity}**{place}{doubt}: {text}")
    return "\n".join(items)
