from textwrap import dedent

import pytest

from ccloop.errors import CcloopError
from ccloop.tasks.todo import MAX_CONTEXT_CHARACTERS, MAX_TODO_BYTES, parse_todo, read_todo


def parse(text):
    return parse_todo(dedent(text).lstrip("\n").encode())


def titles(todo):
    return [task.title for task in todo.tasks if not task.done]


@pytest.mark.parametrize(
    "line",
    ["- [ ] Do it", "* [ ] Do it", "+ [ ] Do it", "1. [ ] Do it", "7) [ ] Do it", "-   [ ]\tDo it  ", "- [] Do it",
     "- [ ]\u3000Do it", "- [ ]Do it", "-\xa0[\xa0]\xa0Do it", "- [\u3000] Do it", "- [  ] Do it"],
)  # fmt: skip
@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", ""), ("Notes\r", "\r")])
def test_an_open_box_as_people_type_it(line, start, end):
    todo = parse_todo(f"{start}{line}{end}".encode())
    assert (titles(todo), todo.warnings) == (["Do it"], [])
    expected = f"{start}{line[: line.index('[')]}[x]{line[line.index(']') + 1 :]}{end}"
    assert todo.ticked(todo.tasks[0].id).data == expected.encode()


def test_boxes_in_code_comments_and_front_matter_are_text():
    todo = parse("""
        ---
        example:
        - [ ] front matter
        ---
        ```
        - [ ] fenced
        ```
        <!--
        - [ ] commented

        -->
        - [ ] Explain `[ ]` and [x]
          ~~~
          - [ ] fenced inside
          verify: false
          ~~~
        - [X] Done <!-- put aside:
        - [ ] commented from the middle of a line
        -->
        - [x](https://example.com) is a link
        - [P] is a legend
        - []string is a type
    """)
    assert [(task.title[:7], task.done, task.verify) for task in todo.tasks] == [
        ("Explain", False, None),
        ("Done <!", True, None),
    ]
    assert todo.warnings == []
    assert todo.ticked(todo.tasks[0].id).data == todo.data.replace(b"- [ ] Explain", b"- [x] Explain")


@pytest.mark.parametrize(
    "text",
    ["- [-] a", "- [~] a", "- [ ]* a", "- [ x] a", "- [ ]", "-[ ] a", "[ ] a", "> - [ ] a", "- ［ ］ a", "## [ ] a",
     "    - [ ] a", "```\n- [ ] a", "<!--\n- [ ] a", "- [-] a\n  - [ ] inside",
     "- [ ] ~~a~~", "- [ ] T3 ~~a b~~ (not needed)", "- [v] a", "- ☐ a", "a. [ ] a"],
)  # fmt: skip
def test_a_box_that_is_not_run_gets_a_warning_with_its_line(text):
    todo = parse_todo(f"- [ ] Real\n\n# Other\n\n{text}\n".encode(), "plan.md")
    assert titles(todo) == ["Real"]
    assert [warning.split(":")[0] for warning in todo.warnings] == ["plan.md, line 5"]


def test_no_boxes_is_not_all_done():
    empty, finished = parse("# Ideas\n- a plain bullet\n"), parse("- [x] a\n")
    assert not empty.has_boxes and "no checkboxes" in empty.warnings[0]
    assert finished.has_boxes and not finished.warnings
    assert "outside comments" in parse("<!--\n- [ ] An example\n-->\n").warnings[0]


def test_a_title_that_is_only_partly_struck_out_is_run():
    assert len(titles(parse("- [ ] ~~Redis~~ Valkey as the cache\n- [ ] ~~a~~ b ~~c~~\n"))) == 2


@pytest.mark.parametrize(
    "text",
    ["- [ ] Job\n  - [ ] a\n    - [] b\n", "- [ ] Job\n\t- [ ] a\n", "- [ ] Job\n      - [ ] a\n      - [ ] b\n",
     "1. [ ] Job\n  - [ ] a\n", "- [ ] Job\n  - parts:\n    - [ ] a\n", "- [ ] Job\n\u3000- [ ] a\n"],
)  # fmt: skip
def test_steps_are_ticked_with_their_task(text):
    todo = parse_todo(text.encode())
    (task,) = todo.tasks
    assert "- [ ] a" in task.body
    ticked = todo.ticked(task.id)
    assert ticked.data.decode() == text.replace("[ ]", "[x]").replace("[]", "[x]")
    assert [each.id for each in ticked.tasks] == [task.id]


def test_an_open_box_inside_a_done_task_is_a_task_and_is_still_found_once_ticked():
    todo = parse("- [x] Search\n  - [x] Index\n  - [ ] Rank results\n")
    assert titles(todo) == ["Rank results"]
    follow_up = todo.tasks[1].id
    assert "Search" in todo.context(follow_up)
    ticked = todo.ticked(follow_up)
    assert ticked.by_id[follow_up].done
    assert ticked.reopened(follow_up) == todo


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_numbered_group_is_ticked_with_its_last_child(indent):
    todo = parse(f"- [ ] 2. Model\n  - no ORM\n{indent}- [ ] 2.1 Fields\n{indent}- [ ] 2.2 Checks\n- [ ] 3. Views\n")
    assert list(todo.by_id) == ["2.1", "2.2", "3"]
    assert todo.context("2.2") == "Part of: 2. Model\n\n- no ORM"
    assert b"[ ] 2. Model" in todo.ticked("2.2").data
    finished = todo.ticked("2.2").ticked("2.1")
    assert b"[x] 2. Model" in finished.data
    assert finished.reopened("2.1").data == todo.ticked("2.2").data


