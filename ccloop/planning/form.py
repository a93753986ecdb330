"""Learning from a task list how to write more of it."""

import re
from dataclasses import replace

from ccloop.planning.markdown import Form
from ccloop.tasks.ids import split_id, split_task_heading
from ccloop.tasks.outline import Heading, Outline
from ccloop.tasks.todo import Todo

_MARKER = re.compile(r"\s*(?:(?P<bullet>[-*+])|(?P<number>\d{1,9})(?P<delimiter>[.)]))\s+\[")
_COUNTED = re.compile(r"(?P<stem>\D*)(?P<count>\d+)(?P<dotted>[a-z]?\.\d)?")
_BEFORE_ID = r"(?:\*\*|__|`|\[(?![ xX]\]))?(?:(?i:task|step|iteration|story) #?|#)?"
_AFTER_ID = r"[.):：、．*_`\]]*(?: [-–—])? ?"


def form_of(todo: Todo) -> Form:
    lines = [line.decode("utf-8-sig") for line in todo.data.splitlines(keepends=True)]
    headings = {block.line + 1: block for block in Outline(lines, todo.name).blocks if isinstance(block, Heading)}
    form = Form(level=_section_level(list(headings.values())))
    if ending := re.search(rb"\r\n?|\n", todo.data):
        form = replace(form, newline=ending[0].decode())
    if not todo.tasks:
        return _with_free_ids(form, todo, headings)
    last = todo.tasks[-1]
    if heading := headings.get(last.line):
        # A second title at the top level would cut the new tasks off from the notes under the first.
        level = min(heading.level, max(heading.level - 1, 2))
        form = replace(form, level=level, heading_tasks=True, before_id="Task ", after_id=": ", stem="")
    marker = next(filter(None, map(_MARKER.match, lines[last.line - 1 :])), None)
    if marker and marker["bullet"]:
        form = replace(form, bullet=marker["bullet"])
    elif marker:
        form = replace(form, number=int(marker["number"]) + 1, delimiter=marker["delimiter"])
    if labelled := next((task for task in reversed(todo.tasks) if _COUNTED.match(task.label)), None):
        form = _with_id_style(form, labelled.label, lines[labelled.line - 1])
    return _with_free_ids(form, todo, headings)


def _section_level(headings: list[Heading]) -> int:
    """That of the file's main sections, so that a plan does not end up under the last of them."""
    levels = [heading.level for heading in headings]
    sections = levels[1:] if levels[:1] == [1] else levels
    return min(sections, default=2)


def _with_id_style(form: Form, label: str, line: str) -> Form:
    counted = _COUNTED.match(label)
    around = re.search(rf"[\]#] +({_BEFORE_ID}){re.escape(label)}({_AFTER_ID})", line)
    assert counted
    before, after = around.groups() if around else (form.before_id, form.after_id)
    if before[:2] in ("**", "__") and before[:2] not in after:
        # The emphasis covered the title as well.
        before = before[2:]
    stem = f"{counted['stem']}{counted['count']}." if counted["dotted"] else counted["stem"]
    width = len(counted["count"]) if not counted["dotted"] else 1
    sample = f"{stem}{1:0{width}}"
    split = split_task_heading if form.heading_tasks else split_id
    if split(f"{before}{sample}{after}Title") != (sample, "Title"):
        return form
    return replace(form, before_id=before, after_id=after, stem=stem, width=width)


def _with_free_ids(form: Form, todo: Todo, headings: dict[int, Heading]) -> Form:
    """Counts on from the highest id of this kind; among ids such as 2.1, a plan is the next group."""
    grouped = form.stem.endswith(".")
    stem = form.stem.rstrip(".0123456789") if grouped else form.stem
    # A dangling `after:` must not come to mean a new task, nor a new task take a boxless heading's number.
    names = [*todo.names(), *(name for task in todo.tasks for name in task.after or ())]
    names += [split_id(heading.text)[0] for heading in headings.values() if grouped or form.heading_tasks]
    pattern = re.compile(rf"{re.escape(stem)}(\d{{1,5}})(?:[a-z]?(?:\.\w+)*(?:-[0-9a-f]{{5}})?)", re.IGNORECASE)
    following = 1 + max((int(found[1]) for name in names if (found := pattern.fullmatch(name))), default=0)
    return replace(form, stem=f"{stem}{following}.") if grouped else replace(form, first=following)
