"""Reading and writing files that other programs use at the same moment."""

import os
from functools import partial
from pathlib import Path


def read_text(path: Path) -> str:
    """The file's text; empty if there is no such file."""
    try:
        return path.read_text("utf-8-sig", "replace")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def write_atomically(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = path.with_name(f".{path.name}.ccloop-tmp")
    create = partial(os.open, temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        descriptor = create()
    except (FileNotFoundError, FileExistsError):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary.unlink(missing_ok=True)
        descriptor = create()
    with os.fdopen(descriptor, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode("utf-8", "surrogateescape"))
    temporary.replace(path)
