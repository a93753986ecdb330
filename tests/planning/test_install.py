import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from ccloop.cli.main import ccloop
from ccloop.planning.install import files
from ccloop.planning.install.commands import COMMANDS
from ccloop.planning.install.files import install, project_scope, uninstall

NAMES = "workflow plan execute frontend backend analyze debug optimize test enhance review spec team status undo clean"


def tree(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def test_install_writes_the_commands_and_the_skill_and_uninstall_takes_them_away(repo):
    repo.ccloop("install")
    assert {path.stem for path in repo.root.glob(".claude/commands/ccloop/*.md")} == set(NAMES.split())
    assert "ccloop ask" in repo.read(".agents/skills/ccloop-ask/SKILL.md")
    assert "ccloop ask" in repo.read(".claude/skills/ccloop-ask/SKILL.md")
    assert "18 current" in repo.ccloop("install").stdout
    assert "18 removed" in repo.ccloop("uninstall").stdout
    assert tree(repo.root) == {}
    assert "Nothing is installed" in repo.ccloop("uninstall").stdout


def test_user_scope_works_outside_a_repository_and_follows_claudes_config_folder(repo):
    assert "--user" in repo.ccloop("install", cwd=repo.outside, expect=1).stderr
    before = tree(repo.home)
    repo.env["CLAUDE_CONFIG_DIR"] = str(repo.home / "elsewhere")
    repo.ccloop("install", "--user", cwd=repo.outside)
    assert (repo.home / "elsewhere/commands/ccloop/plan.md").is_file()
    assert (repo.home / ".agents/skills/ccloop-ask/SKILL.md").is_file()
    repo.ccloop("uninstall", "--user")
    assert tree(repo.home) == before
    assert tree(repo.root) == {}


def test_what_was_there_before_stays_even_an_empty_folder(tmp_path):
    (tmp_path / ".agents").mkdir()
    (tmp_path / ".claude/commands/ccloop").mkdir(parents=True)
    own = tmp_path / ".claude/commands/ccloop/plan.md"
    own.write_text("My own plan command.\n")
    before = tree(tmp_path)
    assert install(project_scope(tmp_path))[own] == "kept"
    uninstall(project_scope(tmp_path))
    assert tree(tmp_path) == before


def test_an_edited_file_survives_install_and_uninstall(repo):
    repo.ccloop("install")
    path = repo.root / ".claude/commands/ccloop/debug.md"
    path.write_text(edited := path.read_text() + "Answer in French.\n")
    assert f"Kept {path}" in repo.ccloop("install").stdout
    assert f"Kept {path}" in repo.ccloop("uninstall").stdout
    assert [content for content in tree(repo.root).values() if content] == [edited.encode()]


def test_installing_again_updates_and_drops_what_an_older_release_wrote(tmp_path, monkeypatch):
    scope = project_scope(tmp_path)
    with monkeypatch.context() as older:
        older.setattr(files, "COMMANDS", [replace(COMMANDS[0], call="ccloop old"), replace(COMMANDS[1], name="gone")])
        install(scope)
    outcomes = {path.stem: outcome for path, outcome in install(scope).items()}
    assert (outcomes["workflow"], outcomes["gone"], outcomes["plan"]) == ("updated", "removed", "added")
    assert "ccloop old" not in (scope.commands / "workflow.md").read_text()
    uninstall(scope)
    assert tree(tmp_path) == {}


def test_a_checkout_with_crlf_endings_is_not_an_edit(tmp_path):
    scope = project_scope(tmp_path)
    for path in install(scope):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert set(uninstall(scope).values()) == {"removed"}


def test_skills_folders_that_are_one_folder(tmp_path):
    (tmp_path / ".agents/skills").mkdir(parents=True)
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/skills").symlink_to("../.agents/skills")
    before = tree(tmp_path)
    assert "kept" not in install(project_scope(tmp_path)).values()
    assert "kept" not in uninstall(project_scope(tmp_path)).values()
    assert tree(tmp_path) == before


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_each_command_approves_only_its_own_call_which_ccloop_accepts(command, tmp_path):
    install(scope := project_scope(tmp_path))
    text = (scope.commands / f"{command.name}.md").read_text()
    assert set(re.findall(r"Bash\((.*?)\)", text)) <= {command.call, f"{command.call} -- *"}
    _, name, *words = shlex.split(command.call)
    ccloop.get_command(None, name).make_context(name, [*words, *(["--", "-x"] if command.words == "argument" else [])])


def test_the_docs_give_each_commands_call():
    docs = (Path(__file__).parents[2] / "docs/planning.md").read_text()
    rows = dict(re.findall(r"^\| `/ccloop:(\w+).*?` \| `(.*?)`", docs, re.MULTILINE))
    assert rows == {command.name: command.call for command in COMMANDS}
