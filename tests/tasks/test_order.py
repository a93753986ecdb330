import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccloop.errors import CcloopError
from ccloop.tasks.order import Order
from ccloop.tasks.todo import parse_todo


def todo_of(*lines):
    """`T2 < T1` is short for a task with an `after:` line, and `T2 @ a.py` for one with `files:`."""
    text = "\n".join(line if line[0] in "#- " else f"- [ ] {line}" for line in lines)
    return parse_todo(text.replace(" < ", " job\n  - after: ").replace(" @ ", " job\n  - files: ").encode())


def waves(*lines, parallel=True):
    """What starts together, if every task takes the same time and there are workers enough."""
    todo = todo_of(*lines)
    order = Order(todo, parallel)
    left = {task.id for task in todo.tasks if not task.done}
    found = []
    while left:
        started = []
        while (parallel or not started) and (ready := next(order.ready(left - {*started}, left, started), None)):
            started.append(ready)
        assert started, f"deadlock with {left}"
        left -= {*started}
        found.append(" ".join(started))
    return found


def test_one_worker_goes_in_file_order_with_named_dependencies_first():
    assert waves("T1", "T2 < T4", "T3", "T4", "T5", parallel=False) == ["T1", "T4", "T2", "T3", "T5"]


def test_headings_are_phases_unless_a_task_says_what_it_needs():
    assert waves("# A", "T1", "T2", "# B", "T3", "T4 < none", "T5 < T4", "# C", "T6") == ["T1 T2 T4", "T3 T5", "T6"]


def test_tasks_that_are_headings_run_in_turn():
    assert waves("# Task 1: a", "x", "# Task 2: b", "y", "# Task 3: c", " after: none", "z") == ["1 3", "2"]


def test_the_longest_chain_starts_first():
    assert waves("T1", "T2", "T3 < T2", "T4 < T3", "T5", "T6 < T5")[0] == "T2 T5 T1"


def test_a_dependency_that_points_forward_outranks_the_headings():
    assert waves("# A", "T1 < T3", "T2", "# B", "T3", "# C", "T4") == ["T2", "T3", "T1", "T4"]


def test_tasks_that_share_a_file_never_run_together():
    assert waves("T1 @ src/", "T2 @ src/a.py", "T3 @ b.py") == ["T1 T3", "T2"]


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        (["2. Group", "2.1 a", "2.2 b", "T9 < 2"], ("2.1", "2.2")),
        (["T1", "T2", "T3", "T9 < t1-T3"], ("T1", "T2", "T3")),
        (["- [x] T1 done", "T9 < T1"], ("T1",)),
        (["T1", "  - [ ] T2 step", "T9 < T2"], ("T1",)),
        (["## 2. Models", "2.1 a", "2.2 b", "## 3. Views", "T9 < 2"], ("2.1", "2.2")),
    ],
)
def test_what_a_name_stands_for(lines, named):
    assert Order(todo_of(*lines), True).named("T9") == named


def test_a_number_that_recurs_means_the_one_under_the_same_heading():
    todo = todo_of("# A", "1. a", "# B", "T9 < 1", "1. b")
    assert Order(todo, True).named("T9") == (todo.tasks[2].id,)


def test_the_numbers_of_a_numbered_list_can_be_named():
    todo = parse_todo(b"1. [ ] a\n2. [ ] b\n   after: 1\n")
    assert Order(todo, True).named(todo.tasks[1].id) == (todo.tasks[0].id,)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["T012", "T2 < T12"], r"line 3: task T2 \(line 2\) .*'T12'.*unknown id. Did you mean T012"),
        (["T1 < T2", "T2 < T1"], r"line 2: .*cycle.*T1 \(line 1\) after T2 \(line 3\) after T1"),
        (["T1 < T1"], "line 2: .*cycle"),
    ],
)
def test_mistakes_name_their_line(lines, message, parallel):
    with pytest.raises(CcloopError, match=message):
        Order(todo_of(*lines), parallel)


def test_the_mistakes_of_done_tasks_do_not_matter():
    assert waves("- [x] T1 < T2, T99", "T2 < T1") == ["T2"]


def test_builds_on():
    todo = todo_of("# A", "T1 @ a.py", "T2", "# B", "T3", "T4 < T2", "T5 < none", "  - files: a.py")
    order = Order(todo, True)
    pairs = {(one, other) for one in todo.by_id for other in todo.by_id if one != other and order.builds_on(one, other)}
    assert pairs == {("T3", "T1"), ("T3", "T2"), ("T4", "T2"), ("T5", "T1"), ("T1", "T5")}
    assert Order(todo, False).builds_on("T2", "T1")


def test_a_chain_as_long_as_a_large_list():
    todo = todo_of(*(f"T{n} < T{n + 1}" for n in range(1, 5000)), "T5000")
    assert list(Order(todo, True).ready(todo.by_id, todo.by_id, ())) == ["T5000"]


@settings(deadline=None)
@given(st.permutations(range(8)), st.data())
def test_any_list_without_a_named_cycle_runs_to_its_end_in_order(numbers, data):
    lines, needs = [], {}
    for number in numbers:
        if data.draw(st.booleans()):
            lines.append(f"# Phase {number}")
        needs[number] = data.draw(st.none() | st.sets(st.sampled_from(range(number)))) if number else None
        names = ", ".join(f"T{each}" for each in needs[number] or ()) or "none"
        lines.append(f"T{number}" if needs[number] is None else f"T{number} < {names}")
    wave = {int(name[1:]): index for index, names in enumerate(waves(*lines)) for name in names.split()}
    assert all(wave[other] < wave[number] for number in numbers for other in needs[number] or ())
