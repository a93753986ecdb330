"""ccloop, but killed with SIGKILL at the Nth step after it has started a task: `python dying.py N ARGS...`.

A step changes the world: a journal line, a file renamed, removed or opened for a tick, a program started.
"""

import os
import signal
import subprocess
import sys

from ccloop.cli.main import main
from ccloop.journal import Journal, TaskStarted

steps_left = int(sys.argv.pop(1))
counting = False


def step():
    global steps_left
    if counting:
        steps_left -= 1
        if steps_left < 0:
            os.kill(os.getpid(), signal.SIGKILL)


def on_audit(event, arguments):
    if (
        event == "os.rename"
        or (event == "os.remove" and os.path.lexists(arguments[0]))
        or (event == "open" and str(arguments[0]).endswith("todo.md") and arguments[2] & (os.O_RDWR | os.O_WRONLY))
    ):
        step()


def recording(journal, event, record=Journal.record):
    global counting
    step()
    record(journal, event)
    counting |= isinstance(event, TaskStarted)


def starting(process, *args, start=subprocess.Popen.__init__, **options):
    start(process, *args, **options)
    step()


sys.addaudithook(on_audit)
Journal.record = recording
subprocess.Popen.__init__ = starting
main()
