"""A task's way from the todo to the branch, with scripted agents."""

import pytest

from tests.support.repo import APPROVE, REVISE, SIGNAL, WRITE_AND_SIGNAL, wait_for
from tests.support.scripts import SHORT_TIMEOUT, finish, gate, note, noted, reach, release, tasks


def test_a_list_lands_in_order_and_leaves_nothing_behind(repo):
    repo.project("# Plan\n\n- [x] T0 Old\n" + tasks(3), verify='test -f "$CCLOOP_TASK_ID.txt"')
    output = repo.ccloop("start", "--foreground").stdout

    assert "3  Plan" in output
    assert repo.landed() == ["T1", "T2", "T3"]
    assert repo.read("docs/todo.md") == "# Plan\n\n- [x] T0 Old\n" + tasks(3).replace("[ ]", "[x]")
    assert repo.git("show", "--name-only", "--format=", "HEAD").split() == ["T3.txt", "docs/todo.md"]
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("branch", "--format=%(refname:short)") == "main"
    assert not list((repo.root / "work").iterdir())
    assert "Write file 2" in next(repo.root.glob("logs/runs/*/T2/task.md")).read_text()
    status = repo.status()
    assert (status["state"], status["stop_reason"]) == ("finished", None)
    assert status["tasks"][2]["commit"] == repo.git("rev-parse", "HEAD")
    wait_for(lambda: not repo.processes(), "every process to be gone")


def test_task_file_holds_all_that_a_worker_needs(repo):
    todo = "# Shop\n\n## Cart\n\nPrices are in cents.\n\n- [ ] T1 Add totals\n  - round down\n  - [ ] a step\n"
    repo.project(
        todo, worker=f'cp work/task.md "$OUT/task"; pwd > "$OUT/cwd"; {WRITE_AND_SIGNAL}', verify="true # mine"
    )
    repo.ccloop("start", "--foreground")

    task = (repo.outside / "task").read_text()
    for part in ("# Add totals", "Shop > Cart", "round down", "in cents", "true # mine", SIGNAL, "work/blocked.md"):
        assert part in task
    assert noted(repo, "cwd") == [str(repo.root / ".worktrees/ccloop-1")]
    assert "[ ]" not in repo.read("docs/todo.md")


def test_one_cycle_tells_the_worker_of_both_failures(repo):
    repo.project(
        tasks(1),
        worker=f'cat work/review.md >> "$OUT/review"; echo "it is fine" >> work/review.md; {WRITE_AND_SIGNAL}',
        reviewer=f'cat > "$OUT/prompt"; if [ "$CCLOOP_CYCLE" = 1 ]; then {REVISE}; else {APPROVE}; fi',
        verify="grep -q 2 T1.txt || { echo wrong number; false; }",
    )
    repo.ccloop("start", "--foreground")

    review = (repo.outside / "review").read_text()
    assert "wrong number" in review and "not good enough" in review
    prompt = (repo.outside / "prompt").read_text()
    assert "not good enough" in prompt and "it is fine" in prompt
    assert (repo.tasks()["T1"]["cycles"], repo.read("T1.txt"), repo.landed()) == (2, "2\n", ["T1"])


def test_verify_and_review_run_side_by_side(repo):
    repo.project(tasks(1), verify=gate("verify"), reviewer=f"{gate('review')}; {APPROVE}")
    manager = repo.spawn("start", "--foreground")
    reach(repo, "verify")
    reach(repo, "review")
    assert repo.tasks()["T1"]["state"] == "checking"
    release(repo, "verify")
    release(repo, "review")
    finish(repo, manager)


