import asyncio
import json
import os
from unittest import mock

import pytest

from ccloop.agents.command import CommandAgent
from ccloop.config import load_settings
from ccloop.journal import Reviewed
from ccloop.review.change import read_change
from ccloop.review.panel import Panel, ReviewRequest
from ccloop.review.secrets import Redactor
from ccloop.system.git import Git


class Bench:
    """Makes real changes in the test's repository, and has shell scripts review them in this process."""

    def __init__(self, repo):
        self.repo = repo
        self.events = []

    def commit(self, files):
        """Text or bytes to write, None to delete, or a function that makes the path."""
        for name, content in files.items():
            path = self.repo.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if callable(content):
                content(path)
            elif content is not None:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.repo.commit()

    def change(self, before, after):
        self.commit(before)
        self.commit(after)
        return self.read()

    def read(self):
        base, head = self.repo.git("rev-parse", "HEAD^", "HEAD").split()
        return asyncio.run(read_change(Git(self.repo.root), base, head))

    def panel(self, settings="", **scripts):
        """Each script keeps its prompts for `prompts`. Unless the settings say otherwise, all must approve."""
        if "reviewer" not in settings:
            settings = f"reviewer = {json.dumps(list(scripts))}\n{settings}"
        for name, script in scripts.items():
            keep = f'PROMPT=$(mktemp "$OUT/{name}.XXXXXX"); cat > "$PROMPT"; echo "$PROMPT" >> "$OUT/{name}-calls"'
            settings += f"\n[agents.{name}]\ncommand = {json.dumps(['sh', '-c', f'{keep}; {script}'])}"
        (self.repo.outside / "ccloop.toml").write_text(settings)
        redactor = Redactor(self.repo.root, [], self.repo.env)
        return Panel(load_settings(self.repo.outside), self.repo.root, redactor, CommandAgent("worker", ["true"]))

    def request(self, change, goal="Greet the user", **more):
        return ReviewRequest("T1", 1, goal, change, self.repo.root, self.repo.env, **more)

    def review(self, panel, change, **more):
        return asyncio.run(panel.review(self.request(change, **more), self.events.append))

    def prompts(self, name):
        calls = self.repo.outside / f"{name}-calls"
        paths = calls.read_text().split() if calls.exists() else []
        return [(self.repo.outside / path).read_text() for path in paths]

    @property
    def reviews(self):
        return [event for event in self.events if isinstance(event, Reviewed)]


@pytest.fixture
def bench(repo):
    with mock.patch.dict(os.environ, repo.env, clear=True):
        yield Bench(repo)
