"""One manager's life, from taking the lock to leaving nothing behind."""

import asyncio
import os
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cache

import msgspec

from ccloop.errors import CcloopError
from ccloop.journal import FORMAT_VERSION, Journal, Run, RunEnded, RunStarted
from ccloop.loop.assistant import Assistant
from ccloop.loop.board import Board
from ccloop.loop.budget import Budget
from ccloop.loop.checks import Checks
from ccloop.loop.context import Context, Seats
from ccloop.loop.failures import Halt
from ccloop.loop.holds import Holds
from ccloop.loop.manager import Manager
from ccloop.loop.message import read_style
from ccloop.loop.preflight import Charter
from ccloop.loop.provision import Provisions
from ccloop.loop.push import Pusher
from ccloop.loop.queue import MergeQueue
from ccloop.loop.recovery import alive_marker, manager_family, open_journal, recover
from ccloop.loop.requests import inbox
from ccloop.loop.slot import Slot
from ccloop.system.bell import Bell, unless
from ccloop.system.lock import manager_lock
from ccloop.system.processes import Family
from ccloop.system.tmux import Tmux
from ccloop.system.watch import Watch
from ccloop.system.worktree import exclude_own_files


@dataclass(frozen=True)
class Surroundings:
    """What the layers above give the loop."""

    assistant: Callable[[Journal], Assistant]
    presenting: Callable[[Journal, Tmux], AbstractAsyncContextManager[object]]
    on_started: Callable[[], None] = lambda: None
    on_underway: Callable[[], None] = lambda: None


async def run_list(charter: Charter, around: Surroundings) -> Run:
    project = charter.project
    tmux = Tmux(project.socket)
    with manager_lock(project):
        alive = alive_marker(project)
        crashed = alive.exists()
        alive.touch()
        os.environ.update(manager_family(project).marked(os.environ))
        exclude_own_files(project)
        inbox(project).mkdir(exist_ok=True)
        for stale in inbox(project).iterdir():
            stale.unlink()
        journal = await open_journal(charter)
        await tmux.ensure_open(project.root)
        async with around.presenting(journal, tmux):
            await _manage(charter, journal, tmux, around, crashed)
        journal.close()
        await tmux.close()
        alive.unlink(missing_ok=True)
    return journal.run


async def _manage(charter: Charter, journal: Journal, tmux: Tmux, around: Surroundings, crashed: bool) -> None:
    project, settings = charter.project, charter.settings
    budget = Budget(settings, journal.run.spent_when_ended)
    carries_on = journal.run.started is not None
    journal.record(
        RunStarted(
            FORMAT_VERSION,
            charter.todo_name,
            charter.branch.name,
            settings.workers,
            os.getpid(),
            str(tmux.socket),
            charter.worker.name,
            charter.panel_for(charter.worker).names,
            charter.commands.verify,
        )
    )
    context = await _gather_context(charter, journal, around)
    with Watch(project.root) as watch:
        slot_for = cache(lambda number: Slot(project, number, tmux, watch, beside_manager=settings.workers == 1))
        manager = Manager(context, slot_for, budget)
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
            interrupted = Halt(
                "interrupted", "Ctrl+C was pressed." if number == signal.SIGINT else f"It got {number.name}."
            )
            asyncio.get_running_loop().add_signal_handler(number, manager.stop, interrupted, True)
        watch.on_folder(inbox(project), context.bell.ring)
        watch.on_file(project.root / "logs/runs", journal.restore)
        for path in (charter.todo_path, charter.todo_path.resolve(), project.git_dir / "HEAD"):
            watch.on_file(path, context.board.changed)
        around.on_started()
        try:
            ended = await manager.run(await recover(context, tmux, slot_for, crashed))
        except Halt as halt:
            ended = RunEnded(halt.code, halt.cause, charter.start_command)
        except (CcloopError, OSError) as error:
            ended = RunEnded("error", str(error), charter.start_command)
        except Exception:
            # The manager's pane goes with the run, so the traceback needs a place that stays.
            log = context.archive("manager", "traceback.log", traceback.format_exc())
            ended = RunEnded("error", f"This is a bug in ccloop; {log} has the details.", charter.start_command)
        finally:
            context.board.close()
            await asyncio.gather(context.checks.close(), context.assistant.close())
            await context.family.end()
        if any(task.state == "landed" for task in journal.run.tasks.values()) and (
            carries_on or context.pusher.failure
        ):
            context.pusher.soon()
        await unless(context.pusher.finish(), manager.until_stopped(grace=3))
        ended.cause = f"{ended.cause} {context.pusher.failure}".strip()
        journal.record(msgspec.structs.replace(ended, at=time.time()))


async def _gather_context(charter: Charter, journal: Journal, around: Surroundings) -> Context:
    project, settings, branch = charter.project, charter.settings, charter.branch
    bell = Bell()
    tip, style, hooks = await asyncio.gather(
        branch.tip(), read_style(branch.git, branch.ref), branch.git.hooks_folder()
    )
    provisions = Provisions(project.root, charter.copies, charter.commands.setup, settings.timeout)
    return Context(
        charter=charter,
        journal=journal,
        bell=bell,
        board=Board(
            charter.todo_path,
            charter.todo,
            settings.workers > 1,
            charter.options.only,
            branch,
            journal,
            project,
            bell,
        ),
        queue=MergeQueue(branch, tip, bell),
        seats=Seats(settings.workers, bell),
        holds=Holds(journal, bell, settings.timeout),
        checks=Checks(charter, provisions, hooks),
        provisions=provisions,
        pusher=Pusher(branch, charter.remote, journal),
        assistant=around.assistant(journal),
        style=style,
        family=Family(f"{project.key}-work"),
        on_underway=around.on_underway,
    )
