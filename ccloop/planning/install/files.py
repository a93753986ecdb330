"""Writing and removing the installed files. Each carries a checksum of itself, so that an edit is seen and kept."""

import contextlib
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ccloop.planning.install.commands import COMMANDS, SKILL, command_text, skill_text
from ccloop.system.files import read_text, write_atomically

# kept: the user wrote or edited it.
Outcome = Literal["added", "updated", "current", "removed", "kept"]

_STAMP = "# From `ccloop install`, which leaves this file alone once you edit it. [{checksum} {made}]\n"
_STAMP_PATTERN = re.compile(r"^# From `ccloop install`.* \[(?P<checksum>[0-9a-f]{16}) (?P<made>\d)\]\n", re.MULTILINE)


@dataclass(frozen=True)
class Scope:
    """A project or the user's home."""

    base: Path
    claude: Path

    @property
    def commands(self) -> Path:
        return self.claude / "commands/ccloop"

    @property
    def skills(self) -> tuple[Path, Path]:
        """Codex and Gemini read the first, Claude the second."""
        return self.base / ".agents/skills" / SKILL / "SKILL.md", self.claude / "skills" / SKILL / "SKILL.md"


def project_scope(root: Path) -> Scope:
    return Scope(root, root / ".claude")


def user_scope() -> Scope:
    return Scope(Path.home(), Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"))


@dataclass(frozen=True)
class _Untouched:
    text: str
    # How many of the folders above it were made for it.
    made: int


def install(scope: Scope) -> dict[Path, Outcome]:
    wanted = dict.fromkeys(scope.skills, skill_text(scope.base))
    wanted |= {scope.commands / f"{command.name}.md": command_text(command, scope.base) for command in COMMANDS}
    # Counted before anything is written, so that the folders go with whichever of their files goes last.
    missing_folders = {path: sum(not folder.exists() for folder in path.parents[:3]) for path in wanted}
    outcomes = {path: _write(path, text, missing_folders[path]) for path, text in wanted.items()}
    return outcomes | _remove([path for path in _present(scope) if path not in wanted])


def uninstall(scope: Scope) -> dict[Path, Outcome]:
    return _remove(_present(scope))


def _present(scope: Scope) -> list[Path]:
    """What this or any other release installed."""
    paths = [*scope.skills, *sorted(scope.commands.glob("*.md"))]
    return [path for path in paths if _STAMP_PATTERN.search(read_text(path))]


def _write(path: Path, text: str, made: int) -> Outcome:
    old = _untouched(path)
    if old is None and os.path.lexists(path):
        return "kept"
    if old and old.text == text:
        return "current"
    opening, rest = text.split("\n", 1)
    write_atomically(
        path, f"{opening}\n{_STAMP.format(checksum=_checksum(text), made=old.made if old else made)}{rest}"
    )
    return "updated" if old else "added"


def _remove(paths: list[Path]) -> dict[Path, Outcome]:
    found = {path: _untouched(path) for path in paths}
    folders: set[Path] = set()
    for path, file in found.items():
        if file:
            # Both skills are one file where one skills folder is a link to the other.
            path.unlink(missing_ok=True)
            folders.update(path.parents[: file.made])
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            folder.rmdir()
    return {path: "removed" if file else "kept" for path, file in found.items()}


def _untouched(path: Path) -> _Untouched | None:
    stamped = "" if path.is_symlink() else read_text(path)
    stamp = _STAMP_PATTERN.search(stamped)
    if stamp is None:
        return None
    text = stamped.replace(stamp[0], "", 1)
    return _Untouched(text, int(stamp["made"])) if _checksum(text) == stamp["checksum"] else None


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
