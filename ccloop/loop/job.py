"""One attempt at one task: the things that its turns, its checks and its landing all refer to."""

from dataclasses import dataclass, field
from pathlib import PurePath

from ccloop.agents.base import Agent, Worker
from ccloop.journal import Finding, Stage, Staged, TaskRecord
from ccloop.loop.checks import Trial
from ccloop.loop.context import Context
from ccloop.loop.slot import Slot
from ccloop.loop.task_file import TaskFile, TaskText
from ccloop.loop.workspace import Workspace
from ccloop.prompts import render
from ccloop.review.panel import Panel
from ccloop.system.text import fenced
from ccloop.tasks.model import Task


@dataclass
class Job:
    context: Context
    # The journal's record, which follows the task through edits of the todo.
    record: TaskRecord
    # As last seen in the todo.
    task: Task
    slot: Slot
    workspace: Workspace
    agent: Agent
    worker: Worker
    panel: Panel
    task_file: TaskFile
    env: dict[str, str]
    attempt: str
    cycle: int = 1
    # The last review's findings, and the worker's answer to them.
    findings: list[Finding] = field(default_factory=list)
    answer: str = ""
    # The (tree, command) pairs that have passed `verify`.
    verified: dict[tuple[str, str], Trial] = field(default_factory=dict)
    # The commit on the user's branch, from the moment that it is there.
    landed: str = ""
    ticked: bool = False
    # The task as the worker was last told it.
    told_goal: str = field(init=False)

    def __post_init__(self) -> None:
        self.told_goal = self.task_file.goal

    def enter(self, stage: Stage, reason: str = "") -> None:
        record = self.record
        if (record.stage, record.cycle, record.reason) != (stage, self.cycle, reason) or record.state == "open":
            self.context.journal.record(Staged(record.id, stage, self.cycle, reason))
            self.context.bell.ring()

    def wait_in_queue(self) -> None:
        ahead = self.context.queue.ahead_of(self.attempt)
        names = [each.id for each in self.context.journal.run.pending if each.attempt in ahead]
        self.enter("queued", f"it is behind {', '.join(names[:5])}" if names else "")
        # Whatever kept it from landing before, the queue does now.
        self.context.holds.show(self.record, "")

    def current_goal(self) -> str:
        """The task, after any edit that the user has made to work/task.md or to its entry in the todo."""
        board = self.context.board
        task = board.task_of(self.record)
        if task and not task.done:
            self.task = task
            self.task_file.take_entry(entry_of(self.context, task))
        self.task_file.take_edit()
        return self.task_file.goal


def entry_of(context: Context, task: Task) -> str:
    """What the todo says of a task."""
    verify = context.charter.verify_for(task)
    background = context.board.todo.context(task.id).strip()
    parts = [
        f"# {task.title}",
        f"Under: {' > '.join(task.headings)}" if task.headings else "",
        task.body.strip("\n"),
        f"## Background, from the task list\n\n{background}" if background else "",
        f"## It must pass\n\n{fenced(verify, 'sh')}" if verify else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def first_text(context: Context, task: Task, brief: str) -> TaskText:
    charter = context.charter
    examples = "\n".join(context.style.examples)
    protocol = render(
        charter.project.root,
        "task-protocol",
        verify_step="Run the command above until it passes." if charter.verify_for(task) else "Check your work.",
        language=f", written in {charter.settings.language}" if charter.settings.language else "",
        examples=f" Recent subjects:\n\n{fenced(examples)}\n" if examples else "",
        todo=charter.branch.todo or PurePath(charter.todo_name).name,
    )
    entry = entry_of(context, task)
    return TaskText("\n".join(filter(None, [entry, brief and f"{brief.strip()}\n", protocol])), entry, protocol)
