"""Running `verify` and the repository's commit hooks on a commit.

They run in worktrees of their own, which hold the commit, the `copy` files and what `setup` made. So nothing that a
worker left in an ignored path can make them pass, and nothing that they leave behind can land.
"""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ccloop.errors import CcloopError
from ccloop.loop.branch import Obstacle
from ccloop.loop.preflight import Charter
from ccloop.loop.provision import Provisions
from ccloop.system import processes
from ccloop.system.bell import cancel
from ccloop.system.environment import worktree_environment
from ccloop.system.files import read_text, write_atomically
from ccloop.system.text import last_lines, one_line
from ccloop.system.worktree import Worktree, WorktreePool

_COMMIT_HOOKS = ("pre-commit", "commit-msg")
_SETTING_UP = "`verify` waits for `setup` in its own worktree"
_NO_PLACE = "`verify` waits for a free place among the `verify_jobs`"


@dataclass(frozen=True)
class Trial:
    # Empty when it passed.
    failure: str = ""
    output: str = ""
    seconds: float = 0


class Checks:
    def __init__(self, charter: Charter, provisions: Provisions, hooks: Path) -> None:
        # For reviewers: these never get the `copy` files.
        self.review_checkouts = WorktreePool(charter.project, "review")
        self._checkouts = WorktreePool(charter.project, "verify")
        self._root = charter.project.root
        self._timeout = charter.settings.timeout
        self._provisions = provisions
        self._has_setup = bool(charter.commands.setup)
        self._hooks = hooks
        self._jobs = asyncio.Semaphore(charter.settings.verify_jobs or min(charter.slots, charter.settings.workers + 1))
        self._warming: asyncio.Task[None] | None = None

    def warm_up(self, commit: str, env: Mapping[str, str], verify: bool, review: bool) -> None:
        """Make the first worktrees while the first worker works."""
        self._warming = self._warming or asyncio.create_task(self._warm_up(commit, env, verify, review))

    async def _warm_up(self, commit: str, env: Mapping[str, str], verify: bool, review: bool) -> None:
        with contextlib.suppress(CcloopError, OSError):  # The check itself will meet the fault, and report it.
            if review:
                async with self.review_checkouts.at(commit, ignored_too=True):
                    pass
            if verify:
                async with self._checkouts.at(commit) as worktree:
                    await self._provisions.supply(worktree, worktree_environment(self._root, worktree.path, env))

    async def close(self) -> None:
        if self._warming:
            await cancel(self._warming)

    async def verify(
        self, commit: str, command: str, env: Mapping[str, str], on_wait: Callable[[str], None] = lambda _: None
    ) -> Trial:
        """`on_wait` is told what keeps the command from starting, and "" when nothing does any more."""
        if self._warming and not self._warming.done():
            on_wait(_SETTING_UP if self._has_setup else "")
            await asyncio.wait([self._warming])
        on_wait(_NO_PLACE if self._jobs.locked() else "")
        async with self._jobs, self._checkouts.at(commit) as worktree:
            env = worktree_environment(self._root, worktree.path, env)
            failed = await self._provisions.supply(worktree, env, lambda: on_wait(_SETTING_UP))
            on_wait("")
            if failed:
                return self._trial("`setup`", failed)
            trial = self._trial("`verify`", await self._run(processes.shell(command), worktree, env))
            if not trial.failure and (changed := await self._changed(worktree, commit)):
                failure = f"`verify` changed tracked files ({changed}), so it did not test what would land"
                return Trial(failure, trial.output, trial.seconds)
            return trial

    @property
    def has_hooks(self) -> bool:
        return any(os.access(self._hooks / name, os.X_OK) for name in _COMMIT_HOOKS)

    async def run_hooks(
        self, commit: str, parent: str, messages: Sequence[str], env: Mapping[str, str]
    ) -> tuple[Trial, str]:
        """Run the hooks as `git commit` would. Also returns the first message that they take, with what they add.

        Raises Obstacle for a hook that refuses the branch's own last commit too, since no worker can mend that.
        """
        async with self._checkouts.at(commit) as worktree:
            env = worktree_environment(self._root, worktree.path, env)
            await self._provisions.supply(worktree, env)
            await worktree.git("reset", "-q", "--soft", parent)
            for wording in messages:
                trial, message = await self._hooks_on(worktree, wording, env)
                if "commit-msg" not in trial.failure:
                    break
            if not trial.failure and (changed := await self._changed(worktree, commit)):
                return Trial(f"a git hook changed {changed}; make those changes yourself", trial.output), message
            if trial.failure:
                await worktree.reset(parent)
                await self._provisions.supply(worktree, env)
                accepted = await worktree.git("log", "-1", "--no-show-signature", "--format=%B")
                without_change, _ = await self._hooks_on(worktree, accepted, env)
                if without_change.failure:
                    said = one_line(last_lines(without_change.output, 3))
                    raise Obstacle(f"{without_change.failure}, with or without this task's change: {said}")
            return trial, message

    async def _hooks_on(self, worktree: Worktree, message: str, env: Mapping[str, str]) -> tuple[Trial, str]:
        path = worktree.git_dir / "COMMIT_EDITMSG"
        write_atomically(path, message)
        # The hooks are the user's, also where core.hooksPath is a tracked folder that the task could have changed.
        runner = ["git", "-c", f"core.hooksPath={self._hooks}", "hook", "run", "--ignore-missing"]
        for name, arguments in zip(_COMMIT_HOOKS, ([], ["--", str(path)]), strict=True):
            trial = self._trial(f"the git hook {name}", await self._run([*runner, name, *arguments], worktree, env))
            if trial.failure:
                return trial, message
        return Trial(), read_text(path)

    async def _run(self, argv: list[str], worktree: Worktree, env: Mapping[str, str]) -> processes.Result:
        return await processes.run(argv, cwd=worktree.path, env=env, timeout=self._timeout, merge_output=True)

    def _trial(self, what: str, result: processes.Result) -> Trial:
        how = (
            f"did not end within {self._timeout:g} s"
            if result.timed_out
            else f"failed with exit status {result.status}"
        )
        return Trial("" if result.ok else f"{what} {how}", result.stdout, result.seconds)

    async def _changed(self, worktree: Worktree, commit: str) -> str:
        options = ("--numstat", "-z", "--no-renames", "--no-textconv", "--ignore-submodules", "--ignore-cr-at-eol")
        lines = await worktree.git.paths("diff", *options, commit, "--")
        return ", ".join(line.split("\t", 2)[2] for line in lines[:10])
