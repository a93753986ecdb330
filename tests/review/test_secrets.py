import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccloop.review.secrets import ALLOW_MARKER, Redactor, added_secrets
from tests.review.tokens import GITHUB, KEY_BEGIN, KEY_END, KEY_LINES, PRIVATE_KEY, TOKENS, noise

RANDOM = noise(32)


@pytest.fixture(scope="module")
def redact(tmp_path_factory):
    return Redactor(tmp_path_factory.mktemp("empty"), [], {})


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:6])
def test_tokens_go_wherever_they_stand(redact, token):
    for form in ("{}", "-{}", '+x = "{}"', "a\\n{} b", "?t=a%20{}&b", "\x1b[31m{}\x1b[0m", "İ密钥{}。"):
        assert redact(form.format(token)) == form.format("[REDACTED]")


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('password = "{}"', "hunter" + "2!"),
        ("DB_PASSWORD={}", "hunter" + "22"),
        ('{{"clientSecret": "{}"}}', RANDOM),
        ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
        ("  api-key: {}", RANDOM),
        ('const apiKey: string = "{}";', RANDOM),
        ("postgres://app:{}@db.internal/app", "s3" + "cret"),
        ("Authorization: Bearer {}", RANDOM),
    ],
)
def test_passwords_go_by_their_setting(redact, form, secret):
    assert redact(form.format(secret)) == form.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "token = lexer.next_token()",
        "password = form.cleaned_data['password1']",
        "self.secret_key = settings.SECRET_KEY_V2",
        'api_key = os.environ["OPENAI_API_KEY"]',
        'TOKEN="${GITHUB_TOKEN}"',
        "token: ${{ secrets.NPM_TOKEN }}",
        'token_url = "https://example.com/oauth2/token"',
        'cache_key = "user:1234:profile"',
        "max_tokens = 100000",
        "task-" + "0123456789abcdef" * 2,
        "commit 79e07641b2c3d4e5f60718293a4b5c6d7e8f9012",
        'f"postgres://{user}:{password}@{host}/db"',
        "http://localhost:8080/@scope/package",
        f'if text.startswith("{KEY_BEGIN}"):\n    return parse(text)\nend = "{KEY_END}"',
    ],
)
def test_ordinary_text_is_left_alone(redact, text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "text",
    [
        PRIVATE_KEY,
        PRIVATE_KEY.replace("\n", "\r\n"),
        PRIVATE_KEY.replace("\n", "\n+"),
        PRIVATE_KEY.replace("\n", "\nE       "),
        PRIVATE_KEY.replace("\n", '\\n" +\n  "'),
        json.dumps({"private_key": PRIVATE_KEY}),
        "\n".join([KEY_BEGIN, *KEY_LINES[:3]]),
        "\n".join([*KEY_LINES, KEY_END]),
    ],
    ids=["plain", "crlf", "diff", "log", "code", "json", "no end", "no beginning"],
)
def test_private_keys_go_and_lines_stay(redact, text):
    result = redact(text)
    assert not [line for line in KEY_LINES if line[:10] in result]
    assert result.count("\n") == text.count("\n")


def test_only_secret_values_of_the_environment_go(tmp_path):
    env = {
        "MY_SERVICE_TOKEN": "open" + "sesame42",
        "DATABASE_URL": "mysql://root:" + "tr0ub4dor" + "@db/app",
        "PWD": "/home/someone/project1",
        "SSH_AUTH_SOCK": "/tmp/agent.123",
        "TOKENIZERS_PARALLELISM": "false",
        "ANTHROPIC_API_KEY": "dummy",
        "MAX_THINKING_TOKENS": "31999",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/gcp/app1.json",
    }
    ordinary = "in /home/someone/project1 /tmp/agent.123 false dummy 31999 /etc/gcp/app1.json"
    assert Redactor(tmp_path, [], env)(f"opensesame42 tr0ub4dor {ordinary}") == f"[REDACTED] [REDACTED] {ordinary}"


def test_env_files_lose_their_private_values_and_no_ordinary_word(tmp_path):
    (tmp_path / "apps/web").mkdir(parents=True)
    (tmp_path / ".env").write_bytes(
        b"\xef\xbb\xbfexport STRIPE='first value 1'\r\nDEBUG=true\r\nNODE_ENV=development\r\nPORT=3000\r\n"
        b"DB_PASSWORD=postgres\r\nHOST=db7.corp.internal # ours\r\n# OLD_TOKEN=retired-4711\r\nREGION=us-east-1\r\n"
        b'URL=http://localhost:3000\r\nNOTE="line one 11\r\nline two 22"\r\nSITE=shop.example.org\r\n'
        b"OPENAI_MODEL=gpt-4o-mini\r\nDJANGO_SETTINGS_MODULE=shop.settings\r\n"
    )
    (tmp_path / ".env.example").write_text("SITE=shop.example.org\n")
    (tmp_path / "apps/web/.env.local").write_text("ADMIN_PASSWORD=correcthorsebattery\n")
    os.mkfifo(tmp_path / ".env.pipe")
    redact = Redactor(tmp_path, [], {})
    for value in ("first value 1", "db7.corp.internal", "retired-4711", "line two 22", "correcthorsebattery"):
        assert redact(f"saw {value}.") == "saw [REDACTED]."
    ordinary = "DEBUG=true in development on 3000, postgres, us-east-1, http://localhost:3000, shop.example.org"
    ordinary += ", gpt-4o-mini, shop.settings"
    assert redact(ordinary) == ordinary
    assert redact("DB_PASSWORD=postgres") == "DB_PASSWORD=[REDACTED]"


