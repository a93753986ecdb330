"""What partners prepare for a task before its worker begins: a brief, a patch."""

import re
from collections.abc import Callable

from ccloop.agents.base import Agent
from ccloop.planning.markdown import SETTING_LINE
from ccloop.planning.partners import Partners, planner_chain
from ccloop.planning.patches import extract_diff, judge
from ccloop.prompts import render
from ccloop.review.handoff import Handoff, describe_failures
from ccloop.system.text import fenced, one_line, printable
from ccloop.system.worktree import temporary_checkout
from ccloop.tasks.model import Task

MAX_BRIEF_CHARACTERS = 20_000

Tell = Callable[[str], None]


def is_one_line(task: Task) -> bool:
    """Its author has said no more of it than the title and its settings."""
    return all(SETTING_LINE.match(line) for line in task.body.splitlines() if line.strip())


async def write_brief(partners: Partners, task: Task, context: str, commit: str, tell: Tell) -> str:
    root = partners.project.root
    handoff = Handoff(
        role=render(root, "brief-role"),
        scope="The whole checkout. Tasks before this one may not be in it yet.",
        question=f"Write the brief for this task:\n{_described(task)}",
        constraints=context,
        output_format=render(root, "brief-format", language=partners.language),
    )
    async with temporary_checkout(partners.project, commit) as checkout:
        consulted = await partners.ask(planner_chain(partners.settings, root), handoff, checkout, _brief, task.id)
    failures = describe_failures(consulted.failures)
    if consulted.value is None:
        tell(f"No brief came back, so the task goes ahead as written. {failures}")
        return ""
    if consulted.stands_in_for:
        tell(f"{consulted.agent} wrote the brief in place of {consulted.stands_in_for}. {failures}")
    return render(root, "brief", agent=consulted.agent, text=consulted.value)


def _brief(answer: str) -> str:
    if len(answer) > MAX_BRIEF_CHARACTERS:
        raise ValueError("far too long for a brief")
    if not re.search("done when", answer, re.IGNORECASE):
        raise ValueError("it does not say when the task is done")
    # In a block of its own, a brief cannot pass for the protocol that follows it in the task file.
    return fenced(printable(answer).strip(), "markdown")


async def propose_patch(partners: Partners, agent: Agent, task: Task, context: str, commit: str, tell: Tell) -> str:
    """What the worker is to be told of the partner's patch; empty if there is none."""
    root = partners.project.root
    handoff = Handoff(
        role=render(root, "patch-role"),
        scope=", ".join(task.files) or "Whatever the task needs.",
        question=f"Write the patch for this task:\n{_described(task)}",
        constraints=context,
        output_format=render(root, "patch-format"),
    )
    async with temporary_checkout(partners.project, commit) as checkout:
        consulted = await partners.ask([agent], handoff, checkout, extract_diff, task.id)
        if consulted.value is None:
            tell(f"No patch came back, so the worker does the task alone. {describe_failures(consulted.failures)}")
            return ""
        patch = await judge(consulted.value, checkout)
    if patch.unsafe:
        tell(f"The patch from {agent.name} is withheld: {one_line(patch.unsafe)}. The worker does the task alone.")
        return ""
    if patch.misfit:
        reason = one_line(patch.misfit)[:500]
        tell(f"The patch from {agent.name} does not apply ({reason}). The worker gets it only as a sketch.")
        return render(root, "patch-sketch", agent=agent.name, reason=reason, diff=fenced(patch.diff, "diff"))
    return render(root, "patch-advice", agent=agent.name, diff=fenced(patch.diff, "diff"))


def _described(task: Task) -> str:
    return fenced("\n".join(filter(None, [" > ".join((*task.headings, task.title)), task.body])))
