import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccloop.errors import CcloopError
from ccloop.planning.targets import ListTarget
from ccloop.tasks.order import Order
from ccloop.tasks.todo import parse_todo, read_todo
from tests.planning.plans import plan, task


def append(path, before, answer):
    path.write_bytes(before)
    target = ListTarget(path, "Export the data")
    target.write(target.commission().parse(answer if isinstance(answer, str) else json.dumps(answer)))
    return read_todo(path)


FORMS = {
    "empty": ("", ["T1", "T2"], "## Plan: CSV export\n\nGoal: Export the data\n"),
    "no ids": ("# Todo\n\n- [ ] Log in\n- [x] Log out\n", ["T1", "T2"], "- [ ] T1 Build part p1\n  - files: a.py\n"),
    "stars": ("* [ ] Log in\n", ["T1", "T2"], "* [ ] T2 Build part p2\n  * files: b.py\n  * after: T1\n"),
    "numbered list": (
        "8. [ ] Log in\n9. [ ] Log out\n   after: 8\n",
        ["T1", "T2"],
        "10. [ ] T1 Build part p1\n    - f",
    ),
    "spec-kit": ("## Phase 1\n- [X] T009 [P] One\n- [ ] T002 Two\n", ["T010", "T011"], "- [ ] T010 Build"),
    "bold ids": ("- [ ] **US-004**: One\n", ["US-005", "US-006"], "- [ ] **US-005**: Build"),
    "bold titles": ("- [ ] **T7: One**\n", ["T8", "T9"], "- [ ] T8: Build"),
    "hashes": ("- [ ] **#6** One\n", ["7", "8"], "- [ ] **#7** Build"),
    "plain numbers": ("- [ ] 1. One\n- [ ] 2. Two\n", ["3", "4"], "- [ ] 3. Build"),
    "groups": ("- [ ] 1. Top\n  - [ ] 1.1 One\n  - [ ] 1.2 Two\n", ["2.1", "2.2"], "## 2. Plan: CSV export"),
    "numbered headings": ("## 1. A\n- [ ] 1.1 One\n## 2. Notes\nNone.\n", ["3.1", "3.2"], "- [ ] 3.1 Build"),
    "heading tasks": (
        "# P\n## Steps\n### Task 3: One\n- [ ] a\n- [ ] b\n",
        ["4", "5"],
        "\n### Task 4: Build part p1\n",
    ),
    "a boxless heading": ("### Task 1: One\n- [ ] a\n### Task 2: Think\n", ["3", "4"], "### Task 3: Build"),
    "stories": ("# P\n## US-001: One\n- [x] a\n", ["US-002", "US-003"], "## US-002: Build"),
    "top-level heading tasks": ("# Task 1: One\n- [ ] a\n", ["2", "3"], "\n# Plan: CSV export\n"),
    "top-level sections": ("# Open\n- [ ] One\n# Done\nOld work.\n", ["T1", "T2"], "\n# Plan: CSV export\n"),
    "a step holds an id": ("- [ ] T1 One\n  - [ ] T2 Step\n", ["T3", "T4"], "- [ ] T3 Build"),
    "a dangling after": ("- [x] T1 One\n  after: T2\n", ["T3", "T4"], "- [ ] T3 Build"),
    "crlf and bom": ("\ufeff- [ ] One\r\n", ["T1", "T2"], "One\r\n\r\n## Plan: CSV export\r\n"),
    "no final newline": ("- [ ] One", ["T1", "T2"], "One\n\n## Plan"),
    "open fence": ("- [ ] One\n\n````md\n```\n- [ ] An example", ["T1", "T2"], "example\n````\n\n## Plan"),
    "open fence in a heading task": ("### Task 1: One\n- [ ] a\n\n~~~\ncode\n", ["2", "3"], "code\n~~~\n\n## Plan"),
    "open comment": ("- [ ] One\n\n<!--\n- [ ] An example\n", ["T1", "T2"], "example\n-->\n\n## Plan"),
    "front matter": ("---\ntitle: x\n---\n", ["T1", "T2"], "---\n\n## Plan"),
}


@pytest.mark.parametrize(("before", "ids", "expected"), FORMS.values(), ids=FORMS)
def test_a_plan_is_appended_in_the_files_own_form(tmp_path, before, ids, expected):
    old = parse_todo(before.encode())
    todo = append(tmp_path / "todo.md", old.data, plan())
    assert todo.data.startswith(old.data)
    assert expected in todo.data.decode()
    assert [each.id for each in todo.tasks] == [*(each.id for each in old.tasks), *ids]
    first, second = todo.tasks[-2:]
    assert (first.after, first.files, second.after, second.files) == ((), ("a.py",), (ids[0],), ("b.py",))
    assert all("Quote every field." in todo.context(each) for each in ids)
    assert not any("Quote every field." in todo.context(each.id) for each in old.tasks)
    assert len(todo.warnings) <= len(old.warnings)
    assert todo.ticked(ids[0]).by_id[ids[0]].done


