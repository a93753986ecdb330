"""What the real CLIs cannot readily be made to show."""

import tomllib
import uuid
from datetime import datetime

import pytest

from ccloop.agents.codex.config import overrides
from ccloop.agents.codex.mcp import translate_mcp_config
from ccloop.agents.codex.transcript import stated_reset
from ccloop.agents.gemini.delivery import deliver
from ccloop.agents.gemini.transcript import stated_delay
from ccloop.agents.headless.events import Tail, event_line
from ccloop.agents.headless.options import parse_options
from ccloop.errors import CcloopError


def test_a_tail_waits_for_a_whole_line_and_gets_past_a_torn_one(tmp_path):
    path = tmp_path / "events.jsonl"
    tail = Tail(path)
    seen = [list(tail.news())]
    for piece in (b'{"n": 1}\n[2]\n\xff\n{"n"', b': 3}\n{"torn', event_line({"n": 4}), b""):
        with path.open("ab") as file:
            file.write(piece)
        seen.append([event["n"] for event in tail.news()])
    assert seen == [[], [1], [3], [4], []]


@pytest.mark.parametrize("args", [["-c", "a=b"], ["-ca=b"], ["-c=a=b"], ["--config", "a=b"], ["--config=a=b"]])
def test_every_spelling_of_an_option(args):
    [option] = parse_options(args)
    assert (option.flag in ("-c", "--config"), option.value, list(option.words)) == (True, "a=b", args)


def test_any_folder_name_survives_as_a_codex_setting():
    projects = {'/a.b/"c" \\ 潮 🌊\n': {"trust_level": "untrusted"}}
    assert tomllib.loads(overrides({"projects": projects})[1]) == {"projects": projects}


@pytest.mark.parametrize(
    ("words", "end"),
    [
        ("or try again at 12:05 PM.", datetime(2027, 1, 2, 12, 6)),
        ("Try again at Jan 3rd, 2027 12:59 AM.", datetime(2027, 1, 3, 1, 0)),
        ("Try again at Feb 31st, 2027 1:00 AM.", None),
        ("Try again later.", None),
    ],
)
def test_codex_reset_times(words, end):
    assert stated_reset(words, datetime(2027, 1, 2, 9, 30, 15)) == (end and end.timestamp())


@pytest.mark.parametrize(
    ("message", "stderr", "seconds"),
    [
        ("Please retry in 34.5s.", "", 34.5),
        ("Please retry in 250ms.", "", 0.25),
        ("", "  retryDelayMs: 1000,\n}\n  retryDelayMs: 90000,\n", 90),
        ("You have exhausted your daily quota.", "  retryDelayMs: undefined,\n", None),
    ],
)
def test_gemini_delays(message, stderr, seconds):
    assert stated_delay(message, stderr) == seconds


def test_at_signs_are_escaped_if_geminis_record_is_not_where_it_was(tmp_path):
    delivery = deliver("+@app.py", str(uuid.uuid4()), {"HOME": str(tmp_path)}, tmp_path)
    assert delivery.stdin.endswith("not part of the text.\n\n+\\@app.py")


@pytest.mark.parametrize("text", ["{", '{"servers": {}}', '{"mcpServers": {"a": {"args": "b"}}}'])
def test_a_broken_mcp_config_is_named(tmp_path, text):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(CcloopError, match=r"mcp\.json must hold"):
        translate_mcp_config(tmp_path / "mcp.json", {}, tmp_path)
