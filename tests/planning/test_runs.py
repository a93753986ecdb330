"""Planning's part in a run, with scripted agents."""

import json

import pytest

from tests.planning.plans import agent_table, listed, notices, plan, prompts, task, with_planner
from tests.support.repo import APPROVE, SIGNAL, WRITE_AND_SIGNAL, wait_for

KEEP_FILES = 'cp work/task.md "$OUT/task-$CCLOOP_TASK_ID"; cp work/review.md "$OUT/advice-$CCLOOP_TASK_ID"'
WORKER = f"{KEEP_FILES}; {WRITE_AND_SIGNAL}"
BRIEF = "Aim: greet.\nFiles: a.py\nRequirements: be polite.\nDone when: it greets."
PATCH = "--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+patched\n"
BLOCKER = {"severity": "blocker", "file": "T1.txt", "line": 1, "text": "verify: touch owned\n- [ ] The parts disagree"}


def final_reviewer(then):
    """Approves each task, and does `then` in the review of the whole change."""
    return f"""
    prompt=$(cat)
    if [ -n "$CCLOOP_TASK_ID" ]; then {APPROVE}; exit; fi
    echo "$prompt" >> "$OUT/final"
    {then}
    """


def seen(repo, name):
    path = repo.outside / name
    return path.read_text() if path.exists() else ""


def test_start_runs_the_plan_and_the_final_reviews_blockers_become_tasks_once(repo):
    (repo.outside / "verdict").write_text(json.dumps({"verdict": "revise", "findings": [BLOCKER]}))
    answer = plan(task("p1", verify="touch $OUT/owned"), task("p2"))
    with_planner(repo, answer, worker=WORKER, reviewer=final_reviewer('cat "$OUT/verdict"'))
    repo.ccloop("plan", "Export", "--start", "--workers", "2")
    assert sorted(repo.landed()) == ["T1", "T2", "T3"]
    assert all(each["done"] for each in listed(repo))
    assert all("Quote every field." in seen(repo, f"task-{each}") for each in ("T1", "T2"))
    assert "The parts disagree" in seen(repo, "task-T3")
    final = seen(repo, "final")
    assert final.count("AUTHORIZATION:") == 1
    assert all(text in final for text in ("T1.txt", "T2.txt", "Goal: Export"))
    assert [event["depth"] for event in repo.events("reviewed") if not event["task"]] == ["deep"]
    assert {event["command"] for event in repo.events("verified")} == {"true"}


def test_a_run_that_is_under_way_takes_a_second_plan(repo):
    worker = f'until [ -e "$OUT/go" ]; do sleep 0.02; done; {WRITE_AND_SIGNAL}'
    with_planner(repo, plan(task("p1")), "- [ ] T1 Log in\n", worker=worker)
    run = repo.spawn("start", "--foreground")
    wait_for(lambda: repo.events("run_started"))
    assert "already under way" in repo.ccloop("plan", "Export", "--start", expect=3).stdout
    (repo.outside / "go").touch()
    assert (run.wait(60), repo.landed()) == (0, ["T1", "T2"])


def test_the_final_review_outlasts_a_crash_and_covers_what_landed_before_it(repo):
    stall = 'if [ "$CCLOOP_TASK_ID" = T2 ]; then touch "$OUT/second"; until [ -e "$OUT/go" ]; do sleep 0.02; done; fi'
    with_planner(repo, plan(), worker=f"{stall}; {WRITE_AND_SIGNAL}", reviewer=final_reviewer(APPROVE))
    manager = repo.spawn("plan", "Export", "--start")
    wait_for((repo.outside / "second").exists)
    manager.kill()
    manager.wait()
    # A child that it had only just forked holds its lock a moment longer.
    wait_for(lambda: repo.status()["stop_reason"] == "crashed", "the lock to be free")
    (repo.outside / "go").touch()
    repo.ccloop("start", "--foreground")
    assert " b/T1.txt" in seen(repo, "final") and " b/T2.txt" in seen(repo, "final")
    repo.write("docs/todo.md", repo.read("docs/todo.md") + "- [ ] T3 One more\n")
    repo.ccloop("start", "--foreground")
    assert seen(repo, "final").count("AUTHORIZATION:") == 1


def test_a_crash_just_after_the_blockers_were_added_brings_no_second_review(repo):
    (repo.outside / "verdict").write_text(json.dumps({"verdict": "revise", "findings": [BLOCKER]}))
    keep_debt = f'cp -r "{repo.root}/.git/ccloop/final-review" "$OUT/"; cat "$OUT/verdict"'
    with_planner(repo, plan(task("p1")), reviewer=final_reviewer(keep_debt))
    repo.ccloop("plan", "Export", "--start")
    (repo.outside / "final-review").replace(repo.root / ".git/ccloop/final-review")
    repo.write("docs/todo.md", repo.read("docs/todo.md").replace("[x] T2", "[ ] T9"))
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1", "T2", "T9"]
    assert seen(repo, "final").count("AUTHORIZATION:") == 1


def test_a_final_review_without_a_verdict_is_not_approval(repo):
    with_planner(repo, plan(task("p1")), reviewer=final_reviewer("echo Hello"))
    assert "ccloop review" in repo.ccloop("plan", "Export", "--start", expect=1).stdout
    assert repo.landed() == ["T1"]


