import asyncio

import pytest

from ccloop.planning.patches import extract_diff, judge
from ccloop.system.text import fenced

EDIT = "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"


def new_file(path, prefix="b/"):
    return f"--- /dev/null\n+++ {prefix}{path}\n@@ -0,0 +1 @@\n+new\n"


@pytest.fixture
def judged(repo):
    repo.write("a.txt", "one\ntwo\nthree\n")
    (repo.root / "link").symlink_to(repo.outside)
    repo.commit()

    def run(answer):
        patch = asyncio.run(judge(extract_diff(answer), repo.root))
        assert repo.git("status", "--porcelain") == ""
        assert not list(repo.outside.iterdir())
        return patch

    return run


@pytest.mark.parametrize(
    "answer",
    [
        EDIT + new_file("b.txt"),
        f"Here you are:\n\n```diff\n{EDIT}```\n\nand\n\n```diff\n{new_file('b.txt')}```\n- Hope it helps!",
        EDIT.replace("-1,3 +1,3", "-1,9 +1,1") + "\n" + new_file("b.txt"),
        f"diff --git a/a.txt b/a.txt\n{EDIT}{new_file('b.txt')}\nThat is all.",
    ],
    ids=["bare", "in blocks", "miscounted", "prose after"],
)
def test_a_good_patch_applies_from_inside_the_advice(repo, judged, answer):
    patch = judged(answer)
    assert not (patch.unsafe or patch.misfit)
    (advice := repo.outside / "review.md").write_text(
        f"# A patch\n\n1. Read it.\n\n{fenced(patch.diff, 'diff')}\n\n- More"
    )
    repo.git("apply", str(advice))
    assert (repo.read("a.txt"), repo.read("b.txt")) == ("one\n2\nthree\n", "new\n")


def test_lines_past_a_hunks_count_are_not_lost(judged):
    assert "@@ -0,0 +1,3 @@" in judged(new_file("b.md") + "+```\n+more\n").diff


@pytest.mark.parametrize(
    ("diff", "why"),
    [
        (new_file("../x"), "outside the worktree"),
        (new_file("../x", prefix=""), "outside the worktree"),
        (new_file("/tmp/x", prefix=""), "outside the worktree"),
        (new_file(".git/hooks/pre-commit"), "inside .git"),
        (new_file("sub/.GIT/config"), "inside .git"),
        (new_file('"b/\\056git/config"', prefix=""), "inside .git"),
        (new_file("git~1/config"), "invalid path"),
        (new_file("link/x"), "symbolic link"),
        (f"diff --git a/l b/l\nnew file mode 120000\n{new_file('l')}", "symbolic link"),
        ("diff --git a/a.txt b/b.txt\nrename from a.txt\nrename to ../b.txt\n", "outside the worktree"),
        (new_file("logs/.claude_done"), "ccloop's own"),
    ],
)
def test_a_patch_that_reaches_too_far_is_unsafe(judged, diff, why):
    assert why in judged(EDIT + diff).unsafe


def test_a_patch_for_other_content_is_a_misfit(judged):
    patch = judged(EDIT.replace("-two", "-deux"))
    assert "a.txt" in patch.misfit
    assert not patch.unsafe


def test_prose_is_no_patch():
    with pytest.raises(ValueError, match="no unified diff"):
        extract_diff("I changed a.txt.\n\n---\n\nDone.")
