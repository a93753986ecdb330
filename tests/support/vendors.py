"""Codex or Gemini behind one face, for tests that hold for both."""

import asyncio
from dataclasses import dataclass
from types import ModuleType

import pytest

from ccloop.agents.base import Question
from ccloop.agents.registry import find_agent
from ccloop.config import AgentSettings, Settings
from tests.support import gemini, openai
from tests.support.loopback import ScriptedServer
from tests.support.repo import Repo

both_vendors = pytest.mark.parametrize("vendor", ["codex", "gemini"], indirect=True)
with_codex = pytest.mark.parametrize("vendor", ["codex"], indirect=True)
with_gemini = pytest.mark.parametrize("vendor", ["gemini"], indirect=True)


@dataclass(frozen=True)
class Vendor:
    name: str
    # tests.support.openai or tests.support.gemini, for their replies.
    api: ModuleType
    server: ScriptedServer
    repo: Repo

    def play(self, *replies):
        self.server.script = list(replies)

    @property
    def last(self):
        return self.server.requests[-1]

    def agent(self, **table):
        return find_agent(self.name, Settings(agents={self.name: AgentSettings(**table)}))

    def ask(self, prompt="Hello", table=(), **options):
        question = Question(
            **{"prompt": prompt, "cwd": self.repo.root, "timeout": 120, "env": self.repo.env, **options}
        )
        return asyncio.run(self.agent(**dict(table)).ask(question))

    def log_out(self):
        del self.repo.env["LOOPBACK_OPENAI_KEY" if self.name == "codex" else "GEMINI_API_KEY"]


@pytest.fixture
def vendor(request, repo):
    api, server_type, use = {
        "codex": (openai, openai.OpenAIServer, openai.use_codex),
        "gemini": (gemini, gemini.GeminiServer, gemini.use_gemini),
    }[request.param]
    with server_type() as server:
        use(repo, server)
        yield Vendor(request.param, api, server, repo)
