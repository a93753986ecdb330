import os
import pty
import subprocess

import pytest

from tests.planning.plans import agent_table, listed, plan, prompts, task, with_planner
from tests.support.repo import CCLOOP, wait_for
from tests.support.screen import all_shown

QUESTION = {"question": "Which separator?", "assumption": "A comma."}
TOKEN = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY2zA4"


def test_a_goal_becomes_tasks_and_nothing_else_changes(repo):
    with_planner(repo, plan(questions=[QUESTION]), "# Todo\n\n- [ ] T1 Log in\n", language="French")
    result = repo.ccloop("plan", "Export", "the $(data)")
    assert [(each["id"], each["after"], each["files"]) for each in listed(repo)[1:]] == [
        ("T2", [], ["a.py"]),
        ("T3", ["T2"], ["b.py"]),
    ]
    assert "Assumptions:\n\n- Which separator? A comma." in repo.read("docs/todo.md")
    assert "Assumed: Which separator?" in result.stdout
    assert len(prompts(repo, "Researcher.")) == 2
    [planning] = prompts(repo, "Planner.")
    for expected in ("Export the $(data)", "Use the csv module.", "T1: Log in", "Write in French.", "Read-only."):
        assert expected in planning
    assert repo.git("status", "--porcelain") == "M docs/todo.md"
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_the_goal_may_be_a_file_or_standard_input(repo):
    with_planner(repo, plan())
    (repo.outside / "goal.md").write_bytes("\ufeffFrom a file,\r\nin two lines".encode())
    repo.ccloop("plan", str(repo.outside / "goal.md"))
    repo.ccloop("plan", "-", input="From a pipe")
    repo.ccloop("plan", input="x" * 5000)
    assert all(prompts(repo, goal) for goal in ("\nFrom a file,\nin two lines\n", "From a pipe", "x" * 5000))
    assert [each["id"] for each in listed(repo)] == [f"T{number}" for number in range(1, 7)]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([], 2, "empty"),
        (["gaol.md"], 1, "no file gaol.md"),
        (["x", "--workers", "2"], 2, "need --start"),
        (["x", "--spec", "../up"], 1, "cannot name a change"),
        (["x", "--agent", "nobody"], 1, "no agent called"),
    ],
)
def test_mistakes_cost_no_call(repo, arguments, status, said):
    with_planner(repo, plan())
    assert said in repo.ccloop("plan", *arguments, expect=status).stderr
    assert not prompts(repo)


def test_an_unusable_answer_changes_nothing(repo):
    with_planner(repo, plan(task("a", after=["a"])))
    assert "cycle" in repo.ccloop("plan", "Export", "--out", "plans/new.md", expect=1).stderr
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_without_any_agent_the_message_says_what_to_install(repo):
    assert "not" in repo.ccloop("plan", "Export", expect=1).stderr
    assert not (repo.root / "docs").exists()


def test_out_and_tag(repo):
    with_planner(repo, plan())
    result = repo.ccloop("plan", "Export", "--out", "my plan.md", "--tag", "frontend", cwd=repo.root / "docs")
    assert "`ccloop start 'my plan.md'`" in result.stdout
    assert "#frontend has no route" in result.stdout
    assert [each["title"] for each in listed(repo, "docs/my plan.md")] == [f"Build part p{n} #frontend" for n in (1, 2)]
    assert repo.read("docs/todo.md") == "# Todo\n"


def test_a_repository_without_a_commit_can_be_planned(repo):
    with_planner(repo, plan())
    repo.git("update-ref", "-d", "HEAD")
    repo.ccloop("plan", "Export")
    assert len(listed(repo)) == 2


def test_researchers_work_side_by_side_and_one_may_fail(repo):
    meet = 'touch "$OUT/{}"; until [ -e "$OUT/{}" ]; do sleep 0.02; done; echo "Idea {}"'
    tables = agent_table("a", meet.format("a", "b", "A")) + agent_table("b", meet.format("b", "a", "B"))
    with_planner(repo, plan(), tables=tables + agent_table("c", "exit 1"), timeout=30)
    result = repo.ccloop("plan", "Export", "--agent", "a", "--agent", "b", "--agent", "c")
    [planning] = prompts(repo)
    assert "Idea A" in planning and "Idea B" in planning
    assert "without the research of c" in result.stderr


def test_partners_see_neither_copied_files_nor_secrets(repo):
    planner = 'ls -A >> "$OUT/seen"; cat >> "$OUT/seen"; echo x > stray.txt; cat "$OUT/answer"'
    with_planner(repo, plan(approach=f"It found {TOKEN}."), planner=planner, copy=[".env"])
    repo.write(".env", "PASSWORD=correct-horse-battery\n")
    repo.ccloop("plan", f"Log in with {TOKEN} or correct-horse-battery")
    seen = (repo.outside / "seen").read_text() + repo.read("docs/todo.md")
    assert "ccloop.toml" in seen
    assert not any(secret in seen for secret in (".env", TOKEN, "correct-horse"))
    assert not (repo.root / "stray.txt").exists()


@pytest.mark.parametrize(("typed", "plans", "decision"), [("", 1, "A comma."), ("A tab.", 2, "A tab.")])
def test_on_a_terminal_open_questions_are_asked(repo, typed, plans, decision):
    with_planner(repo, plan(questions=[QUESTION]))
    ours, theirs = pty.openpty()
    os.write(ours, f"{typed}\n".encode())
    subprocess.run([CCLOOP, "plan", "Export"], cwd=repo.root, env=repo.env, stdin=theirs, stdout=theirs, check=True)
    assert "Which separator?" in all_shown(ours, theirs)
    assert (len(prompts(repo, "Planner.")), len(prompts(repo, "Researcher."))) == (plans, 2)
    assert len(prompts(repo, "Which separator? A tab.")) == plans - 1
    assert f"Constraints:\n\n- Which separator? {decision}" in repo.read("docs/todo.md")
    assert "Assumptions" not in repo.read("docs/todo.md")


def test_being_stopped_ends_the_partners_and_leaves_no_checkout(repo):
    with_planner(repo, plan(), planner='touch "$OUT/began"; sleep 600')
    child = repo.spawn("plan", "Export")
    wait_for((repo.outside / "began").exists)
    child.terminate()
    assert child.wait(60) == 130
    assert not repo.processes()
    assert len(repo.git("worktree", "list").splitlines()) == 1
