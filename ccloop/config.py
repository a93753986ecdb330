"""ccloop.toml: every setting, its default, and a clear message for each mistake."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

SETTINGS_FILE = "ccloop.toml"
DEFAULT_TODO = "docs/todo.md"
MAX_WORKERS = 64

Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]
Vendor = Literal["claude", "codex", "gemini"]
Permissions = Literal["safe", "sandbox", "full"]


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class AgentSettings(Table, frozen=True):
    cli: Vendor | None = None
    model: str | None = None
    args: list[str] = []
    command: list[str] | None = None


class ReviewSettings(Table, frozen=True):
    # Who reviews at each depth, in place of `reviewer`.
    quick: str | list[str] | None = None
    deep: str | list[str] | None = None
    # Agent name -> model.
    quick_models: dict[str, str] = {}
    deep_models: dict[str, str] = {}
    deep_paths: list[str] = []
    quick_paths: list[str] = []
    skip_wording: bool = False


class RouteSettings(Table, frozen=True):
    preset: Literal["frontend-backend"] | None = None
    frontend: str | None = None
    backend: str | None = None
    # Glob -> agent name.
    files: dict[str, str] = {}
    mode: Literal["patch", "worker"] = "patch"


class Settings(Table, frozen=True):
    todo: str = DEFAULT_TODO
    worker: str = "claude"
    reviewer: str | list[str] = "auto"
    fallback: str | list[str] = []
    planner: str = "auto"
    verify: str | None = None
    setup: str | None = None
    copy: list[str] = []
    workers: Annotated[int, Meta(ge=1, le=MAX_WORKERS)] = 1
    ahead: bool = False
    verify_jobs: Count | None = None
    review_cycles: Count = 3
    timeout: Amount = 3600
    permissions: Permissions = "safe"
    push: bool = False
    notify: str | None = None
    max_cost_usd: Amount | None = None
    max_task_cost_usd: Amount | None = None
    max_tokens: Count | None = None
    brief: bool = False
    mcp_config: str | None = None
    language: str | None = None
    agents: dict[str, AgentSettings] = {}
    review: ReviewSettings = ReviewSettings()
    routes: RouteSettings = RouteSettings()


def names(setting: str | list[str]) -> list[str]:
    """A setting that takes a name or a list of names, as a list."""
    return [setting] if isinstance(setting, str) else list(setting)


def load_settings(root: Path) -> Settings:
    path = root / SETTINGS_FILE
    if not path.exists() and not path.is_symlink():
        return Settings()
    # Imported here, since many commands need only the names above.
    from ccloop.config_file import read_table

    return read_table(path, Settings, _mistakes)


def _mistakes(settings: Settings) -> Iterator[tuple[tuple[str, ...], str]]:
    """The rules that types cannot state: each broken one's key, and the rest of a sentence about it."""
    for name, agent in settings.agents.items():
        if name in ("auto", "none"):
            yield ("agents", name), "has a name that is reserved. Choose another."
        elif agent.command is not None and agent.cli:
            yield ("agents", name), "has both `cli` and `command`. Keep one of them."
        elif agent.command is None and not agent.cli and name not in get_args(Vendor):
            yield ("agents", name), 'needs `cli = "claude"` (or "codex", "gemini"), or `command = ["my-agent"]`.'
        elif agent.command is not None and not (agent.command and agent.command[0].strip()):
            yield ("agents", name, "command"), 'names no program. Write it as ["my-agent", "{prompt}"].'
    for entry in settings.copy:
        if posixpath.normpath(entry).split("/")[0] in ("", ".", "..", "~", ".git"):
            yield ("copy",), f'holds {entry!r}. Name only files and folders inside the repository, such as ".env".'
    for key, choice in (
        (("reviewer",), settings.reviewer),
        (("review", "quick"), settings.review.quick),
        (("review", "deep"), settings.review.deep),
    ):
        if choice is not None and not (choice and all(names(choice))):
            yield key, 'is empty. Name an agent, or write "none" to go without review.'
    for name in ("verify", "setup", "notify"):
        if "\xa0" in (getattr(settings, name) or ""):
            yield (name,), "has a no-break space, which a shell does not take for a space. Type it again."
    for name in ("todo", "worker", "planner"):
        if not getattr(settings, name).strip():
            yield (name,), "is empty. Give it a value, or remove the line."
