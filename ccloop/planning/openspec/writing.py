"""A plan as a new OpenSpec change: proposal, spec deltas, design and tasks."""

import os
import shutil
from datetime import date
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from ccloop.errors import CcloopError
from ccloop.planning.answers import read_plan
from ccloop.planning.appending import Addition, compose
from ccloop.planning.drafting import Commission
from ccloop.planning.markdown import Form, assumptions, bullets, inline, sentence
from ccloop.planning.openspec.model import NAME, Capability, Requirement, SpecPlan, check_specs
from ccloop.planning.plan import runnable_order
from ccloop.planning.targets import Written
from ccloop.prompts import render
from ccloop.system.files import read_text, write_atomically
from ccloop.system.text import fenced
from ccloop.tasks.todo import parse_todo

AUTOMATIC = "auto"

_TASKS_TITLE = b"# Tasks\n"
_MAX_NAME = 60
_MAX_SPECS_CHARACTERS = 60_000


class ChangeTarget:
    def __init__(self, root: Path, name: str) -> None:
        self._root = root
        self._name = name
        self._changes, self._specs = root / "openspec/changes", root / "openspec/specs"
        if not NAME.fullmatch(name) or name == "archive" or len(name) > _MAX_NAME:
            raise CcloopError(f"{name!r} cannot name a change. Use a few lower-case words and hyphens, like add-login.")
        if name != AUTOMATIC and os.path.lexists(self._changes / name):
            raise CcloopError(
                f"The change {name} exists. Run it with `ccloop start openspec/changes/{name}`, or use another name."
            )

    def commission(self) -> Commission[SpecPlan]:
        return Commission(SpecPlan, self._current_specs(), render(self._root, "plan-format-spec"), self._parse)

    def _current_specs(self) -> str:
        """From the user's checkout: what the last archive wrote may not be committed yet."""
        sections, room = [], _MAX_SPECS_CHARACTERS
        for path in sorted(self._specs.rglob("spec.md")):
            text = read_text(path)
            name = f"The current spec of {path.parent.relative_to(self._specs)}"
            room -= len(text)
            sections.append(f"{name}:\n{fenced(text)}" if room >= 0 else f"{name}: read {path.relative_to(self._root)}")
        return "\n\n".join(sections)

    def _parse(self, answer: str) -> SpecPlan:
        plan = read_plan(answer, SpecPlan)
        plan = replace(plan, tasks=runnable_order(plan.tasks, ()))
        check_specs(plan, self._specs)
        _tasks(plan)
        return plan

    def write(self, plan: SpecPlan) -> Written:
        try:
            tasks = _tasks(plan)
        except ValueError as error:
            raise CcloopError(f"With your answers, the plan cannot be written: {error}. Try again.") from error
        new = {each.name for each in plan.capabilities if not (self._specs / each.name / "spec.md").exists()}
        files: dict[str, str | bytes] = {
            ".openspec.yaml": f"schema: spec-driven\ncreated: {date.today()}\n"
            + ("" if plan.capabilities else "skip_specs: true\n"),
            "proposal.md": _proposal(plan, new),
            "design.md": _design(plan),
            "tasks.md": _TASKS_TITLE + tasks.data,
            **{f"specs/{each.name}/spec.md": _delta(each, each.name in new) for each in plan.capabilities},
        }
        folder = self._free_folder(plan)
        # Made under another name first, so that there is never half a change.
        draft = folder.with_name(f".{folder.name}.ccloop-tmp")
        shutil.rmtree(draft, ignore_errors=True)
        for name, content in files.items():
            write_atomically(draft / name, content)
        draft.rename(folder)
        return Written(folder, tasks.tasks)

    def _free_folder(self, plan: SpecPlan) -> Path:
        suggested = "-".join(NAME.findall(plan.name.lower()[:_MAX_NAME])) or "change"
        name = suggested if self._name == AUTOMATIC else self._name
        names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        return next(self._changes / each for each in names if each != "archive" and not (self._changes / each).exists())


def _tasks(plan: SpecPlan) -> Addition:
    # The approach is in design.md, which goes with every task too.
    return compose(parse_todo(_TASKS_TITLE), "\n", replace(plan, approach=""), plan.title, "", Form(stem="1."))


def _document(title: str, sections: dict[str, str]) -> str:
    return "\n\n".join([f"# {title}", *(f"## {name}\n\n{text}" for name, text in sections.items() if text)]) + "\n"


def _proposal(plan: SpecPlan, new: set[str]) -> str:
    capabilities = [
        f"### {kind} Capabilities\n\n{bullets(listed)}"
        for kind, is_new in (("New", True), ("Modified", False))
        if (listed := [f"`{each.name}`: {each.purpose}" for each in plan.capabilities if (each.name in new) == is_new])
    ]
    files = dict.fromkeys(f"`{name}`" for task in plan.tasks for name in task.files)
    sections = {
        "Why": sentence(plan.why),
        "What Changes": bullets(plan.changes),
        "Capabilities": "\n\n".join(capabilities),
        "Impact": bullets(list(files)),
    }
    return _document("Proposal", sections)


def _design(plan: SpecPlan) -> str:
    sections = {
        "Context": sentence(plan.approach),
        "Constraints": bullets(plan.constraints),
        "Decisions": bullets(plan.decisions),
        "Risks / Trade-offs": bullets(plan.risks),
        "Assumptions": bullets(assumptions(plan)),
    }
    return _document("Design", sections)


def _delta(capability: Capability, is_new: bool) -> str:
    sections = {"Purpose": sentence(capability.purpose) if is_new else ""}
    for change in ("added", "modified", "removed"):
        blocks = [_requirement(each) for each in capability.requirements if each.change == change]
        sections[f"{change.upper()} Requirements"] = "\n\n".join(blocks)
    return _document("Spec Delta", sections)


def _requirement(requirement: Requirement) -> str:
    heading = f"### Requirement: {inline(requirement.name)}"
    if requirement.change == "removed":
        migration = inline(requirement.migration) or "None."
        return f"{heading}\n**Reason**: {inline(requirement.text)}\n**Migration**: {migration}"
    scenarios = [
        f"#### Scenario: {inline(each.name)}\n- **WHEN** {inline(each.when)}\n- **THEN** {inline(each.then)}"
        for each in requirement.scenarios
    ]
    return "\n\n".join([f"{heading}\n{sentence(requirement.text)}", *scenarios])
