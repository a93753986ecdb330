"""The project's rules for agents, as they stood before the change: a worker cannot rewrite what it is judged by."""

import os
import posixpath
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from ccloop.review.change import SUBMODULE, SYMLINK, Change
from ccloop.review.paths import RULE_FILES, is_env_file, is_key_file
from ccloop.system.files import read_text
from ccloop.system.git import Git
from ccloop.system.text import fenced

MAX_RULES_CHARS = 100_000
_MAX_IMPORT_DEPTH = 5
_MAX_LINKS = 20


@dataclass(frozen=True)
class Rules:
    # Path -> text, from the top of the repository down.
    files: dict[str, str]

    def render(self) -> str:
        sections, room = [], MAX_RULES_CHARS
        for path, text in self.files.items():
            cut = f"\n({len(text) - room} more characters are left out. Read the file.)" if len(text) > room else ""
            sections.append(f"{path}:\n{fenced(text[:room])}{cut}")
            room = max(0, room - len(text))
        return "\n\n".join(sections)


async def read_rules(checkout: Path, change: Change) -> Rules:
    """The rule files at the top and above each changed path, and what they import with `@path`."""
    base = _BaseTree(checkout, change)
    folders = {""}
    for path in change.paths:
        while (path := posixpath.dirname(path)) not in folders:
            folders.add(path)
    wanted = deque((posixpath.join(folder, name), 0) for folder in sorted(folders) for name in RULE_FILES)
    files: dict[str, str] = {}
    while wanted:
        name, depth = wanted.popleft()
        found = await base.resolve(name)
        if found is None or found in files or is_env_file(found) or is_key_file(found):
            continue
        text = files[found] = await base.read(found)
        if depth < _MAX_IMPORT_DEPTH:
            imports = [posixpath.join(posixpath.dirname(found), each) for each in _imports(text)]
            wanted.extendleft((each, depth + 1) for each in reversed(imports))
    return Rules(files)


def _imports(text: str) -> list[str]:
    outside_code = re.sub(r"(?ms)^ *```.*?(?:^ *```|\Z)|`[^`\n]*`", "", text)
    return [path.rstrip(".,;:)") for path in re.findall(r"(?<![^\s(])@([^\s\0]+)", outside_code)]


class _BaseTree:
    """The change's base: the checkout, but for the changed paths, which alone cost a git call."""

    def __init__(self, checkout: Path, change: Change) -> None:
        self._checkout = checkout
        self._before = {file.old_path: file for file in change.files if file.status != "A"}
        # Folded, because on macOS a new agents.md answers to AGENTS.md.
        self._touched = {path.casefold() for path in change.paths}

    async def resolve(self, path: str) -> str | None:
        """The file that `path` leads to, following links one part at a time; None if it is missing or outside."""
        done: list[str] = []
        ahead, links = deque([path]), 0
        while ahead:
            part = ahead.popleft()
            if part.startswith("/") or part == ".git" or links > _MAX_LINKS or (part == ".." and not done):
                return None
            if "/" in part:
                ahead.extendleft(reversed(part.split("/")))
            elif part == "..":
                done.pop()
            elif part not in ("", "."):
                if target := await self._link([*done, part]):
                    ahead.appendleft(target)
                    links += 1
                else:
                    done.append(part)
        found = "/".join(done)
        if found in self._before:
            return None if self._before[found].old_mode == SUBMODULE else found
        return found if self._untouched(done) and os.path.isfile(self._checkout / found) else None  # noqa: PTH113

    async def read(self, path: str) -> str:
        if path in self._before:
            return await Git(self._checkout)("cat-file", "blob", self._before[path].old_blob)
        return read_text(self._checkout / path)

    async def _link(self, parts: list[str]) -> str | None:
        path = "/".join(parts)
        if path in self._before:
            return await self.read(path) if self._before[path].old_mode == SYMLINK else None
        try:
            return str((self._checkout / path).readlink()) if self._untouched(parts) else None
        except OSError:
            return None

    def _untouched(self, parts: list[str]) -> bool:
        return all("/".join(parts[: end + 1]).casefold() not in self._touched for end in range(len(parts)))
