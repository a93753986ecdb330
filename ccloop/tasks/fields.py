"""What a task's own lines set: `after:`, `files:`, `agent:`, `verify:`, `run:` and tags."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ccloop.tasks.ids import ID_SHAPE
from ccloop.tasks.paths import paths_in_list, paths_in_text

_FIELD = re.compile(
    r"\s*(?:[-*+]\s+)?(?P<open>[*_`]{0,2})(?P<key>(?i:after|depends(?: on)?|files?|agent|verify|run))"
    r"(?P<close>[*_`]{0,2}) ?[:：]"
)
_DEPENDS_IN_TEXT = re.compile(r"\((?:[^()]{0,80}[,;] ?)?depends on:? ([^()]{1,500})\)", re.IGNORECASE)
_BULLET = re.compile(r"\s*[-*+]\s+(?!\[.?\])")
_TAG = re.compile(r"`[^`]*`|(?<![^\s(])#([^\W\d][\w-]*)")
_REMARK = re.compile(r"\([^()]*\)|<!--.{0,500}?-->")
_RANGE_SIGN = re.compile(r"(?<=[0-9]) ?(?:[–—]|\.\.|- | through | to ) ?(?=[A-Z0-9])")
_NAME = re.compile(r"[^\s,;，、&`*\[\]\"'#]+")
_NOT_NAMES = frozenset(("and", "task", "tasks", "step", "iteration", "none", "nothing", "n/a", "-", "—", ""))
_NO = re.compile(r"[`*\"']*(?:no|false|never|off|skip|manual(?:ly)?)\b(?![-/])(?P<sentence> +\w)?", re.IGNORECASE)


class Fields(Struct):
    after: tuple[str, ...] | None = None
    after_line: int = 0
    files: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    agent: str | None = None
    verify: str | None = None
    runnable: bool = True


def read_fields(title: str, title_line: int, nested: Iterable[tuple[int, str]], inherited: Fields) -> Fields:
    """`nested` holds the lines that are not code, each with its number from 0. `inherited` is the group's."""
    fields = replace(inherited)
    fields.files += tuple(paths_in_text(title))
    _read_text(fields, title, title_line)
    commands = []
    # The indent of a `**Files:**` line, while the bullets under it last.
    files_indent = None
    for line, text in nested:
        indent = len(text) - len(text.lstrip())
        if match := _FIELD.match(text):
            key, value = match["key"], _value(match, text)
            files_indent = None
            if key.lower() in ("file", "files") and not value:
                files_indent = indent + bool(_BULLET.match(text))
            elif key == "verify" and value:
                commands.append(_command(value))
            elif value:
                _set(fields, key, value, line)
        elif files_indent is not None and indent >= files_indent and (bullet := _BULLET.match(text)):
            fields.files += tuple(paths_in_text(text[bullet.end() :]))
        elif text.strip():
            files_indent = None
            _read_text(fields, text, line)
    if commands:
        fields.verify = commands[0] if len(commands) == 1 else " && ".join(f"({each})" for each in commands if each)
    if len(fields.files) > 1:
        fields.files = tuple(dict.fromkeys(fields.files))
    return fields


def is_field(line: str) -> bool:
    return _FIELD.match(line) is not None


def _value(match: re.Match[str], text: str) -> str:
    """The text after the colon, without the emphasis of `**Files:** a` or `_Depends: 1_`."""
    value = text[match.end() :].strip()
    if match["open"] and not match["close"]:
        mark = match["open"]
        value = value.removeprefix(mark) if value.startswith(mark) else value.removesuffix(mark)
    return value.strip()


def _command(value: str) -> str:
    if value in ('""', "none"):
        return ""
    return quoted[1] if (quoted := re.fullmatch(r"`([^`]+)`(?:\.| \(.*\))?", value)) else value


def _set(fields: Fields, key: str, value: str, line: int) -> None:
    """A key with a capital may open a sentence ("After: the page loads at once"), so its value must fit too."""
    match key.lower():
        case "after" | "depends" | "depends on":
            names = _names(value)
            if key == "after" or all(map(_is_id, names)):
                _add_after(fields, names, line)
        case "file" | "files":
            fields.files += tuple(paths_in_list(value) if key.islower() else paths_in_text(value))
        case "agent":
            name = _REMARK.sub("", value).strip("`*\"'@. ")
            if key == "agent" or " " not in name:
                fields.agent = name or None
        case "run" if (no := _NO.match(value)) and (key == "run" or not no["sentence"]):
            fields.runnable = False


def _read_text(fields: Fields, text: str, line: int) -> None:
    if "#" in text:
        fields.tags = tuple(dict.fromkeys((*fields.tags, *(tag.lower() for tag in _TAG.findall(text) if tag))))
    if "epends on" in text and (match := _DEPENDS_IN_TEXT.search(text)):
        names = _names(match[1])
        if not all(map(_is_id, names)):
            # Among other words, as in "depends on Python 3.11", only spec-kit's own form is surely an id.
            names = [name for name in names if re.match("T[0-9]", name) and _is_id(name)]
        if names:
            _add_after(fields, names, line)


def _names(value: str) -> list[str]:
    names = (name.strip("._") for name in _NAME.findall(_RANGE_SIGN.sub("-", _REMARK.sub("", value))))
    return [name for name in names if name.lower() not in _NOT_NAMES]


def _is_id(name: str) -> bool:
    """An id, or a range such as T012-T015."""
    return bool(ID_SHAPE.fullmatch(name)) or all(map(ID_SHAPE.fullmatch, name.split("-")))


def _add_after(fields: Fields, names: list[str], line: int) -> None:
    fields.after = tuple(dict.fromkeys((*(fields.after or ()), *names)))
    fields.after_line = line + 1