def test_copy_files_of_any_form_are_private(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/launch.txt").write_text(f"the launch code is 4711\n{RANDOM}\n")
    (tmp_path / "a.local.json").write_text('{"enabled": true, "db": {"host": "db7.corp.internal", "pin": "x9-k2-77q"}}')
    (tmp_path / "local.py").write_text("from settings import *\nLICENCE = 'ab-12-cd-34'\n")
    redact = Redactor(tmp_path, ["private/", "*.local.json", "local.py", "missing"], {})
    for value in ("the launch code is 4711", RANDOM, "db7.corp.internal", "x9-k2-77q", "ab-12-cd-34"):
        assert redact(f"saw {value}.") == "saw [REDACTED]."
    assert redact('from settings import * "enabled": true') == 'from settings import * "enabled": true'


FRAGMENTS = [
    GITHUB,
    KEY_BEGIN,
    KEY_END,
    *KEY_LINES,
    RANDOM,
    "\n",
    "\n+",
    " ",
    '"',
    "password=",
    "://a:",
    "@b",
    "\udcff",
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join))
def test_line_counts_are_kept(redact, text):
    assert redact(text).count("\n") == text.count("\n")


def places(bench, before, after, env=None):
    findings = added_secrets(bench.change(before, after), Redactor(bench.repo.outside, [], env or {}))
    assert all(finding.severity == "blocker" for finding in findings)
    assert not [each for each in findings for secret in (*TOKENS, *KEY_LINES, RANDOM) if secret[-10:] in each.text]
    return [(finding.file, finding.line) for finding in findings]


def test_each_added_secret_is_one_blocker_at_its_line(bench):
    filler = "".join(f"x{number} = 1\n" for number in range(30))
    after = {
        "a.py": f"{filler}token = '{GITHUB}'\nx = 2\nclient_secret = '{RANDOM}'\n",
        "deploy": f"\n{PRIVATE_KEY}\n",
        "tests/test_a.py": f"TOKEN = '{GITHUB}'\n",
        "z.txt": "\n".join(TOKENS),
    }
    assert places(bench, {"a.py": f"{filler}gone = 1\n"}, after) == [
        *[("a.py", 31), ("a.py", 33), ("deploy", 3), ("tests/test_a.py", 1)],
        *[("z.txt", number + 1) for number in range(len(TOKENS))],
    ]


def test_no_false_alarms(bench):
    before = {"old.py": f"a = '{GITHUB}'\nb = '{TOKENS[2]}'\nc = '{TOKENS[3]}'\n"}
    after = {
        "old.py": f"a = '{GITHUB}'\nrenamed = '{TOKENS[2]}'\n",
        "aws.py": "ID = 'AKIA" + "IOSFODNN7EXAMPLE'\nsecret_key = 'wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY'\n",
        ".env.example": "A=gh" + "p_" + "x" * 36 + "\nB=sk-" + "ant-your-api-key-goes-right-here\nPASSWORD=changeme1\n",
        "compose.yml": "url: postgres://postgres:postgres@db/app\npassword: 'secret123'\n",
        "package-lock.json": f'{{"js-token": "{noise(40)}", "integrity": "sha512-{noise(86)}=="}}\n',
        "tests/test_login.py": f"password = '{RANDOM}'\n",
        "api.json": f'{{"nextPageToken": "{RANDOM}", "id": "arn:aws:secretsmanager:eu:1:secret:App-{RANDOM}"}}\n',
        "pem.py": f"HEADER = '{KEY_BEGIN}'\n",
        "marked.py": f"a = '{GITHUB}'  # {ALLOW_MARKER}\n\n# gitleaks:allow\nb = '{GITHUB}'\n",
        "marked_key.py": f"# {ALLOW_MARKER}\nKEY = '''{PRIVATE_KEY}'''\n",
    }
    assert places(bench, before, after) == []


def test_harmless_values_of_the_users_own_do_not_fail_a_change(bench):
    shared = "POSTGRES_PASSWORD=localdev-2024\n"
    harmless = "COOKIE_DOMAIN=shop24.acme.io\nCACHE_KEY=app-cache-v12\nDB=postgres://app:devpass123@localhost/app\n"
    real = "ADMIN_PASSWORD=open-sesame-42\nLIVE=postgres://app:prodpass123@db.acme.io/app\n"
    (bench.repo.outside / ".env.example").write_text(shared)
    (bench.repo.outside / ".env").write_text(shared + harmless + real)
    assert places(bench, {}, {"ci.yml": shared + harmless + real}) == [("ci.yml", 5), ("ci.yml", 6)]


def test_no_marker_excuses_one_of_the_users_own(bench):
    after = {"tests/test_a.py": f"a = '{RANDOM}'  # {ALLOW_MARKER}\n"}
    assert places(bench, {}, after, {"SERVICE_TOKEN": RANDOM}) == [("tests/test_a.py", 1)]


def test_a_marker_covers_no_more_than_the_next_line(bench):
    after = {"a.py": f"# {ALLOW_MARKER}\na = '{GITHUB}'\nb = '{TOKENS[2]}'\n"}
    assert places(bench, {}, after) == [("a.py", 3)]
