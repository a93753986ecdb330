"""Props for whole runs with the real `claude`."""

import sys
from pathlib import Path

import psutil

from tests.support.anthropic import answer, bash, call, say, write
from tests.support.repo import wait_for
from tests.support.scripts import crash

APPROVAL = {"verdict": "approve", "findings": []}
READ_TASK = call("Read", file_path="work/task.md")
SIGNAL = bash("touch logs/.claude_done")
DONE = say("Done.")
WORK = (write("tide.txt"), SIGNAL, DONE)


class Model:
    """A server's script: the worker gets `replies` in turn, and the reviewer whatever `review` gives.

    A reply may be a function, which is called for it. `work` and `reviews` are the requests of each.
    """

    def __init__(self, replies=WORK, review=lambda request: answer(request, APPROVAL)):
        self.replies, self.review = list(replies), review
        self.work, self.reviews = [], []

    def __call__(self, request):
        if request.read_only:
            self.reviews.append(request)
            return self.review(request)
        reply = self.replies.pop(0) if self.replies else say("I have nothing more to say.")
        self.work.append(request)
        return reply() if callable(reply) else reply


def start_project(repo, todo="- [ ] T1 Add the tide table\n", **settings):
    """With no agent named, so Claude works and, being the only one installed, reviews."""
    repo.project(todo, worker=None, reviewer=None, **settings)


def start_unhurried(repo):
    program = (sys.executable, "-P", Path(__file__).parents[1] / "contract/unhurried.py")
    return repo.spawn("start", "--foreground", program=program)


def kill_manager(repo, run):
    """Leaves a worker that can be adopted. A worker can be at work before its manager has recorded its pane."""
    wait_for((repo.root / ".git/ccloop/attempts/1/pane.json").exists)
    crash(repo, run)


def in_transcript(repo, text):
    return any(text.encode() in path.read_bytes() for path in repo.home.glob(".claude/projects/*/*.jsonl"))


def tmux(repo, *args):
    result = repo.run("tmux", "-S", repo.status()["tmux_socket"], *args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def worker_pane(repo):
    """The id and the process id of the one pane in which Claude runs."""
    panes = map(str.split, tmux(repo, "list-panes", "-a", "-F", "#{pane_id} #{pane_pid} #{pane_dead}").splitlines())
    (found,) = [(pane, int(pid)) for pane, pid, dead in panes if dead == "0" and _is_claude(int(pid))]
    return found


def _is_claude(pid):
    return psutil.Process(pid).cmdline()[0] == "claude"
