"""The message of a task's commit, in the style of the repository's own."""

import re
import textwrap
from dataclasses import dataclass, field

from ccloop.system.git import Git
from ccloop.system.text import one_line, printable
from ccloop.tasks.fields import is_field
from ccloop.tasks.model import Task

TASK_TRAILER = "Ccloop-Task"
ATTEMPT_TRAILER = "Ccloop-Attempt"

_SAMPLE = 50
_EXAMPLES = 5
_USUAL_WIDTH = 72
_WIDEST = 100
# A shorter line was ended by its author.
_WRAPPED_FROM = 50
_CONVENTIONAL = re.compile(
    r"(?P<prefix>(?:feat|fix|docs|style|refactor|perf|tests?|build|ci|chore|revert)(?:\([^()]*\))?!?: )(?P<text>\S.*)",
    re.IGNORECASE,
)
# Subjects that git or a hosting site wrote, which say nothing of the authors' style.
_GENERATED = re.compile(r'Revert "|Merge |(?:fixup|squash|amend)! |(?i:(?:initial|first) commit$|init$)')
_PLACEHOLDER = re.compile(
    r"(?:wip|tmp|temp|fixup|squash|amend|checkpoint|merge (?:branch|commit|remote))\b|ccloop:|work in progress"
    r"|(?:address|apply|fix)\w* (?:the )?(?:review|feedback|findings)|(?:\w+ )?(?:changes|stuff|files|work|task)\W*$"
    r"|(?:task )?[!-~]*$",
    re.IGNORECASE,
)
# A title's type, for repositories with conventional commits. The first that fits is taken; the rest are features.
_TYPES = (
    ("docs", r"^document|^(?:\S+ ){1,3}(?:readme|docs?|documentation|docstrings?|changelog|typos?)\b"),
    ("fix", r"^(?:fix|repair|correct|resolve|prevent|avoid|stop|handle)\b|\b(?:bug|crash|regression)\b"),
    ("test", r"^(?:test|cover)\b|^(?:add|write|extend) (?:\S+ ){0,2}tests?\b"),
    ("perf", r"^(?:speed up|optimi[sz]e)\b|\bfaster\b"),
    ("refactor", r"^(?:refactor|rename|move|extract|split|simplify|clean ?up|tidy|restructure|inline)\b"),
    ("ci", r"\b(?:ci|github actions)\b"),
    ("chore", r"^(?:bump|upgrade|pin|release)\b|^update (?:\S+ )?dep"),
)
_TRAILER = re.compile(r"(?:[A-Za-z]+(?:-[A-Za-z]+)+|BREAKING CHANGE|Fixes|Closes|Resolves|Refs|Cc): \S.*")
_OWN_TRAILER = re.compile(r"\b(ccloop-[\w-]*)[ \t]*:[ \t:]*", re.IGNORECASE)
# git looks for no trailers below a patch divider or a scissors line.
_DIVIDER = re.compile(r"^(?=---(?:\s|$)|\S+ -+ >8 -+$)", re.MULTILINE)


@dataclass(frozen=True)
class Style:
    # A few recent subjects, newest first.
    examples: list[str] = field(default_factory=list)
    conventional: bool = False
    capitalised: bool = True
    full_stop: bool = False
    width: int = _USUAL_WIDTH


async def read_style(git: Git, revision: str) -> Style:
    log = await git("rev-list", f"-{_SAMPLE}", "--no-merges", "--no-commit-header", "--format=%s", revision, "--")
    return style_of([one_line(subject) for subject in log.split("\n")])


