"""Secrets that can be told by their shape.

Every pattern begins with a fixed word and is compiled only once that word is seen, so a scan costs little more than
a substring search. What can fail after a long run is bounded, which keeps the time linear.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple


class Secret(NamedTuple):
    """A span of text, always within one line."""

    start: int
    end: int
    kind: str
    # doubtful: hidden from prompts, and no more. likely: fails a change outside tests and docs. sure: fails it
    # anywhere. own: one of the user's own, which no marker excuses.
    grade: str


_B62 = "[A-Za-z0-9]"
_B64 = "[A-Za-z0-9_-]"
# Kind -> (prefixes, what follows them).
_TOKENS = {
    "a GitHub token": (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), "[A-Za-z0-9_]{30,}"),
    "a GitLab token": (("glpat-", "gldt-", "glrt-", "glptt-"), _B64 + "{20,}"),
    "an AWS access key": (("AKIA", "ASIA"), "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    "an Anthropic key": (("sk-ant-",), _B64 + "{20,}"),
    "an OpenAI key": (("sk-proj-", "sk-svcacct-", "sk-admin-"), _B64 + "{20,}"),
    "an API key": (("sk-", "sk-or-v1-", "gsk_", "xai-", "pplx-", "r8_"), _B62 + "{32,}"),
    "a Google key": (("AIza",), _B64 + "{35,}"),
    "a Google OAuth secret": (("GOCSPX-", "ya29."), _B64 + "{24,}"),
    "a Slack token": (("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"), "[0-9][A-Za-z0-9-]{18,}"),
    "a Slack webhook": (("hooks.slack.com/services/",), "[A-Za-z0-9/]{40,}"),
    "a Discord webhook": (("discord.com/api/webhooks/",), "[0-9]{17,20}/" + _B64 + "{60,}"),
    "a Stripe key": (("sk_live_", "rk_live_", "whsec_"), _B62 + "{20,}"),
    "a Stripe test key": (("sk_test_", "rk_test_"), _B62 + "{20,}"),
    "an npm token": (("npm_",), _B62 + "{36,}"),
    "a PyPI token": (("pypi-AgE",), _B64 + "{50,}"),
    "a Hugging Face token": (("hf_",), _B62 + "{34,}"),
    "a SendGrid key": (("SG.",), _B64 + r"{22}\." + _B64 + "{43}"),
    "a DigitalOcean token": (("dop_v1_", "doo_v1_"), "[a-f0-9]{64}"),
    "a Shopify token": (("shpat_", "shpss_", "shpca_"), "[a-fA-F0-9]{32}"),
    "a Docker token": (("dckr_pat_",), _B64 + "{27,}"),
    "a Vault token": (("hvs.",), _B64 + "{90,}"),
    "an age key": (("AGE-SECRET-KEY-1",), "[A-Z0-9]{58}"),
    "a JSON web token": (("eyJ",), _B64 + r"{10,300}+\.eyJ" + _B64 + r"{10,4000}+\." + _B64 + "{16,}"),
}
_OFTEN_HARMLESS = ("a Stripe test key", "a JSON web token")

_NAMES = ("secret", "token", "passw", "passphrase", "_pass", "_pwd", "credential", "key")
_KEY_KINDS = ("api", "access", "private", "account", "auth", "signing", "encryption", "master", "license", "secret")
# Random values that open nothing: a place in a listing, the id of a request, an AWS resource name.
_NO_CREDENTIAL = r"(?:next|next.?page|continuation|client.?request|idempotency).?token|arn:aws[\w:-]*:secret"
_ASSIGNED = (
    r"""(?:or)?d?(?:[_-]?(?:base|prod|live|value|\d))?\\?["']?\]?(?:: ?(?:str|string|&str))? {0,20}(?:=>|:=|[:=])"""
    r""" {0,20}(?:b?\\?["'`](?P<quoted>[^\s"'`\\]{6,500}+)\\?["'`]|(?P<bare>[\w+/=.~!@#%^*-]{6,500}+)(?![(\[]))"""
)
_PLACEHOLDER = (
    r"(?i)example|sample|placeholder|dummy|redacted|change.?(?:me|this)|replace.?me|not.?(?:a.?)?real|insecure|xxxxx"
    r"|(?<![a-z0-9])(?:your|fake|test|mock|todo)(?![a-z0-9])|fake.?(?:key|token|secret)|your.?(?:api|key|token)"
)
_TEMPLATE = r"^[$%<{\[]|\$[{(]|\{\{|\{\w*\}|\*\*\*|\.\.\.|\[REDACTED"
_KEY_MARKER = r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
# More characters than the longest private key has.
_KEY_REACH = 16_000


def shaped_secrets(text: str) -> Iterator[Secret]:
    yield from _tokens(text)
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    # Unlike str.lower, this keeps every position.
    lower = text.encode("ascii", "replace").lower().decode()
    yield from _assignments(text, lower)
    yield from _logins(text, lower)


