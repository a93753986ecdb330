"""A plan with what an OpenSpec change needs besides, and the rules that `openspec validate --strict` holds it to."""

import re
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from ccloop.planning.markdown import inline
from ccloop.planning.plan import Plan
from ccloop.system.files import read_text

NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_MIN_PURPOSE = 50


class Scenario(Struct, frozen=True):
    name: str
    when: str
    then: str


class Requirement(Struct, frozen=True):
    change: Literal["added", "modified", "removed"]
    name: str
    # For one that is removed, the reason.
    text: str
    scenarios: list[Scenario] = []
    migration: str = ""


class Capability(Struct, frozen=True):
    name: str
    purpose: str
    requirements: list[Requirement]


class SpecPlan(Plan, frozen=True, kw_only=True):
    name: str
    why: str
    changes: list[str]
    capabilities: list[Capability]
    decisions: list[str] = field(default_factory=list)
    risks: list[str] = field(default_factory=list)


def current_requirements(specs: Path, capability: str) -> dict[str, set[str]]:
    """The name of each requirement that the capability has now -> the names of its scenarios."""
    blocks = re.split(r"^### Requirement: *(.*)$", read_text(specs / capability / "spec.md"), flags=re.MULTILINE)
    return {
        name.strip(): {found.strip() for found in re.findall(r"^#### Scenario: *(.*)$", block, re.MULTILINE)}
        for name, block in zip(blocks[1::2], blocks[2::2], strict=True)
    }


def check_specs(plan: SpecPlan, specs: Path) -> None:
    """ValueError for what `openspec` would not validate or archive. It need not be installed."""
    if not plan.why.strip() or not any(map(str.strip, plan.changes)):
        raise ValueError("it does not say why, or what changes")
    if len({capability.name for capability in plan.capabilities}) < len(plan.capabilities):
        raise ValueError("a capability is given twice")
    for capability in plan.capabilities:
        if len(capability.name) > 200 or not all(map(NAME.fullmatch, capability.name.split("/"))):
            raise ValueError(f"the capability {capability.name!r} is not named in kebab-case")
        current = current_requirements(specs, capability.name)
        if not current and len(inline(capability.purpose)) < _MIN_PURPOSE:
            raise ValueError(f"the purpose of {capability.name} has fewer than {_MIN_PURPOSE} characters")
        names = {inline(requirement.name) for requirement in capability.requirements} - {""}
        if not names or len(names) < len(capability.requirements):
            raise ValueError(f"{capability.name} needs requirements, each with a name of its own")
        for requirement in capability.requirements:
            if fault := _fault(requirement, current.get(inline(requirement.name))):
                raise ValueError(f"the requirement {requirement.name!r} {fault}")


def _fault(requirement: Requirement, current_scenarios: set[str] | None) -> str:
    if (requirement.change == "added") != (current_scenarios is None):
        return f"is {requirement.change}, but {'does not exist' if current_scenarios is None else 'already exists'}"
    if requirement.change == "removed":
        return ""
    if not re.search(r"\b(?:SHALL|MUST)\b", requirement.text, re.ASCII):
        return "says neither SHALL nor MUST"
    if not requirement.scenarios or not all(each.name.strip() for each in requirement.scenarios):
        return "needs scenarios, each with a name"
    lost = (current_scenarios or set()) - {inline(each.name) for each in requirement.scenarios}
    return f"leaves out its scenario {min(lost)!r}" if lost else ""
