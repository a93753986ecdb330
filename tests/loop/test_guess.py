import json

import pytest

from ccloop.config import Settings
from ccloop.loop.guess import LOCK_FILES, Commands, guess_commands
from tests.support.repo import SIGNAL
from tests.support.wheels import make_venv, missing, pip, succeed

PYTEST = {"tests/test_a.py": "def test_a(): pass\n"}
UNITTEST = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
UV = "uv run --frozen{0} python -m pytest -q", "uv sync --frozen{0}"
POETRY = "env -u VIRTUAL_ENV poetry"


def package(test="jest", **fields):
    return {"package.json": json.dumps({"scripts": {"test": test}, "devDependencies": {"jest": "1"}, **fields})}


def uv(option=""):
    return tuple(command.format(option) for command in UV)


CASES = {
    "empty": ({}, "", ""),
    "python without tests": ({"pyproject.toml": "[project]\n", "a.py": ""}, "", ""),
    "pytest": (PYTEST, "python3 -m pytest -q", ""),
    "pytest configured": ({"setup.cfg": "[tool:pytest]\n"}, "python3 -m pytest -q", ""),
    "unittest": ({"tests/test_a.py": UNITTEST}, "python3 -m unittest discover -s tests", ""),
    "unittest package": (
        {"test/test_a.py": UNITTEST, "test/__init__.py": ""},
        "python3 -m unittest discover -s test -t .",
        "",
    ),
    # unittest would pass over these tests in silence.
    "unittest and plain functions": ({"tests/test_0.py": UNITTEST, **PYTEST}, "python3 -m pytest -q", ""),
    "unittest out of discovery's reach": ({"tests/unit/test_a.py": UNITTEST}, "python3 -m pytest -q", ""),
    "unittest under another name": ({"a_test.py": UNITTEST}, "python3 -m pytest -q", ""),
    "django": ({"manage.py": ""}, "python3 manage.py test", ""),
    "uv": ({**PYTEST, "uv.lock": ""}, *uv()),
    "uv dev group": ({"uv.lock": "", "pyproject.toml": '[dependency-groups]\ndev = ["pytest"]'}, *uv()),
    "uv group": ({"uv.lock": "", "pyproject.toml": '[dependency-groups]\nqa = ["pytest"]'}, *uv(" --group qa")),
    "uv extra": (
        {"uv.lock": "", "pyproject.toml": '[project.optional-dependencies]\ngpu = ["x"]\ntest = ["pytest>8"]'},
        *uv(" --extra test"),
    ),
    "uv lock ignored": ({**PYTEST, "uv.lock": "", ".gitignore": "*.pyc\r\nuv.lock\r\n"}, "python3 -m pytest -q", ""),
    "broken pyproject": ({**PYTEST, "uv.lock": "", "pyproject.toml": "[["}, *uv()),
    "poetry": (
        {**PYTEST, "poetry.lock": ""},
        f"{POETRY} run python -m pytest -q",
        f"{POETRY} install --no-interaction",
    ),
    "npm": ({**package(), "package-lock.json": ""}, "npm test", "npm ci"),
    "npm without a lock": (package(), "npm test", "npm install --no-package-lock"),
    "npm without dependencies": (package("node --test", devDependencies={}), "npm test", ""),
    "npm's placeholder": (package('echo "Error: no test specified" && exit 1'), "", ""),
    "a runner that would watch": (package("react-scripts test", devDependencies={}), "env CI=true npm test", ""),
    "package.json with a BOM": ({"package.json": '\ufeff{"scripts": {"test": "x"}}'}, "npm test", ""),
    "package.json broken": ({"package.json": "{"}, "", ""),
    "package.json of another shape": ({"package.json": "[]"}, "", ""),
    "pnpm": ({**package(), "pnpm-lock.yaml": ""}, "pnpm test", "pnpm install --frozen-lockfile"),
    "yarn": ({**package(), "yarn.lock": ""}, "yarn test", "yarn install --frozen-lockfile"),
    "yarn berry": ({**package(), "yarn.lock": "", ".yarnrc.yml": ""}, "yarn test", "yarn install --immutable"),
    "bun": ({**package(), "bun.lock": ""}, "bun run test", "bun install --frozen-lockfile"),
    "cargo": ({"Cargo.toml": "[package]"}, "cargo test", ""),
    "cargo workspace": ({"Cargo.toml": "[workspace]"}, "cargo test --workspace", ""),
    "go before make": ({"go.mod": "", "Makefile": "test:\n"}, "go test ./...", ""),
    "maven": ({"pom.xml": ""}, "mvn -B -q test", ""),
    "maven wrapper": ({"pom.xml": "", "mvnw": ""}, "./mvnw -B -q test", ""),
    "gradle": ({"build.gradle.kts": "", "gradlew": ""}, "./gradlew test", ""),
    "rspec": ({"Gemfile": "", "spec/a_spec.rb": ""}, "bundle exec rspec", "bundle install"),
    "make": ({"Makefile": "all:\n\tcc a.c\ntest: all\n\t./a\n"}, "make test", ""),
    "make without the target": ({"Makefile": "test := 1\nretest:\n"}, "", ""),
    "two languages": ({**PYTEST, **package(), "package-lock.json": ""}, "python3 -m pytest -q && npm test", "npm ci"),
}


