"""The program in a worker's pane: runs one turn of a CLI, saves its events and shows them as plain lines.

Arguments: the module that describes events, the prompt's file, the events' file, a heading, then the CLI's command.
"""

import importlib
import os
import signal
import subprocess
import sys
import threading
from io import FileIO

from ccloop.agents.headless.events import EXITED, event_line, parse_event
from ccloop.system.text import last_lines, printable

_STDERR_KEPT = 16_000


def main() -> None:
    lines_module, prompt_path, events_path, heading, *argv = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    describe = importlib.import_module(lines_module).describe
    _show(f"{heading}\n")
    reading, writing = os.pipe()
    # The exit is announced in the pipe, whose end may never come: a program that the CLI left running can hold it open.
    threading.Thread(target=_run, args=(argv, prompt_path, writing), daemon=True).start()
    with os.fdopen(reading, "rb") as output, FileIO(events_path, "a") as events:
        for line in output:
            events.write(line)
            event = parse_event(line) or {}
            if event.get("type") == EXITED:
                failure = f"{last_lines(event['stderr'], 5)}\n[exit status {event['status']}]"
                _show(f"\n{failure if event['status'] else '[the turn has ended]'}\n")
                return
            _show(describe(event))


def _run(argv: list[str], prompt_path: str, pipe: int) -> None:
    try:
        # Its errors may hold escape sequences, so they do not go straight to the pane.
        with FileIO(prompt_path) as prompt, FileIO(f"{prompt_path}.err", "w+") as errors:
            status = subprocess.call(argv, stdin=prompt, stdout=pipe, stderr=errors)
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _STDERR_KEPT))
            stderr = errors.readall().decode("utf-8", "replace")
    except OSError as error:
        status, stderr = 127, f"cannot run {argv[0]}: {error}"
    # Node leaves it non-blocking.
    os.set_blocking(pipe, True)
    os.write(pipe, event_line({"type": EXITED, "status": status, "stderr": stderr}))


def _show(text: str) -> None:
    print(printable(text), end="", flush=True)
