"""`ccloop plan`, from the goal to the written tasks."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from ccloop.planning.drafting import Drafting
from ccloop.planning.plan import OpenQuestion, Plan, Side
from ccloop.planning.targets import Target, Written


@dataclass(frozen=True)
class Outcome:
    written: Written
    assumed: list[OpenQuestion]


def plan_goal(
    drafting: Drafting,
    target: Target[Any],
    side: Side | None,
    ask_user: Callable[[OpenQuestion], str] | None,
    run: Callable[[Coroutine[Any, Any, Plan]], Plan],
) -> Outcome:
    """`run` runs one coroutine. The user is asked between two, where Ctrl-C works and no checkout is held."""
    commission = target.commission()
    plan: Plan = run(drafting.plan(commission))
    if ask_user and plan.questions:
        asked = plan.questions
        answers = [OpenQuestion(each.question, ask_user(each) or each.assumption) for each in asked]
        decided = [f"{each.question} {each.assumption}" for each in answers]
        if answers != asked:
            plan = run(drafting.plan(commission, decided))
        still_open = [each for each in plan.questions if each.question not in {each.question for each in asked}]
        plan = replace(plan, constraints=[*decided, *plan.constraints], questions=still_open)
    if side:
        plan = replace(plan, tasks=[replace(task, side=side) for task in plan.tasks])
    return Outcome(target.write(plan), plan.questions)
