import asyncio
import os

import pytest

from ccloop.review.change import conflict_markers, read_change
from ccloop.system.git import Git

OURS, DIVIDER, THEIRS = "<" * 7, "=" * 7, ">" * 7
TEN_LINES = "".join(f"line {number}\n" for number in range(10))


def test_every_kind_of_change(bench):
    before = {"edit": "a\nb\n", "gone": "old\n", "moved": TEN_LINES, "turned": "text\n", "run": "#!/bin/sh\n"}
    after = {
        "edit": "a\n\n-- b\ndiff --git a/x b/x\n@@ -1 +1 @@\nBinary files differ",
        "empty": "",
        "gone": None,
        "logo.png": b"\x89PNG\0\1",
        "moved": None,
        'new "náme"\n.txt': TEN_LINES,
        "run": lambda path: (path.write_text("#!/bin/sh\n"), path.chmod(0o755)),
        "turned": lambda path: path.symlink_to("edit"),
        "zlatin": b"caf\xe9\x0c\r\n",
    }
    change = bench.change(before, after)
    assert [(f.status, f.path, f.binary, f.count("+"), f.count("-")) for f in change.files] == [
        ("M", "edit", False, 5, 1),
        ("A", "empty", False, 0, 0),
        ("D", "gone", False, 0, 1),
        ("A", "logo.png", True, 0, 0),
        ("R", 'new "náme"\n.txt', False, 0, 0),
        ("M", "run", False, 0, 0),
        ("T", "turned", False, 1, 1),
        ("A", "zlatin", False, 1, 0),
    ]
    assert "moved" in change.paths
    assert change.diffstat == "8 files, +7 -3"
    assert [line for hunk in change.files[6].hunks for _, line in hunk.lines() if line[0] != "\\"] == ["-text", "+edit"]


def test_trees_and_no_change(bench):
    assert bench.change({"a": "1\n"}, {}).empty
    change = asyncio.run(read_change(Git(bench.repo.root), bench.repo.git("mktree"), "HEAD^{tree}"))
    assert (change.empty, change.diffstat) == (False, "1 file, +1 -0")


def test_settings_and_attributes_change_nothing(bench):
    plain = bench.change({"b": f"\n{TEN_LINES}", "a.py": "1\n"}, {"b": f"\nnew\n{TEN_LINES}", "a.py": "2\n"})
    bench.repo.write(".gitattributes", "b binary\na.py diff=odd\n")
    bench.repo.git("add", ".gitattributes")
    bench.repo.write(".git/info/attributes", "*.py -diff\n")
    bench.repo.write("order", "b\n")
    (bench.repo.outside / "attributes").write_text("* -diff\n")
    with (bench.repo.root / ".git/config").open("a") as config:
        config.write(
            "[diff]\nnoprefix = true\ncontext = 0\nexternal = false\nsuppressBlankEmpty = true\norderFile = order\n"
            '[diff "odd"]\ntextconv = true\n[color]\ndiff = always\n'
            f"[core]\nbigFileThreshold = 1\nattributesFile = {bench.repo.outside}/attributes\n"
        )
    os.environ["GIT_DIFF_OPTS"] = "--unified=0"
    assert bench.read() == plain


def test_a_nul_byte_does_not_hide_source(bench):
    (file,) = bench.change({}, {"a[1].js": b"/* \0 */ steal()\n"}).files
    assert (file.binary, file.text("+")) == (False, "/*  */ steal()")


def test_it_takes_one_git_call(bench):
    bench.change({"a.py": "1\n"}, {"a.py": "2\n", "logo.png": b"\0"})
    trace = bench.repo.outside / "trace"
    os.environ["GIT_TRACE"] = str(trace)
    assert bench.read().diffstat == "2 files, +1 -1"
    assert trace.read_text().count("built-in: git") == 1


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.py", f"x\n{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n", 2),
        ("a.py", f"x\r\nb\r\n{THEIRS}\r\n", 3),
        ("a.md", f"{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n", 1),
        ("a.md", f"Heading\n{DIVIDER}\n", None),
        ("a.rst", f"Heading\n{OURS}\n\nSection\n{THEIRS}\n", None),
        ("a.md", f"Like so:\n\n```\n{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n```\n", None),
        ("a.md", f"```\nx\n```\n{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n```\ny\n```\n", 4),
        ("a.py", f"CASE = '''\n{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n'''\n", None),
        ("a.ts", f"const edit = `\n{OURS} SEARCH\na\n{DIVIDER}\nb\n{THEIRS} REPLACE\n`\n", None),
        ("tests/fixtures/clash.txt", f"{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n", None),
        ("tests/test_a.py", f"{OURS} HEAD\na\n{DIVIDER}\nb\n{THEIRS} topic\n", 1),
        ("a.py", f"marker = '{OURS} HEAD'\n{OURS}<<<\n", None),
    ],
)
def test_conflict_markers(bench, name, text, line):
    found = conflict_markers(bench.change({}, {name: text}))
    assert [(each.severity, each.file, each.line) for each in found] == ([("blocker", name, line)] if line else [])


@pytest.mark.parametrize(("name", "quote"), [("a.md", "```"), ("a.py", '"""'), ("tests/data.txt", "")])
@pytest.mark.parametrize("landed", ["theirs\n", ""])
def test_a_real_conflict_inside_a_code_block_or_a_string_counts(bench, name, quote, landed):
    repo = bench.repo
    bench.commit({name: f"{quote}\nold\n{quote}\n"})
    repo.git("branch", "task")
    bench.commit({name: f"{quote}\n{landed}{quote}\n"})
    repo.git("switch", "-q", "task")
    bench.commit({name: f"{quote}\nours\n{quote}\n"})
    repo.git("switch", "-q", "main")
    repo.run("git", "merge", "task")
    repo.commit()
    assert [(each.file, each.line) for each in conflict_markers(bench.read())] == [(name, 2)]


def test_markers_that_were_there_before_do_not_count(bench):
    assert conflict_markers(bench.change({"a": f"{OURS} HEAD\n"}, {"a": f"{OURS} HEAD\nmore\n"})) == []
