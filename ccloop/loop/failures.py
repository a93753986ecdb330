"""The two ways in which the loop gives up: on one task, or on the run."""


class Blocked(Exception):
    """The task cannot land in this run. Its work is kept and the loop goes on."""


class Halt(Exception):
    """The run cannot go on. Tasks under way are kept for the next `start`."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(cause)
        self.code = code
        self.cause = cause
