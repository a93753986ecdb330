"""How deeply a change is reviewed, decided from its diff."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ccloop.config import ReviewSettings
from ccloop.review.change import SUBMODULE, SYMLINK, Change, FileChange
from ccloop.review.paths import (
    holds_agent_rules,
    is_env_file,
    is_key_file,
    is_lock_file,
    is_prose,
    is_settings,
    is_source,
    is_test,
)
from ccloop.review.secrets import ALLOW_MARKERS

MANY_LINES = 400
MANY_FILES = 4
MANY_MOVED_LINES = 15

_FILES = {
    "dependencies": (
        r"(?:^|/)(?:package\.json|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|go\.mod|Cargo\.toml|Gemfile|composer\.json"
        r"|[\w-]*(?:requirements|constraints)[\w/-]*\.(?:txt|in)|pom\.xml|\w+\.gradle(?:\.kts)?|mix\.exs|pubspec\.yaml"
        r"|Package\.swift|Podfile|deno\.jsonc?|environment\.ya?ml|libs\.versions\.toml|\.gitmodules|\.npmrc)$"
        r"|\.(?:csproj|gemspec)$"
    ),
    "CI or build file": (
        r"(?:^|/)(?:\.github/(?:workflows|actions)/|\.circleci/|\.buildkite/|\.husky/|\.?ci/|Dockerfile|Jenkinsfile"
        r"|(?:docker-)?compose[\w.-]*\.ya?ml$|Makefile$|CMakeLists\.txt$|[\w-]+-pipelines\.ya?ml$|\.gitattributes$"
        r"|\.(?:gitlab-ci|travis|drone|pre-commit-config)\.ya?ml$)|\.tf$"
    ),
    "test settings": (
        r"(?:^|/)(?:conftest\.py|noxfile\.py|(?:pytest|tox)\.ini|\.coveragerc|\.mocharc\.\w+|phpunit\.xml"
        r"|(?:jest|vitest|playwright|cypress|karma)\.conf(?:ig)?\.\w+)$"
    ),
}
# Whole words of a path, so that "author" is not "auth".
_WORDS = {
    "auth or security code": (
        r"o?auth[nz]?|authenticat\w+|authori[sz]\w+|log(?:in|out)|sign(?:in|up)|sessions?|sso|saml|jwt|passwords?"
        r"|credentials?|secrets?|security|crypto\w*|encrypt\w*|csrf|cors|tls|ssl|sanitiz\w+|sandbox"
    ),
    "permission code": r"permissions?|acls?|rbac|iam|roles?|polic(?:y|ies)|codeowners",
    "privacy code": r"privacy|gdpr|pii|consent|redact\w*|anonymi[sz]\w+",
    "migration": r"migrations?|migrate|alembic",
    "schema": r"schemas?|sql|prisma|models",
    "API": r"apis?|openapi|swagger|routes?|routers?|endpoints?|controllers?|urls|graphql|gql|proto",
}
_CODE = {
    "security-sensitive code": (
        r"[Pp]assword|\b(?:bcrypt|argon2|hmac|jwt|csrf|chmod|setuid|eval\(|os\.system|pickle\.load|innerHTML)"
        r"|[Aa]uthenticat|[Aa]uthoriz|[Pp]ermission(?!Error)|is_?[Aa]dmin|login_required|shell=True|verify=False"
        r"|InsecureSkipVerify|rejectUnauthorized|dangerouslySet|child_process|\bunsafe \{"
    ),
    "schema": r"(?:CREATE|ALTER|DROP) (?:TABLE|INDEX|COLUMN)|(?:create|alter|drop) table ",
    "API": r"\b(?:app|router|api|bp)\.(?:route|get|post|put|patch|delete)\(\s*[\"'`]/|@\w+Mapping\(|\.HandleFunc\(",
}
_INTERFACE_FILE = r"\.(?:h|hpp|pyi|d\.ts)$|(?:^|/)(?:shared|common|types|interfaces?|protocols?|contracts?)[/.]"
_PUBLIC = (
    r"\s{0,4}(?:(?:async )?def [a-z]|class [A-Z]|export |pub |public |interface |(?:func (?:\(.*?\) )?|type )[A-Z])"
)
_SKIP = (
    r"mark\.(?:skip|xfail)|pytest\.(?:skip|xfail|importorskip)|unittest\.(?:skip|expectedFailure)|\.skipTest\(|@skip"
    r"|\b(?:it|test|describe|context)\.(?:skip|only|todo|fixme)|\bx(?:it|test|describe)[( ]|\bt\.Skip|#\[ignore"
    r"|@Disabled|@Ignore|\[Ignore|markTestSkipped|\bskip: ?true"
)
_ASSERTION = r"(?i)assert|expect|should|\braises\b|\brequire\.|\bt\.(?:Error|Fatal)|def test|func Test|\b(?:it|test)\("
_REFACTOR = r"(?i)\b(?:refactor|restructur|reorgani[sz])"


@dataclass(frozen=True)
class Risk:
    depth: Literal["exempt", "quick", "deep"]
    why: str


def assess(change: Change, settings: ReviewSettings, goal: str = "", rule_files: Collection[str] = ()) -> Risk:
    """`rule_files` hold rules for agents although their names do not say so."""
    if why := next(_reasons(change, settings, goal, rule_files), None):
        return Risk("deep", why)
    if settings.skip_wording and all(map(_is_wording, change.files)):
        return Risk("exempt", "wording only")
    return Risk("quick", "no risky paths or patterns")


def _reasons(change: Change, settings: ReviewSettings, goal: str, rule_files: Collection[str]) -> Iterator[str]:
    if change.empty:
        yield "nothing changed: is the task already done?"
    yield from (f"deep_paths: {path}" for path in _matching(settings.deep_paths, change.paths))
    for path in change.paths:
        if holds_agent_rules(path) or path in rule_files:
            yield f"rules for agents: {path}"
        yield from (f"{why}: {path}" for why in _path_risks(path))
    exempt = set(_matching(settings.quick_paths, change.paths))
    code = [file for file in change.files if is_source(file.path) and not is_test(file.path)]
    code = [file for file in code if not {file.path, file.old_path} <= exempt]
    # Before any line is read, which spares the largest changes that cost.
    if (lines := sum(file.count("+") + file.count("-") for file in code)) > MANY_LINES:
        yield f"large change: {lines} lines of code"
    for file in change.files:
        yield from (f"{why}: {file.path}" for why in _content_risks(file))
    yield from _breadth(code, goal)


def _matching(patterns: list[str], paths: list[str]) -> list[str]:
    if not patterns:
        return []
    # Imported only for projects that set path rules.
    from pathspec import GitIgnoreSpec

    return list(filter(GitIgnoreSpec.from_lines(patterns).match_file, paths))


def _path_risks(path: str) -> Iterator[str]:
    if is_lock_file(path):
        yield "dependencies"
    if is_env_file(path) or is_key_file(path):
        yield "secrets file"
    yield from (why for why, pattern in _FILES.items() if re.search(pattern, path))
    if not is_prose(path) and not is_test(path) and not re.search(r"\.(?:s?css|svg|png|jpe?g|gif|webp)$", path):
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", path)
        yield from (why for why, known in _WORDS.items() if re.search(rf"\b(?:{known})\b", " ".join(words).lower()))


def _content_risks(file: FileChange) -> Iterator[str]:
    if {file.mode, file.old_mode} & {SYMLINK, SUBMODULE}:
        yield "link or submodule"
    if file.binary and file.mode == "100755":
        yield "binary program"
    added, removed = file.text("+"), file.text("-")
    if any(marker in added for marker in ALLOW_MARKERS):
        yield "a secret is marked as allowed"
    if is_prose(file.path) and is_prose(file.old_path):
        return
    if is_test(file.old_path) and (file.status == "D" or _renamed_away(file)):
        yield "test deleted"
    if is_source(file.path) and re.search(_SKIP, added):
        yield "test skipped"
    # Rust keeps its tests beside the code.
    if (is_test(file.path) or file.path.endswith(".rs")) and any(re.search(_ASSERTION, line) for line in _gone(file)):
        yield "test weakened or changed"
    if is_test(file.path):
        if _gone(file) and not added.strip():
            yield "test cases removed"
        if re.search(r"(?m)^ {1,8}return;?\r?$", added) and file.status == "M":
            yield "test may end early"
    elif is_source(file.path) or is_settings(file.path):
        yield from (why for why, pattern in _CODE.items() if re.search(pattern, added) or re.search(pattern, removed))


def _renamed_away(file: FileChange) -> bool:
    """Renamed so that a test runner may no longer find it."""
    old, new = posixpath.basename(file.old_path), posixpath.basename(file.path)
    return not is_test(file.path) or (is_test(old) and not is_test(new)) or is_source(old) != is_source(new)


def _breadth(code: Sequence[FileChange], goal: str) -> Iterator[str]:
    if code and re.search(_REFACTOR, goal.strip().partition("\n")[0]):
        yield "refactor: the task says so"
    for file in code:
        if file.status in "RD":
            yield f"refactor: {file.old_path} is {'moved' if file.status == 'R' else 'deleted'}"
        if file.status != "A" and re.search(_INTERFACE_FILE, file.path):
            yield f"shared interface: {file.path}"
        if any(re.match(_PUBLIC, line) for line in _gone(file)):
            yield f"public signature changed: {file.path}"
    folders = sorted({posixpath.dirname(file.path) or "." for file in code})
    if len(folders) > 1:
        yield f"across modules: {', '.join(folders[:3])}{' and more' if len(folders) > 3 else ''}"
    if len(code) >= MANY_FILES:
        yield f"across modules: {len(code)} source files"
    added, removed = ({line.strip() for file in code for line in file.text(mark).split("\n")} for mark in "+-")
    if (moved := sum(len(line) > 10 for line in added & removed)) >= MANY_MOVED_LINES:
        yield f"refactor: {moved} lines moved"


def _gone(file: FileChange) -> list[str]:
    """Removed lines that do not come back elsewhere in the file."""
    if not (removed := file.text("-")):
        return []
    added = {line.strip() for line in file.text("+").split("\n")}
    return [line for line in removed.split("\n") if line.strip() and line.strip() not in added]


def _is_wording(file: FileChange) -> bool:
    plain = file.status in "AM" and file.mode == "100644" and not file.binary
    return plain and is_prose(file.path) and not is_test(file.path)
