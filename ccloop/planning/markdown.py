"""A plan as Markdown. A model's words go only where the loop's parser reads them as words."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ccloop.planning.plan import Plan, PlannedTask
from ccloop.system.text import one_line

SETTING_LINE = re.compile(
    r"\s*(?:[-*+]\s+)?[*_`]{0,2}(?:after|depends(?: on)?|files?|agent|verify|run)[*_`]{0,2} ?[:：]", re.IGNORECASE
)
_PLAIN_START = re.compile(r"(?!\d+[.)])(?:[^\W_]|[\"'(]|`[^`])")
_SIDE_TAG = re.compile(r"\s*(?<!\S)#(?:front|back)-?end\b", re.IGNORECASE)
_BARE_PATH = re.compile(r"[\w.@+-]*[./][\w./@+-]*")


@dataclass(frozen=True)
class Form:
    """How a file writes its tasks."""

    bullet: str = "-"
    # In a numbered list: the next number, and what follows it.
    number: int | None = None
    delimiter: str = "."
    # The level of the heading over a plan, and whether each task is a heading under it.
    level: int = 2
    heading_tasks: bool = False
    # What stands before and after an id.
    before_id: str = ""
    after_id: str = " "
    # An id is the stem, then a count of at least this width.
    stem: str = "T"
    width: int = 1
    first: int = 1
    newline: str = "\n"

    def ids(self, plan: Plan) -> dict[str, str]:
        return {task.id: f"{self.stem}{count:0{self.width}}" for count, task in enumerate(plan.tasks, self.first)}


def inline(text: str) -> str:
    """`text` for the middle of a line: it opens and closes no comment, and names no dependency."""
    text = one_line(text).replace("<!--", "<\\!--").replace("-->", "--\\>")
    return re.sub(r"(?i)depends(?= on[^()]{0,500}\))", "relies", text)


def sentence(text: str) -> str:
    """`text` for the start of a line or a bullet: it is no box, heading, fence or setting."""
    text = inline(text)
    return text if not text or (_PLAIN_START.match(text) and not SETTING_LINE.match(text)) else f"Note: {text}"


def bullets(texts: list[str], bullet: str = "-") -> str:
    return "\n".join(f"{bullet} {sentence(text)}" for text in texts if text.strip())


def assumptions(plan: Plan) -> list[str]:
    return [f"{each.question} {each.assumption}" for each in plan.questions]


def render_plan(plan: Plan, heading: str, lead: str, form: Form) -> str:
    """The notes stand between the heading and the tasks, from where the loop copies them into each task.md."""
    number = f"{form.stem} " if form.stem.endswith(".") else ""
    blocks = [f"{'#' * form.level} {number}{inline(heading)}", sentence(lead)]
    for name, texts in (("Constraints", plan.constraints), ("Assumptions", assumptions(plan))):
        if listed := bullets(texts, form.bullet):
            blocks += [f"{name}:", listed]
    blocks += [plan.approach.strip() and f"Approach: {inline(plan.approach)}"]
    ids = form.ids(plan)
    tasks = [_render_task(task, index, ids, form) for index, task in enumerate(plan.tasks)]
    if form.heading_tasks:
        blocks += tasks
    else:
        # Words in between keep the tasks from continuing the list of notes.
        blocks += ["Tasks:" if blocks[-2].startswith(form.bullet) and not blocks[-1] else "", "\n".join(tasks)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_task(task: PlannedTask, index: int, ids: Mapping[str, str], form: Form) -> str:
    tag = "" if task.side == "neither" else f" #{task.side}"
    title = f"{form.before_id}{ids[task.id]}{form.after_id}{inline(_SIDE_TAG.sub('', task.title))}{tag}"
    files = ", ".join(name if _BARE_PATH.fullmatch(name) else f"`{name}`" for name in task.files)
    # Always written: without it, a task waits for everything under earlier headings.
    after = ", ".join(ids.get(name, name) for name in task.after) or "none"
    nested = [files and f"files: {files}", f"after: {after}", *map(sentence, task.details)]
    done_when = task.done_when.strip() and f"Done when: {inline(task.done_when)}"
    if form.heading_tasks:
        # Such a task needs a box of its own to tick.
        lines = [f"{form.bullet} {line}" for line in filter(None, [*nested, f"[ ] {done_when or 'Done'}"])]
        return "\n".join([f"{'#' * (form.level + 1)} {title}", "", *lines])
    marker = form.bullet if form.number is None else f"{form.number + index}{form.delimiter}"
    lines = [f"{' ' * len(marker)} {form.bullet} {line}" for line in filter(None, [*nested, done_when])]
    return "\n".join([f"{marker} [ ] {title}", *lines])
