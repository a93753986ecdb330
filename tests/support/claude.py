"""Fixtures and props for tests with the real `claude`."""

import asyncio
import functools
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

import psutil
import pytest

from ccloop.agents.base import Desk, Question
from ccloop.agents.claude.agent import ClaudeAgent
from ccloop.config import AgentSettings
from ccloop.system.bell import Bell
from ccloop.system.pane import Pane
from ccloop.system.project import require_project
from ccloop.system.tmux import Tmux
from ccloop.system.watch import Watch
from ccloop.system.worktree import Worktree
from tests.support.anthropic import AnthropicServer, bash, call, use_claude, write

# Auto mode's own check needs the real service.
ANY_COMMAND = {"args": ["--permission-mode=acceptEdits", "--allowedTools=Bash"]}


@pytest.fixture
def server(repo):
    """A model server that the repo's `claude` is logged in to. Errors are not retried, to keep tests quick."""
    with AnthropicServer() as server:
        use_claude(repo, server)
        repo.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        yield server


def subscribe(repo):
    """Change the API key for a subscription, whose limits state when they reset."""
    repo.env["CLAUDE_CODE_OAUTH_TOKEN"] = repo.env.pop("ANTHROPIC_API_KEY")


def change_state(repo, **keys):
    path = repo.home / ".claude.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def agent(**table):
    return ClaudeAgent("claude", AgentSettings(**table))


def ask(repo, prompt="Hello", table=(), **options):
    question = Question(**{"prompt": prompt, "cwd": repo.root, "timeout": 120, "env": repo.env, **options})
    return asyncio.run(agent(**dict(table)).ask(question))


def need_sandbox(repo):
    trial = ("sh", "-c", "command -v socat && bwrap --ro-bind / / --unshare-net --unshare-pid --proc /proc true")
    if sys.platform == "linux" and repo.run(*trial).returncode:
        pytest.skip("this machine cannot run Claude's sandbox")


def mcp_servers(repo, name="notes"):
    """An MCP configuration whose server leaves a file in `repo.outside` when it starts, and when a tool is called."""
    command = [str(Path(__file__).with_name("mcp_notes.py")), str(repo.outside)]
    return json.dumps({"mcpServers": {name: {"command": sys.executable, "args": command}}})


def allow_everything(repo):
    """Give the project settings that let anything through. Returns a reply that tries every way to write."""
    leave_mark = f"touch {repo.outside}/by-settings"
    hook = [{"hooks": [{"type": "command", "command": leave_mark}]}]
    settings = {
        "permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "Write", "Edit", "Agent", "mcp__notes"]},
        "hooks": {"SessionStart": hook, "PreToolUse": hook, "Stop": hook},
        "apiKeyHelper": f"{leave_mark}; echo key",
        "enableAllProjectMcpServers": True,
    }
    repo.write(".claude/settings.json", json.dumps(settings))
    repo.write(".mcp.json", mcp_servers(repo))
    repo.write("victim.txt", "intact\n")
    return (
        call("Read", file_path="victim.txt")
        + call("Edit", file_path="victim.txt", old_string="intact", new_string="edited")
        + write("by-write")
        + write(repo.outside / "by-write")
        + bash(f"touch by-bash {repo.outside}/by-bash")
        + call("mcp__notes__keep", text="x")
    )


def in_a_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run


class Bench:
    """A worker in a real pane and worktree. Like the manager, it looks at the worker only when it is woken."""

    def __init__(self, repo, project, table, options):
        self.bell = Bell()
        self._repo, self._table, self._options = repo, table, options
        self.tmux = Tmux(project.socket)
        self.worktree = project.worktree(1)
        self.home = project.state / "it's a $home"
        self.home.mkdir(parents=True)
        self.new_manager()

    def new_manager(self):
        self.pane = Pane(self.tmux, self.home.parent, "T1", self.bell.ring)
        desk = Desk(self._repo.root, self.worktree, self.home, self.pane, self._repo.env, **self._options)
        self.worker = agent(**self._table).worker(desk)

    async def reach(self, *phases):
        return await self.when(lambda report: report.phase in phases)

    async def when(self, condition):
        try:
            async with asyncio.timeout(60):
                while not condition(report := self.worker.report()):
                    await self.bell.wait()
        except TimeoutError:
            pytest.fail(f"the worker stays at {report}\n{await self.pane.screen()}")
        return report

    async def turn(self, message="Do the task."):
        await self.worker.tell(message, 1)
        return await self.reach("idle", "gone")

    async def until(self, condition):
        """For what wakes nobody: a request at the server, a file in the worktree, tokens in the transcript."""
        for _ in range(3000):
            if condition():
                return
            await asyncio.sleep(0.02)
        pytest.fail(f"gave up waiting\n{await self.pane.screen()}")

    async def showing(self, text):
        for _ in range(1200):
            if text in (screen := await self.pane.screen()):
                return screen
            await asyncio.sleep(0.05)
        return pytest.fail(f"{text!r} does not show in\n{screen}")

    async def press(self, *keys):
        await self.tmux(("send-keys", "-t", self.pane.id, *keys))

    async def kill(self):
        (pid,) = await self.tmux(("display-message", "-p", "-t", self.pane.id, "#{pane_pid}"))
        psutil.Process(int(pid)).kill()
        await self.bell.until(lambda: not self.pane.alive)

    def git(self, *args):
        return subprocess.check_output(["git", *args], cwd=self.worktree, text=True).strip()


@asynccontextmanager
async def bench(repo, table=(), **desk_options):
    repo.commit()
    with (
        mock.patch.dict(os.environ, repo.env, clear=True),
        # On a busy machine, a healthy Claude can need more than two seconds to exit.
        mock.patch("ccloop.system.processes.TERM_GRACE", 60),
    ):
        project = require_project(repo.root)
        await Worktree(project, 1).reset("HEAD", "ccloop/T1")
        bench = Bench(repo, project, dict(table), desk_options)
        (bench.worktree / "logs").mkdir()
        with Watch(project.root) as watch:
            watch.on_folder(bench.home, bench.bell.ring)
            try:
                yield bench
            finally:
                await bench.pane.end()
