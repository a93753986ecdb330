"""A worker that is one process for each turn, each resuming the same conversation."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import ccloop
from ccloop.agents.base import Desk, Fault, Report
from ccloop.agents.headless.events import EXITED, TOLD, Tail, event_line
from ccloop.agents.headless.transcript import Transcript, Turn
from ccloop.journal import Usage
from ccloop.system.files import read_text, write_atomically

# -I and -S leave only the standard library on the path: not the worktree, PYTHONPATH or any site hook.
_RUNNER = (
    *("-I", "-S", "-X", "utf8", "-c"),
    "import sys; sys.path.append(sys.argv.pop(1)); from ccloop.agents.headless.runner import main; main()",
)


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    stdin: str
    # Added to the environment.
    env: Mapping[str, str] = field(default_factory=dict)
    # For the person who watches the pane.
    remarks: tuple[str, ...] = ()


class HeadlessWorker:
    """The runner appends the CLI's events to one file, and each turn there begins with a line from `tell`."""

    # A model may think for long over its closing words, and no event shows that.
    grace = 60.0

    def __init__(
        self, desk: Desk, launch: Callable[[Desk, str, str | None], Launch], transcript: Transcript, lines_module: str
    ) -> None:
        self._desk = desk
        self._launch = launch
        self._transcript = transcript
        self._lines_module = lines_module
        self._events = desk.home / "events.jsonl"
        self._note = desk.home / "note.txt"
        self._tail = Tail(self._events)
        self._exited = False
        self._fault: Fault | None = None

    async def tell(self, message: str, cycle: int) -> None:
        desk = self._desk
        # The last runner has written all that it will before the next turn's first line goes in.
        await desk.pane.end()
        self._catch_up()
        launch = self._launch(desk, message, self._transcript.session)
        prompt = desk.home / "prompt"
        write_atomically(prompt, launch.stdin.encode("utf-8", "replace"), 0o600)
        self._events.touch(0o600)
        with self._events.open("ab") as events:
            events.write(event_line({"type": TOLD}))
        heading = "\n".join([f"> {message}", *launch.remarks])
        home = Path(ccloop.__file__).parents[1]
        runner = [sys.executable, *_RUNNER, str(home), self._lines_module, str(prompt), str(self._events), heading]
        env = {**desk.env, **launch.env, "CCLOOP_CYCLE": str(cycle)}
        await desk.pane.start([*runner, *launch.argv], desk.worktree, env)

    def steer(self, note: str) -> None:
        write_atomically(self._note, note, 0o600)

    def take_unheard(self) -> str:
        note = read_text(self._note)
        self._note.unlink(missing_ok=True)
        return note

    def report(self) -> Report:
        self._catch_up()
        turn = self._transcript.turn
        running = self._desk.pane.alive
        in_good_order = self._exited and not self._fault
        return Report(
            ("busy" if turn.started else "starting") if running else ("idle" if in_good_order else "gone"),
            None if running else self._fault,
            last_message=turn.text.strip(),
            active_at=self._tail.changed_at,
            usage=Usage(self._transcript.tokens()),
        )

    def dialog(self, screen: str) -> str | None:
        return None

    def _catch_up(self) -> None:
        transcript = self._transcript
        for event in self._tail.news():
            if event.get("type") == TOLD:
                transcript.turn = Turn()
                self._exited, self._fault = False, None
            elif event.get("type") == EXITED:
                self._exited, self._fault = True, transcript.fault(event["status"], event["stderr"])
                if self._fault and self._fault.kind == "crash" and not transcript.turn.started:
                    # The conversation could not be resumed, so the next turn begins a new one.
                    transcript.session = None
            else:
                transcript.take(event)
