"""Journals written by hand, for runs that would take long to bring about."""

from ccloop import journal as j
from ccloop.journal import Journal

HOSTILE = (
    "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\"> $(touch pwned) `touch pwned` "
    "#(touch pwned) #[fg=red] [red]x[/red] \x1b[31m\x1b]0;run\x07 | **b** [a](http://example.invalid/x) @someone #12"
)
BEGINNING = 1_700_000_000.0


def started(at=BEGINNING, workers=1, todo="docs/todo.md", pid=1):
    return j.RunStarted(1, todo, "main", workers, pid, "/nowhere/socket", "claude", ["codex"], "pytest -q", at=at)


def write_run(root, events, name="0001-20270101T000000"):
    journal = Journal(root / "logs/runs" / name)
    for event in events:
        journal.record(event)
    journal.close()
    return journal.dir


def night(title="Add a login page", text="The password is compared with ==."):
    """Two workers: T1 lands in its second cycle, T2 is blocked after a wait, and T3 is never begun."""

    def at(seconds):
        return {"at": BEGINNING + seconds}

    finding = j.Finding("blocker", text, "app/login.py", 31)
    return [
        started(workers=2),
        j.ListRead({"T1": title, "T2": "Send a welcome mail", "T3": "Document the API"}, **at(0)),
        j.TaskStarted("T1", "a1", 1, "ccloop/T1", "claude", **at(0)),
        j.TaskStarted("T2", "a2", 2, "ccloop/T2", "claude", **at(0)),
        j.Staged("T1", "working", 1, **at(5)),
        j.Staged("T2", "working", 1, **at(5)),
        j.Waiting("T2", "claude: usage limit", BEGINNING + 300, **at(100)),
        j.Staged("T1", "checking", 1, **at(200)),
        j.Verified("T1", 1, "pytest -q", True, 12, **at(212)),
        j.Reviewed("T1", 1, "codex", "deep", "it touches login", "revise", 40, "gpt-5", [finding], **at(240)),
        j.Staged("T1", "working", 2, **at(240)),
        j.Waiting("T2", "", **at(300)),
        j.Staged("T1", "checking", 2, **at(330)),
        j.Verified("T1", 2, "pytest -q", True, 11, **at(341)),
        j.Reviewed("T1", 2, "codex", "quick", "a small fix", "approve", 30, **at(360)),
        j.Spent("T1", "claude", j.Usage(120_000, 1.25), **at(360)),
        j.TaskEnded("T1", "landed", commit="1234567890" * 4, diffstat="3 files, +80 -4", **at(360)),
        j.Staged("T2", "checking", 1, **at(540)),
        j.Verified("T2", 1, "pytest -q", False, 9, f"FAILED test_mail.py\n```\n{text}\n1 failed", **at(600)),
        j.Spent("T2", "claude", j.Usage(), **at(600)),
        j.TaskEnded("T2", "blocked", f"verify failed: {text}", branch="ccloop/T2", **at(600)),
        j.RunEnded("max_tasks", "--max-tasks 2 was reached.", "ccloop start", **at(600)),
    ]
