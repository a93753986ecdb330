"""The demo's project: a few lines that work out a restaurant bill, and three things to add to them."""

import json
import shlex
import sys
import tempfile
from pathlib import Path

from ccloop.config import DEFAULT_TODO, SETTINGS_FILE
from ccloop.system.files import read_text, write_atomically
from ccloop.system.git import Git
from ccloop.system.project import Project, require_project

_FILES = {
    ".gitignore": "__pycache__/\n",
    "bill.py": '''\
"""A restaurant bill. Money is in whole cents."""


def total(prices):
    return sum(prices)
''',
    "test_bill.py": """\
import unittest

import bill


class BillTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(bill.total([1250, 400]), 1650)
""",
    DEFAULT_TODO: """\
# Bill

- [ ] T1 Add a tip to the bill
  `with_tip(cents, percent)` in bill.py, rounded to a whole cent, with a test.
- [ ] T2 Split the bill between people
  `split(cents, people)` in bill.py gives a list of shares that add up to the bill, with a test.
- [ ] T3 Show cents as dollars
  `dollars(123456)` in bill.py gives `$1,234.56`, with a test.
""",
}
# The user may have no identity, or hooks and a signing key that a throw-away project should not call on.
_GIT_SETTINGS = {
    "user.name": "ccloop demo",
    "user.email": "demo@example.com",
    "commit.gpgSign": "false",
    "core.hooksPath": "/dev/null",
}


async def create_sample(real: bool, pause: float) -> Project:
    """In a new temporary folder. The scripted agents wait `pause` seconds at each step."""
    root = Path(tempfile.mkdtemp(prefix="ccloop-demo-"))
    for name, text in {**_FILES, SETTINGS_FILE: _settings(real, pause)}.items():
        write_atomically(root / name, text)
    git = Git(root)
    await git("init", "-q", "-b", "main")
    for key, value in _GIT_SETTINGS.items():
        await git("config", key, value)
    await git("add", "-Af")
    await git("commit", "-q", "-m", "Add up a bill")
    return require_project(root)


def _settings(real: bool, pause: float) -> str:
    verify = f"verify = {_toml(shlex.join([sys.executable, '-m', 'unittest']))}\n"
    if real:
        return f'{verify}worker = "claude"\nreviewer = "claude"\n'
    script = str(Path(__file__).with_name("scripted.py"))
    roles = ("worker", "reviewer")
    names = "".join(f'{role} = "scripted-{role}"\n' for role in roles)
    tables = "".join(
        f"\n[agents.scripted-{role}]\ncommand = {_toml([sys.executable, '-I', script, role, str(pause)])}\n"
        for role in roles
    )
    return verify + names + tables


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


async def show_result(project: Project) -> str:
    log = await Git(project.root)("log", "--no-show-signature", "--format=  %h %s")
    boxes = [f"  {line}" for line in read_text(project.root / DEFAULT_TODO).splitlines() if line.startswith("- [")]
    return "\n".join(["Commits:", log, "", f"{DEFAULT_TODO}:", *boxes])
