"""The user's own secrets: values from the environment, from .env files and from `copy` files."""

import contextlib
import glob
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ccloop.review.paths import is_env_file, is_env_template, is_source
from ccloop.review.secret_shapes import could_be_password, is_placeholder, looks_random

# A larger file is data, and a fuller folder is dependencies. Hiding their text would blank out ordinary code.
MAX_FILE_BYTES = 128 * 2**10
MAX_FOLDER_FILES = 50
_MAX_ENTRIES_SEARCHED = 5000

_SECRET_NAME = (
    r"(?i)secret|token(?!s|iz)|passw|passphrase|credential|apikey|(?:^|[_.-])(?:key|pass|pat|auth|dsn|salt)$|_pwd$"
    r"|(?:api|access|private)[_-]?key|webhook|cookie"
)
_NAME_OF_SOMETHING_ELSE = (
    r"(?i)[_-](?:file|path|dir|name|type|header|helper|ttl|ms|id)$|public|publishable|^GIT_CONFIG_"
)
# With any other name, such as COOKIE_DOMAIN or CACHE_KEY, only a random value is taken for a credential.
_CREDENTIAL_NAME = r"(?i)(?:secret|token|passw(?:or)?d|pass(?:phrase)?|_pwd|(?:api|access|private|secret)[_-]?key)$"
# What code and tasks speak of, so that hiding it would garble them.
_PUBLIC_NAME = r"(?i)(?:^|[_.-])(?:model|module|region|version|env|level|locale|lang|encoding|algorithm|tz|timezone)$"
_ENV_LINE = r"""(?m)^[ \t#]*(?:export +)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^\n]*))"""
_SETTING = r"""([\w.-]{1,100}+)["']?[ \t]*[:=](?!//)[ \t]*(?:"([^"]*)"|'([^']*)'|([^\s{\[](?:[^\n,]|,(?! *"))*))"""
_ORDINARY = (
    r"[A-Za-z]{0,15}|[a-z_ -]{0,15}|[\d.,:_-]{0,15}[a-z]{0,2}|[a-z]+(?:-[a-z]+)+-?\d|[A-Za-z]+/[A-Za-z_]+"
    r"|(?:~|\.{0,2})/[\w./-]*|(?:\w+://)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?[a-z\d_/-]*|\$\{?\w+\}?"
)


class Known(NamedTuple):
    value: str
    origin: str
    # A credential, not merely private: a change that holds it fails.
    credential: bool
    # Text that must come just before a value too ordinary to be hidden everywhere.
    after: str = ""


def known_values(root: Path, copy: list[str], env: Mapping[str, str]) -> list[Known]:
    known = [each for name, value in env.items() for each in _judge(name, value, f"${name}", private=False)]
    found = list(_env_files(root))
    published = {value for path in found if is_env_template(path.name) for _, value in _env_pairs(_read(path))}
    for path in dict.fromkeys([*(path for path in found if is_env_file(path.name)), *_copied(root, copy)]):
        text, origin = _read(path), os.path.relpath(path, root)
        pairs = _env_pairs(text) if is_env_file(path.name) else _other_pairs(text, is_source(path.name))
        for name, value in pairs:
            known += _judge(name, value, f"{name} in {origin}" if name else origin, private=value not in published)
    known = [each._replace(credential=False) if each.value in published else each for each in known]
    # Credentials come last, and so win over the same text under a harmless name.
    return list({(each.value, each.after): each for each in sorted(known, key=lambda each: each.credential)}.values())


def _judge(name: str, value: str, origin: str, private: bool) -> Iterator[Known]:
    """What to hide of one value. Of a `private` one, that is anything but an ordinary word, number or path."""
    secret_name = re.search(_SECRET_NAME, name) and not re.search(_NAME_OF_SOMETHING_ELSE, name)
    if re.search(_PUBLIC_NAME, name) and re.fullmatch(r"[\w./:-]*", value) and not looks_random(value):
        private = False
    for password, host in re.findall(r"://[^\s:/@]{0,100}+:([^\s/@]{1,200}+)@([\w.-]*)", value):
        if could_be_password(password):
            # That of a database on this machine or in a container tends to be in the compose and CI files too.
            yield Known(password, origin, _is_credential(password, named_so="." in host and host != "127.0.0.1"))
    for line in map(str.strip, value.replace("\\n", "\n").split("\n") if secret_name or private else ()):
        if not line or line.startswith("-----"):
            continue
        ordinary = len(line) < 8 or (re.fullmatch(_ORDINARY, line) and not looks_random(line))
        if secret_name and (could_be_password(line) or not ordinary or re.fullmatch(r"[A-Za-z-]{12,}|\d{8,}", line)):
            yield Known(line, origin, _is_credential(line, named_so=bool(re.search(_CREDENTIAL_NAME, name))))
        elif secret_name and private:
            yield from (Known(line, origin, False, f"{name}={quote}") for quote in ("", '"', "'"))
        elif private and not ordinary:
            yield Known(line, origin, not name and " " not in line and looks_random(line))


def _is_credential(value: str, named_so: bool) -> bool:
    plausible = len(value) >= 10 and could_be_password(value) and not is_placeholder(value)
    is_host = re.fullmatch(r"[a-z\d.-]*\.[a-z]{2,10}", value)
    return plausible and (named_so or (looks_random(value) and not is_host))


def _env_pairs(text: str) -> Iterator[tuple[str, str]]:
    for name, double, single, bare in re.findall(_ENV_LINE, text):
        yield name, double or single or bare.partition(" #")[0].strip()


def _other_pairs(text: str, code: bool) -> Iterator[tuple[str, str]]:
    """Settings in JSON, YAML, TOML, INI or code. A line of anything else is a value without a name."""
    for line in map(str.strip, text.split("\n")):
        settings = [] if re.fullmatch(r"[\w+/]+=*", line) else re.findall(_SETTING, line)
        for name, double, single, bare in settings:
            yield name, double or single or ("" if code else bare.rstrip(","))
        if not settings:
            yield from (("", word) for word in re.findall(r"[\w+/=-]{14,}", line) if looks_random(word))
            if not code and not line.startswith(("#", "//", "[", "<", '"')) and not line.endswith((":", "{")):
                yield "", line


def _env_files(root: Path) -> Iterator[Path]:
    """Nearest the top first, so that a huge repository costs no more than a small one."""
    folders, seen = deque([str(root)]), 0
    while folders and seen < _MAX_ENTRIES_SEARCHED:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                seen += 1
                if entry.is_dir(follow_symlinks=False):
                    if not entry.name.startswith(".") and entry.name not in ("node_modules", "venv", "vendor"):
                        folders.append(entry.path)
                elif is_env_file(entry.name) or is_env_template(entry.name):
                    yield Path(entry.path)


def _copied(root: Path, copy: list[str]) -> Iterator[Path]:
    for entry in copy:
        for name in {entry, *glob.glob(entry, root_dir=root, recursive=True, include_hidden=True)}:  # noqa: PTH207
            inside = list(islice((root / name).rglob("*"), MAX_FOLDER_FILES + 1))
            yield from [root / name, *inside] if len(inside) <= MAX_FOLDER_FILES else []


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        # is_file also rules out a named pipe, as some password managers make of .env, where a read would block.
        if path.is_file() and path.stat().st_size <= MAX_FILE_BYTES:
            text = path.read_text("utf-8-sig", "replace")
            return "" if "\0" in text else text
    return ""
