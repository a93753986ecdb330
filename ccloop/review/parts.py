"""A change as a reviewer reads it: redacted, summarised where lines say nothing, and split to fit a prompt."""

import re
from collections.abc import Callable, Iterator

from ccloop.review.change import Change, FileChange, Hunk
from ccloop.review.paths import is_env_file, is_key_file, is_lock_file

# With the rules and the task, a part leaves half of a 200,000-token context for reading files.
PART_CHARS = 300_000
MAX_CHARS = 8_000_000

_STATUS = {"A": "new file", "D": "deleted file", "T": "changed kind"}


class TooLarge(Exception):
    """The message is written for the worker, as a blocker."""


def split_change(change: Change, redact: Callable[[str], str]) -> list[str]:
    """Together the parts hold every file. Each that is not shown line by line says so."""
    # Dropping a vendored folder is one decision, not a hundred thousand lines to read.
    brief_deletions = sum(_size(file) for file in change.files if file.status == "D") > PART_CHARS
    shown = [(file, _summary(file, brief_deletions)) for file in change.files]
    sizes = [(len(_header(file)) + (len(summary) or _size(file)), file.path) for file, summary in shown]
    if (total := sum(size for size, _ in sizes)) > MAX_CHARS:
        largest = ", ".join(f"{path} ({size / 1e6:.1f} MB)" for size, path in sorted(sizes, reverse=True)[:3])
        raise TooLarge(
            f"The diff is {total / 1e6:.1f} MB, and the most that is reviewed is {MAX_CHARS / 1e6:g} MB. "
            f"Leave generated files out, or split the work. The largest: {largest}."
        )
    parts: list[list[str]] = [[]]
    room = PART_CHARS
    for file, summary in shown:
        header = redact(_header(file))
        pieces = [f"\n{redact(summary)}"] if summary else [p for hunk in file.hunks for p in _pieces(hunk, redact)]
        for index, piece in enumerate(pieces or [""]):
            if len(header) + len(piece) > room and parts[-1]:
                parts.append([])
                room = PART_CHARS
            if index == 0 or not parts[-1]:
                piece = f"\n{header}{' (continued from the last part)' if index else ''}{piece}"
            parts[-1].append(piece)
            room -= len(piece)
    return ["".join(part).removeprefix("\n") for part in parts]


def _size(file: FileChange) -> int:
    return sum(len(hunk.body) for hunk in file.hunks)


def _header(file: FileChange) -> str:
    old, new = (path.replace("\n", "\\n") for path in (file.old_path, file.path))
    lines = [f"diff --git a/{old} b/{new}"]
    if file.status == "R":
        lines.append(f"renamed from {old}")
    if file.status in _STATUS:
        lines.append(f"{_STATUS[file.status]}, mode {file.old_mode if file.status == 'D' else file.mode}")
    elif file.old_mode != file.mode:
        lines.append(f"mode {file.old_mode} is now {file.mode}")
    return "\n".join(lines)


def _summary(file: FileChange, brief_deletions: bool) -> str:
    counts = f"+{file.count('+')} -{file.count('-')} lines"
    if file.binary:
        return "(binary file, not shown)"
    if not file.hunks:
        return ""
    if is_env_file(file.path) or is_env_file(file.old_path):
        # Capitals only, so that a line of a multi-line value is not taken for a name.
        names = re.findall(r"(?m)^(?:export )?([A-Z][A-Z0-9_]{0,60})=[^=\n]", f"{file.text('+')}\n{file.text('-')}")
        return f"(environment file, contents withheld: {counts}; variables: {_some(names) or 'none'})"
    if is_key_file(file.path) or is_key_file(file.old_path):
        return f"(key file, contents withheld: {counts})"
    if is_lock_file(file.path):
        added, removed = (set(re.findall(r"://(?:[^\s/@]{1,200}@)?([\w.-]+)", file.text(mark))) for mark in "+-")
        hosts = f"; hosts only on added lines: {_some(sorted(added - removed))}" if added - removed else ""
        return f"(lock file, summarised: {counts}{hosts})"
    return f"(old contents not shown: {counts})" if brief_deletions and file.status == "D" else ""


def _some(names: list[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:40]) + (f" and {len(unique) - 40} more" if len(unique) > 40 else "")


def _pieces(hunk: Hunk, redact: Callable[[str], str]) -> Iterator[str]:
    """The hunk as one or more, each with true line numbers. It is redacted whole, so that no cut divides a secret."""
    body, heading = redact(hunk.body), hunk.heading and redact(hunk.heading)
    old, new, start = hunk.old_start, hunk.new_start, 0
    while start < len(body):
        end = start + PART_CHARS // 8
        if end < len(body) and (line_end := body.rfind("\n", start + 1, end + 1)) > 0:
            end = line_end
        piece = body[start:end]
        kept = piece.count("\n ")
        old_count, new_count = kept + piece.count("\n-"), kept + piece.count("\n+")
        if piece.startswith("\n"):
            yield f"\n@@ -{old},{old_count} +{new},{new_count} @@ {heading}".rstrip() + piece
        else:
            yield f"\n\\ The same line goes on:\n{piece}"
        old, new, start = old + old_count, new + new_count, end