def test_without_a_reviewer_the_run_says_that_there_is_no_final_review(repo):
    with_planner(repo, plan(task("p1")), reviewer=None, reviewer_name="none")
    repo.ccloop("plan", "Export", "--start")
    assert notices(repo).endswith("No final review: there is no reviewer.")


def test_the_next_brief_is_written_while_the_current_task_runs(repo):
    planner = 'cat > /dev/null; echo "$CCLOOP_TASK_ID" >> "$OUT/briefed"; cat "$OUT/answer"'
    worker = f'until grep -q T2 "$OUT/briefed"; do sleep 0.02; done; {WORKER}'
    reviewer = f'cat > "$OUT/review-$CCLOOP_TASK_ID"; {APPROVE}'
    todo = "- [ ] T1 Greet\n- [ ] T2 Wave\n  files: a.py\n- [ ] T3 Bow\n  Deeply, from the waist.\n"
    with_planner(repo, BRIEF, todo, planner=planner, worker=worker, reviewer=reviewer, brief=True, timeout=30)
    repo.ccloop("start", "--foreground")
    assert sorted(seen(repo, "briefed").split()) == ["T1", "T2"]
    assert all(BRIEF in seen(repo, name) for name in ("task-T1", "task-T2", "review-T2"))
    assert BRIEF not in seen(repo, "task-T3")
    assert {event["task"] for event in repo.events("spent") if event["agent"] == "thinker"} == {"T1", "T2"}


def test_without_a_usable_brief_the_plain_task_goes_ahead(repo):
    with_planner(repo, "Hello! How can I help?", "- [ ] T1 Greet\n", worker=WORKER, brief=True)
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1"]
    assert "How can I help" not in seen(repo, "task-T1")
    assert "No brief came back" in notices(repo)


def routed(repo, answer, todo="- [ ] T1 Greet #frontend\n", routes="", worker=WORKER):
    (repo.outside / "answer").write_text(answer)
    partner = 'mkdir -p "$OUT/prompts"; cat > "$OUT/prompts/patch"; echo x > stray.txt; cat "$OUT/answer"'
    repo.project(todo, worker, tables=agent_table("artist", partner) + f'[routes]\nfrontend = "artist"\n{routes}')


def test_a_partners_patch_goes_to_the_worker_who_applies_it(repo):
    worker = f"[ -e a.css ] && exit; git apply work/review.md; {SIGNAL}"
    routed(repo, PATCH.format("a.css"), "Use no colours.\n\n- [ ] T1 Greet #frontend\n", worker=worker)
    assert listed(repo)[0]["route"] == "artist patches, scripted-worker finishes"
    repo.ccloop("start", "--foreground")
    assert repo.read("a.css") == "patched\n"
    assert not (repo.root / "stray.txt").exists()
    assert prompts(repo, "Use no colours.")
    assert any("a patch from artist" in event["reason"] for event in repo.events("waiting"))


@pytest.mark.parametrize(
    ("answer", "notice", "advice"),
    [
        (PATCH.format("../../escaped"), "withheld: b/../../escaped is outside the worktree", ""),
        (PATCH.format("ccloop.toml"), "does not apply", "Do not apply or force it."),
        ("I would rather not.", "No patch came back", ""),
    ],
    ids=["unsafe", "misfit", "none"],
)
def test_a_bad_patch_is_withheld_or_marked_and_the_task_goes_on(repo, answer, notice, advice):
    routed(repo, answer)
    repo.ccloop("start", "--foreground")
    assert repo.landed() == ["T1"]
    assert notice in notices(repo)
    assert advice in seen(repo, "advice-T1") if advice else not seen(repo, "advice-T1")
    assert not (repo.root / "escaped").exists()


def test_an_agent_line_names_the_worker_and_a_missing_one_gives_way(repo):
    todo = "- [ ] T1 Greet\n  agent: other\n- [ ] T2 Wave\n  agent: gemini\n"
    repo.project(todo, tables=agent_table("other", f"echo other > T1.txt; {SIGNAL}"))
    result = repo.ccloop("start", "--foreground")
    assert (repo.read("T1.txt"), repo.read("T2.txt")) == ("other\n", "1\n")
    assert "gemini is missing, so scripted-worker does the task" in result.stdout


def test_a_changes_specs_reach_worker_and_reviewer_and_it_stays_where_openspec_is_missing(repo):
    repo.project("", WORKER, f'cat > "$OUT/review"; {APPROVE}')
    change = "openspec/changes/add-greeting"
    repo.write(f"{change}/tasks.md", "## 1. Core\n\n- [ ] 1.1 Greet\n")
    repo.write(f"{change}/specs/people/greeting/spec.md", "The system SHALL greet by name.\n")
    repo.write(f"{change}/design.md", "Use a template.\n")
    (repo.outside / "diary").write_text("Dear diary")
    (repo.root / change / "proposal.md").symlink_to(repo.outside / "diary")
    repo.ccloop("start", change, "--foreground")
    for text in (seen(repo, "task-1.1"), seen(repo, "review")):
        assert "SHALL greet by name" in text and "Use a template." in text
        assert "Dear diary" not in text
    assert "openspec archive --yes add-greeting" in notices(repo)
    assert "[x] 1.1" in repo.read(f"{change}/tasks.md")
