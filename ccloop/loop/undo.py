"""Taking a landed task back: one new commit that reverts it, and its box opened again."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ccloop.config import load_settings
from ccloop.errors import CcloopError
from ccloop.journal import Journal, Undone, fold, read_events, run_dirs
from ccloop.loop.board import last_seen
from ccloop.loop.branch import Obstacle, UserBranch
from ccloop.loop.history import landings
from ccloop.loop.idle import between_runs
from ccloop.loop.merging import carry
from ccloop.loop.message import ATTEMPT_TRAILER, TASK_TRAILER
from ccloop.system.git import Git
from ccloop.system.project import Project
from ccloop.system.text import one_line
from ccloop.tasks.follow import follow
from ccloop.tasks.ticking import write_boxes
from ccloop.tasks.todo import Todo, read_todo

# Names the attempt, so that it is still true after a rebase.
UNDO_TRAILER = "Ccloop-Undoes"


@dataclass(frozen=True)
class Outcome:
    title: str
    reverted: str
    commit: str
    todo: Path
    reopened: bool


@dataclass(frozen=True)
class _Target:
    title: str
    attempt: str
    commit: str
    todo: Path
    # None once that run has been cleaned away.
    run_dir: Path | None
    # An id that is derived from the title changes when the task is reworded.
    id_then: str
    id_now: str


async def undo(project: Project, task_id: str, todo_path: Path | None = None) -> Outcome:
    """Undo the latest landing of `task_id`; with `todo_path`, the latest from that list."""
    async with between_runs(project):
        git = Git(project.root)
        name = await git.current_branch()
        if name is None:
            raise CcloopError(
                "Your checkout is on no branch. Switch to the one that the task landed on, and try again."
            )
        target = await _from_journals(project, git, task_id, todo_path) or await _from_trailers(
            git, task_id, todo_path or project.root / load_settings(project.root).todo
        )
        await _refuse_a_second_time(git, task_id, target)
        todo = read_todo(target.todo) if target.todo.is_file() else None
        task = todo.by_id.get(target.id_now) if todo else None
        if task and not task.done and task.title != target.title:
            raise CcloopError(
                f'{task_id}, "{task.title}", has not landed. The {task_id} that did was "{target.title}"; '
                f"`git revert {target.commit[:10]}` takes that back."
            )
        reopened = todo.reopened(task.id) if todo and task and task.done else todo
        try:
            commit = await _revert(UserBranch(project, name, target.todo), target, todo, reopened)
        except Obstacle as obstacle:
            raise CcloopError(f"{task_id} cannot be undone: {obstacle}. Nothing was changed.") from None
        if target.run_dir:
            journal = Journal(target.run_dir)
            journal.record(Undone(target.id_then, commit))
            journal.close()
        return Outcome(target.title, target.commit, commit, target.todo, reopened=task is not None)


async def _from_journals(project: Project, git: Git, task_id: str, only_list: Path | None) -> _Target | None:
    folders = run_dirs(project.runs)
    for folder in reversed(folders):
        events = read_events(folder)
        run = fold(events)
        if run.started is None:
            continue
        todo = project.root / run.started.todo
        if only_list and todo.resolve() != only_list.resolve():
            continue
        earlier = last_seen(project.state, run.todo_digest) if folder == folders[-1] else None
        names = follow(earlier, read_todo(todo)) if earlier and todo.is_file() else {}
        id_then = next((old for old, new in names.items() if new == task_id), task_id)
        task = run.tasks.get(id_then)
        if task and task.attempt and folder == folders[-1]:
            raise CcloopError(f"{task_id} was under way when the last run stopped. Run `ccloop start` to settle it.")
        if landing := landings(events).get(id_then):
            found = await _commits_with(git, f"{ATTEMPT_TRAILER}: {landing.attempt}")
            if not found:
                raise CcloopError(
                    f"{task_id} landed on {run.started.branch} as {landing.commit[:10]}, but your current branch "
                    "does not hold that commit. Switch to one that does, or revert the change by hand."
                )
            return _Target(landing.title, landing.attempt, found[0], todo, folder, id_then, names.get(id_then, id_then))
        # The id means the task of the latest list that has it, and no other list's.
        only_list = todo if task else only_list
    return None if only_list is None else await _from_trailers(git, task_id, only_list)


async def _from_trailers(git: Git, task_id: str, todo: Path) -> _Target:
    """With no journal to say which list a commit belongs to, it has to name the task's title or tick this list."""
    task = read_todo(todo).by_id.get(task_id)
    for commit in await _commits_with(git, f"{TASK_TRAILER}: {task_id}"):
        message = await _message(git, commit)
        ticks = await git.attempt("--literal-pathspecs", "diff-tree", "-r", "--name-only", commit, "--", str(todo))
        if task and (one_line(task.title) in message or (task.done and ticks.stdout.strip())):
            attempt = message.rpartition(f"\n{ATTEMPT_TRAILER}: ")[2].partition("\n")[0]
            return _Target(task.title, attempt, commit, todo, None, task_id, task_id)
    raise CcloopError(f"No task {task_id} of {todo.name} has landed on this branch. `ccloop list` shows the ids.")


