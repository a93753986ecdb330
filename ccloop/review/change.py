"""The difference between two commits or trees, read from git and parsed."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from ccloop.journal import Finding
from ccloop.review.paths import is_prose, is_settings, is_source, is_test
from ccloop.system.git import Git

SYMLINK, SUBMODULE = "120000", "160000"

# diff-tree is plumbing, which most diff settings do not reach. These options undo the rest.
_DIFF = (
    *("diff-tree", "-r", "-z", "--raw", "--patch", "--unified=5", "--find-renames", "-l1000"),
    *("--no-ext-diff", "--no-textconv", "--ignore-submodules=none"),
)
_SETTINGS = {"core.attributesFile": "/dev/null", "diff.suppressBlankEmpty": "false", "core.bigFileThreshold": "512m"}
_RECORD = r":(\d+) (\d+) (\w+) (\w+) (?:([RC])\d+\0([^\0]+)|(\w)\d*)\0([^\0]+)\0"
_HUNK_HEADER = r"\n@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?([^\n]*)"


@dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    # The function or section that git found above it.
    heading: str
    # Its lines, each preceded by a newline and git's one-character mark. One string takes far less memory than many.
    body: str

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each marked line, with the number that it has, or would have, in the new file."""
        number = self.new_start
        for line in self.body.split("\n")[1:]:
            yield number, line
            number += line[0] in "+ "


@dataclass(frozen=True)
class FileChange:
    # A added, M modified, D deleted, R renamed, T turned into another kind of file.
    status: str
    path: str
    old_path: str
    old_mode: str
    mode: str
    old_blob: str
    binary: bool
    hunks: tuple[Hunk, ...]

    def count(self, mark: str) -> int:
        return sum(hunk.body.count(f"\n{mark}") for hunk in self.hunks)

    def text(self, mark: str) -> str:
        """The added ("+") or removed ("-") lines, without their marks."""
        return "\n".join(line for hunk in self.hunks for line in re.findall(rf"\n\{mark}([^\n]*)", hunk.body))


@dataclass(frozen=True)
class Change:
    base: str
    head: str
    files: tuple[FileChange, ...]

    @property
    def empty(self) -> bool:
        return not self.files

    @cached_property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for file in self.files for path in (file.old_path, file.path)))

    @cached_property
    def diffstat(self) -> str:
        added, removed = (sum(file.count(mark) for file in self.files) for mark in "+-")
        return f"{len(self.files)} file{'' if len(self.files) == 1 else 's'}, +{added} -{removed}"


async def read_change(git: Git, base: str, head: str) -> Change:
    """`git` is at the top of a checkout. One call, unless a file that is named like code seems to be binary."""
    files = _parse(await _diff(git, base, head, "--"))
    # One NUL byte in a comment is enough for git to call a file binary.
    if hidden := [file for file in files if file.binary and (is_source(file.path) or is_settings(file.path))]:
        paths = {path for file in hidden for path in (file.old_path, file.path)}
        shown = {file.path: file for file in _parse(await _diff(git, "--text", base, head, "--", *paths))}
        files = [shown.get(file.path, file) for file in files]
    return Change(base, head, tuple(files))


async def _diff(git: Git, *args: str) -> str:
    # Seen from an empty folder with no index, the repository has no .gitattributes that could call a file binary.
    with tempfile.TemporaryDirectory() as empty:
        env = {
            "GIT_DIR": str(git.cwd.absolute() / ".git"),
            "GIT_WORK_TREE": empty,
            "GIT_INDEX_FILE": f"{empty}/index",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_DIFF_OPTS": "",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_CONFIG_PARAMETERS": " ".join(f"'{key}={value}'" for key, value in _SETTINGS.items()),
        }
        return await Git(Path(empty))(*_DIFF, *args, env=env)


def _parse(output: str) -> list[FileChange]:
    """Names come from the NUL-separated records, which need no unquoting. The patches follow in the same order."""
    records, position = [], 0
    pattern = re.compile(_RECORD)
    while record := pattern.match(output, position):
        records.append(record.groups())
        position = record.end()
    patches = iter(output[position:].split("\ndiff --git "))
    files = []
    for old_mode, mode, old_blob, _, moved, old_path, status, path in records:
        # git shows a change of kind as a deletion and an addition.
        patch = f"{next(patches)}\n{next(patches)}" if status == "T" else next(patches)
        binary = "\nBinary files " in patch
        files.append(
            FileChange(moved or status, path, old_path or path, old_mode, mode, old_blob, binary, _hunks(patch))
        )
    return files


def _hunks(patch: str) -> tuple[Hunk, ...]:
    pieces = re.split(_HUNK_HEADER, patch.replace("\0", ""))[1:]
    return tuple(
        # Only in a change of kind does another header, which begins with "a/" or a quote, follow a hunk.
        Hunk(int(old), int(new), heading, re.split(r'\n[a"]', body, maxsplit=1)[0])
        for old, new, heading, body in zip(*[iter(pieces)] * 4, strict=True)
    )


def conflict_markers(change: Change) -> list[Finding]:
    """A blocker for each file that gains one. A lone `=======` is left alone: it also underlines headings."""
    findings = []
    for file in change.files:
        is_new_fixture = file.status == "A" and is_test(file.path) and not is_source(file.path)
        numbers = (number for hunk in file.hunks for number in _markers(hunk, is_prose(file.path)))
        if not is_new_fixture and (number := next(numbers, None)):
            text = "A merge conflict marker is left here. Resolve the conflict and remove every marker."
            findings.append(Finding("blocker", f"{text} If it is an example, indent it.", file.path, number))
    return findings


def _markers(hunk: Hunk, prose: bool) -> Iterator[int]:
    """But for those in a code block or a string that is new from end to end, which no merge can have made."""
    if "\n+<<<<<<<" not in hunk.body and "\n+>>>>>>>" not in hunk.body:
        return
    # git labels its markers. In prose, bare ones are reStructuredText underlines or deep quotations.
    label, quotes = (r" \S", "```|~~~") if prose else (r" |\r?$", "\"\"\"|'''|`")
    # `conflict-marker-size` makes them longer; those of the merges that ccloop makes are labelled with a commit.
    pattern = rf"(?ms)({quotes}).*?\1|^(?:<{{7}}|>{{7}})(?:{label}|[<>]+ [0-9a-f]{{40}})"
    for added, run in groupby(hunk.lines(), lambda line: line[1][0] == "+"):
        numbers, lines = zip(*run, strict=True)
        text = "\n".join(line[1:] for line in lines) if added else ""
        yield from (numbers[text.count("\n", 0, each.start())] for each in re.finditer(pattern, text) if not each[1])
