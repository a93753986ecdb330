"""Reading a TOML file into a Struct, with a message for each mistake that names its key, its line and the fix."""

import math
import re
import tomllib
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec import inspect as kinds

from ccloop.errors import CcloopError

MAX_SETTINGS_BYTES = 1_000_000

Key = tuple[str, ...]
# A key, and the rest of a sentence that starts with it.
Mistakes = Iterator[tuple[Key, str]]
_Table = TypeVar("_Table", bound=Struct)

_KEY_PART = r"""[\w-]+|"[^"]*"|'[^']*'"""
_KEY_LINE = re.compile(rf"\s*(?P<table>\[+)?\s*(?P<key>(?:{_KEY_PART})(?:\s*\.\s*(?:{_KEY_PART}))*)\s*[=\]]")
# What a line that TOML refuses may show, and the advice for it.
_SLIPS = (
    (r"[“”„‘’«»]", 'It has curly ("smart") quotes. Type straight ones: "'),
    (r"[\xa0\u3000\u200b\ufeff]", "It has an invisible, no-break or full-width space. Type it again with plain ones."),
    (r"^\s*[\w-]+\s*:", "Write `key = value`, with `=` and no colon."),
    (r"=\s*(?i:true|false|yes|no|on|off)\s*(?:#|$)", "Write true or false, in lower case."),
    (r"=\s*(?:#|$)", "Give it a value, or remove the line."),
    (r"^[^=]*=\s*[$0-9][0-9,. ]*[a-zA-Z]*\s*(?:#|$)", "Write a plain number, with no unit or comma."),
    (r"\\", "A backslash needs single quotes around the text, as in 'a\\b'."),
    (r"""^[^=]*=\s*\[?\s*[^\s"'\[{]""", 'Put text in quotes, as in verify = "pytest -q".'),
    (r"^```", "Remove the Markdown fence lines around the settings."),
    (r"^\s*(?://|;)", "A comment starts with #."),
    (r"", "Check its quotes, commas and brackets."),
)


def read_table(path: Path, shape: type[_Table], rules: Callable[[_Table], Mistakes]) -> _Table:
    text = _read(path)
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise CcloopError(_explain_syntax(path.name, text, error)) from None

    def broken_rules() -> Mistakes:
        yield from rules(msgspec.convert(data, shape))

    root = kinds.type_info(shape)
    assert isinstance(root, kinds.StructType)
    for key, problem in chain(_check((), data, root, root), broken_rules()):
        line = _line_of(key, text)
        raise CcloopError(f"{path.name}{f', line {line}' if line else ''}: `{'.'.join(key)[:200]}` {problem}")
    return msgspec.convert(data, shape)


def _read(path: Path) -> str:
    if not path.is_file():
        raise CcloopError(f"{path} is a folder or a broken link. Make it a file, or remove it.")
    if path.stat().st_size > MAX_SETTINGS_BYTES:
        raise CcloopError(
            f"{path.name} is too large: the limit is {MAX_SETTINGS_BYTES // 1_000_000} MB. Put scripts in files."
        )
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise CcloopError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def _explain_syntax(name: str, text: str, error: Exception) -> str:
    cause = str(error).partition(" (at ")[0][:100]
    place = re.search(r"\(at line (\d+)", str(error))
    number = int(place[1]) if place else text.rstrip().count("\n") + 1
    line = text.split("\n")[number - 1].strip(" \t")[:200]
    if re.search("overwrite|twice|Duplicate|redefine", cause):
        advice = "It is set twice. Keep one."
    else:
        advice = next(advice for pattern, advice in _SLIPS if re.search(pattern, line))
    return f"{name}, line {number}: `{line}` is not valid TOML ({cause}). {advice}"


def _check(key: Key, value: Any, kind: kinds.Type, root: kinds.StructType) -> Mistakes:
    if not _fits(value, kind):
        yield key, f"must be {_describe(kind)}, not {_show(value)}.{_hint(key, value, kind)}"
    elif isinstance(kind, kinds.StructType | kinds.DictType):
        for name, each in value.items():
            inner = kind.value_type if isinstance(kind, kinds.DictType) else _fields(kind).get(name)
            # A table of free keys would swallow a setting that was typed below it. An agent may have any name.
            is_free = isinstance(kind, kinds.DictType) and not isinstance(each, dict)
            if key and name in _fields(root) and (inner is None or is_free):
                yield (
                    (*key, name),
                    f"is below [{'.'.join(key)}], so it is part of that table. Move `{name}` above the first [table].",
                )
            elif inner is not None:
                yield from _check((*key, name), each, inner, root)
            elif isinstance(kind, kinds.StructType):
                yield (*key, name), f"is an unknown setting. {_suggest(name, kind, root)}"


