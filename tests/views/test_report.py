import os
import re
import shutil
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ccloop import journal as j
from ccloop.system.text import one_line
from ccloop.views.report import markdown
from ccloop.views.timeline import timeline
from tests.support.journals import BEGINNING, HOSTILE, night, started, write_run

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def shape(text):
    """The kinds of element that a reader of this Markdown gets, but for plain text and code spans."""
    tokens = [each for token in GITHUB.parse(text) for each in (token, *(token.children or ()))]
    return [token.type for token in tokens if token.type not in ("text", "code_inline")]


def test_the_report_says_all_that_became_of_each_task(repo):
    repo.commit()
    repo.git("branch", "ccloop/T2")
    write_run(repo.root, night())
    text = repo.ccloop("report").stdout
    for expected in (
        "| T1 | Add a login page | landed | `1234567890` | 2 | 6m 00s | $1.25 |",
        "| T2 | Send a welcome mail | blocked |  | 1 | 10m 00s | unknown |",
        "**Change:** 3 files, +80 -4",
        "**Verify, cycle 2:** `pytest -q` passed in 11s",
        "codex asked for changes (deep) with gpt-5 in 40s. Why this depth: it touches login",
        "blocker at `app/login.py:31`: The password is compared with ==.",
        "codex approved (quick)",
        "**Why:** verify failed",
        "FAILED test_mail.py",
        "on the branch `ccloop/T2`",
        "`ccloop start --only T2`",
        "**Cost:** at least $1.25",
    ):
        assert expected in text


def test_a_run_leaves_its_report_behind(repo):
    repo.project("- [ ] T1 One\n")
    assert "ccloop start" in repo.ccloop("report", expect=1).stderr
    repo.ccloop("start", "--foreground")
    (written,) = repo.root.glob("logs/runs/*/report.md")
    assert written.read_text() == repo.ccloop("report").stdout
    assert repo.git("rev-parse", "--short=10", "HEAD") in written.read_text()


PIECES = [*"\\`*_[]()<>|~#&;!@$-+. a1", "<b>", "&amp;", "http://a.b/", "@me", "#1", "```", "__"]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join).filter(str.strip) | st.just(HOSTILE))
def test_any_text_stays_text_in_markdown(text):
    events = night(text, text)
    report = markdown(j.fold(events), events)
    assert shape(report) == shape(markdown(j.fold(night()), night()))
    heading = re.search(r"<h2>T1: (.*)</h2>", GITHUB.render(report))[1]
    assert unescape(re.sub("</?code>", "", heading)).replace(" ", "") == one_line(text).replace(" ", "")


def test_mentions_and_issue_numbers_do_not_come_alive():
    events = night("Fixes #12 for @someone, see https://example.invalid/x")
    assert "Fixes `#12` for `@someone`, see `https://example.invalid/x`" in markdown(j.fold(events), events)


def test_the_timeline_leaves_out_the_time_between_managers_and_follows_a_new_id():
    events = [
        *night()[:8],
        started(at=BEGINNING + 50_000),
        j.ListRead({"T9": "Renamed", "T2": "Two"}, renamed={"T1": "T9"}, at=BEGINNING + 50_000),
        j.TaskEnded("T9", "landed", at=BEGINNING + 50_030),
    ]
    line = timeline(events)
    assert (line.length, line.restarts, line.seconds) == (230, [200], {"T9": 230, "T2": 230})
    assert [(span.activity, span.start, span.end) for span in line.spans if span.slot == 1] == [
        ("work", 0, 5),
        ("work", 5, 200),
        ("checks", 200, 230),
    ]


@pytest.fixture
def chromium(repo):
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")

    def open_page(path, *options):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        quiet = ("--disable-background-networking", "--disable-component-update", "--no-first-run")
        profile = f"--user-data-dir={repo.outside}/profile"
        result = repo.run(found, "--headless", *sandbox, *quiet, profile, *options, "--dump-dom", path.as_uri())
        assert result.returncode == 0, result.stderr
        return result.stdout

    return open_page


# Opens the page in a frame, and writes down where the browser has laid out its timeline.
MEASURING = """<iframe src="report.html" width="1000" onload="
  const page = this.contentDocument, lanes = [...page.querySelectorAll('.lane')];
  const width = element => element.getBoundingClientRect().width;
  const seconds = (mark, lane) => Math.round(600 * width(mark) / width(lane));
  document.body.textContent = lanes.map(lane =>
    [...lane.querySelectorAll('i')].map(mark => mark.className + ':' + seconds(mark, lane)).join(' ')
  ).join(' / ') + ' / overflow:' + (page.documentElement.scrollWidth > 1000)"></iframe>"""


def test_the_page_in_a_browser(repo, chromium):
    write_run(repo.root, night(HOSTILE, HOSTILE))
    page = repo.outside / "new folder/report.html"
    repo.ccloop("report", "--html", str(page))

    dom = chromium(page)
    assert "<title>ccloop: 1 of 3 tasks landed, 1 blocked, 1 open</title>" in dom
    assert "T1: &lt;script&gt;document.title=" in dom
    tags = re.sub(r'title="[^"]*"', "", dom)
    assert not re.search(r"<(script|img|link|iframe)\b|url\(|@import", tags)
    assert all(link.startswith("#") for link in re.findall(r'href="([^"]*)"', tags))

    measuring = page.with_name("measuring.html")
    measuring.write_text(MEASURING)
    lanes = "work:5 work:195 checks:40 work:90 checks:30 / work:5 work:95 waiting:200 work:240 checks:60"
    assert f"{lanes} / overflow:false" in chromium(measuring, "--allow-file-access-from-files")


def test_a_verify_that_was_run_again_on_other_code_says_so():
    events = night()
    assert "run again" not in markdown(j.fold(events), events)
    events.insert(13, j.Verified("T1", 2, "pytest -q", False, 7, at=BEGINNING + 335))
    (line,) = [line for line in markdown(j.fold(events), events).splitlines() if "run again" in line]
    assert line.startswith("- **Verify, cycle 2:** `pytest -q` failed in 7s")


def test_an_earlier_run_can_be_reported(repo):
    write_run(repo.root, night()[:-1])
    write_run(repo.root, night("A later task"), "0002-20270102T000000")
    assert repo.ccloop("report", "--run", "2").stdout == repo.ccloop("report").stdout
    earlier = repo.ccloop("report", "--run", "1").stdout
    assert "T1: Add a login page" in earlier and "`crashed`" in earlier
    assert "no run 3" in repo.ccloop("report", "--run", "3", expect=1).stderr
