import re

import pytest

from ccloop.system.project import safe_name
from ccloop.tasks.ids import split_id
from ccloop.tasks.todo import parse_todo


def ids(text):
    return [task.id for task in parse_todo(text.encode()).tasks]


@pytest.mark.parametrize(
    ("start", "label"),
    [("T012", "T012"), ("T1:", "T1"), ("2.1", "2.1"), ("2.1.", "2.1"), ("1.", "1"), ("3)", "3"), ("US-004:", "US-004"),
     ("US-004", "US-004"), ("Task 3:", "3"), ("Task 3 -", "3"), ("**T012**", "T012"), ("**T012:**", "T012"),
     ("**T012**:", "T012"), ("**#6**", "6"), ("**M0** —", "M0"), ("**Step 1:**", "1"), ("[T7]", "T7"), ("`A1`", "A1")],
)  # fmt: skip
def test_ids_that_authors_write(start, label):
    assert split_id(f"{start} add login") == (label, "add login")


def test_emphasis_that_runs_past_the_id():
    assert split_id("**T1: Add login** today") == ("T1", "Add login today")


@pytest.mark.parametrize(
    "title",
    ["2 bugs to fix", "404 page", "404: show a page", "3D view", "2FA login", "S3 upload", "UTF-8 names", "P0: crash",
     "3.11 support", "2.0 launch", "1.5 seconds at most", "2024-05-01 notes", "Task 1", "Task list", "10:30 meeting",
     "1.5x faster start", "3d printing", "2a", "`404` page", "V2 endpoints"],
)  # fmt: skip
def test_a_title_that_only_begins_like_an_id(title):
    assert split_id(title) == ("", title)


def test_repeated_ids_and_titles_give_different_ids():
    text = "- [ ] 6.3 One\n- [ ] 6.3 Two\n- [ ] TXXX Tidy\n- [ ] TXXX Tidy\n- [ ] Test\n- [ ] Test\n# B\n- [ ] Test\n"
    found = ids(text)
    assert len(set(found)) == 7 and found[0] == "6.3" and found[1].startswith("6.3-")
    assert ids(text.replace("- [ ] TXXX", "- [ ] TXXX New\n- [ ] TXXX", 1))[3:] == found[2:]


def test_a_derived_id_reads_like_its_title_and_is_the_same_in_every_release():
    assert ids("# Web\n- [ ] Add the café's login page\n") == ["add-cafes-login-754e9"]


@pytest.mark.parametrize("title", ["ログイン", "$(rm -rf ~); `x`", "--force", "../..", "a.lock", "x" * 500, "\x1b[2J"])
def test_derived_ids_are_short_and_safe_in_a_branch_name(title):
    (found,) = ids(f"- [ ] {title}\n")
    assert re.fullmatch(r"[a-z0-9][a-z0-9-]{3,28}", found) and safe_name(found) == found
