"""ccloop, for tests that a slow machine must not decide: `python unhurried.py ARGS...`.

Claude gets a minute, not two seconds, to exit and save its cost. Each SIGUSR1 moves the timers on by LEAP
seconds, so a test can have a long timeout run out at the moment of its choice.
"""

import signal
import time
from unittest import mock

from ccloop.cli.main import main

LEAP = 100

skipped = 0


def leap(*_):
    global skipped
    skipped += LEAP


def monotonic(real=time.monotonic):
    return real() + skipped


if __name__ == "__main__":
    time.monotonic = monotonic
    signal.signal(signal.SIGUSR1, leap)
    with mock.patch("ccloop.system.processes.TERM_GRACE", 60):
        main()