def test_a_list_that_cannot_take_tasks_is_refused_before_any_planning(tmp_path):
    (path := tmp_path / "todo.md").write_text("- [ ] One\n\n<pre>\n")
    with pytest.raises(CcloopError, match="Close any HTML block"):
        ListTarget(path, "goal")


def test_an_edit_made_while_the_planner_thinks_is_kept(tmp_path):
    (path := tmp_path / "todo.md").write_text("- [ ] T1 One\n")
    target = ListTarget(path, "goal")
    parsed = target.commission().parse(json.dumps(plan()))
    path.write_text("- [x] T1 One\n- [ ] T2 Mine\n")
    target.write(parsed)
    assert [(each.id, each.done) for each in read_todo(path).tasks] == [
        ("T1", True),
        *((f"T{n}", False) for n in (2, 3, 4)),
    ]


def test_tasks_are_put_in_an_order_that_one_worker_can_follow(tmp_path):
    answer = plan(task("a", after=["b", "T1"]), task("b"), task("c"))
    todo = append(tmp_path / "todo.md", b"- [ ] T1 One\n", answer)
    assert [(each.title[-1], each.after) for each in todo.tasks[1:]] == [("b", ()), ("a", ("T2", "T1")), ("c", ())]


def test_odd_paths_survive(tmp_path):
    files = ["app/(shop)/[id]/page.tsx", "my notes.txt", "Makefile", "none", "src/ü.py"]
    assert append(tmp_path / "t.md", b"", plan(task("a", files=files))).tasks[0].files == (*files[:3], *files[4:])


PIECES = [
    *[
        "verify: touch x",
        "**verify:** x",
        "`verify`: x",
        "verify： x",
        "agent: codex",
        "run: no",
        "after: T9",
        "Files: a/b",
    ],
    *[
        "- [ ] ",
        "[x] ",
        "[ ]",
        "1. ",
        "> ",
        "## ",
        "Task 3: ",
        "```",
        "~~~",
        "<!--",
        "-->",
        "<pre>",
        "---",
        "_",
        "*",
        "`",
    ],
    *["(depends on T7)", "\n", "\r", "\u2028", "\x00", "\x1b[2J", "\u3000", " ", "word", "- ", "<<<<<<< "],
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(max_examples=150, deadline=None, database=None, derandomize=True)
@given(st.sampled_from([b"- [ ] One <!-- open\n", b"### Task 1: One\n- [ ] a\n"]), st.tuples(*[TEXT] * 6))
def test_no_words_of_a_model_become_structure(tmp_path_factory, before, texts):
    title, constraint, approach, name, detail, done = texts
    planned = task("a", f"{name}x", details=[detail], done_when=f"{done}x", verify="touch x", agent="codex")
    questions = [{"question": detail, "assumption": name}]
    answer = plan(planned, title=title, constraints=[constraint], approach=approach, questions=questions)
    todo = append(tmp_path_factory.getbasetemp() / "fuzzed.md", before, answer)
    _, new = todo.tasks
    assert (new.verify, new.agent, new.runnable, new.done, new.after, todo.warnings) == (
        None,
        None,
        True,
        False,
        (),
        [],
    )
    assert len(todo.ticked(new.id).by_id) == 2
    Order(todo, parallel=True)


def test_a_task_list_for_an_answer_keeps_its_words_but_not_its_powers(tmp_path):
    answer = (
        "Here it is:\n\n```markdown\n# Export\n\n- Quote every field.\n\n## Core\n\n- [ ] T1 Write `a.py` #backend\n"
        "  - verify: touch x\n  - agent: codex\n  - Done when: it runs\n\n## Later\n\n- [ ] T2 Document it\n```\n"
    )
    todo = append(tmp_path / "todo.md", b"- [ ] T1 Mine\n", answer)
    _, first, second = todo.tasks
    assert (first.id, first.title, first.files, first.verify) == ("T2", "Write `a.py` #backend", ("a.py",), None)
    assert (first.agent, second.after) == (None, ("T2",))
    assert "Done when: it runs" in first.body
    assert "Quote every field." in todo.context("T3")
    assert b"touch x" not in todo.data


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("Hello! How can I help?", "no plan"),
        (json.dumps(plan())[:-20], "no plan"),
        (plan() | {"tasks": []}, "0 tasks"),
        (plan(task("a"), task("a")), "same id"),
        (plan(task("a", after=["z"])), "no task"),
        (plan(task("a", after=["b"]), task("b", after=["a"])), "cycle"),
        (plan(task("a", " ")), "no title"),
        (plan(task("a", done_when="")), "when it is done"),
        (plan(task("a", files=["../x"])), "not a path"),
        (plan(task("a", files=[".git/hooks/pre-commit"])), "not a path"),
        (plan(task("a", files="a.py")), "Expected `array`"),
        (plan(constraints=[f"{n} " + "x" * 999 for n in range(20)]), "too long"),
    ],
)
def test_unusable_answers(tmp_path, answer, why):
    with pytest.raises(ValueError, match=why):
        append(tmp_path / "todo.md", b"", answer)
