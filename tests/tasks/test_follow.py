import pytest

from ccloop.tasks.follow import follow, same_task
from ccloop.tasks.todo import parse_todo


def moves(old, new):
    """For each old task, its position in the new list, or None. Lines are joined with "|"."""
    old, new = (
        parse_todo("\n".join(line if line[0] in "#- " else f"- [ ] {line}" for line in text.split("|")).encode())
        for text in (old, new)
    )
    found = follow(old, new)
    positions = {task.id: index for index, task in enumerate(new.tasks)}
    return [positions[found[task.id]] if task.id in found else None for task in old.tasks]


CASES = {
    "moved": ("Login|Search", "Search|Login", [1, 0]),
    "ticked and moved to Done": ("Login|Search", "Search|# Done|- [x] Login", [1, 0]),
    "heading renamed": ("# A|Test|# B|Test", "# C|Test|# D|Test", [0, 1]),
    "renumbered": ("1. Login|2. Search", "1. Export|2. Login|3. Search", [1, 2]),
    "reworded": ("Add login page|Search", "Search|Build the login page with OAuth", [1, 0]),
    "typo fixed": ("Fix the pasrer", "Fix the parser", [0]),
    "reworded under its id": ("T1 Cache user lookups", "T1 Cache account lookups", [0]),
    "reworded over its notes": ("Cache user lookups|  - in Redis", "Cache account lookups|  - in Redis", [0]),
    "same title inserted above": ("Login|Test|Search", "Test|Login|Test|Search", [1, 2, 3]),
    "same title inserted above the first": ("Test|Search", "Test|Login|Test|Search", [2, 3]),
    "same title above, told by its notes": ("Test|  - the parser", "Test|Test|  - the parser", [1]),
    "same title above, done": ("Test", "- [x] Test|Test", [1]),
    "first of twins ticked": ("Test|Test", "- [x] Test|Test", [0, 1]),
    "done twin removed": ("- [x] Test|Test", "Test", [None, 0]),
    "twin under another heading stays": ("# A|Test|# B|Test", "# A|# B|Test", [None, 0]),
    "twins in renumbered groups": ("1. A|1.1 Test|2. B|2.1 Test", "1. B|1.1 Test", [None, 0]),
    "sibling removed": ("Add test 1|Add test 2|Add test 3", "Add test 1|Add test 3", [0, None, 1]),
    "sibling removed, another added": ("Add test 1|Add test 2", "Add test 2|Add test 3", [None, 0]),
    "sibling removed, the other reworded": ("Add test 1|Add test 2", "Add test 2 for login", [None, 0]),
    "long siblings": (
        "Add unit tests for CSV parser case 1|Add unit tests for CSV parser case 2",
        "Add unit tests for CSV parser case 2|Add unit tests for CSV parser case 3",
        [None, 0],
    ),
    "another typed in its place": ("A|Add login page|B", "A|Add logout page|B", [0, None, 2]),
    "done twin moved down": ("- [x] Test|Test", "Test|- [x] Test", [1, 0]),
    "id reused for a like task": ("T1 Create file alpha", "T1 Create file beta", [None]),
    "id reused": ("T1 Add login", "T1 Add billing", [None]),
    "id and fields reused": ("T1 Write a.txt|  - after: none", "T1 Write b.txt|  - after: none", [None]),
    "same fields, another task": ("Add login page|  - after: none", "Add logout page|  - after: none", [None]),
    "namesake elsewhere": ("# A|Test|  - the parser", "# B|Test|  - billing emails", [None]),
}


@pytest.mark.parametrize(("old", "new", "expected"), CASES.values(), ids=CASES)
def test_edits(old, new, expected):
    assert moves(old, new) == expected


def test_a_follow_up_that_the_user_ticks_is_still_there():
    old = parse_todo(b"- [x] Search\n  - [ ] Rank\n")
    assert follow(old, old.ticked(old.tasks[1].id)) == {task.id: task.id for task in old.tasks}


def test_a_long_list_that_is_reworded_throughout():
    old = "|".join(f"Add report {n}" for n in range(3000))
    new = "|".join(f"Add weekly report {n}" for n in range(1, 3000))
    assert moves(old, new) == [None, *range(2999)]


@pytest.mark.parametrize(
    ("title", "other", "same"),
    [
        ("Add tests", "add  tests for the parser.", True),
        ("Set the request timeout to 30 seconds", "Set the request timeout to 60 seconds", True),
        ("ログイン画面を追加", "ログイン画面を追加する(OAuth)", True),
        ("ログイン画面を追加", "ログアウト画面を追加", False),
        ("Add login page", "Remove login page", False),
        ("Add install command", "Add uninstall command", False),
        ("Add part A", "Add part B", False),
        ("Add", "Add search", False),
        ("🎉", "🔥", False),
    ],
)
def test_same_task(title, other, same):
    assert same_task(title, other) == same_task(other, title) == same


def test_a_box_that_is_ticked_inside_a_done_task_is_not_taken_for_its_open_twin():
    todo = parse_todo(b"- [x] Test\n  - [ ] 1. a\n  - [ ] 1. a")
    ids = [task.id for task in todo.tasks if not task.done]
    assert [follow(todo, todo.ticked(ids[0]))[each] for each in ids] == ids


def test_an_open_box_is_followed_above_its_ticked_twin():
    head, done, waiting = "- [x] Shop\n", "  - [x] Test\n    The cart.\n", "  - [ ] Test\n    The login.\n"
    old, new = parse_todo((head + done + waiting).encode()), parse_todo((head + waiting + done).encode())
    (task,) = [each for each in old.tasks if not each.done]
    found = new.by_id[follow(old, new)[task.id]]
    assert (found.body, found.done) == (task.body, False)
