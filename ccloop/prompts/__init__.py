"""Markdown templates. A project overrides one by putting a file of the same name in .ccloop/prompts/."""

from pathlib import Path
from string import Template

OVERRIDES = ".ccloop/prompts"


def render(root: Path, name: str, /, **values: object) -> str:
    """Fill a template's `$name` fields. Values are inserted as they are, never expanded in turn."""
    path = root / OVERRIDES / f"{name}.md"
    if not path.is_file():
        path = Path(__file__).with_name(f"{name}.md")
    return Template(path.read_text("utf-8-sig")).safe_substitute(values)