def _fields(table: kinds.StructType) -> dict[str, kinds.Type]:
    return {field.name: field.type for field in table.fields}


def _suggest(name: str, table: kinds.StructType, root: kinds.StructType) -> str:
    for other, kind in _fields(root).items():
        header, inner = (f"{other}.NAME", kind.value_type) if isinstance(kind, kinds.DictType) else (other, kind)
        if isinstance(inner, kinds.StructType) and name in _fields(inner):
            return f"It belongs under [{header}]."
    if table is root and name in ("ccloop", "tool", "settings"):
        return "The settings need no [header]: remove that line."
    meant = "verify" if re.match("test|check|verify_c", name) else name.lower()[:50]
    if close := get_close_matches(meant, _fields(table), 1, 0.65):
        return f"Did you mean `{close[0]}`?"
    return f"Remove it, or use one of: {', '.join(_fields(table))}."


def _fits(value: Any, kind: kinds.Type) -> bool:
    match kind:
        case kinds.UnionType():
            return any(_fits(value, each) for each in kind.types)
        case kinds.StructType() | kinds.DictType():
            return isinstance(value, dict)
        case kinds.ListType():
            return isinstance(value, list) and all(_fits(each, kind.item_type) for each in value)
        case kinds.LiteralType():
            return value in kind.values
        case kinds.StrType():
            return isinstance(value, str) and "\0" not in value
        case kinds.BoolType():
            return isinstance(value, bool)
        case kinds.IntType():
            return type(value) is int and (kind.ge or 0) <= value <= (kind.le or math.inf)
        case kinds.FloatType():
            # Refuses nan and inf too.
            return type(value) in (int, float) and (kind.gt or 0) < value < 1e15
    return False


def _describe(kind: kinds.Type) -> str:
    match kind:
        case kinds.UnionType():
            return " or ".join(_describe(each) for each in kind.types if not isinstance(each, kinds.NoneType))
        case kinds.ListType():
            return 'a list of texts such as ["a", "b"]'
        case kinds.LiteralType():
            return " or ".join(map(_show, kind.values))
        case kinds.StrType():
            return "text in quotes"
        case kinds.BoolType():
            return "true or false"
        case kinds.IntType():
            return f"a whole number from {kind.ge} {f'to {kind.le}' if kind.le else 'up'}"
        case kinds.FloatType():
            return "a finite number above 0"
    return "a [table]"


def _hint(key: Key, value: Any, kind: kinds.Type) -> str:
    if isinstance(value, str) and _fits([value], kind):
        words = value.split() if key[-1] in ("command", "args") else [value]
        return f" Write {key[-1]} = {_show(words)}."
    if isinstance(value, str) and re.fullmatch(r"[0-9.]+|true|false", value) and not _fits("", kind):
        return " Write it without quotes."
    if key == ("timeout",):
        return " It is in seconds."
    if isinstance(value, list) and key[-1] in ("verify", "setup"):
        return " Join several commands with &&."
    if value is False and _fits("", kind):
        return ' To turn off a command write "", and for no reviewer "none".'
    return ""


def _show(value: Any) -> str:
    if isinstance(value, dict):
        return "a table"
    text = (
        str(value) if isinstance(value, float) else msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
    )
    return text if len(text) <= 80 else f"{text[:77]}..."


def _line_of(key: Key, text: str) -> int:
    """The line that sets `key` or, failing that, the nearest table around it; 0 if there is none."""
    table: Key = ()
    best = (0, 0)
    for number, line in enumerate(text.split("\n"), 1):
        if match := _KEY_LINE.match(line):
            parts = tuple(part.strip("\"'") for part in re.findall(_KEY_PART, match["key"]))
            if match["table"]:
                table, parts = parts, ()
            here = (*table, *parts)[: len(key)]
            if here == key[: len(here)] and len(here) > best[0]:
                best = len(here), number
    return best[1]
