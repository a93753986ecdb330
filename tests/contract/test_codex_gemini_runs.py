"""Whole runs with the real codex and gemini, as workers and as reviewers."""

import json
import threading
import time
from contextlib import ExitStack

import pytest

from tests.support import anthropic, gemini, openai
from tests.support.anthropic import error, say
from tests.support.loopback import TOKENS_PER_REPLY
from tests.support.repo import APPROVE, REVISE, SIGNAL, wait_for
from tests.support.vendors import both_vendors, vendor, with_codex

__all__ = ["vendor"]

TODO = "- [ ] T1 Write the tide table\n"
APPROVAL = {"verdict": "approve", "findings": []}
OBJECTION = {
    "verdict": "revise",
    "findings": [{"severity": "blocker", "file": "tide.py", "line": 1, "text": "The ebb is missing."}],
}
TOKEN = "ghp_" + "x7Kq2Vb9Lm4Zr8Tn1Wc6Yd3Hf5Js0PaE2uGi"


def verdict(value):
    return say(json.dumps(value))


def work(vendor, text):
    """The replies of one turn that ends with the signal."""
    if vendor.name == "codex":
        return [openai.bash(f"echo {text} > tide.py && {SIGNAL}"), say("Done")]
    return [gemini.write("tide.py", f"{text}\n"), gemini.write("logs/.claude_done", "done"), say("Done")]


def reviews(repo):
    return [(event["agent"], event["verdict"]) for event in repo.events("reviewed")]


def tokens(repo, agent):
    return sum(event["usage"].get("tokens", 0) for event in repo.events("spent") if event["agent"] == agent)


@with_codex
def test_claude_works_and_codex_reviews_with_a_fix_cycle(vendor, repo):
    turns = [anthropic.write(repo.root / ".worktrees/ccloop-1/tide.py", "flood\n"), anthropic.bash(SIGNAL), say("Done")]
    turns += [anthropic.call("Read", file_path=str(repo.root / ".worktrees/ccloop-1/work/review.md"))]
    turns += [anthropic.write(repo.root / ".worktrees/ccloop-1/ebb.py", "ebb\n"), anthropic.bash(SIGNAL), say("Done")]
    vendor.play(verdict(OBJECTION), verdict(APPROVAL))
    with anthropic.AnthropicServer(turns) as claude:
        anthropic.use_claude(repo, claude)
        repo.project(TODO, worker=None, reviewer=None)
        repo.ccloop("start", "--foreground")

    assert repo.landed() == ["T1"]
    assert (repo.read("tide.py"), repo.read("ebb.py")) == ("flood\n", "ebb\n")
    assert reviews(repo) == [("codex", "revise"), ("codex", "approve")]
    assert "The ebb is missing." in claude.requests[-1].text
    first, second = vendor.server.requests
    assert first.read_only
    assert "Write the tide table" in first.text
    assert "+flood" in first.text
    assert "The ebb is missing." in second.text
    assert (first.effort, second.effort) == ("low", "high")
    assert tokens(repo, "codex") == 2 * TOKENS_PER_REPLY


