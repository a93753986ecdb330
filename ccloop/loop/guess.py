"""`verify` and `setup` for a project whose settings name none. Both must work in a worktree of tracked files only."""

import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ccloop.config import Settings
from ccloop.system.files import read_text

# When one of these changes, `setup` runs again.
LOCK_FILES = frozenset(
    {
        *("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"),
        *("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt"),
        *("Pipfile", "Pipfile.lock", "environment.yml", "pixi.lock"),
        *("package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "bun.lock", "bun.lockb"),
        *("pnpm-lock.yaml", "pnpm-workspace.yaml", "deno.json", "deno.lock"),
        *("Cargo.toml", "Cargo.lock", "go.mod", "go.sum", "Gemfile", "Gemfile.lock", "mix.exs", "mix.lock"),
        *("pom.xml", "build.gradle", "build.gradle.kts", "gradle.lockfile", "packages.lock.json"),
        *("composer.json", "composer.lock", "Package.resolved", "pubspec.yaml", "pubspec.lock", ".gitmodules"),
    }
)

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "Pipfile")
_PYTHON_TESTS = ("test_*.py", "*_test.py")
_TEST_FOLDERS = ("tests", "test")
# Lock file -> the tool that wrote it, and the install that leaves it as it is.
_NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
# The files that mark a kind of project, its `verify` and its `setup`. The first that fits is taken.
_MARKED = (
    (("go.mod",), "go test ./...", ""),
    (("pom.xml", "mvnw"), "./mvnw -B -q test", ""),
    (("pom.xml",), "mvn -B -q test", ""),
    (("gradlew",), "./gradlew test", ""),
    (("build.gradle*",), "gradle test", ""),
    (("build.sbt",), "sbt test", ""),
    (("mix.exs",), "mix test", "mix deps.get"),
    (("Gemfile", "spec"), "bundle exec rspec", "bundle install"),
    (("Gemfile", "Rakefile", "test"), "bundle exec rake test", "bundle install"),
    (("composer.lock", "phpunit.xml*"), "vendor/bin/phpunit", "composer install --no-interaction"),
    (("deno.json*",), "deno test", ""),
    (("Package.swift", "Tests"), "swift test", ""),
    (("*.sln",), "dotnet test", ""),
    (("build.zig",), "zig build test", ""),
)


@dataclass(frozen=True)
class Commands:
    verify: str = ""
    setup: str = ""
    # `verify` is a guess, so the user should be shown it.
    guessed: bool = False


def guess_commands(root: Path, settings: Settings) -> Commands:
    """The user's settings win, and "" turns a command off. A project in two languages gets the tests of both."""
    if settings.verify is not None:
        return Commands(settings.verify, settings.setup or "")
    found = [each for guess in (_python, _node, _rust, _marked) if (each := guess(root))]
    if not found and (target := _task_runner(root)):
        found = [target]
    setup = " && ".join(each.setup for each in found if each.setup) if settings.setup is None else settings.setup
    return Commands(" && ".join(each.verify for each in found), setup, guessed=bool(found))


def _python(root: Path) -> Commands | None:
    manifests = [*_PYTHON_MANIFESTS, *(path.name for path in root.glob("*requirements*.txt"))]
    uses_pytest = any((root / name).exists() for name in ("pytest.ini", "conftest.py")) or any(
        "pytest" in read_text(root / name) for name in manifests
    )
    if not uses_pytest and (root / "manage.py").exists():
        return _in_python_environment(root, "manage.py test")
    if not uses_pytest and not any(_python_tests(root)):
        return None
    return _in_python_environment(root, (None if uses_pytest else _unittest_arguments(root)) or "-m pytest -q")


def _python_tests(root: Path) -> Iterator[Path]:
    places = (*(f"{folder}/**/" for folder in _TEST_FOLDERS), "")
    return (path for place in places for name in _PYTHON_TESTS for path in root.glob(place + name))


def _unittest_arguments(root: Path) -> str | None:
    """Only if unittest would find every test, since it passes in silence over those that it does not."""
    folder = next(_python_tests(root)).parent
    for test in _python_tests(root):
        text = read_text(test)
        if test.parent != folder or not test.name.startswith("test") or "TestCase" not in text or "\ndef test" in text:
            return None
    if folder == root:
        return "-m unittest"
    if folder.parent != root:
        return None
    # Without -t, the tests would be imported as top-level modules, and their relative imports would fail.
    return f"-m unittest discover -s {folder.name}" + (" -t ." if (folder / "__init__.py").exists() else "")


