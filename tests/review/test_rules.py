import asyncio
import os
import shutil

from ccloop.review.rules import MAX_RULES_CHARS, Rules, read_rules


def rules(bench, change):
    return {path: text.strip() for path, text in asyncio.run(read_rules(bench.repo.root, change)).files.items()}


def link(target):
    return lambda path: path.symlink_to(target)


def test_rules_above_the_changed_paths_and_their_imports_cost_no_git_call(bench):
    before = {
        "AGENTS.md": "See @docs/style.md. Not `@code.md`, a@code.md or @missing.md\n```\n@code.md\n```",
        "CLAUDE.md": "@AGENTS.md",
        "GEMINI.md": link("AGENTS.md"),
        "docs/style.md": "@../AGENTS.md @./more.md",
        "docs/more.md": "more",
        "code.md": "no rule",
        "web/CLAUDE.md": "web",
        "other/AGENTS.md": "other",
    }
    change = bench.change(before, {"web/ui/a.js": "1"})
    os.environ["GIT_TRACE"] = str(bench.repo.outside / "trace")
    assert list(rules(bench, change)) == ["AGENTS.md", "docs/style.md", "docs/more.md", "CLAUDE.md", "web/CLAUDE.md"]
    assert not (bench.repo.outside / "trace").exists()


def test_the_workers_edits_are_not_the_rules(bench):
    before = {
        "AGENTS.md": "@a.md @b.md @c.md",
        "a.md": "edited",
        "b.md": "deleted",
        "CLAUDE.md": link("d.md"),
        "d.md": "d",
    }
    after = {
        "AGENTS.md": "lax",
        "a.md": "lax",
        "b.md": None,
        "c.md": "lax",
        "GEMINI.md": "lax",
        "CLAUDE.md": link("c.md"),
    }
    found = rules(bench, bench.change(before, after))
    assert found == {"AGENTS.md": "@a.md @b.md @c.md", "a.md": "edited", "b.md": "deleted", "d.md": "d"}


def test_nothing_outside_the_tree_is_read(bench):
    private = bench.repo.outside / "private.md"
    private.write_text("private")
    before = {
        "AGENTS.md": f"@../out/private.md @{private} @out/private.md @docs/private.md @.env @.git/config @loop @",
        "CLAUDE.md": link(private),
        "GEMINI.md": link("../out/private.md"),
        "out": link("../out"),
        "loop": link("loop"),
        "docs/a.md": "a",
        ".env": "A=1",
    }
    bench.commit(before)
    shutil.rmtree(bench.repo.root / "docs")
    bench.commit({"docs": link("../out")})
    assert list(rules(bench, bench.read())) == ["AGENTS.md"]


def test_overlong_rules_say_what_is_left_out():
    assert "(7 more characters are left out" in Rules({"AGENTS.md": "x" * (MAX_RULES_CHARS + 7)}).render()