def test_groups_nest_and_pass_on_their_fields():
    todo = parse("""
        - [ ] 1. Release #backend
          - run: no
          - [ ] 1.1 Packages
            - [ ] 1.1.1 Wheel
          - [ ]* 1.2 Optional extra
    """)
    (task,) = todo.tasks
    assert (task.id, task.runnable, task.tags) == ("1.1.1", False, ("backend",))
    assert todo.ticked("1.1.1").data.count(b"[x]") == 3


def test_a_half_done_child_keeps_its_group_open():
    assert b"[ ] 1. All" in parse("- [ ] 1. All\n  - [ ] 1.1 A\n  - [-] 1.2 B\n").ticked("1.1").data


def test_an_open_group_whose_children_are_done_is_no_work():
    assert titles(parse("- [ ] 1. All\n- [x] 1.1 A\n")) == []


PLAN = """
    # Export

    Keep the API stable.

    ## Success criteria
    - [ ] It is fast

    ## Steps

    ### Task 1: Write the encoder

    **Files:**
    - Create: `src/encode.py`
    - Test: `tests/test_encode.py:10-20`

    - [x] write it
    - [ ] read docs/format.md

    #### Checks
    - [ ] run the tests

    ### US-004: Download button
    - [x] shown

    ### Iteration 3: Someday
"""


def test_a_heading_can_be_the_task():
    todo = parse(PLAN)
    assert [(task.id, task.title, task.done) for task in todo.tasks] == [
        ("1", "Write the encoder", False),
        ("US-004", "Download button", True),
    ]
    assert todo.tasks[0].headings == ("Export", "Steps")
    assert todo.tasks[0].files == ("src/encode.py", "tests/test_encode.py")
    assert [warning.split(":")[0] for warning in todo.warnings] == ["todo, line 6", "todo, line 25"]
    ticked = todo.ticked("1")
    assert ticked.by_id["1"].done and ticked.data.count(b"[ ]") == 1
    assert titles(ticked.reopened("US-004")) == ["Download button"]


@pytest.mark.parametrize("heading", ["Phase 1: Setup", "Step 2: Ship", "Tasks", "M1: Beta", "UTF-8: fixes", "1. Model"])
def test_other_headings_are_not_tasks(heading):
    assert titles(parse(f"## {heading}\n- [ ] a\n- [ ] b\n")) == ["a", "b"]


def test_context_is_the_notes_under_the_enclosing_headings():
    todo = parse("""
        Use tabs.
        # Plan
        - no new dependencies
        <!-- private -->
        ## Other
        Not for T1.
        - [ ] T0 Elsewhere
        ## Here
        - [ ] T2 Sibling
          - its own note
        - Storage
          - [ ] T1 Mine

        Checkpoint: it runs.
    """)
    assert todo.context("T1") == (
        "Use tabs.\n\nUnder the heading 'Plan':\n\n- no new dependencies\n\n"
        "Under the heading 'Here':\n\nCheckpoint: it runs.\n\nPart of: Storage"
    )


def test_context_is_bounded_and_keeps_the_nearest_notes():
    text = "".join(f"{'#' * level} H\n\nnote {level} {'word ' * 9000}\n\n" for level in range(1, 6))
    context = parse(text + "- [ ] T1 a\n").context("T1")
    assert len(context) <= MAX_CONTEXT_CHARACTERS and "note 5" in context


def test_lines_are_counted_as_an_editor_counts_them():
    todo = parse_todo("- [ ] a\u2028b\x0cc\x85d\n- [ ] e\n".encode())
    assert [task.line for task in todo.tasks] == [1, 2]


def test_deep_nesting_loses_no_task_in_silence():
    def nested(depth):
        return "".join(f"{'  ' * level}- [ ] level {level}\n" for level in range(depth)) + "- [ ] last\n"

    assert titles(parse(nested(30))) == ["level 0", "last"]
    with pytest.raises(CcloopError, match="nested too deeply"):
        parse(nested(300))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("- [ ] a\n- [ ] café\n".encode("cp1252"), r"not UTF-8 text \(see line 2\)"),
        ("- [ ] a\n".encode("utf-16"), "not UTF-8"),
        ("- [ ] a\n".encode("utf-16-le"), "not UTF-8"),
        (b"x" * (MAX_TODO_BYTES + 1), "limit is 5 MB"),
        (b"- [ ] a\n" * 200_001, "200,000 lines"),
        (None, "no task list at .*ccloop init"),
    ],
    ids=["cp1252", "utf-16", "utf-16 without a mark", "large", "long", "missing"],
)
def test_an_unreadable_file_is_refused(tmp_path, data, message):
    if data is not None:
        (tmp_path / "todo.md").write_bytes(data)
    with pytest.raises(CcloopError, match=message):
        read_todo(tmp_path / "todo.md")
