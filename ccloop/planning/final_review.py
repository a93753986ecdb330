"""The deep review that ends `plan --start`. Its blockers become tasks, once."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from ccloop.agents.registry import reviewer_names
from ccloop.config import Settings
from ccloop.errors import CcloopError
from ccloop.journal import Finding, Journal, Notice
from ccloop.planning.plan import Plan, PlannedTask
from ccloop.review.handoff import describe_failures
from ccloop.system.files import read_text, write_atomically
from ccloop.system.git import Git
from ccloop.system.project import Project, safe_name
from ccloop.system.text import one_line
from ccloop.tasks.todo import Todo

_MAX_GOAL_CHARACTERS = 60_000
_TITLE_WIDTH = 100
_QUESTION = "These tasks were reviewed one by one. Judge the whole: do they fit together and meet the goal?"
_LEAD = (
    "A review of the whole change found these. A finding is evidence, not an order: check it first, and if it is "
    "wrong, change nothing and say why."
)


class _Owed(msgspec.Struct):
    base: str
    goal: str


class FinalReview:
    """It is owed from the plan's first task until it has been held, over any number of runs and crashes."""

    def __init__(self, project: Project, todo_path: Path) -> None:
        self._project = project
        self._todo_path = todo_path
        self._record = project.state / "final-review" / f"{safe_name(str(todo_path))}.json"

    @property
    def is_owed(self) -> bool:
        return self._record.exists()

    def owe(self, base: str, todo: Todo, redact: Callable[[str], str]) -> None:
        """The review is to cover what follows `base`, and the tasks that are open now."""
        earlier = self._owed() if self.is_owed else _Owed(base, "")
        parts = [
            text
            for task in todo.tasks
            if task.runnable and not task.done
            for text in (todo.context(task.id), f"Task {task.id}: {task.title}\n{task.body}")
        ]
        goal = redact("\n\n".join(filter(None, dict.fromkeys([*parts, earlier.goal]))))
        if len(goal) > _MAX_GOAL_CHARACTERS:
            goal = f"{goal[:_MAX_GOAL_CHARACTERS]}\n[The rest is in {todo.name}.]"
        write_atomically(self._record, msgspec.json.encode(_Owed(earlier.base, goal)), 0o600)

    def _owed(self) -> _Owed:
        return msgspec.json.decode(read_text(self._record), type=_Owed)

    async def hold(self, settings: Settings, journal: Journal, todo: Todo, head: str, specs: str) -> bool:
        """True if it has added tasks."""
        from ccloop.review.standalone import review_range

        owed = self._owed()
        heading = f"Final review of the changes since {owed.base[:10]}"
        # The tasks were added, and a crash came before the record of the debt could go.
        if heading.encode() in todo.data:
            self._record.unlink()
            return False
        # The branch may have been rebased since.
        fork = await Git(self._project.root).attempt("merge-base", owed.base, head)
        if not (fork.ok and reviewer_names(settings)):
            self._record.unlink()
            why = (
                "there is no reviewer"
                if fork.ok
                else f"the plan began at {owed.base[:10]}, which is not on this branch"
            )
            journal.record(Notice(f"No final review: {why}."))
            return False
        base = fork.stdout.strip()
        journal.record(Notice(f"Every task has landed. Reviewing the whole change, {base[:10]}..{head[:10]}."))
        goal = f"{_QUESTION}\n\n{owed.goal}\n\n{specs}"
        outcome = await review_range(self._project, settings, base, head, goal, journal.record, "the end of a plan")
        blockers = [finding for finding in outcome.findings if finding.severity == "blocker"]
        if not outcome.approved and not blockers:
            raise CcloopError(
                f"Every task landed, but the final review gave no verdict ({describe_failures(outcome.failures)}). "
                f"Run `ccloop review {base[:10]}..{head[:10]}`."
            )
        added = self._add_tasks(heading, blockers) if blockers else []
        self._record.unlink()
        said = f"Its blockers are now tasks: {', '.join(added)}." if added else "It found no blocker."
        journal.record(Notice(f"The final review is done. {said}"))
        return bool(added)

    def _add_tasks(self, heading: str, blockers: list[Finding]) -> list[str]:
        from ccloop.planning.appending import Appender

        plan = Plan(title=heading, tasks=[_task(str(number), each) for number, each in enumerate(blockers)])
        appender = Appender(self._todo_path)
        try:
            addition = appender.compose(plan, heading, _LEAD)
        except ValueError as error:
            found = " ".join(finding.text for finding in blockers)
            raise CcloopError(f"The final review's blockers could not be made tasks: {error}. {found}") from error
        appender.write(addition)
        return [task.id for task in addition.tasks]


def _task(name: str, finding: Finding) -> PlannedTask:
    text = one_line(finding.text)
    title = text if len(text) <= _TITLE_WIDTH else f"{text[:_TITLE_WIDTH].rsplit(' ', 1)[0]} ..."
    details = [f"Finding: {text}"] if title != text else []
    file = one_line(finding.file or "")
    if file:
        doubt = ", which is not in the reviewed tree" if finding.unfounded else ""
        details.append(f"The reviewer points at {file}{f', line {finding.line}' if finding.line else ''}{doubt}.")
    files = [file] if file and not finding.unfounded and not set(file) & set("`<>") else []
    return PlannedTask(name, f"Fix: {title}", "The finding no longer holds.", details, files)
