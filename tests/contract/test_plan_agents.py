"""From a goal to landed commits, with the three real agent CLIs and scripted models."""

import re

from tests.contract.test_install_agents import obedient, run_claude
from tests.planning.plans import listed, notices, plan, task, with_planner
from tests.support import anthropic, gemini, openai
from tests.support.anthropic import say
from tests.support.repo import WRITE_AND_SIGNAL, wait_for

PLAN = plan(
    task("p1", "Style the export button", details=[], files=["web/export.css"], after=[], side="frontend"),
    task("p2", "Write the exporter", details=["Use csv."], files=["export.py"], after=[], side="neither"),
    approach="One module and one style sheet.",
    questions=[],
)
APPROVAL = {"verdict": "approve", "findings": []}
SETTINGS = """\
verify = "! grep -rs TODO export.py web"
workers = 2

[routes]
preset = "frontend-backend"
"""


def role_of(request):
    return re.findall(r"ROLE:\s+([\w ]+)", request.text)[0]


def partner(module, path, line):
    def script(request):
        match role_of(request):
            case "Researcher":
                return say(f"Research from {module.__name__}.")
            case "Planner":
                return module.answer(request, PLAN)
            case "Patch author":
                return say(f"```diff\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,2 @@\n+{line}\n+/* TODO */\n```")
            case _:
                return module.answer(request, APPROVAL)

    return script


def claude(request):
    """As worker, it reads the patch, makes its edit, and finishes what the partner left undone."""
    if request.read_only:
        return partner(anthropic, "", "")(request)
    if request.turn == 0:
        return anthropic.call("Read", file_path="work/task.md") + anthropic.call("Read", file_path="work/review.md")
    if request.turn == 1:
        path, line = re.search(r"\+\+\+ b/(\S+)\n.*\n.*?\+(.*)", request.news).groups()
        return anthropic.write(path, f"{line}\n") + anthropic.bash("touch logs/.claude_done")
    return say("Done.")


def test_one_command_takes_a_goal_through_all_three_agents_to_landed_commits(repo):
    repo.write("ccloop.toml", SETTINGS)
    repo.commit()
    with (
        anthropic.AnthropicServer(claude) as claude_server,
        openai.OpenAIServer(partner(openai, "export.py", "BY = 'codex'")) as codex_server,
        gemini.GeminiServer(partner(gemini, "web/export.css", "/* by gemini */")) as gemini_server,
    ):
        anthropic.use_claude(repo, claude_server)
        openai.use_codex(repo, codex_server)
        gemini.use_gemini(repo, gemini_server)
        repo.ccloop("plan", "Let users export their data", "--start", timeout=240)
    assert sorted(repo.landed()) == ["T1", "T2"]
    assert (repo.read("web/export.css"), repo.read("export.py")) == ("/* by gemini */\n", "BY = 'codex'\n")
    assert [(each["done"], each["route"].split()[0]) for each in listed(repo)] == [(True, "gemini"), (True, "codex")]
    assert [role_of(request) for request in gemini_server.requests] == ["Researcher", "Patch author"]
    assert all(request.read_only for request in (*gemini_server.requests, *codex_server.requests))
    [planning] = [request for request in codex_server.requests if role_of(request) == "Planner"]
    assert all(f"Research from {module.__name__}." in planning.text for module in (anthropic, openai, gemini))
    assert "verify" not in planning.schema["properties"]["tasks"]["items"]["properties"]
    worked = [request for request in claude_server.requests if not request.read_only and request.turn == 1]
    assert len(worked) == 2 and all("Quote every field." in request.news for request in worked)
    reviews = sorted((event["task"], event["agent"], event["verdict"]) for event in repo.events("reviewed"))
    assert reviews == [(task_id, "codex", "approve") for task_id in ("", "T1", "T2")]
    assert {event["agent"] for event in repo.events("spent")} == {"claude", "codex", "gemini"}
    assert "It found no blocker" in notices(repo)


def test_claude_as_planner_answers_in_the_schema(repo):
    repo.project("# Todo\n", planner="claude")
    with anthropic.AnthropicServer(claude) as server:
        anthropic.use_claude(repo, server)
        repo.ccloop("plan", "Let users export their data")
    assert "StructuredOutput" in server.requests[-1].tools
    assert [each["files"] for each in listed(repo)] == [["web/export.css"], ["export.py"]]


def test_a_run_that_a_slash_command_starts_outlives_the_claude_that_started_it(repo):
    repo.ccloop("install")
    with_planner(repo, PLAN, worker=f'until [ -e "$OUT/go" ]; do sleep 0.02; done; {WRITE_AND_SIGNAL}')
    repo.env["CLAUDE_CODE_TMPDIR"] = str(repo.outside)
    server = run_claude(repo, obedient("Export $(touch x)"), "/ccloop:team Export $(touch x)")
    assert "ccloop is running" in server.requests[-1].news
    (repo.outside / "go").touch()
    wait_for(lambda: repo.events("run_ended"))
    assert sorted(repo.landed()) == ["T1", "T2"]
    assert "Goal: Export $(touch x)" in repo.read("docs/todo.md")
    assert not (repo.root / "x").exists()