@both_vendors
def test_a_worker_with_a_task_edit_and_a_fix_cycle(vendor, repo):
    edited = threading.Event()
    first, *rest = work(vendor, "flood")
    replies = [first.after(edited), *rest, *work(vendor, "metres"), *work(vendor, "mended")]
    vendor.play(*replies)
    reviewer = f'cat > "$OUT/review-$CCLOOP_CYCLE"; if [ "$CCLOOP_CYCLE" = 1 ]; then {REVISE}; else {APPROVE}; fi'
    repo.project(TODO, worker=None, worker_name=vendor.name, reviewer=reviewer)
    run = repo.spawn("start", "--foreground")

    wait_for(lambda: vendor.server.requests)
    repo.write("work/task.md", repo.read("work/task.md").replace("tide table", "tide table in @metres"))
    wait_for(lambda: any("edited" in event["text"] for event in repo.events("notice")))
    edited.set()

    assert run.wait(120) == 0, repo.log
    assert (repo.landed(), repo.read("tide.py")) == (["T1"], "mended\n")
    assert repo.git("show", "--name-only", "--format=").split() == ["docs/todo.md", "tide.py"]
    assert "+metres" in (repo.outside / "review-1").read_text()
    on_edit, on_fix = (vendor.server.requests[turn * len(replies) // 3].news for turn in (1, 2))
    assert "edited work/task.md" in on_edit
    assert "work/review.md" in on_fix
    if vendor.name == "gemini":
        assert "in @metres" in on_edit
        assert "not good enough" in on_fix
    assert vendor.last.turn == len(replies) - 1
    assert tokens(repo, vendor.name) == len(replies) * TOKENS_PER_REPLY


@both_vendors
def test_a_workers_question_parks_the_task(vendor, repo):
    vendor.play(vendor.api.write("work/blocked.md", "Which sea?\n"), *work(vendor, "flood"))
    repo.project(TODO, worker=None, worker_name=vendor.name)
    repo.ccloop("start", "--foreground", expect=3)
    assert "Which sea?" in repo.tasks()["T1"]["reason"]


@with_codex
def test_a_worker_waits_out_its_limit_and_spends_no_cycle(vendor, repo):
    replies = iter(work(vendor, "flood"))
    # A limit that is over by the time the manager looks needs no wait, so it lasts until one has begun.
    vendor.server.script = lambda _: next(replies) if repo.events("waiting") else openai.usage_limit(time.time() + 3)
    repo.project(TODO, worker=None, worker_name="codex", review_cycles=1)
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1"]
    assert any("usage limit" in event["reason"] for event in repo.events("waiting"))


@both_vendors
def test_a_reviewer_gets_the_diff_as_it_is_but_for_a_token(vendor, repo):
    lines = ["@property", "def level(self): ...", "@app.py", '@app.route("/")', "@docs/todo.md", "x = a @b"]
    repo.write("app.py", "never inlined\n")
    repo.write("legacy.cfg", f"token = {TOKEN}\n")
    (repo.outside / "tide.py").write_text("\n".join(lines) + "\n")
    worker = f'cp "$OUT/tide.py" .; echo "port = 1" >> legacy.cfg; {SIGNAL}'
    repo.project(TODO, worker=worker, reviewer=None, reviewer_name=vendor.name)
    vendor.play(verdict(APPROVAL))

    repo.ccloop("start", "--foreground")

    assert reviews(repo) == [(vendor.name, "approve")]
    assert "".join(f"\n+{line}" for line in lines) in vendor.last.text
    assert "token = [REDACTED]\n+port = 1" in vendor.last.text
    assert "never inlined" not in vendor.last.text

    # In a run, an added token fails the checks before any review. By hand, the reviewer is still asked.
    repo.write("added.py", f"TOKEN = '{TOKEN}'\n")
    vendor.play(verdict(APPROVAL))
    repo.ccloop("review", expect=3)
    assert "+TOKEN = '[REDACTED]'" in vendor.last.text
    assert not [each for each in vendor.server.requests + vendor.server.asides if TOKEN in json.dumps(each.body)]


@pytest.mark.parametrize(
    ("trouble", "said"),
    [("missing", "codex"), ("logged out", "not logged in"), ("refused", "401"), ("over its limit", "usage limit")],
)
def test_gemini_stands_in_for_codex(repo, trouble, said):
    refusal = error(401) if trouble == "refused" else openai.usage_limit(time.time() + 7200)
    with ExitStack() as stack:
        codex = stack.enter_context(openai.OpenAIServer(lambda request: refusal))
        if trouble != "missing":
            openai.use_codex(repo, codex, logged_in=trouble != "logged out")
        gemini.use_gemini(repo, stack.enter_context(gemini.GeminiServer([verdict(APPROVAL)])))
        repo.project(TODO, reviewer=None, reviewer_name="codex", fallback=["gemini"])
        output = repo.ccloop("start", "--foreground").stdout

    assert repo.landed() == ["T1"]
    failed, approved = repo.events("reviewed")
    assert (failed["agent"], failed["verdict"]) == ("codex", "failed")
    assert said in failed["error"]
    assert (approved["agent"], approved["stands_in_for"]) == ("gemini", "codex")
    assert len(codex.requests) <= 1
    assert "gemini" in output


@both_vendors
def test_max_tokens_stops_the_run(vendor, repo):
    vendor.play(*work(vendor, "flood"), *work(vendor, "ebb"))
    repo.project(
        TODO + "- [ ] T2 Add the ebb\n",
        worker=None,
        worker_name=vendor.name,
        reviewer=None,
        reviewer_name="none",
        max_tokens=TOKENS_PER_REPLY + 1,
    )
    repo.ccloop("start", "--foreground", expect=3)
    status = repo.status()
    assert status["state"] == "stopped"
    assert "max_tokens" in json.dumps(repo.events("run_ended"))
    assert len(vendor.server.requests) <= len(work(vendor, "flood"))
    assert "T2" not in repo.landed()
