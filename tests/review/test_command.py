"""`ccloop review`"""

import json

import pytest

from tests.review.tokens import GITHUB
from tests.support.repo import APPROVE, REVISE

KEEP = 'cat > "$OUT/prompt"; ls -A > "$OUT/files"; '


def prompt(repo):
    return (repo.outside / "prompt").read_text()


def test_uncommitted_work_is_reviewed_and_left_as_it_was(repo):
    for name in ("edited", "staged", "deleted"):
        repo.write(f"{name}.txt", f"old {name}\n")
    repo.write(".gitignore", "ignored.txt\n")
    repo.project("", reviewer=KEEP + APPROVE, copy=["local.cfg", "staged.cfg", "ignored.txt", "absent"])
    for name in ("edited.txt", "staged.txt", "sub/untracked.txt", "ignored.txt", "local.cfg", "staged.cfg", ".env"):
        repo.write(name, f"new {name[:-3]}\n" if name.endswith("txt") and name != "ignored.txt" else "private\n")
    repo.git("add", "staged.txt", "staged.cfg")
    repo.git("init", "-q", "nested")
    (repo.root / "deleted.txt").unlink()
    (repo.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgSign = true\n")

    def state():
        status = repo.git("--no-optional-locks", "status", "--porcelain")
        return status, repo.git("worktree", "list"), repo.git("for-each-ref"), (repo.root / ".git/index").read_bytes()

    before = state()
    result = repo.ccloop("review", cwd=repo.root / "sub")
    assert result.stdout == "Approved.\n"
    assert "scripted-reviewer, quick review" in result.stderr
    assert all(line in prompt(repo) for line in ("+new edited", "+new staged", "+new sub/untracked", "-old deleted"))
    assert "+private" not in prompt(repo)
    assert not {"local.cfg", "staged.cfg", "ignored.txt", ".env"} & set((repo.outside / "files").read_text().split())
    assert state() == before


def test_a_range_is_what_the_branch_added(repo):
    repo.project("", reviewer=KEEP + APPROVE)
    repo.git("switch", "-qc", "topic")
    for name in ("one", "two"):
        repo.write(name, f"{name}\n")
        repo.commit(f"Add {name}")
    repo.git("switch", "-q", "main")
    repo.write("three", "three\n")
    repo.commit("Add three")
    for revisions, expected in (("main..topic", "one two"), ("...topic", "one two"), ("topic", "two")):
        repo.ccloop("review", revisions)
        for form in ("+{}\n", "Add {}"):
            assert [name for name in ("one", "two", "three") if form.format(name) in prompt(repo)] == expected.split()
    assert "deep review (asked for" in repo.ccloop("review", "main~1", "--deep", "--goal", "Lay the ground").stderr
    assert "Lay the ground" in prompt(repo)


def test_before_the_first_commit(repo):
    repo.write("ccloop.toml", f'reviewer = "r"\n[agents.r]\ncommand = {json.dumps(["sh", "-c", KEEP + APPROVE])}\n')
    repo.ccloop("review")
    assert '+reviewer = "r"' in prompt(repo)


@pytest.mark.parametrize(
    ("script", "status", "verdict"), [(APPROVE, 0, "approve"), (REVISE, 3, "revise"), ("echo Hello", 1, None)]
)
def test_exit_status_and_json(repo, script, status, verdict):
    repo.project("", reviewer=script)
    repo.write("a.txt", "a\n")
    answer = json.loads(repo.ccloop("review", "--json", expect=status).stdout)
    assert (answer["verdict"], answer["approved"], bool(answer["failures"])) == (verdict, status == 0, status == 1)
    assert [finding["text"] for finding in answer["findings"]] == (["not good enough"] if status == 3 else [])
    assert answer["reviews"][0]["depth"] == "quick"


def test_a_secret_is_a_blocker_whatever_the_reviewer_says(repo):
    repo.project("", reviewer=KEEP + APPROVE)
    repo.write("a.py", f"TOKEN = '{GITHUB}'\n")
    result = repo.ccloop("review", expect=3)
    assert "`a.py:1`" in result.stdout
    assert GITHUB not in result.stdout + result.stderr + prompt(repo)


@pytest.mark.parametrize("command", [["./judge"], ["sh", "-e", "judge"], ["env", "sh", "judge"]])
def test_a_change_cannot_rewrite_its_own_reviewer(repo, command):
    repo.write("judge", f"#!/bin/sh\n{REVISE}\n").chmod(0o755)
    repo.project("", reviewer=None, reviewer_name="judge", tables=f"[agents.judge]\ncommand = {json.dumps(command)}\n")
    repo.git("switch", "-qc", "topic")
    repo.write("judge", f"#!/bin/sh\n{APPROVE}\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    assert "not good enough" in repo.ccloop("review", "topic", expect=3).stdout


def test_nothing_to_review_calls_nobody(repo):
    repo.project("", reviewer=KEEP + REVISE)
    assert "Nothing to review" in repo.ccloop("review").stdout
    assert not (repo.outside / "prompt").exists()


def test_mistakes_get_one_clear_message(repo):
    repo.project("", reviewer=None, reviewer_name="none")
    assert "'nope' is not a commit" in repo.ccloop("review", "nope..HEAD", expect=1).stderr
    assert "is not a commit" in repo.ccloop("review", "--", "--output=x", expect=1).stderr
    assert 'reviewer = "none"' in repo.ccloop("review", "HEAD", expect=1).stderr
    assert "not in a git repository" in repo.ccloop("review", cwd=repo.outside, expect=1).stderr
