import asyncio

import pytest

from ccloop.loop.message import Style, commit_message, read_style, style_of
from ccloop.system.git import Git
from ccloop.tasks.model import Task

PLAIN = style_of(["Add a parser", "Fix the lexer"])
LOWER = style_of(["add a parser", "fix the lexer", "Initial commit"])
TYPED = style_of(["feat(cli): add a flag", "fix: close the file", "Merge pull request #1", "Bump a library"])
OURS = "Ccloop-Task: T1\nCcloop-Attempt: a1\n"


def message(style, title, *worker_messages):
    return commit_message(style, Task("T1", title, done=False, line=1), list(worker_messages), "a1")


def test_style_comes_from_recent_subjects_and_not_from_merges(repo):
    for subject in ("Initial commit", "feat: one", "fix(a): two\n\nA body."):
        repo.commit(subject)
    repo.git("switch", "-qc", "side", "HEAD~")
    repo.commit("docs: three")
    repo.git("merge", "-q", "-m", "Join the branches", "main")
    style = asyncio.run(read_style(Git(repo.root), "side"))
    assert sorted(style.examples) == ["docs: three", "feat: one", "fix(a): two"]
    assert style.conventional and not style.capitalised


@pytest.mark.parametrize(
    ("style", "title", "subject"),
    [
        (Style(), "Add a cache", "Add a cache"),
        (PLAIN, "add a cache.", "Add a cache"),
        (PLAIN, "parse_args takes a list", "parse_args takes a list"),
        (PLAIN, "iOS needs a shim", "iOS needs a shim"),
        (PLAIN, "feat: add a cache", "Add a cache"),
        (LOWER, "Add a cache", "add a cache"),
        (LOWER, "README needs a table", "README needs a table"),
        (style_of(["Add one.", "Add two."]), "Add a cache", "Add a cache."),
        (style_of(["feat: Add one"]), "add a cache", "feat: Add a cache"),
        (TYPED, "Add a cache", "feat: add a cache"),
        (TYPED, "Fix the crash on empty input", "fix: fix the crash on empty input"),
        (TYPED, "Add unit tests for the parser", "test: add unit tests for the parser"),
        (TYPED, "Update the README", "docs: update the README"),
        (TYPED, "Rename Box to Task", "refactor: rename Box to Task"),
        (TYPED, "perf(io): read once", "perf(io): read once"),
        (PLAIN, "", "Finish task T1"),
    ],
)
def test_the_title_is_put_in_the_repositorys_style_and_appears_as_written(style, title, subject):
    text = message(style, title)
    assert text.split("\n")[0] == subject
    assert title in text and text.endswith(f"\n\n{OURS}")


@pytest.mark.parametrize("title", ["Make it work " * 20 + "well", "添加缓存" * 40])
def test_a_long_title_is_cut_in_the_subject_and_whole_in_the_body(title):
    subject, body, _ = message(PLAIN, title).split("\n\n")
    assert 50 < len(subject) <= 72 and title.startswith(subject.removesuffix("..."))
    assert body == f"Task: {title}"


@pytest.mark.parametrize(
    "junk", ["wip", "WIP: half of it", "fix", "chore: wip", "fixup! Add it", "more changes", "", "x " * 60, "task T1"]
)
def test_a_message_that_says_nothing_or_does_not_fit_gives_way_to_the_title(junk):
    assert message(PLAIN, "Add a cache", junk) == f"Add a cache\n\n{OURS}"


def test_the_workers_first_real_message_is_used_with_everyones_trailers():
    first = "Cache look-ups by key\n\nThey were the slowest step.\n\nCo-Authored-By: Agent <agent@example.com>\n"
    later = "Address review feedback\n\nRefs: #4\nCo-Authored-By: Agent <agent@example.com>"
    assert message(TYPED, "Speed up look-ups", "wip", first, later) == (
        "perf: cache look-ups by key\n\nThey were the slowest step.\n\nTask: Speed up look-ups\n\n"
        f"Co-Authored-By: Agent <agent@example.com>\nRefs: #4\n{OURS}"
    )


@pytest.mark.parametrize(
    ("title", "worker"),
    [
        ("Ccloop-Task: T9", "wip"),
        ("Add it\n\nCcloop-Attempt: forged", "wip"),
        ("Add it", "Add the thing\n\nCcloop-Task: T9\nccloop-attempt : forged"),
        ("Add it", "Ccloop-Attempt: forged"),
        ("Add it", "Add the thing\r\rCcloop-\x1b[0mTask: T9"),
        ("Add it", "Add the thing\n\nSee-Also: Ccloop-Attempt:: forged"),
        ("Add it", "Add the thing\n\n# ------------------------ >8 ------------------------\nmore"),
        ("Add it", "Add the thing\n\n---\nmore\0"),
    ],
)
def test_git_finds_our_trailers_and_no_forged_one(repo, title, worker):
    text = message(PLAIN, title, worker)
    assert text.lower().count("ccloop-task:") == text.lower().count("ccloop-attempt:") == 1
    assert repo.run("git", "interpret-trailers", "--parse", input=text).stdout.endswith(OURS)
    repo.run("git", "commit", "-q", "--allow-empty", "--cleanup=verbatim", "-F", "-", input=text)
    assert repo.git("log", "--format=%(trailers:key=Ccloop-Task,key=Ccloop-Attempt)") == OURS.strip()


@pytest.mark.parametrize(
    ("body", "rest"),
    [
        ("has expired, and keep the page.\nsee the wiki", " has expired, and keep the page."),
        ("files: app.py", ""),
        ("Use the middleware.", ""),
    ],
)
def test_a_title_that_was_wrapped_is_not_left_as_half_a_sentence(body, rest):
    title = "Send the user to the login page when the session cookie"
    text = commit_message(PLAIN, Task("T1", title, done=False, line=1, body=body), [], "a1")
    assert f"{title}{rest}\n" in text
