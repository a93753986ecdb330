"""A task, as the loop sees it."""

from msgspec import Struct


class Task(Struct, frozen=True):
    id: str
    # One line, as written, without the box. An id that the author wrote stays out of it.
    title: str
    done: bool
    # From 1.
    line: int
    headings: tuple[str, ...] = ()
    # The lines nested under it, dedented, with "\n" endings.
    body: str = ""
    # None when the task has no `after:` line; empty for `after: none`.
    after: tuple[str, ...] | None = None
    files: tuple[str, ...] = ()
    # In lower case, without their "#".
    tags: tuple[str, ...] = ()
    agent: str | None = None
    verify: str | None = None
    # False for `run: no`.
    runnable: bool = True
    # The id as the author wrote it, which other tasks may share; empty if there is none.
    label: str = ""
    # The line that `after` comes from; 0 without one.
    after_line: int = 0
