"""Task ids: the ones that authors write, and the ones derived for tasks that have none."""

import re
import unicodedata
import zlib
from collections.abc import Collection

_NUMBER = r"[0-9]{1,5}[a-f]?(?:\.[0-9]{1,3}[a-f]?){0,5}"
_CODE = rf"(?:[A-Z]{{1,10}}-){{1,2}}{_NUMBER}|[A-Z]{_NUMBER}|[A-Z]{{2,5}}0[0-9]{{1,4}}|TXXX"
ID_SHAPE = re.compile(rf"#?(?:{_CODE}|{_NUMBER})")
_SEPARATOR = r"[.):](?=[\s*_]|$)|[：、．]|\s+[-–—](?=\s)"
_LEADING_ID = re.compile(
    rf"(?P<open>\*\*|__|`|\[)?(?P<word>(?i:task|step|iteration|story)\s+#?|#)?(?P<id>{_CODE}|{_NUMBER})"
    rf"(?P<inner>{_SEPARATOR})?(?P<close>\*\*|__|`|\])?(?P<outer>{_SEPARATOR})?(?:\s+|$|(?<=[：、．]))"
)
# Shaped like ids, but the names of standards, versions, priorities and phases.
_NEVER_AN_ID = re.compile(
    r"(?:UTF|SHA|ISO|RFC|GPT|AES|RSA|CVE|PEP|HTTP|TLS|COVID|PHASE|STAGE|SPRINT|WEEK|DAY|TIER|MILESTONE|EPIC)-.*"
    r"|P[0-4]|V[0-9].*"
)
_ALSO_A_WORD = re.compile(r"S3|D3|R2|[HQ][1-6]|X11|X86|C99")
_AFTER_A_QUANTITY = re.compile(
    r"(?:(?:release|support|upgrade|migration|compatibility|second|minute|hour|time)s?|ms|[kKMGT]B)\b(?!\s+(?:the|a)\b)"
)
_TASK_HEADING = re.compile(r"[*_\[]*(?:(?i:task|iteration|story)\s+#?[A-Z]?[0-9]|[A-Z]{2,10}-[A-Z0-9]|T-?[0-9]{2})")
_SLUG_WORD = re.compile(r"[a-z0-9]+")
_MAX_SLUG = 20
_NOT_IN_A_SLUG = re.compile(r"\[\w{1,4}\]|'")
_FILLERS = frozenset(("a", "an", "the", "to", "of", "for", "in", "on", "and", "with"))
# spec-kit's stand-in for a number that is still to be given.
_PLACEHOLDER = "TXXX"


def split_id(text: str) -> tuple[str, str]:
    """The id that `text` starts with, or "", and the title that is left."""
    match = _LEADING_ID.match(text)
    if match is None or not _is_id(match, rest := text[match.end() :]):
        return "", text
    if match["open"] and not match["close"]:
        # The emphasis goes on past the id, as in `**T1: Add login**`.
        rest = rest.replace(match["open"], "", 1)
    return match["id"], rest or text


def _is_id(match: re.Match[str], rest: str) -> bool:
    label, word = match["id"], match["word"]
    separator = match["inner"] or match["outer"]
    marked = bool(separator or match["close"])
    if match["open"] in ("`", "[") and not match["close"]:
        return False
    if word:
        return marked or word == "#"
    if not label[0].isdigit():
        return not _NEVER_AN_ID.fullmatch(label) and (marked or not _ALSO_A_WORD.fullmatch(label))
    if "." in label:
        return marked or not (_AFTER_A_QUANTITY.match(rest) or (".0" in label and rest[:1].islower()))
    # "404: show a page" and "**500** errors" begin with a number that is no id.
    return marked and (len(label) < 3 or separator in (".", ")"))


def split_task_heading(text: str) -> tuple[str, str] | None:
    """The id and title of a heading such as `Task 3: Add login`; None for any other heading."""
    text = re.sub(r"^(?:\[[ xX]\]|[^\w*\[]+)\s*", "", text)
    if not _TASK_HEADING.match(text):
        return None
    label, title = split_id(text)
    if not label:
        # `Task 3` alone.
        label = split_id(f"{text}:")[0]
    return (label, title) if label else None


class IdMaker:
    """Hands out ids that differ from each other. The first task to ask for a label gets it as it stands."""

    def __init__(self) -> None:
        self._taken = {_PLACEHOLDER}
        self._occurrences: dict[str, int] = {}

    def make(self, label: str, place: tuple[str, ...], title: str) -> str:
        made = label
        if not label or label in self._taken:
            title = " ".join(unicodedata.normalize("NFKD", title).split())
            key = unicodedata.normalize("NFKD", "\n".join((*place, label, title)))
            stem = label or _slug(title)
            while not made or made in self._taken:
                count = self._occurrences[key] = self._occurrences.get(key, 0) + 1
                made = f"{stem}-{zlib.crc32(f'{count} {key}'.encode()) & 0xFFFFF:05x}"
        self._taken.add(made)
        return made


def _slug(title: str) -> str:
    plain = _NOT_IN_A_SLUG.sub("", title[:80]).encode("ascii", "ignore").decode().lower()
    words = [word for word in _SLUG_WORD.findall(plain) if word not in _FILLERS]
    slug = "-".join(words[:3])
    if len(slug) > _MAX_SLUG:
        slug = slug[: _MAX_SLUG + 1].rsplit("-", 1)[0]
    return slug or "task"


def full_id(typed: str, ids: Collection[str]) -> str:
    """The one derived id that begins with `typed`; otherwise `typed` itself. An author's id is never guessed at."""
    if typed in ids or len(typed) < 3:
        return typed
    found = [each for each in ids if each.startswith(typed) and re.fullmatch(r"[a-z0-9-]+-[0-9a-f]{5}", each)]
    return found[0] if len(found) == 1 else typed