NEVER_LANDS = {
    "failing tests": ({"verify": "test ! -e T1.txt"}, "`verify` failed"),
    "three rejections": ({"reviewer": REVISE}, "after 3 cycles"),
    "reviewer crashes": ({"reviewer": f"{APPROVE}; exit 1"}, "no verdict"),
    "reviewer greets": ({"reviewer": "echo Hello! How can I help?"}, "no verdict"),
    "reviewer hangs": ({"reviewer": "sleep 600", "timeout": SHORT_TIMEOUT}, "no verdict"),
    "verify hangs": (
        {"verify": "test ! -e T1.txt || sleep 600", "timeout": SHORT_TIMEOUT, "review_cycles": 1},
        "did not end",
    ),
    "worker crashes": ({"worker": "echo 1 > T1.txt; echo out of luck; exit 1"}, "out of luck"),
    "worker hangs": ({"worker": "echo 1 > T1.txt; echo thinking; sleep 600", "timeout": 1}, "timeout"),
    "worker only ticks its box": (
        {"worker": f"echo '- [x] T1 Write file 1' > docs/todo.md; git commit -qam Done; {SIGNAL}", "reviewer": REVISE},
        "review",
    ),
    "worker rewrites verify": (
        {"worker": f"echo 'verify = \"true\"' > ccloop.toml; {WRITE_AND_SIGNAL}", "verify": "test ! -e T1.txt"},
        "`verify` failed",
    ),
    "worker rewrites its task": (
        {
            "worker": f"echo Anything goes > work/task.md; {WRITE_AND_SIGNAL}",
            "reviewer": f"if grep -q 'Anything goes'; then {APPROVE}; else {REVISE}; fi",
        },
        "review",
    ),
    "no change, not done": ({"worker": SIGNAL, "reviewer": REVISE}, "review"),
    "no change, no reviewer": ({"worker": SIGNAL, "reviewer": None, "reviewer_name": "none"}, "changed nothing"),
    "verify mends the code": ({"verify": "test ! -e T1.txt || echo mended > T1.txt"}, "changed tracked files"),
    "code in an ignored path": (
        {
            "worker": f"echo lib > .gitignore; mkdir -p lib; echo 1 > lib/a.py; {WRITE_AND_SIGNAL}",
            "verify": "test ! -e T1.txt || test -e lib/a.py",
        },
        "`verify` failed",
    ),
    "a secret": (
        {"worker": f"printf 'key = \"gh%s_%s\"\\n' p aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2lM4 > T1.txt; {SIGNAL}"},
        "may not land",
    ),
}


@pytest.mark.parametrize(("settings", "reason"), NEVER_LANDS.values(), ids=NEVER_LANDS)
def test_never_ticked_and_never_on_the_branch(repo, settings, reason):
    repo.project(tasks(1), **settings)
    before = repo.git("rev-parse", "HEAD")
    output = repo.ccloop("start", "--foreground", expect=3).stdout

    assert (repo.git("rev-parse", "HEAD"), repo.read("docs/todo.md")) == (before, tasks(1))
    assert repo.git("status", "--porcelain") == ""
    task = repo.tasks()["T1"]
    assert (task["state"], task["branch"]) == ("blocked", "ccloop/T1")
    assert reason in task["reason"]
    assert task["cycles"] <= 3
    assert "tasks_left" in output and "To go on" in output
    wait_for(lambda: not repo.processes(), "every process to be gone")


def test_a_blocked_task_keeps_its_work_and_the_next_run_goes_on_from_it(repo):
    repo.project(
        tasks(2),
        worker=f'echo more >> "$CCLOOP_TASK_ID.txt"; {SIGNAL}',
        verify='test "$CCLOOP_TASK_ID" != T1 || test ! -e T1.txt || test $(wc -l < T1.txt) = 4',
    )
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.landed() == ["T2"]
    assert repo.git("show", "ccloop/T1:T1.txt").split() == ["more"] * 3

    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T2", "T1"]
    assert repo.read("T2.txt") == "more\n"


def test_work_on_an_old_task_is_not_taken_for_a_new_one_with_its_id(repo):
    repo.project(
        "- [ ] T1 Paint the fence\n",
        worker=f'test -e "$OUT/second" || touch fence; {WRITE_AND_SIGNAL}',
        verify="test ! -e fence",
    )
    repo.ccloop("start", "--foreground", expect=3)
    repo.write("docs/todo.md", "- [ ] T1 Migrate billing records\n")
    (repo.outside / "second").touch()
    repo.ccloop("start", "--foreground")
    assert "fence" in repo.git("ls-tree", "--name-only", repo.git("branch", "--list", "ccloop/T1-*").strip())


def test_an_empty_change_is_ticked_when_the_reviewer_finds_the_task_done(repo):
    repo.project(tasks(1), worker=SIGNAL, reviewer=f"if grep -qi 'already'; then {APPROVE}; else {REVISE}; fi")
    repo.ccloop("start", "--foreground")
    assert repo.git("show", "--name-only", "--format=", "HEAD") == "docs/todo.md"


