"""What must hold for any list, however it is put together."""

import re
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from ccloop.system.project import safe_name
from ccloop.tasks import outline
from ccloop.tasks.follow import follow
from ccloop.tasks.todo import parse_todo

ITEMS = st.tuples(
    st.sampled_from(["", "", "", "", "  ", "  ", "    ", "\t", " ", "      "]),
    st.sampled_from(["- ", "- ", "- ", "* ", "1. ", "2) "]),
    st.sampled_from(["[ ] ", "[ ] ", "[ ] ", "[x] ", "[X] ", "[] ", "[ ]\u3000", "[-] ", "[ ]* ", ""]),
    st.sampled_from(["", "", "", "1. ", "1.1 ", "1.2 ", "1.1.1 ", "T1 ", "TXXX "]),
    st.sampled_from(["Test", "Add `[ ]`", "日本語", "Fix a.py"])
    | st.text(st.characters(min_codepoint=32, codec="utf-8")),
).map("".join)
OTHERS = st.sampled_from(
    ["", "", "# A", "## B", "### Task 1: Go", "### Task 2: On", "Prose [ ]", "  after: T1", "  - files: a.py", "  more",
     "```", "<!--", "-->", "---", "  -", "> - [ ] quoted"]
)  # fmt: skip
LISTS = st.builds(
    lambda mark, lines, newline, last: (mark + newline.join(lines) + newline * last).encode(),
    st.sampled_from(["", "\ufeff"]),
    st.lists(ITEMS | ITEMS | OTHERS, max_size=14),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
thorough = settings(deadline=None, max_examples=300)


def open_ids(todo):
    return [task.id for task in todo.tasks if not task.done]


def contexts(todo, ids):
    return [todo.context(each) for each in ids]


@thorough
@given(LISTS)
def test_a_tick_changes_nothing_but_its_boxes(data):
    todo = parse_todo(data)
    for task_id in open_ids(todo):
        ticked = todo.ticked(task_id)
        for before, after in zip(data.splitlines(True), ticked.data.splitlines(True), strict=True):
            assert after in (before, re.sub(rb"\[ ?\]", b"[x]", before, count=1))
        assert ticked.by_id[task_id].done
        assert open_ids(ticked) == [each for each in open_ids(todo) if each != task_id]
        assert open_ids(ticked.reopened(task_id)) == open_ids(todo)


@thorough
@given(LISTS, st.randoms())
def test_ticked_equals_a_fresh_parse(data, random):
    first = todo = parse_todo(data)
    ids = open_ids(todo)
    for task_id in random.sample(ids, len(ids)):
        todo = todo.ticked(task_id)
        fresh = parse_todo(todo.data)
        assert todo == fresh
        assert contexts(fresh, ids) == contexts(first, ids)
        assert all(follow(first, fresh)[each] == each for each in ids)
    assert first == parse_todo(data)


@thorough
@given(LISTS)
def test_ids_are_unique_safe_and_survive_unrelated_edits(data):
    data = b"# Mine\n" + data.removeprefix("\ufeff".encode())
    ids = [task.id for task in parse_todo(data).tasks]
    assert len(set(ids)) == len(ids) and all(safe_name(each) == each for each in ids)
    edited = parse_todo(b"# Other\n\nNew notes.\n\n- [ ] Test\n\n" + data)
    assert [task.id for task in edited.tasks if task.headings != ("Other",)] == ids


@thorough
@given(LISTS)
def test_the_quick_rule_for_plain_items_agrees_with_markdown_it(data):
    quick = parse_todo(data)
    with patch.object(outline, "_plain_items", lambda *_: False):
        full = parse_todo(data)
    assert quick == full
    assert contexts(quick, quick.by_id) == contexts(full, full.by_id)