def looks_random(value: str) -> bool:
    """Generated text changes between cases and digits every two characters or so; names and phrases do not."""
    if len(value) < 14 or len(set(value)) < 8 or sum(map(value.count, " /._-")) > 0.2 * len(value):
        return False
    pieces = re.findall("[A-Z]?[a-z]+|[A-Z]+|[0-9]+", value)
    letters = sum(map(len, pieces))
    # In one case only, the runs of letters are longer.
    limit = 6 if value.isalnum() and sum(map(str.isdigit, pieces)) >= 3 else 3.4
    return 0.6 * len(value) < letters < limit * len(pieces)


def is_placeholder(value: str) -> bool:
    return len(set(value[-16:])) <= 3 or bool(re.search(_PLACEHOLDER, value) or re.search(_TEMPLATE, value))


def could_be_password(value: str) -> bool:
    """Not a word, a name, a number, a path, an address, a colour or a field to fill in."""
    plain = r"[A-Za-z_.:/ -]*|[\d.,:_-]*|(?:~|\.{0,2})/[\w./-]*|\w+://[^@?]*|#[\da-fA-F]{6}"
    return (
        len(value) >= 6 and not re.search(_TEMPLATE, value) and (looks_random(value) or not re.fullmatch(plain, value))
    )


def _tokens(text: str) -> Iterator[Secret]:
    for kind, (prefixes, rest) in _TOKENS.items():
        for prefix in filter(text.__contains__, prefixes):
            start = re.escape(prefix)
            # Not in the middle of a word, though it may follow an escape such as \n, %20 or a colour code.
            boundary = rf"(?:(?<!{_B62}{start})|(?<=\\[nrt]{start})|(?<=%..{start})|(?<=[\d\[]m{start}))"
            for match in re.finditer(f"{start}{boundary}({rest})", text):
                grade = "doubtful" if is_placeholder(match[1]) else "likely" if kind in _OFTEN_HARMLESS else "sure"
                yield Secret(*match.span(), kind, grade)


def _private_keys(text: str) -> Iterator[Secret]:
    """The base64 beside a BEGIN or END line. Either may be missing, as in a hunk or the tail of a log."""
    markers: list[re.Match[str] | None] = [None, *re.finditer(_KEY_MARKER, text), None]
    for before, after in pairwise(markers):
        opened, closed = bool(before and before[1] == "BEGIN"), bool(after and after[1] == "END")
        start, end = before.end() if before else 0, after.start() if after else len(text)
        if opened:
            end = min(end, start + _KEY_REACH)
        elif closed:
            start = max(start, end - _KEY_REACH)
        else:
            continue
        runs = list(re.compile(r"(?<!\\)[A-Za-z0-9/][A-Za-z0-9+/]{2,}=*").finditer(text, start, end))
        body = [run for run in runs if len(run[0]) >= 40 and looks_random(run[0])]
        if opened and closed and re.fullmatch(r"[\w+/=\s\\-]*", text[start:end]):
            hidden = runs
        else:
            # The last line of a key is short.
            hidden = [*body, runs[-1]] if body and closed else body
        for run in hidden:
            yield Secret(*run.span(), "a private key", "sure" if opened and body else "doubtful")


def _assignments(text: str, lower: str) -> Iterator[Secret]:
    for name in filter(lower.__contains__, _NAMES):
        for match in re.finditer(name + _ASSIGNED, lower):
            before = lower[max(0, match.start() - 60) : match.start()]
            if name == "key" and not before.rstrip("_-").endswith(_KEY_KINDS):
                continue
            start, end = match.span("quoted" if match["quoted"] else "bare")
            value, random = text[start:end], looks_random(text[start:end])
            # Without quotes it is usually an expression, but for NAME=value.
            literal = match["quoted"] or random or re.fullmatch("[A-Z_0-9]+=", text[match.start() : start])
            if literal and could_be_password(value):
                real = random and len(value) >= 20 and not is_placeholder(value)
                real = real and not re.search(f"(?:{_NO_CREDENTIAL})$", before + name)
                yield Secret(start, end, "a password or key", "likely" if real else "doubtful")


def _logins(text: str, lower: str) -> Iterator[Secret]:
    if "://" in text:
        for match in re.finditer(r"""://[^\s:/@"']{0,100}+:([^\s/@"']{3,200}+)@(?=[\w\[$])""", text):
            if match[1] not in ("pass", "password") and not re.search(_TEMPLATE, match[1]):
                real = looks_random(match[1]) and not is_placeholder(match[1])
                yield Secret(*match.span(1), "a password in a URL", "likely" if real else "doubtful")
    for scheme in filter(lower.__contains__, ("bearer ", "basic ")):
        for match in re.finditer(scheme + r"([\w+/.~-]{16,}=*)", lower):
            value = text[match.start(1) : match.end(1)]
            if looks_random(value):
                yield Secret(*match.span(1), "an HTTP credential", "doubtful" if is_placeholder(value) else "likely")
