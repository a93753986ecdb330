import pytest

from ccloop.tasks.paths import overlap
from ccloop.tasks.todo import parse_todo


def task(title, *lines):
    return parse_todo("\n  ".join((f"- [ ] {title}", *lines)).encode()).tasks[0]


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("- after: T1, T2", "after", ("T1", "T2")),
        ("after: T1 and `T2` (the schema).", "after", ("T1", "T2")),
        ("- after: none", "after", ()),
        ("- **After:** Task 3", "after", ("3",)),
        ("- _Depends: 1.4, 1.5_", "after", ("1.4", "1.5")),
        ("- after: T1 to T4", "after", ("T1-T4",)),
        ("- After: the page loads at once", "after", None),
        ("- _Requirements: 6.1_", "after", None),
        ("- files: a.py, ./b/, `my notes.md` (new)", "files", ("a.py", "b/", "my notes.md")),
        ("- files: src/{a,b}.py src\\c.py", "files", ("src/a.py", "src/b.py", "src/c.py")),
        ("- files: app/(shop)/[id]/page.tsx", "files", ("app/(shop)/[id]/page.tsx",)),
        ("- **Files:** `a.py` and its tests", "files", ("a.py",)),
        ("- files:\n    - a.py\n    - b/\n  - see c.py", "files", ("a.py", "b/")),
        ("- agent: gemini", "agent", "gemini"),
        ("- Agent: should ask first", "agent", None),
        ("- verify: `pytest -k 'a or b'`", "verify", "pytest -k 'a or b'"),
        ("- verify: test -f `pwd`/*_", "verify", "test -f `pwd`/*_"),
        ("- verify: a; b\n  - verify: c", "verify", "(a; b) && (c)"),
        ('- verify: ""', "verify", ""),
        ("- verify:", "verify", None),
        ("- Verify: the page loads", "verify", None),
        ("- run: no (needs a person)", "runnable", False),
        ("- Run: node build.js", "runnable", True),
        ("- Run: manually check the page afterwards", "runnable", True),
        ("- **Run:** No, ask first", "runnable", False),
        ("- run: manually by the admin", "runnable", False),
        ("- #Frontend, see #12 and `#fff`", "tags", ("frontend",)),
    ],
)
def test_nested_lines(line, field, value):
    assert getattr(task("Job", line), field) == value


@pytest.mark.parametrize(
    ("title", "after"),
    [
        ("Service (depends on T012, T013)", ("T012", "T013")),
        ("Service (depends on T012 being merged)", ("T012",)),
        ("Service (depends on Python 3.11)", None),
    ],
)
def test_dependencies_in_the_title(title, after):
    assert task(title).after == after


@pytest.mark.parametrize(
    ("title", "files"),
    [
        ("Add a model in src/models/user.py.", ("src/models/user.py",)),
        ("Update `src/api`, README.md and docs/ (see Makefile)", ("src/api", "README.md", "docs/", "Makefile")),
        ("[P] Route in pages/[id].tsx", ("pages/[id].tsx",)),
        ("src/app.pyを直す", ("src/app.py",)),
        ("Move input/output to Node.js, e.g. GET /api/v1.2 or https://example.com/a.html", ()),
        ("Call `user.save()` and `os.path`", ()),
    ],
)
def test_paths_in_the_title(title, files):
    assert task(title).files == files


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [("a.py", "a.py", True), ("src/", "src/a.py", True), ("src", "src/a/", True), ("src/**/*.py", "src/a.py", True),
     ("src/*.py", "src/", True), ("src", "src2/a.py", False), ("*.md", "a.py", False)],
)  # fmt: skip
def test_overlap(first, second, shared):
    assert overlap([first], [second]) == overlap([second], [first]) == shared
