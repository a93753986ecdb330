"""The files that a task names."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_KNOWN_NAME = re.compile(
    r".*\w\.(?:pyi?|[cm]?[jt]sx?|json|ya?ml|toml|ini|cfg|mdx?|rst|txt|html?|s?css|less|vue|svelte|astro|go|mod|rs|rb|php"
    r"|java|kts?|swift|cs|cc|[ch]|[ch]pp|sh|sql|xml|csv|lock|proto|graphql|prisma|tf|dart|exs?|lua|svg)"
    r"|Makefile|Dockerfile|\.(?:env|gitignore)[\w.]*"
)
# A product, such as Node.js, or a host.
_NOT_A_FILE = re.compile(r"(?i:node|next|nuxt|vue|react|express|three|chart|d3|nest)\.js|[\w.]+\.(?:com|org|io|dev)/.*")
_CANDIDATE = re.compile(r"`([^`\s]+)`|((?:[A-Za-z0-9_./*@:\[\]-]|\{[^{}\s]*\})+)")
_LISTED = re.compile(r"`([^`]+)`|\"([^\"]+)\"|\([^()]*\)(?!/)|((?:\{[^{}]*\}|[^\s,;，、`])+)")
_HINT = re.compile(r"\.[a-z]|/|file\b")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_LINE_NUMBERS = re.compile(r"(?::|#L)[0-9][0-9,:L-]*$")
_MAX_PATH = 300


def paths_in_text(text: str) -> list[str]:
    """What is plainly a path in a sentence: not `/api/users`, input/output or a URL."""
    if not _HINT.search(text):
        return []
    found = []
    for quoted, bare in _CANDIDATE.findall(text):
        word = quoted or bare.removeprefix("**").removesuffix("**").rstrip(".:")
        if ("." in word or "/" in word or word.endswith("file")) and word[0] != "/" and "://" not in word:
            found += [path for path in _spellings(word) if _is_path(path, bool(quoted))]
    return found


def paths_in_list(text: str) -> list[str]:
    """The paths of a `files:` line, where every word but a remark in brackets is one."""
    words = ("".join(groups) for groups in _LISTED.findall(text))
    return [path for word in words if word.lower() not in ("", "and", "none", "-", "n/a") for path in _spellings(word)]


def _is_path(word: str, quoted: bool) -> bool:
    if _NOT_A_FILE.fullmatch(word):
        return False
    if "/" not in word:
        return bool(_KNOWN_NAME.fullmatch(word))
    return quoted or word.endswith("/") or bool(re.search(r"[\w\]]\.[a-z]\w*$|\*", posixpath.basename(word)))


def _spellings(word: str) -> list[str]:
    if len(word) > _MAX_PATH:
        return []
    word = _LINE_NUMBERS.sub("", word).replace("\\", "/").removeprefix("./")
    if braces := _BRACES.search(word):
        return [word[: braces.start()] + part.strip() + word[braces.end() :] for part in braces[1].split(",")]
    return [word or "."]


def overlap(paths: Iterable[str], others: Iterable[str]) -> bool:
    """Whether the two name the same file, or one names a folder or a pattern that holds a file of the other."""
    return any(_holds(path, other) or _holds(other, path) for path in paths for other in others)


def _holds(outer: str, inner: str) -> bool:
    if "*" in outer:
        return fnmatchcase(inner, outer.replace("**/", "*").replace("[", "[[]"))
    return outer == "." or f"{inner}/".startswith(outer.rstrip("/") + "/")