def test_only_the_tasks_own_work_lands(repo):
    worker = f"""
        echo '- [x] all of it' > docs/todo.md; echo 'workers = 9' > ccloop.toml; cat .env > "$OUT/env"
        git add -A; git commit -qm wip; {WRITE_AND_SIGNAL}
    """
    repo.project(
        tasks(2),
        worker=worker,
        copy=[".env"],
        setup=f"touch made-by-setup; {note('setup', '$PWD')}",
        verify="test -e .env && test -e made-by-setup && touch debris",
        reviewer=f"test ! -e .env && {APPROVE}",
    )
    repo.write(".env", "COLOUR=blue\n")
    settings = repo.read("ccloop.toml")
    repo.ccloop("start", "--foreground")

    assert repo.git("ls-files").split() == ["T1.txt", "T2.txt", "ccloop.toml", "docs/todo.md"]
    assert (repo.read("ccloop.toml"), repo.read("docs/todo.md")) == (settings, tasks(2).replace("[ ]", "[x]"))
    assert noted(repo, "env") == ["COLOUR=blue"]
    assert len(noted(repo, "setup")) == len(set(noted(repo, "setup"))) == 2


def test_a_copied_file_is_not_in_a_kept_branch_either(repo):
    repo.project(tasks(1), worker=f"git add -A; git commit -qm wip; {WRITE_AND_SIGNAL}", reviewer=REVISE, copy=[".env"])
    repo.write(".env", "COLOUR=blue\n")
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.git("log", "--all", "--oneline", "--", ".env") == ""


def test_ignored_files_survive_in_a_slot_and_setup_follows_the_lock_file(repo):
    repo.write(".gitignore", "node_modules\n")
    repo.project(
        tasks(3),
        setup=f'mkdir -p node_modules; case "$PWD" in *ccloop-1) {note("setup")};; esac',
        worker=f"test -d node_modules || exit; test $CCLOOP_TASK_ID != T2 || echo 2 > uv.lock; {WRITE_AND_SIGNAL}",
    )
    repo.ccloop("start", "--foreground")
    assert noted(repo, "setup") == ["T1:", "T3:"]


def test_the_reviewer_hears_of_source_in_ignored_paths(repo):
    repo.write(".gitignore", "lib\nnode_modules\n")
    worker = f"mkdir lib node_modules; touch lib/needed.py node_modules/tool.js; {WRITE_AND_SIGNAL}"
    repo.project(tasks(1), worker=worker, reviewer=f'cat > "$OUT/prompt"; {APPROVE}')
    repo.ccloop("start", "--foreground")
    prompt = (repo.outside / "prompt").read_text()
    assert "lib/needed.py" in prompt and "tool.js" not in prompt


def test_what_a_worker_does_after_its_signal_is_checked_and_lands(repo):
    repo.project(tasks(1), worker=f"{WRITE_AND_SIGNAL}; sleep 0.5; touch afterthought", verify="test -e afterthought")
    repo.ccloop("start", "--foreground")
    assert "afterthought" in repo.git("ls-files") and repo.tasks()["T1"]["cycles"] == 1


def test_a_worktree_that_changes_under_the_checks_is_checked_again(repo):
    repo.project(tasks(1), verify=f'{gate("verify")}; ls >> "$OUT/seen"')
    manager = repo.spawn("start", "--foreground")
    reach(repo, "verify")
    repo.write(".worktrees/ccloop-1/late.txt", "late\n")
    release(repo, "verify")
    finish(repo, manager)
    assert "late.txt" in noted(repo, "seen") and repo.read("late.txt") == "late\n"


def test_a_worker_on_another_branch_or_in_a_merge_still_lands(repo):
    repo.project(
        tasks(2),
        worker=f'git switch -qc "own-$CCLOOP_TASK_ID"; {WRITE_AND_SIGNAL}; git add -A; git commit -qm "Add a file"',
    )
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1", "T2"]
    assert "Write file 2" in repo.git("log", "-1")


def test_work_that_git_cannot_record_is_set_aside(repo):
    repo.project(
        tasks(2),
        worker=f"test $CCLOOP_TASK_ID = T2 || {{ git init -q inner; echo dear > inner/a; }}; {WRITE_AND_SIGNAL}",
    )
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.landed() == ["T2"]
    (kept,) = repo.root.glob(".worktrees/ccloop-kept-*")
    assert (kept / "inner/a").read_text() == "dear\n" and kept.name in repo.tasks()["T1"]["reason"]


def test_an_untracked_todo_is_only_edited(repo):
    repo.project(tasks(1))
    repo.write("notes/mine.md", tasks(1))
    repo.ccloop("start", "--foreground", "notes/mine.md")
    assert (repo.read("notes/mine.md"), repo.read("docs/todo.md")) == ("- [x] T1 Write file 1\n", tasks(1))
    assert repo.git("status", "--porcelain") == "?? notes/"


