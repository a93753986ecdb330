"""The demo's stand-ins for a model, run as `command` agents: `scripted.py worker|reviewer PAUSE`."""

import json
import os
import re
import runpy
import subprocess
import sys
import time
from pathlib import Path

_CODE = Path("bill.py")
_TESTS = Path("test_bill.py")
# Task -> its function, and a test of it.
_ANSWERS = {
    "T1": (
        "def with_tip(cents, percent):\n    return cents + round(cents * percent / 100)\n",
        "    def test_tip(self):\n        self.assertEqual(bill.with_tip(1650, 20), 1980)\n",
    ),
    # The test passes and the function is wrong, which is what a review is for.
    "T2": (
        "def split(cents, people):\n    return [cents // people] * people\n",
        "    def test_split(self):\n        self.assertEqual(bill.split(900, 3), [300, 300, 300])\n",
    ),
    "T3": (
        'def dollars(cents):\n    return f"${cents / 100:,.2f}"\n',
        '    def test_dollars(self):\n        self.assertEqual(bill.dollars(123456), "$1,234.56")\n',
    ),
}
_WRONG_LINE = "    return [cents // people] * people"
_RIGHT_LINES = "    share, left = divmod(cents, people)\n    return [share + 1] * left + [share] * (people - left)"
_MISSING_TEST = "    def test_uneven_split(self):\n        self.assertEqual(bill.split(1000, 3), [334, 333, 333])\n"


def work(task: str, pause: float) -> None:
    def step(heading: str, text: str = "") -> None:
        print(f"\n> {heading}\n{text.rstrip()}".rstrip(), flush=True)
        time.sleep(pause)

    print("A scripted worker: it plays back its edits, and calls no model.")
    code = _CODE.read_text()
    if _WRONG_LINE in code:
        findings = re.findall(r"^- .*blocker.*", Path("work/review.md").read_text(), re.MULTILINE)
        step("Read work/review.md", "\n".join(findings))
        _CODE.write_text(code.replace(_WRONG_LINE, _RIGHT_LINES))
        step(f"Fix {_CODE}", _RIGHT_LINES)
        test = _MISSING_TEST
    else:
        step("Read work/task.md", "\n".join(re.findall(r"^# .*", Path("work/task.md").read_text(), re.MULTILINE)[:1]))
        function, test = _ANSWERS[task]
        _CODE.write_text(f"{code}\n\n{function}")
        step(f"Edit {_CODE}", function)
    _TESTS.write_text(f"{_TESTS.read_text()}\n{test}")
    step(f"Edit {_TESTS}", test)
    tested = subprocess.run([sys.executable, "-B", "-m", "unittest"], capture_output=True, text=True, check=False)
    step("Run the tests", tested.stderr)
    print("\n> touch logs/.claude_done", flush=True)
    Path("logs/.claude_done").touch()


def review(pause: float) -> None:
    sys.stdin.buffer.read()
    time.sleep(2 * pause)
    findings = []
    split = runpy.run_path(str(_CODE)).get("split")
    if split and sum(shares := split(1000, 3)) != 1000:
        line = _CODE.read_text().splitlines().index(_WRONG_LINE) + 1
        text = f"split(1000, 3) gives {shares}, which loses a cent. The shares must add up to the bill."
        findings.append({"severity": "blocker", "file": str(_CODE), "line": line, "text": text})
    print(json.dumps({"verdict": "revise" if findings else "approve", "findings": findings}))


if __name__ == "__main__":
    if sys.argv[1] == "worker":
        work(os.environ["CCLOOP_TASK_ID"], float(sys.argv[2]))
    else:
        review(float(sys.argv[2]))
