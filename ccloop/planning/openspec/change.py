"""An OpenSpec change as a run meets it, whoever wrote it: its documents, and its archiving."""

import os
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from ccloop.system import processes
from ccloop.system.files import read_text
from ccloop.system.git import Git
from ccloop.system.text import fenced, last_lines, one_line

MAX_DOCUMENTS_CHARACTERS = 120_000

_ARCHIVE_SECONDS = 120
_OFFLINE = {"OPENSPEC_TELEMETRY": "0", "DO_NOT_TRACK": "1", "OPENSPEC_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}


@dataclass(frozen=True)
class Change:
    folder: Path

    @property
    def _home(self) -> Path:
        """The folder that holds openspec/."""
        return self.folder.parents[2]

    @property
    def _deltas(self) -> list[Path]:
        return sorted((self.folder / "specs").rglob("*.md"))

    def documents(self) -> str:
        """In full, since a change that is not committed is in no worktree."""
        sections, room = [], MAX_DOCUMENTS_CHARACTERS
        for path in (*self._deltas, self.folder / "proposal.md", self.folder / "design.md"):
            # A link in a change from elsewhere must not carry one of the user's files into a prompt.
            if path.resolve().is_relative_to(self.folder.resolve()) and (text := read_text(path)).strip():
                cut = f"\n\n{len(text) - room:,} more characters are left out. Read {path}." if len(text) > room else ""
                sections.append(f"### {path.relative_to(self.folder)}\n\n{fenced(text[:room], 'markdown')}{cut}")
                room = max(0, room - len(text))
        lead = (
            f"## The OpenSpec change {self.folder.name}\n\nThis task is one part of the change. Its part must meet "
            "these specs; the other tasks see to the rest. Leave the files under openspec/ alone."
        )
        return "\n\n".join([lead, *sections]) if sections else ""

    async def archive(self) -> str:
        """Says what became of it. Nothing is committed: only what has passed the checks lands."""
        name = self.folder.name
        command = ["openspec", "archive", "--yes", *(["--"] if name.startswith("-") else []), name]
        by_hand = f"run `{shlex.join(command)}`"
        if not shutil.which("openspec"):
            return f"{name} is done. To archive it, install OpenSpec (npm: @fission-ai/openspec) and {by_hand}."
        if edited := await self._uncommitted_specs():
            return f"{name} is not archived: that would rewrite your uncommitted {edited}. Commit it, then {by_hand}."
        result = await processes.run(
            command, cwd=self._home, env={**os.environ, **_OFFLINE}, timeout=_ARCHIVE_SECONDS, merge_output=True
        )
        if not result.ok or self.folder.exists():
            said = one_line(last_lines(result.stdout, 4))[-400:]
            return f"{name} is not archived: {said} Put that right, then {by_hand}."
        return f"Archived {name} and updated its specs. Look over openspec/ and commit it."

    async def _uncommitted_specs(self) -> str:
        specs = [f"openspec/{path.relative_to(self.folder)}" for path in self._deltas]
        if not specs:
            return ""
        status = ("--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
        return ", ".join(line[3:] for line in await Git(self._home).paths(*status, "--", *specs))


def change_of(todo_path: Path) -> Change | None:
    parts = todo_path.parts
    is_change = parts[-4:-2] == ("openspec", "changes") and parts[-1] == "tasks.md"
    return Change(todo_path.parent) if is_change else None