async def _commits_with(git: Git, line: str) -> list[str]:
    """The branch's commits whose message has exactly this line, newest first."""
    pattern = "".join(f"\\{each}" if each in "\\.[*^$" else each for each in line)
    return (await git("rev-list", "--basic-regexp", f"--grep=^{pattern}$", "HEAD", "--")).split()


async def _message(git: Git, commit: str) -> str:
    return await git("rev-list", "-1", "--no-commit-header", "--format=%B", commit, "--")


async def _refuse_a_second_time(git: Git, task_id: str, target: _Target) -> None:
    signs = (f"--grep=This reverts commit {target.commit}", f"--grep={UNDO_TRAILER}: {target.attempt}")
    if earlier := await git("rev-list", "-1", "--fixed-strings", *signs, f"{target.commit}..HEAD", "--"):
        raise CcloopError(f"{task_id} was already undone, by {earlier[:10]}.")


async def _revert(branch: UserBranch, target: _Target, todo: Todo | None, reopened: Todo | None) -> str:
    git = branch.git
    await branch.mend()
    tip = await branch.tip()
    carried = await carry(git, target.commit, await _tree_before(git, target.commit, branch.todo), tip.commit)
    if carried.conflicts:
        later = await git(
            "--literal-pathspecs", "rev-list", "-3", "--no-commit-header", "--format=%h %s",
            f"{target.commit}..{tip.commit}", "--", *carried.conflicts[:50],
        )  # fmt: skip
        raise Obstacle(
            f"it conflicts with later changes to {', '.join(carried.conflicts[:5])} ({'; '.join(later.splitlines())}). "
            f"Undo those first, or resolve it with `git revert {target.commit[:10]}`"
        )
    if hindrance := await branch.in_the_way(
        await git.paths("diff-tree", "-r", "-z", "--name-only", tip.commit, carried.tree)
    ):
        raise Obstacle(hindrance)
    subject = (await _message(git, target.commit)).partition("\n")[0]
    message = f'Revert "{subject}"\n\nThis reverts commit {target.commit}.\n\n{UNDO_TRAILER}: {target.attempt}\n'
    if todo is None or reopened is None:
        # The user has deleted the file, which is not for this commit to record.
        branch.todo = None
    commit = await branch.commit(carried.tree, tip.commit, message, reopened.data if reopened else b"")
    # The box opens first, so that no crash leaves a tick on work that is gone.
    _rewrite(target.todo, todo, reopened)
    try:
        await branch.advance(tip.commit, commit)
    except Obstacle:
        _rewrite(target.todo, reopened, todo)
        raise
    return commit


def _rewrite(path: Path, before: Todo | None, after: Todo | None) -> None:
    if before and after and before is not after and not write_boxes(path, before, after):
        raise Obstacle(f"{path.name} was saved just now; try again")


async def _tree_before(git: Git, commit: str, todo: str | None) -> str:
    """The tree of the commit's parent, but with the commit's own todo, which is then no part of the change."""
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        await git("read-tree", f"{commit}^", env=env)
        if todo and (entry := await git("--literal-pathspecs", "ls-tree", "-z", commit, "--", todo)):
            await git("update-index", "-z", "--index-info", stdin=entry, env=env)
        return await git("write-tree", env=env)
