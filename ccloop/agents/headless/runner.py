"""The program in a worker's pane: runs one turn of a CLI, saves its events and shows them as plain lines.

Arguments: the module that describes events, the prompt's file, the events' file, a heading, then the CLI's command.
"""

import importlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from io import BufferedReader, FileIO
from typing import cast

from ccloop.agents.headless.events import EXITED, Event, event_line, parse_event
from ccloop.system.text import last_lines, printable

_STDERR_KEPT = 16_000


def main() -> None:
    lines_module, prompt_path, events_path, heading, *argv = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _show(f"{heading}\n")
    # A file, not a pipe, which nobody would be draining; nor the pane, since it may hold escape sequences.
    with (
        FileIO(prompt_path) as prompt,
        FileIO(events_path, "a") as events,
        FileIO(f"{prompt_path}.err", "w+") as errors,
    ):
        try:
            child = subprocess.Popen(argv, stdin=prompt, stdout=subprocess.PIPE, stderr=errors)
        except OSError as error:
            status, stderr = 127, f"cannot run {argv[0]}: {error}"
        else:
            _relay(cast(BufferedReader, child.stdout), events, importlib.import_module(lines_module).describe)
            status = child.wait()
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _STDERR_KEPT))
            stderr = errors.readall().decode("utf-8", "replace")
        _show(f"\n{last_lines(stderr, 5)}\n[exit status {status}]\n" if status else "\n[the turn has ended]\n")
        events.write(event_line({"type": EXITED, "status": status, "stderr": stderr}))


def _relay(output: BufferedReader, events: FileIO, describe: Callable[[Event], str]) -> None:
    for line in output:
        events.write(line)
        if event := parse_event(line):
            _show(describe(event))


def _show(text: str) -> None:
    print(printable(text), end="", flush=True)
