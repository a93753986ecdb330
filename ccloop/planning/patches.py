"""A patch partner's diff: taking it out of the answer, and judging it. ccloop itself never applies one."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ccloop.system.git import Git
from ccloop.system.project import BLOCKED_FILE, DONE_FILE, REVIEW_FILE, TASK_FILE

MAX_PATCH_CHARACTERS = 1_000_000

_START = re.compile(r"^(?:diff --git .*|--- .*\n\+\+\+ .*)$", re.MULTILINE)
_FENCE = re.compile(r"^(?:`{3,}|~{3,})[ \t]*$", re.MULTILINE)
_HUNK = re.compile(
    r"^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@.*\n((?:\n*(?!--- .*\n\+\+\+ )[-+ \\].*\n)*)",
    re.MULTILINE,
)
_NAMES = re.compile(r"^(?:--- (.*)\n\+\+\+ (.*)|diff --git (\S*) (.*)|(?:rename|copy) (?:from|to) (.*))$", re.MULTILINE)
_LINK_MODE = re.compile(r"^(?:new file mode|new mode|index \S+) 1[26]0000$", re.MULTILINE)


@dataclass(frozen=True)
class Patch:
    diff: str
    # Why the worker must not even see it.
    unsafe: str = ""
    # Why it does not apply.
    misfit: str = ""


def extract_diff(answer: str) -> str:
    """The diff in an answer, from however many code blocks. A diff's own lines never begin with a fence."""
    if len(answer) > MAX_PATCH_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_PATCH_CHARACTERS:,} characters")
    parts = [part[start.start() :] for part in _FENCE.split(answer) if (start := _START.search(part))]
    if not parts:
        raise ValueError("it holds no unified diff")
    return "".join(part.rstrip("\n") + "\n" for part in parts)


async def judge(diff: str, checkout: Path) -> Patch:
    if reason := _trespass(diff, checkout):
        return Patch(diff, unsafe=reason)
    git = Git(checkout)
    # Models miscount the lines of a hunk, and git drops those past the count without a word: so recount first.
    for form in dict.fromkeys((_HUNK.sub(_recounted, diff), diff)):
        check = await git.attempt("apply", "--check", "--whitespace=nowarn", "-", stdin=form, env={"LC_ALL": "C"})
        if check.ok:
            return Patch(form)
        # git knows more spellings of .git, such as those of other file systems.
        if found := re.search(r".*(?:invalid path|beyond a symbolic link).*", check.stderr):
            return Patch(diff, unsafe=found[0].removeprefix("error: "))
    return Patch(diff, misfit=check.stderr.replace("error: ", "").strip())


def _recounted(hunk: re.Match[str]) -> str:
    marks = [line[:1] or " " for line in hunk[3].split("\n")[:-1]]
    old, new = (marks.count(" ") + marks.count(side) for side in "-+")
    return f"@@ -{hunk[1]},{old} +{hunk[2]},{new} @@\n{hunk[3]}"


def _unquoted(name: str) -> str:
    """git puts a date after a tab, and writes odd bytes in octal between quotes."""
    written = name.partition("\t")[0].strip().strip('"').encode(errors="replace")
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), written))


def _trespass(diff: str, checkout: Path) -> str:
    if _LINK_MODE.search(diff):
        return "it makes or changes a symbolic link or a submodule"
    for name in dict.fromkeys(_unquoted(name) for names in _NAMES.findall(diff) for name in names if name):
        if name == "/dev/null":
            continue
        path = PurePosixPath(re.sub("^[ab]/", "", name))
        if path.is_absolute() or ".." in path.parts:
            return f"{name} is outside the worktree"
        if ".git" in map(str.lower, path.parts):
            return f"{name} is inside .git"
        if str(path) in (TASK_FILE, REVIEW_FILE, BLOCKED_FILE, DONE_FILE):
            return f"{name} is one of ccloop's own files"
        # Path.is_symlink raises on a name that is too long.
        if any(os.path.islink(checkout / each) for each in (path, *path.parents[:-1])):  # noqa: PTH114
            return f"{name} is reached through a symbolic link"
    return ""
