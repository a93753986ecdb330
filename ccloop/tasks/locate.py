"""Which file is the task list."""

from pathlib import Path

from ccloop.config import Settings


def locate_todo(argument: str | None, cwd: Path, root: Path, settings: Settings) -> Path:
    """An absolute path, which may not exist. A folder, such as an OpenSpec change, stands for its tasks.md."""
    path = cwd / argument if argument else root / settings.todo
    if path.is_dir():
        path /= "tasks.md"
    # The file itself may be a link, and keeps the name that the user knows it by.
    return path.parent.resolve() / path.name