def test_a_tick_keeps_line_endings_that_git_converts(repo):
    repo.git("config", "core.autocrlf", "true")
    repo.project("")
    (repo.root / "docs/todo.md").write_bytes(b"\xef\xbb\xbf- [ ] T1 One\r\n- [] T2 Two")
    repo.commit()
    repo.ccloop("start", "--foreground")
    assert (repo.root / "docs/todo.md").read_bytes() == b"\xef\xbb\xbf- [x] T1 One\r\n- [x] T2 Two"
    assert repo.git("status", "--porcelain") == ""


def test_the_same_id_in_another_list_and_a_reopened_box_are_new_work(repo):
    repo.write("other.md", tasks(1))
    repo.project(tasks(1), worker=f"git branch --show-current >> branches; {SIGNAL}")
    repo.ccloop("start", "--foreground")
    repo.ccloop("start", "--foreground", "other.md")
    repo.write("docs/todo.md", tasks(1))
    repo.ccloop("start", "--foreground")
    assert repo.read("branches").split() == ["ccloop/T1", "ccloop/other/T1", "ccloop/T1"]


def test_a_tasks_text_stays_text(repo):
    title = "-x $(touch pwned) `touch pwned` #(touch pwned) \x1b]0;title\x07\x1b[31m 日本語 '\" {prompt} $todo;"
    repo.project(f"- [ ] {title}\n", worker=f'cp work/task.md "$OUT/task"; touch done; {SIGNAL}')
    output = repo.ccloop("start", "--foreground").stdout
    assert "\x1b" not in output and "$(touch pwned)" in output
    assert "{prompt} $todo;" in (repo.outside / "task").read_text()
    assert not list(repo.root.parent.rglob("pwned"))


def test_only_and_max_tasks(repo):
    repo.project(tasks(4))
    repo.ccloop("start", "--foreground", "--only", "T3")
    assert "max_tasks" in repo.ccloop("start", "--foreground", "--max-tasks", "2", expect=3).stdout
    assert repo.landed() == ["T3", "T1", "T2"]


def test_a_tasks_own_verify_and_agent(repo):
    tables = f'[agents.other]\ncommand = ["sh", "-c", "touch by-other; {SIGNAL}"]\n'
    repo.project(
        "- [ ] T1 One\n  verify: test -e by-other\n  agent: other\n- [ ] T2 By hand\n  run: no\n",
        verify="false",
        tables=tables,
    )
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1"]


def test_push_sends_what_has_landed_and_is_never_forced(repo):
    remote = repo.outside / "remote.git"
    repo.git("init", "-q", "--bare", str(remote))
    repo.git("remote", "add", "origin", str(remote))
    repo.project(tasks(2), push=True)
    repo.ccloop("start", "--foreground", "--only", "T1")
    assert repo.git("-C", str(remote), "rev-parse", "main") == repo.git("rev-parse", "HEAD")

    theirs = repo.git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Theirs")
    repo.git("push", "-q", "origin", f"{theirs}:main")
    assert "push to origin failed" in repo.ccloop("start", "--foreground").stdout
    assert (repo.landed(), repo.git("-C", str(remote), "rev-parse", "main")) == (["T1", "T2"], theirs)


def test_secrets_stay_out_of_the_logs(repo):
    repo.env["SERVICE_TOKEN"] = secret = "tok" + "9f8Ab7c6De5d4Fg3"
    worker = f'cat work/*.md >> "$OUT/given"; {WRITE_AND_SIGNAL}'
    repo.project(
        f"- [ ] T1 Use {secret}\n", worker=worker, verify="test ! -e T1.txt || { echo $SERVICE_TOKEN; false; }"
    )
    output = repo.ccloop("start", "--foreground", expect=3).stdout
    logs = [path.read_text() for path in repo.root.glob("logs/**/*") if path.is_file()]
    assert len(logs) > 3 and not any(secret in text for text in [output, *logs, *noted(repo, "given")])


def test_the_beginning_of_a_derived_id_is_enough_but_not_of_an_authors(repo):
    repo.project("- [ ] Paint the fence\n- [ ] Paint the door\n- [ ] T100 Sweep\n")
    for unclear in ("paint", "T10"):
        assert "no task" in repo.ccloop("start", "--only", unclear, expect=1).stderr
    repo.ccloop("start", "--foreground", "--only", "paint-door")
    assert repo.read("docs/todo.md").count("[x]") == 1 and "[x] Paint the door" in repo.read("docs/todo.md")
