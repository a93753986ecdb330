import re
from pathlib import Path

import pytest

from ccloop.config import AgentSettings, ReviewSettings, RouteSettings, Settings, load_settings
from ccloop.errors import CcloopError

MANUAL = (Path(__file__).parents[1] / "docs/settings.md").read_text()


def load(folder, text):
    (folder / "ccloop.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(folder)


def test_no_file_and_an_empty_file_give_the_defaults(tmp_path):
    assert load_settings(tmp_path) == load(tmp_path, "") == Settings()


def test_a_file_saved_on_windows(tmp_path):
    settings = load(tmp_path, '\ufeffworkers = 2\r\ntimeout = 1.5\r\n[agents.codex]\r\nmodel = "m"\r\n')
    assert settings == Settings(workers=2, timeout=1.5, agents={"codex": AgentSettings(model="m")})


def test_an_agent_may_be_named_like_a_setting(tmp_path):
    assert load(tmp_path, '[agents.reviewer]\ncommand = ["x"]\n').agents["reviewer"].command == ["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\nreviewr = "codex"', "line 2: `reviewr` is an unknown setting. Did you mean `reviewer`?"),
        ("review-cycles = 2", "Did you mean `review_cycles`?"),
        ("zzz = 1", "use one of: todo, worker,"),
        ('[agent.x]\ncli = "claude"', "line 1: `agent` is an unknown setting. Did you mean `agents`?"),
        (
            '[agents.x]\ncli = "claude"\nmodle = "m"',
            "line 3: `agents.x.modle` is an unknown setting. Did you mean `model`",
        ),
        ('model = "opus"', "It belongs under [agents.NAME]."),
        ('workers = "2"', '`workers` must be a whole number from 1 to 64, not "2". Write it without quotes.'),
        ("workers = 0", "from 1 to 64, not 0"),
        ("workers = true", "not true"),
        ("timeout = inf", "`timeout` must be a finite number above 0, not inf"),
        ("max_cost_usd = nan", "not nan"),
        ("verify = false", 'To turn off a command write ""'),
        ('permissions = "yolo"', '"safe"'),
        ('copy = ".env"', 'Write copy = [".env"].'),
        ('[agents.x]\ncommand = "my-agent -q"', 'Write command = ["my-agent", "-q"].'),
        ('[agents.x]\ncli = "claude"\nverify = "make"', "line 3: `agents.x.verify` is below [agents.x]"),
        ('[routes.files]\n"*.py" = "codex"\nverify = "make"', "Move `verify` above the first [table]."),
        ('[agents.x]\nmodel = "m"', "line 1: `agents.x` needs `cli"),
        ('[agents.x]\ncli = "codex"\ncommand = ["x"]', "has both `cli` and `command`"),
        ("[agents.claude]\ncommand = []", "line 2: `agents.claude.command` names no program"),
        ('[agents.none]\ncli = "codex"', "reserved"),
        ('copy = ["a/../../b"]', "line 1: `copy` holds 'a/../../b'"),
        ('copy = ["/etc/hosts"]', "inside the repository"),
        ('copy = ["~/.npmrc"]', "inside the repository"),
        ("reviewer = []", '`reviewer` is empty. Name an agent, or write "none"'),
        ('todo = ""', "`todo` is empty"),
        ("workers = 1\nverify = “make”", "line 2: `verify = “make”` is not valid TOML"),
        ("verify = “make”", "curly"),
        ('verify = "make”\n', "curly"),
        ("verify = pytest -q", "Put text in quotes"),
        ('verify = "pytest\xa0-q"', "line 1: `verify` has a no-break space"),
        ("```toml\npush = true\n```", "Markdown fence"),
        ("push = True", "in lower case"),
        ("workers: 2", "no colon"),
        ("timeout = 30m", "plain number"),
        ('todo = "docs\\plan.md"', "backslash"),
        ("workers\xa0= 2", "no-break"),
        ("push = true\npush = false\n", "set twice"),
        ('copy = ["a",\n', "brackets"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="deep"),
        pytest.param("#" * 1_000_001, "the limit is 1 MB", id="large"),
        pytest.param("push = true".encode("utf-16"), "not UTF-8", id="utf-16"),
    ],
)
def test_each_mistake_gets_one_clear_message(tmp_path, text, message):
    with pytest.raises(CcloopError) as caught:
        load(tmp_path, text)
    assert str(caught.value).startswith("ccloop.toml") and "\n" not in str(caught.value)
    assert message in str(caught.value)


def test_the_manual_names_every_setting():
    for table in (Settings, AgentSettings, ReviewSettings, RouteSettings):
        for name in table.__struct_fields__:
            assert f"| `{name}` |" in MANUAL or f"## `[{name}" in MANUAL


def test_the_examples_in_the_manual_load(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
    assert examples and all(load(tmp_path, example) != Settings() for example in examples)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('test = "pytest"', "Did you mean `verify`?"),
        ('verify_command = "pytest"', "Did you mean `verify`?"),
        ("[tool.ccloop]\nworkers = 2", "need no [header]"),
        ('timeout = "30m"', "in seconds"),
        ('verify = ["pytest", "ruff check"]', "with &&"),
    ],
)
def test_habits_from_other_tools_get_advice_that_fits(tmp_path, text, advice):
    (tmp_path / "ccloop.toml").write_text(text)
    with pytest.raises(CcloopError) as refusal:
        load_settings(tmp_path)
    assert advice in str(refusal.value)
