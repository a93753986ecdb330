import asyncio
import re
import time

import pytest

from ccloop.agents.base import Answer, Fault, Question
from ccloop.journal import Usage
from ccloop.review.handoff import Handoff, consult

HANDOFF = Handoff(
    role="Counter.", scope="The word is swordfish.\nCount.", question="How many?", output_format="A number."
)


class Scripted:
    """Gives its answers in turn; the name of a fault's kind stands for that fault."""

    def __init__(self, name, *answers):
        self.name, self.answers, self.questions = name, list(answers), []

    async def ask(self, question):
        self.questions.append(question)
        answer = self.answers.pop(0)
        if answer in ("limit", "server", "auth", "billing", "missing", "timeout", "crash"):
            answer = Fault(answer, "no swordfish")
        return Answer(fault=answer) if isinstance(answer, Fault) else Answer(answer, usage=Usage(tokens=5))


@pytest.fixture
def ask(tmp_path):
    def ask(*chain, models=None, **options):
        question = Question("", tmp_path, 60, {"HOME": str(tmp_path)}, **options)
        return asyncio.run(
            consult(chain, HANDOFF, question, lambda t: t.replace("swordfish", "***"), int, models=models)
        )

    return ask


def test_the_prompt_has_the_nine_fields_and_no_secret(ask, tmp_path):
    agent = Scripted("one", "0")
    assert ask(agent, model="small").value == 0
    prompt = agent.questions[0].prompt
    assert re.findall(r"(?m)^([A-Z ]+):", prompt) == [
        *("AUTHORIZATION", "ROLE", "MODEL", "REPO", "SCOPE", "QUESTION"),
        *("CONSTRAINTS", "OUTPUT FORMAT", "ESCALATION SIGNALS"),
    ]
    assert f"MODEL: one (small)\n\nREPO: {tmp_path}\n" in prompt
    assert "The word is ***." in prompt


@pytest.mark.parametrize(
    ("failure", "calls"),
    [
        *[(failure, 2) for failure in ("Hello, swordfish!", " \n", "crash", "server")],
        *[(failure, 1) for failure in ("auth", "billing", "limit", "missing", "timeout")],
    ],
)
def test_one_retry_where_it_can_help_then_the_next(ask, failure, calls):
    consulted = ask(Scripted("one", failure, failure), Scripted("two", "7"))
    assert (consulted.value, consulted.agent, consulted.stands_in_for) == (7, "two", "one")
    assert [name for name, _ in consulted.failures] == ["one"] * calls
    assert len(consulted.calls) == calls + 1
    assert "swordfish" not in str(consulted.failures)


@pytest.mark.parametrize("failure", ["Hello!", "server", "timeout"])
def test_a_retry_may_succeed(ask, failure):
    consulted = ask(Scripted("one", failure, "7"))
    assert (consulted.value, consulted.agent, consulted.stands_in_for) == (7, "one", "")


def test_with_none_left_there_is_no_value(ask):
    consulted = ask(Scripted("one", "auth"), Scripted("two", "Hi", "Hi"))
    assert consulted.value is None
    assert [(name, fault.kind) for name, fault in consulted.failures] == [("one", "auth"), *[("two", "crash")] * 2]


def test_a_model_and_a_session_are_not_passed_to_a_stand_in(ask):
    chain = Scripted("one", "auth"), Scripted("two", "auth"), Scripted("three", "7")
    ask(*chain, model="big", session="s1", models={"three": "other"})
    asked = [(agent.questions[0].model, agent.questions[0].session) for agent in chain]
    assert asked == [("big", "s1"), (None, None), ("other", None)]


def test_an_agent_that_is_out_is_asked_last_until_it_answers(ask):
    one, two = Scripted("one", "auth", "3", "4"), Scripted("two", "1", "2", "limit")
    assert ask(one, two).value == 1
    second = ask(one, two)
    assert (second.value, second.stands_in_for, second.failures, second.calls[0].because.kind) == (2, "one", [], "auth")
    assert [ask(one, two).value for _ in range(2)] == [3, 4]


def test_an_agent_is_first_again_once_its_limit_has_reset(ask):
    one, two = Scripted("one", Fault("limit", "", time.time() - 1), "2"), Scripted("two", "1")
    assert [ask(one, two).agent for _ in range(2)] == ["two", "one"]
