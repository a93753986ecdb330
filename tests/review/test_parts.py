import re

import pytest

from ccloop.review.parts import MAX_CHARS, PART_CHARS, TooLarge, split_change
from ccloop.review.secrets import Redactor
from tests.review.tokens import GITHUB


def test_a_split_loses_no_line_and_keeps_line_numbers(bench):
    lines = [f"value_{number} = {number}" for number in range(1, 40_001)]
    parts = split_change(
        bench.change({}, {"a.py": "small\n", "big.py": "\n".join(lines) + "\n", "z.py": "last\n"}), str
    )
    assert len(parts) > 2
    assert all(len(part) <= PART_CHARS + 100 and part.startswith("diff --git a/") for part in parts)
    assert re.findall(r"(?m)^\+(.*)", "\n".join(parts)) == ["small", *lines, "last"]
    starts = re.findall(r"@@ -0,0 \+(\d+),\d+ @@\n\+value_(\d+)", "\n".join(parts))
    assert len(starts) > 2
    assert all(claimed == real for claimed, real in starts)


def test_one_huge_line_is_split_after_it_is_redacted(bench):
    count = 2 * PART_CHARS // len("[REDACTED] ")
    parts = split_change(bench.change({}, {"a.js": f"{GITHUB} " * count}), Redactor(bench.repo.outside, [], {}))
    assert len(parts) == 3
    whole = re.sub(r"(?:diff --git.*\n.*last part\))?\n\\ The same line goes on:\n", "", "".join(parts))
    assert whole.count("[REDACTED] ") == count


def test_what_is_summarised(bench):
    before = {"yarn.lock": 'resolved "https://one.example/a"\n', "vendor/old.js": "old code\n" * PART_CHARS}
    after = {
        "yarn.lock": 'resolved "https://one.example/b"\nresolved "https://two.example/c"\n',
        "vendor/old.js": None,
        "logo.png": b"\0PNG",
        "web/.env.local": "COLOUR=teal\n",
        ".env.example": "COLOUR=pick one\n",
        "tls.key": "teal\n",
    }
    (part,) = split_change(bench.change(before, after), str)
    assert "(lock file, summarised: +2 -1 lines; hosts only on added lines: two.example)" in part
    assert f"(old contents not shown: +0 -{PART_CHARS} lines)" in part
    assert "(binary file, not shown)" in part
    assert "contents withheld: +1 -0 lines; variables: COLOUR)" in part
    assert "+COLOUR=pick one" in part
    assert "teal" not in part
    assert "resolved" not in part


def test_the_limit_counts_only_what_would_be_shown(bench):
    huge = ("x" * 999 + "\n") * (MAX_CHARS // 1000 + 1)
    assert len(split_change(bench.change({}, {"package-lock.json": huge}), str)) == 1
    with pytest.raises(TooLarge, match=r"8 MB.*data\.csv"):
        split_change(bench.change({}, {"data.csv": huge}), str)
