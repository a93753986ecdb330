import subprocess

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ccloop.system.project import safe_name
from ccloop.system.text import fenced, printable


@settings(deadline=None)
@given(st.text(st.sampled_from("ab.-_/ @{~^:é\\*") | st.characters(codec="utf-8"), max_size=80))
@example("a.lock")
@example("a.lock.lock")
@example("-x")
def test_any_id_makes_a_branch_name(text):
    name = safe_name(text)
    assert "/" not in name and not name.startswith("-")
    assert subprocess.run(["git", "check-ref-format", f"refs/heads/ccloop/{name}"]).returncode == 0


def test_plain_ids_stay_and_others_stay_apart():
    assert [safe_name(each) for each in ("T012", "2.1", "US-004")] == ["T012", "2.1", "US-004"]
    assert len({safe_name(each) for each in ("a b", "a/b", "a-b", "日本", "中国")}) == 5


def test_printable_keeps_words_and_drops_commands():
    assert printable("\x1b[31mred\x1b[0m \x1b]0;title\x07日本\r\n\x9b") == "red 日本\n\ufffd"


def test_a_fence_cannot_be_closed_from_inside():
    assert fenced("````\nx") == "`````\n````\nx\n`````"