@pytest.fixture(autouse=True)
def no_programs(monkeypatch, repo):
    monkeypatch.setenv("PATH", str(repo.bin))


def guess(repo, files, **settings):
    for name, text in files.items():
        repo.write(name, text)
    return guess_commands(repo.root, Settings(**settings))


@pytest.mark.parametrize("case", CASES)
def test_guesses(repo, case):
    files, verify, setup = CASES[case]
    assert guess(repo, files) == Commands(verify, setup, guessed=bool(verify))


def test_the_checkouts_virtualenv_is_named_by_its_path_since_worktrees_lack_it(repo):
    found = guess(repo, {**PYTEST, ".venv/pyvenv.cfg": ""})
    assert found == Commands(f"{repo.root}/.venv/bin/python -m pytest -q", "", guessed=True)


def test_a_pytest_that_is_installed_apart_from_python_is_run_by_name(repo):
    (repo.bin / "pytest").touch(0o755)
    assert guess(repo, PYTEST).verify == "pytest -q"
    (repo.bin / "python3").touch(0o755)
    assert guess(repo, PYTEST).verify == "python3 -m pytest -q"


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"verify": "mine"}, Commands("mine", "")),
        ({"verify": ""}, Commands("", "")),
        ({"verify": "mine", "setup": "prepare"}, Commands("mine", "prepare")),
        ({"setup": "prepare"}, Commands("npm test", "prepare", guessed=True)),
        ({"setup": ""}, Commands("npm test", "", guessed=True)),
    ],
)
def test_the_users_settings_win(repo, settings, expected):
    assert guess(repo, package(), **settings) == expected


def test_every_guessed_setup_runs_again_when_a_file_behind_it_changes():
    for files, _, setup in CASES.values():
        assert not setup or {name for name in files if "lock" in name or name == "package.json"} <= LOCK_FILES


def run_with_guesses(repo, change):
    """One task that only adds a file, and one whose `change` breaks the tests."""
    worker = f"case $CCLOOP_TASK_ID in T1) echo > notes.txt ;; T2) {change} ;; esac; {SIGNAL}"
    repo.project("- [ ] T1 Add notes\n- [ ] T2 Break it\n", worker, verify=None, review_cycles=1)
    assert "(guessed" in repo.ccloop("start", "--foreground", expect=3).stdout
    assert [event["passed"] for event in repo.events("verified")] == [True, False]
    assert repo.landed() == ["T1"]
    assert repo.git("diff", "--name-only", "HEAD~").split() == ["docs/todo.md", "notes.txt"]


def test_the_guess_works_for_a_real_uv_project(repo):
    python = make_venv(repo, repo.outside / "uv")
    pip(repo, python, "install", "uv")
    (repo.bin / "uv").symlink_to(python.with_name("uv"))
    repo.write(
        "pyproject.toml",
        """
        [project]
        name = "shop"
        version = "1"
        requires-python = ">=3.11"
        optional-dependencies.test = ["pytest"]
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
        [tool.uv]
        no-index = true
        environments = ["sys_platform != 'win32'"]
        """,
    )
    repo.write("src/shop/__init__.py", "PRICE = 1\n")
    repo.write("tests/test_shop.py", "import shop\ndef test_price():\n    assert shop.PRICE == 1\n")
    succeed(repo, "uv", "lock")
    run_with_guesses(repo, "echo 'PRICE = 20' > src/shop/__init__.py")


@pytest.mark.parametrize("locked", [True, False], ids=["locked", "no lock file"])
def test_the_guess_works_for_a_real_npm_project(repo, tools, locked):
    if not (tools / "npm").exists():
        missing("npm")
    repo.env |= {"npm_config_offline": "true", "npm_config_audit": "false", "npm_config_update_notifier": "false"}
    repo.write("price/package.json", '{"name": "price", "version": "1.0.0"}')
    repo.write("price/index.js", "module.exports = 1\n")
    repo.write("check.js", "require('assert').equal(require('price'), 1)\n")
    repo.write("package.json", '{"scripts": {"test": "node check.js"}, "dependencies": {"price": "file:price"}}')
    repo.write(".gitignore", "node_modules/\n")
    # Node would find this copy from a worktree too, and it is a link to the main checkout's code.
    succeed(repo, "npm", "install", f"--package-lock={str(locked).lower()}")
    run_with_guesses(repo, "echo 'module.exports = 2' > price/index.js")
