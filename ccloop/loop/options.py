"""What `start` was asked to do, beyond the settings."""

from msgspec import Struct


class StartOptions(Struct, frozen=True):
    # Absolute, or relative to the current directory.
    todo: str | None = None
    workers: int | None = None
    ahead: bool = False
    only: tuple[str, ...] = ()
    max_tasks: int | None = None
    final_review: bool = False
