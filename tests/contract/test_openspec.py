"""Changes that ccloop writes and runs, judged by the real `openspec`."""

import pytest

from tests.planning.plans import notices, prompts, requirement, set_answer, spec_plan, task, with_planner
from tests.support.clis import install_cli

SPEC = "openspec/specs/data-export/spec.md"


@pytest.fixture
def project(repo):
    install_cli(repo, "openspec")
    real = (repo.bin / "openspec").rename(repo.outside / "openspec")
    (repo.bin / "openspec").write_text(f'#!/bin/sh\necho "$OPENSPEC_TELEMETRY" >> "$OUT/telemetry"\nexec {real} "$@"\n')
    (repo.bin / "openspec").chmod(0o755)
    with_planner(repo, spec_plan())
    return repo


def assert_valid(repo, *what):
    result = repo.run("env", "OPENSPEC_TELEMETRY=0", "openspec", "validate", *what, "--strict", "--no-interactive")
    assert result.returncode == 0, result.stdout + result.stderr


def archived(repo):
    return [path.name[len("2000-01-01-") :] for path in sorted(repo.root.glob("openspec/changes/archive/*"))]


def test_a_change_is_written_validated_run_and_archived_and_the_next_one_modifies_it(project):
    odd = requirement("Export <!-- all", text="## It MUST\n#### Scenario: x\n```", scenarios=["A\n### Requirement: B"])
    set_answer(project, spec_plan(requirement("Export as CSV"), requirement("Export as XML"), odd))
    assert "`ccloop start openspec/changes/add-csv`" in project.ccloop("plan", "Export", "--spec", "add-csv").stdout
    assert_valid(project, "add-csv")
    assert "exists" in project.ccloop("plan", "Export", "--spec", "add-csv", expect=1).stderr
    project.write("notes.txt", "Mine.\n")
    project.write("docs/todo.md", "My edit.\n")
    project.ccloop("start", "openspec/changes/add-csv", "--foreground")
    assert project.landed() == ["1.1", "1.2"]
    assert archived(project) == ["add-csv"]
    assert project.status()["state"] == "finished"
    assert_valid(project, "--specs")
    assert project.git("status", "--porcelain").splitlines() == ["M docs/todo.md", "?? notes.txt", "?? openspec/"]

    project.commit()
    modified = requirement("Export as CSV", "modified", ["Plain", "Quoted"])
    set_answer(project, spec_plan(modified, requirement("Export as XML", "removed", []), tasks=[task("a")]))
    project.write("1.1.txt", "To be replaced.\n")
    project.commit()
    project.ccloop("plan", "Quote fields", "--spec", "auto")
    assert prompts(project, "### Requirement: Export as XML")
    assert_valid(project, "add-export")
    project.commit()
    project.ccloop("start", "openspec/changes/add-export", "--foreground")
    assert archived(project) == ["add-csv", "add-export"]
    assert "Scenario: Quoted" in project.read(SPEC) and "XML" not in project.read(SPEC)
    assert set((project.outside / "telemetry").read_text().splitlines()) == {"0"}


def test_a_change_without_new_behaviour_goes_from_goal_to_archive_in_one_command(project):
    set_answer(project, spec_plan(capabilities=[]))
    project.ccloop("plan", "Tidy up", "--spec", "tidy", "--start")
    assert "It found no blocker" in notices(project)
    assert archived(project) == ["tidy"]


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (requirement("A", text="It might export."), "neither SHALL nor MUST"),
        (requirement("A", scenarios=[]), "needs scenarios"),
        (requirement("A", "modified"), "does not exist"),
    ],
)
def test_a_change_that_openspec_would_refuse_is_not_written(project, bad, why):
    set_answer(project, spec_plan(bad))
    assert why in project.ccloop("plan", "Export", "--spec", "add-csv", expect=1).stderr
    assert not (project.root / "openspec").exists()


def test_archiving_waits_for_every_task_and_never_rewrites_an_uncommitted_spec(project):
    project.ccloop("plan", "Export", "--spec", "add-csv")
    start = ("start", "openspec/changes/add-csv", "--foreground")
    project.ccloop(*start, "--only", "1.1")
    assert archived(project) == []
    project.write(SPEC, "My draft.\n")
    project.ccloop(*start)
    assert f"would rewrite your uncommitted {SPEC}" in notices(project)
    assert (archived(project), project.read(SPEC)) == ([], "My draft.\n")
    (project.root / SPEC).unlink()
    project.ccloop(*start)
    assert archived(project) == ["add-csv"]
