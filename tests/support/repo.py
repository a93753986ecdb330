"""A throw-away project with its own HOME, driven through the installed `ccloop` command."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil

CCLOOP = str(Path(sys.executable).with_name("ccloop"))
APPROVE = """echo '{"verdict": "approve", "findings": []}'"""
REVISE = """echo '{"verdict": "revise", "findings": [{"severity": "blocker", "text": "not good enough"}]}'"""
SIGNAL = "touch logs/.claude_done"
WRITE_AND_SIGNAL = f'echo "$CCLOOP_CYCLE" > "$CCLOOP_TASK_ID.txt"; {SIGNAL}'

# The only programs on a test's PATH besides the standard ones. An agent CLI that the machine has is never among them.
_STANDARD_FOLDERS = ("/usr/bin", "/bin", "/usr/sbin", "/sbin")
_BORROWED = ("git", "tmux", "node", "npm", "bwrap", "socat")
_AGENTS = ("claude", "codex", "gemini", "openspec")


def wait_for(condition, what="", timeout=60):
    """The first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.02)
    return value


def tools_folder(folder):
    """Fill `folder` with links to the machine's standard programs, leaving out agent CLIs."""
    folder.mkdir(parents=True)
    programs = {path.name: path for each in reversed(_STANDARD_FOLDERS) for path in Path(each).glob("*")}
    programs |= {name: Path(found) for name in _BORROWED if (found := shutil.which(name))}
    for name, path in programs.items():
        if name not in _AGENTS:
            (folder / name).symlink_to(path)
    return folder


class Repo:
    """`root` is the git repository; `outside` is a scratch folder that scripted agents know as $OUT."""

    def __init__(self, folder, tools):
        self.root, self.home, self.outside, self.bin = (folder / name for name in ("repo", "home", "out", "bin"))
        for path in (self.root, self.home, self.outside, self.bin):
            path.mkdir(parents=True)
        self._sockets = Path(tempfile.mkdtemp(prefix="cc", dir="/tmp"))
        self._children = []
        self.env = {
            "PATH": f"{self.bin}:{Path(sys.executable).parent}:{tools}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "TERM": "xterm-256color",
            "TMUX_TMPDIR": str(self._sockets),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": "file",
            "OUT": str(self.outside),
        }
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
        )
        self.git("init", "-q")

    def run(self, *argv, cwd=None, timeout=120, **options):
        options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
        return subprocess.run(
            argv, cwd=cwd or self.root, env=self.env, capture_output=True, text=True, timeout=timeout, **options
        )

    def git(self, *args):
        result = self.run("git", *args)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def ccloop(self, *args, expect=0, **options):
        result = self.run(CCLOOP, *args, **options)
        shown = f"ccloop {' '.join(args)} -> {result.returncode}\n{result.stdout}\n{result.stderr}"
        assert "Traceback" not in result.stderr, shown
        assert expect is None or result.returncode == expect, shown
        return result

    def spawn(self, *args, program=(CCLOOP,)):
        """ccloop in the background, with its output appended to `self.log`."""
        with (self.outside / "ccloop.log").open("ab") as log:
            child = subprocess.Popen(
                [*program, *args], cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._children.append(child)
        return child

    @property
    def log(self):
        return (self.outside / "ccloop.log").read_text()

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, message="Add files"):
        self.git("add", "-A")
        # From git 2.47 on, maintenance outlives the commit, with the test's HOME and a lock in .git.
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)

    def project(self, todo, worker=WRITE_AND_SIGNAL, reviewer=APPROVE, tables="", **settings):
        """Commit a todo and settings; a setting that is None is left out.

        `worker` and `reviewer` are shell scripts. To name an agent instead: `worker=None, worker_name="claude"`.
        """
        settings.setdefault("verify", "true")
        for role, script in (("worker", worker), ("reviewer", reviewer)):
            if script is not None:
                settings[role] = f"scripted-{role}"
                tables += f"\n[agents.scripted-{role}]\ncommand = {json.dumps(['sh', '-c', textwrap.dedent(script)])}\n"
        lines = [
            f"{key.removesuffix('_name')} = {json.dumps(value)}\n"
            for key, value in settings.items()
            if value is not None
        ]
        self.write("ccloop.toml", "".join(lines) + tables)
        self.write("docs/todo.md", todo)
        self.commit("Start the project")

    def status(self):
        return json.loads(self.ccloop("status", "--json").stdout)

    def tasks(self):
        return {task["id"]: task for task in self.status()["tasks"]}

    def events(self, kind=None):
        """The events of every run, as dictionaries."""
        journals = sorted(self.root.glob("logs/runs/*/events.jsonl"))
        lines = [line for journal in journals for line in journal.read_text().splitlines() if line.endswith("}")]
        return [event for event in map(json.loads, lines) if kind in (None, event["event"])]

    def landed(self, branch="main"):
        """The ids of the landed tasks, oldest first."""
        return self.git("log", "--reverse", "--format=%(trailers:key=Ccloop-Task,valueonly)", branch).split()

    def processes(self):
        """Every live process that this test started: they alone have its HOME."""
        found = []
        # Not process_iter, whose cached objects go stale when a process id comes round again.
        for pid in psutil.pids():
            try:
                process = psutil.Process(pid)
                if process.environ().get("HOME") == str(self.home) and process.pid != os.getpid():
                    found.append(process)
            except (psutil.Error, OSError):
                continue
        return found

    def close(self):
        while processes := self.processes():
            for process in processes:
                try:
                    process.kill()
                except psutil.Error:
                    continue
        for child in self._children:
            child.wait()
        shutil.rmtree(self._sockets, ignore_errors=True)
