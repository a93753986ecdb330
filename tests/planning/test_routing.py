import pytest

from ccloop.config import load_settings
from ccloop.planning.partners import planner_chain
from ccloop.planning.routing import route_label
from ccloop.tasks.todo import parse_todo

PRESET = '[routes]\npreset = "frontend-backend"\n'
MINE = '[agents.mine]\ncommand = ["codex"]\n[agents.deep]\ncli = "claude"\n'
GEMINI, CODEX = "gemini patches, claude finishes", "codex patches, claude finishes"


@pytest.fixture
def settings_of(tmp_path, monkeypatch):
    for name in ("claude", "codex", "gemini"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    def load(text):
        (tmp_path / "ccloop.toml").write_text(text)
        return load_settings(tmp_path)

    return load


@pytest.mark.parametrize(
    ("toml", "task", "label"),
    [
        ("", "Style `a.css` #frontend", ""),
        ("", "Do it\n  agent: Gemini", "gemini"),
        ("", "Do it\n  agent: gemni", "claude (gemni is missing)"),
        ('[routes]\nmode = "patch"\n', "Do it\n  agent: gemini", GEMINI),
        (PRESET, "Do it", ""),
        (PRESET, "Do it #frontend", GEMINI),
        (PRESET, "Do it #Back-end", CODEX),
        (PRESET, "Do it #frontend\n  agent: codex", CODEX),
        (PRESET, "Fix `a.py` #frontend", GEMINI),
        (PRESET, "Fix `a.py` #frontend #backend", CODEX),
        (PRESET, "Do it\n  files: web/App.tsx, README.md", GEMINI),
        (PRESET, "Do it\n  files: src/components/", GEMINI),
        (PRESET, "Do it\n  files: pages/api/users.ts", CODEX),
        (PRESET, "Do it\n  files: src/util.ts", ""),
        (PRESET, "Do it\n  files: a.py, a.css", ""),
        (PRESET, "Do it\n  files: a.py, b.py, a.css", CODEX),
        (PRESET + '[routes.files]\n"tools/**" = "gemini"\n', "Do it\n  files: tools/x/a.py", GEMINI),
        ('[routes.files]\n"*.sql" = "codex"\n', "Do it\n  files: db/a.sql, a.css", CODEX),
        (PRESET + 'mode = "worker"\n', "Do it #frontend", "gemini"),
        (PRESET + 'backend = "claude"\n', "Do it #backend", "claude"),
        (PRESET + MINE, "Do it #frontend\n  agent: deep", "deep"),
        (PRESET + MINE, "Do it\n  agent: mine", "mine"),
        (PRESET + 'backend = "mine"\n' + MINE, "Do it\n  agent: mine", "mine patches, claude finishes"),
    ],
)
def test_routes(tmp_path, settings_of, toml, task, label):
    assert route_label(parse_todo(f"- [ ] {task}\n".encode()).tasks[0], settings_of(toml), tmp_path) == label


def test_an_agent_that_is_not_installed_gives_way(tmp_path, settings_of):
    (tmp_path / "gemini").unlink()
    task = parse_todo(b"- [ ] Do it #frontend\n").tasks[0]
    assert route_label(task, settings_of(PRESET), tmp_path) == "claude (gemini is missing)"


@pytest.mark.parametrize(
    ("toml", "chain"),
    [
        ("", ["codex", "gemini", "claude"]),
        ('planner = "gemini"', ["gemini"]),
        ('planner = "gemini"\nfallback = "claude"', ["gemini", "claude"]),
        ('reviewer = "claude"', ["claude"]),
        ('reviewer = "gemini"', ["gemini", "claude"]),
        (f'reviewer = "mine"\n{MINE}', ["claude"]),
        (f'worker = "mine"\nreviewer = "mine"\n{MINE}', ["mine"]),
        ('[review]\nquick = "claude"\ndeep = "claude"', ["claude"]),
        ('[review]\ndeep = "claude"', ["codex", "gemini", "claude"]),
    ],
)
def test_plans_go_to_no_vendor_that_the_user_ruled_out(tmp_path, settings_of, toml, chain):
    assert [agent.name for agent in planner_chain(settings_of(toml), tmp_path)] == chain
