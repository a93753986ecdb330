import json
import re
from pathlib import Path


def test_json_outside_a_repository(repo):
    (repo.outside / "plan.md").write_text("- [x] T1 Set up\n- [ ] T2 Add a.py\n  - after: T1\n- [~] Later\n")
    listed = json.loads(repo.ccloop("list", "plan.md", "--json", cwd=repo.outside).stdout)
    assert listed["tasks"][1] == {
        "id": "T2",
        "title": "Add a.py",
        "done": False,
        "line": 2,
        "after": ["T1"],
        "files": ["a.py"],
        "route": "",
        "run": True,
    }
    assert [warning.split(":")[0] for warning in listed["warnings"]] == ["plan.md, line 4"]


def test_the_table_from_a_subfolder_keeps_text_as_text(repo):
    repo.write("ccloop.toml", 'todo = "plans/now.md"\n')
    repo.write("plans/now.md", "# Web\n- [x] T1 Set up\n- [ ] T22 Wipe\x1b[2J\n  after: T1\n- [ ] T3 Sign\n  run: no\n")
    assert repo.ccloop("list", cwd=repo.root / "plans").stdout.splitlines() == [
        "Web",
        "  [x] T1   Set up",
        "  [ ] T22  Wipe (after T1)",
        "  [ ] T3   Sign (run: no)",
        "",
        "2 open (1 not to be run), 1 done",
    ]


def test_a_folder_means_its_tasks_file_and_order_problems_are_warnings(repo):
    repo.write("openspec/changes/x/tasks.md", "- [ ] 1.1 a\n  - after: 9.9\n")
    result = repo.ccloop("list", "changes/x", cwd=repo.root / "openspec")
    assert "1.1  a" in result.stdout and "warning: tasks.md, line 2" in result.stderr


def test_a_missing_list_is_an_error_and_one_without_boxes_a_warning(repo):
    assert "no task list" in repo.ccloop("list", expect=1).stderr
    repo.write("docs/todo.md", "Some ideas.\n")
    listed = json.loads(repo.ccloop("list", "--json").stdout)
    assert listed["tasks"] == [] and "no checkboxes" in listed["warnings"][0]


def test_routes(repo):
    repo.write("ccloop.toml", '[agents.mine]\ncommand = ["sh"]\n')
    repo.write("docs/todo.md", "- [ ] T1 Routed\n  - agent: mine\n- [ ] T2 Plain\n")
    assert [task["route"] for task in json.loads(repo.ccloop("list", "--json").stdout)["tasks"]] == ["mine", ""]
    assert "[ ] T1  mine  Routed\n  [ ] T2        Plain" in repo.ccloop("list").stdout


def test_the_example_in_the_manual(repo):
    manual = (Path(__file__).parents[2] / "docs/task-lists.md").read_text()
    todo, shown = re.findall(r"```\w+\n(.*?)```", manual, re.DOTALL)
    repo.write("docs/todo.md", todo)
    assert repo.ccloop("list").stdout == shown


def test_a_sentence_in_after_gets_one_warning(repo):
    repo.write("docs/todo.md", "- [ ] Deploy\n  after: the login fix\n")
    (warning,) = json.loads(repo.ccloop("list", "--json").stdout)["warnings"]
    assert "'the', 'login', 'fix'" in warning
