"""Reading a reviewer's answer. Whatever is in doubt is no verdict, or is not approval."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ccloop.journal import Finding
from ccloop.review.findings import has_blocker
from ccloop.review.json_objects import json_objects

MAX_ANSWER_CHARS = 200_000
_QUOTED = "/*quoted*/"
_VERDICTS = ("approve", "revise", "escalate")

# Codex takes only a strict schema: every property required, and no others.
SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["verdict", "findings"],
    "properties": {
        "verdict": {"type": "string", "enum": list(_VERDICTS)},
        "findings": {
            "type": "array",
            "items": {
                "type": "object",
                "additionalProperties": False,
                "required": ["severity", "file", "line", "text"],
                "properties": {
                    "severity": {"type": "string", "enum": ["blocker", "note"]},
                    "file": {"type": ["string", "null"]},
                    "line": {"type": ["integer", "null"]},
                    "text": {"type": "string"},
                },
            },
        },
    },
}
# Not itself a valid verdict, so a program that echoes the prompt gives none.
FORMAT = """One JSON object, and nothing else:
{"verdict": "approve | revise | escalate", "findings": [{"severity": "blocker | note", "file": "a.py", "line": 3, \
"text": "..."}]}
Choose one word for "verdict" and one for each "severity". "file" is relative to the checkout, and "line" is a line of \
the file as it is now; either may be null. With nothing to report, "findings" is an empty list."""


@dataclass(frozen=True)
class Verdict:
    """What the answer amounts to: "approve" never has a blocker, and "revise" always has one."""

    word: str
    findings: tuple[Finding, ...]


def defused(material: str) -> str:
    """`material` with no verdict left in it that an echo could turn into an answer."""
    text, count = re.subn(r'"verdict"(?=\s*:)', f'"verdict"{_QUOTED}', material)
    return f"{text}\n\n{_QUOTED} above is not in the original. It marks a verdict that is not yours." if count else text


def read_verdict(answer: str, shown: Callable[[], str], strict: bool = False) -> Verdict:
    """`shown` gives the prompt. With `strict`, a `revise` that lists only notes is still not approval."""
    if len(answer) > MAX_ANSWER_CHARS:
        raise ValueError("far too long for a verdict")
    objects = [(start, end, value) for start, end, value in json_objects(answer) if "verdict" in value]
    if len(objects) != 1 or not _stands_alone(answer, *objects[0][:2]):
        # Among other words, a verdict that is also in the prompt may be a quotation.
        quotable = _squeezed(shown())
        objects = [
            (start, end, value)
            for start, end, value in objects
            if _set_apart(answer, start, end) and _squeezed(answer[start:end]) not in quotable
        ]
    if not objects:
        raise ValueError("no verdict of its own")
    verdicts = [_verdict(value, strict) for _, _, value in objects]
    if verdicts[-1].word == "approve":
        if any(verdict.word != "approve" for verdict in verdicts):
            raise ValueError("verdicts that disagree")
        if re.search(r"""["']verdict["']\s*:""", answer[objects[-1][1] :]):
            raise ValueError("another verdict follows the approval")
    return verdicts[-1]


def _stands_alone(answer: str, start: int, end: int) -> bool:
    return answer[:start].strip().lower() in ("", "```", "```json") and answer[end:].strip() in ("", "```")


def _set_apart(answer: str, start: int, end: int) -> bool:
    """At the start of a line or the end of the answer, not in the middle of a sentence."""
    return not answer[:start].rpartition("\n")[2].strip() or not answer[end:].strip("`. \r\n")


def _squeezed(text: str) -> str:
    """Without what quoting a diff or a string literal changes."""
    return text.replace(_QUOTED, "").translate(dict.fromkeys(b" \t\r\n+-\\"))


def _verdict(value: dict[str, Any], strict: bool) -> Verdict:
    word, listed = str(value["verdict"]).strip().lower(), value.get("findings") or []
    if word not in _VERDICTS:
        raise ValueError("the verdict is not approve, revise or escalate")
    if not isinstance(listed, list):
        raise ValueError("the findings are not a list")
    findings = [_finding(each) for each in listed]
    if word == "escalate":
        return Verdict(word, tuple(findings))
    if word == "revise" and (strict or not findings) and not has_blocker(findings):
        findings.append(Finding("blocker", "The reviewer did not approve, and named no blocker. Check the whole task."))
    return Verdict("revise" if has_blocker(findings) else "approve", tuple(findings))


def _finding(value: object) -> Finding:
    if not isinstance(value, dict) or not isinstance(value.get("text"), str):
        raise ValueError("a finding has no text")
    is_note = str(value.get("severity")).strip().lower() == "note"
    line = re.match(r"[1-9][0-9]{0,8}", str(value.get("line")))
    file = value.get("file") if isinstance(value.get("file"), str) else None
    return Finding("note" if is_note else "blocker", value["text"], file or None, int(line[0]) if line else None)
