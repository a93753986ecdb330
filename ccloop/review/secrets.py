"""Taking secrets out of text, and finding those that a change adds."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ccloop.journal import Finding
from ccloop.review.change import Change, FileChange
from ccloop.review.paths import is_lock_file, is_prose, is_test
from ccloop.review.secret_shapes import Secret, shaped_secrets
from ccloop.review.secret_values import known_values

REDACTED = "[REDACTED]"
ALLOW_MARKER = "ccloop:allow-secret"
# A project that already uses gitleaks or detect-secrets need not mark its fixtures twice.
ALLOW_MARKERS = (ALLOW_MARKER, "gitleaks:allow", "pragma: allowlist secret")
_MAX_FINDINGS = 20


class Redactor:
    """Replaces each secret in a text with [REDACTED]. No line is added or removed."""

    def __init__(self, root: Path, copy: list[str], env: Mapping[str, str]) -> None:
        self._known = known_values(root, copy, env)

    def __call__(self, text: str) -> str:
        pieces, position = [], 0
        for secret in sorted(self.find(text)):
            if secret.start >= position:
                pieces += [text[position : secret.start], REDACTED]
            position = max(position, secret.end)
        return "".join([*pieces, text[position:]])

    def find(self, text: str) -> Iterator[Secret]:
        """Spans in no order, which may overlap."""
        for value, origin, credential, after in self._known:
            wanted, end = after + value, 0
            while (start := text.find(wanted, end)) >= 0:
                end = start + len(wanted)
                yield Secret(end - len(value), end, f"the value of {origin}", "own" if credential else "doubtful")
        yield from shaped_secrets(text)


def added_secrets(change: Change, redactor: Redactor) -> list[Finding]:
    """Blockers that say where a real-looking secret is added and of what kind it is, but never quote it."""
    findings = []
    for file in change.files:
        for number, secret in _added(file, redactor):
            advice = "Remove it, and read it from the environment or from an untracked file."
            if secret.grade != "own":
                advice += f" If it is made up, put `{ALLOW_MARKER}` in a comment on that line or the one above."
            text = f"This adds what looks like a secret: {secret.kind}. {advice}"
            findings.append(Finding("blocker", text, file.path, number))
            if len(findings) == _MAX_FINDINGS:
                return findings
    return findings


def _added(file: FileChange, redactor: Redactor) -> Iterator[tuple[int, Secret]]:
    lenient = is_test(file.path) or is_prose(file.path) or is_lock_file(file.path)
    grades = ("own", "sure") if lenient else ("own", "sure", "likely")
    found = [
        (hunk, secrets)
        for hunk in file.hunks
        if (secrets := [each for each in redactor.find(hunk.body) if each.grade in grades])
    ]
    removed = file.text("-") if found else ""
    # A secret on a line that is only edited or moved was in the repository before.
    old = {removed[each.start : each.end] for each in redactor.find(removed)} if removed else set()
    for hunk, secrets in found:
        lines = list(hunk.lines())
        index = position = 0
        reported = key_line = -3
        for secret in sorted(secrets, key=lambda each: (each.start, grades.index(each.grade))):
            index += hunk.body.count("\n", position, secret.start)
            position = secret.start
            number, line = lines[index - 1]
            above = 1
            if secret.kind == "a private key":
                # One finding for a whole key, whose marker stands on or above its BEGIN line.
                continues, key_line, above = index == key_line + 1, index, 2
                if continues:
                    continue
            if line[0] != "+" or index == reported or hunk.body[secret.start : secret.end] in old:
                continue
            near = [text for _, text in lines[max(0, index - 1 - above) : index] if text[0] != "-"]
            if secret.grade == "own" or not any(marker in text for text in near for marker in ALLOW_MARKERS):
                reported = index
                yield number, secret
