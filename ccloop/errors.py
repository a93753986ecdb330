"""The one expected error, and the exit statuses."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    USAGE = 2
    WORK_REMAINS = 3
    INTERRUPTED = 130


class CcloopError(Exception):
    """Something that the user can put right. The message says what is wrong and what to do next."""