def style_of(subjects: list[str]) -> Style:
    subjects = [subject for subject in subjects if subject and not _GENERATED.match(subject)]
    if not subjects:
        return Style()
    typed = [subject for subject in subjects if _CONVENTIONAL.match(subject)]
    conventional = 2 * len(typed) >= len(subjects)
    texts = [_split_type(subject)[1] for subject in (typed if conventional else subjects)]
    lengths = sorted(map(len, subjects))
    return Style(
        examples=[subject[: 2 * _WIDEST] for subject in subjects[:_EXAMPLES]],
        conventional=conventional,
        capitalised=sum(text[0].isupper() for text in texts) >= sum(text[0].islower() for text in texts),
        full_stop=2 * sum(text.endswith(".") for text in texts) > len(texts),
        width=min(max(lengths[len(lengths) * 9 // 10], _USUAL_WIDTH), _WIDEST),
    )


def commit_message(style: Style, task: Task, worker_messages: list[str], attempt: str) -> str:
    """`worker_messages` are those of the worker's own commits, oldest first."""
    words = one_line(_whole_title(task)).split()
    # Tags at its end route the task, and say nothing of the change.
    while len(words) > 1 and words[-1].startswith("#") and words[-1][1:] in task.tags:
        words.pop()
    title = _OWN_TRAILER.sub(r"\1 ", " ".join(words))
    drafts = [_Draft.of(message) for message in worker_messages]
    real = [draft for draft in drafts if not _PLACEHOLDER.match(_split_type(draft.subject)[1])]
    # Later commits answer reviews; the first says what the change is.
    first = real[0] if real else _Draft("", "", [])
    subject = _styled(style, first.subject, title)
    if not real or len(subject) > style.width:
        subject = _shortened(_styled(style, title or f"Finish task {one_line(task.id)}", title), style.width)
    trailers = [
        *dict.fromkeys(trailer for draft in drafts for trailer in draft.trailers),
        f"{TASK_TRAILER}: {one_line(task.id)}",
        f"{ATTEMPT_TRAILER}: {attempt}",
    ]
    named = title in subject or title in first.body
    paragraphs = (subject, first.body, "" if named else f"Task: {title}", "\n".join(trailers))
    return _DIVIDER.sub(" ", "\n\n".join(filter(None, paragraphs))) + "\n"


def _whole_title(task: Task) -> str:
    """With the rest of its sentence, where an editor has wrapped that onto the next lines."""
    lines = [task.title]
    for line in map(str.strip, task.body.split("\n")):
        runs_on = len(lines[-1]) >= _WRAPPED_FROM and not lines[-1].endswith((".", "?", "!", ":"))
        if not (runs_on and line[:1].islower()) or is_field(line):
            break
        lines.append(line)
    return " ".join(lines)


@dataclass(frozen=True)
class _Draft:
    """A worker's message, with nothing left in it that reads as one of ccloop's trailers."""

    subject: str
    body: str
    trailers: list[str]

    @classmethod
    def of(cls, message: str) -> "_Draft":
        lines = [line.rstrip() for line in printable(message).strip().split("\n")]
        kept = [_OWN_TRAILER.sub(r"\1 ", line) for line in lines if not _OWN_TRAILER.match(line.lstrip())]
        subject, *rest = "\n".join(kept).strip().split("\n")
        trailers: list[str] = []
        while rest and (not rest[-1] or _TRAILER.fullmatch(rest[-1])):
            trailers[:0] = filter(None, [rest.pop()])
        return cls(one_line(subject), "\n".join(rest).strip("\n"), trailers)


def _split_type(subject: str) -> tuple[str, str]:
    """("fix(cli): ", "the rest"), or ("", the subject)."""
    match = _CONVENTIONAL.match(subject)
    return (match["prefix"], match["text"]) if match else ("", subject)


def _styled(style: Style, subject: str, title: str) -> str:
    prefix, text = _split_type(subject)
    if not style.conventional:
        # "fix: crash on empty input" makes no sense without its type.
        prefix, text = "", f"fix {text}" if prefix.startswith("fix") and not _has_type("fix", text) else text
    elif not prefix:
        prefix = next((name for name, _ in _TYPES if _has_type(name, title)), "feat") + ": "
    # Only an ordinary word changes case: not README, iOS or parse_args.
    if re.match(r"[^\W\d_]+(?: |$)", text) and not any(letter.isupper() for letter in text.split()[0][1:]):
        text = (text[0].upper() if style.capitalised else text[0].lower()) + text[1:]
    if not text.endswith(("..", "?", "!")):
        text = text.removesuffix(".") + ("." if style.full_stop else "")
    return prefix + text


def _has_type(name: str, title: str) -> bool:
    return re.search(dict(_TYPES)[name], title, re.IGNORECASE) is not None


def _shortened(subject: str, width: int) -> str:
    if len(subject) <= width:
        return subject
    at_word = textwrap.shorten(subject[: 2 * width], width, placeholder="...")
    # Scripts that put no spaces between words would lose everything.
    return at_word if len(at_word) > width // 2 else f"{subject[: width - 3]}..."
