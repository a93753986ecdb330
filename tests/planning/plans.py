"""Plans as a planner gives them, and a scripted planner."""

import json

# Keeps each prompt in $OUT/prompts, and answers research with a line and anything else with $OUT/answer.
PLANNER = """
mkdir -p "$OUT/prompts"; prompt=$(mktemp "$OUT/prompts/XXXXXX"); cat > "$prompt"
if grep -q '^Researcher\\|^ROLE: Researcher' "$prompt"; then echo "Use the csv module."; else cat "$OUT/answer"; fi
"""


def task(name, title=None, **fields):
    return {"id": name, "title": title or f"Build part {name}", "done_when": f"{name} works", **fields}


def plan(*tasks, **fields):
    tasks = tasks or (task("p1", files=["a.py"]), task("p2", files=["b.py"], after=["p1"]))
    return {"title": "CSV export", "constraints": ["Quote every field."], "tasks": list(tasks), **fields}


def requirement(name, change="added", scenarios=("Plain",), **fields):
    cases = [{"name": each, "when": "the user exports", "then": "a file is written"} for each in scenarios]
    return {"change": change, "name": name, "text": "The system SHALL export.", "scenarios": cases, **fields}


def spec_plan(*requirements, **fields):
    capability = {
        "name": "data-export",
        "purpose": "Lets people take all of their data elsewhere, in a format that other programs read.",
        "requirements": list(requirements or [requirement("Export as CSV")]),
    }
    given = {"name": "Add Export", "why": "People cannot get their data out.", "changes": ["Add an export."]}
    return plan(**given | {"capabilities": [capability]} | fields)


def agent_table(name, script):
    return f"\n[agents.{name}]\ncommand = {json.dumps(['sh', '-c', script])}\n"


def with_planner(repo, answer, todo="# Todo\n", tables="", planner=PLANNER, **options):
    set_answer(repo, answer)
    repo.project(todo, tables=tables + agent_table("thinker", planner), planner="thinker", **options)


def set_answer(repo, answer):
    (repo.outside / "answer").write_text(answer if isinstance(answer, str) else json.dumps(answer))


def prompts(repo, containing=""):
    return [text for path in (repo.outside / "prompts").glob("*") if containing in (text := path.read_text())]


def listed(repo, *arguments):
    return json.loads(repo.ccloop("list", "--json", *arguments).stdout)["tasks"]


def notices(repo):
    return "\n".join(event["text"] for event in repo.events("notice"))