def _in_python_environment(root: Path, arguments: str) -> Commands:
    if _is_shared(root, "uv.lock"):
        options = f"--frozen{_uv_test_option(root)}"
        return Commands(f"uv run {options} python {arguments}", f"uv sync {options}")
    for name in (".venv", "venv", "env"):
        if (root / name / "pyvenv.cfg").exists():
            return Commands(f"{shlex.quote(str(root / name / 'bin/python'))} {arguments}")
    # In an active virtualenv these tools would install there, and leave the user's own install aimed at a worktree.
    for lock, tool, install in (
        ("poetry.lock", "poetry", "install --no-interaction"),
        ("pdm.lock", "pdm", "sync"),
        ("Pipfile.lock", "pipenv", "sync --dev"),
    ):
        if _is_shared(root, lock):
            program = f"env -u VIRTUAL_ENV {tool}"
            return Commands(f"{program} run python {arguments}", f"{program} {install}")
    pytest, python = shutil.which("pytest"), shutil.which("python3")
    if "pytest" in arguments and pytest and not (python and Path(python).with_name("pytest").exists()):
        # Installed apart from this Python, as by pipx.
        return Commands("pytest -q")
    return Commands(f"python3 {arguments}")


def _uv_test_option(root: Path) -> str:
    """uv installs the `dev` group by itself; pytest in another group or in an extra has to be asked for."""
    try:
        manifest = tomllib.loads(read_text(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return ""
    groups = _table(manifest, "dependency-groups")
    if "pytest" in str(groups.get("dev")):
        return ""
    extras = _table(_table(manifest, "project"), "optional-dependencies")
    for option, lists in (("--group", groups), ("--extra", extras)):
        for name, requirements in lists.items():
            if "pytest" in str(requirements):
                return f" {option} {shlex.quote(name)}"
    return ""


def _node(root: Path) -> Commands | None:
    try:
        manifest = json.loads(read_text(root / "package.json"))
    except ValueError:
        return None
    script = str(_table(manifest, "scripts").get("test") or "")
    if not script.strip() or "no test specified" in script:
        return None
    tool, setup = next((found for lock, found in _NODE_LOCKS.items() if _is_shared(root, lock)), ("npm", ""))
    if tool == "yarn" and (root / ".yarnrc.yml").exists():
        setup = "yarn install --immutable"
    if not any(manifest.get(key) for key in ("dependencies", "devDependencies", "workspaces")) and tool != "pnpm":
        setup = ""
    elif not setup:
        setup = "npm install --no-package-lock"
    # `bun test` is bun's own runner, not the script.
    verify = "bun run test" if tool == "bun" else f"{tool} test"
    # Outside CI, these wait for changes instead of ending.
    return Commands(f"env CI=true {verify}" if re.search("react-scripts|craco", script) else verify, setup)


def _rust(root: Path) -> Commands | None:
    manifest = read_text(root / "Cargo.toml")
    return Commands("cargo test --workspace" if "[workspace]" in manifest else "cargo test") if manifest else None


def _marked(root: Path) -> Commands | None:
    for patterns, verify, setup in _MARKED:
        if all(any(root.glob(pattern)) for pattern in patterns):
            return Commands(verify, setup)
    return None


def _task_runner(root: Path) -> Commands | None:
    for tool, names in (("make", ("GNUmakefile", "Makefile", "makefile")), ("just", ("justfile", "Justfile"))):
        rules = "\n".join(read_text(root / name) for name in names)
        for target in ("test", "check"):
            if re.search(rf"^{target}[ \t]*:(?!:?=)", rules, re.MULTILINE):
                return Commands(f"{tool} {target}")
    return None


def _is_shared(root: Path, lock: str) -> bool:
    """A lock file that git ignores is not in a worktree."""
    return (root / lock).exists() and not {lock, f"/{lock}"} & set(read_text(root / ".gitignore").splitlines())


def _table(document: Any, key: str) -> dict[str, Any]:
    value = document.get(key) if isinstance(document, dict) else None
    return value if isinstance(value, dict) else {}
