"""Which agent a task goes to, and in which role."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from ccloop.config import RouteSettings, Settings
from ccloop.errors import CcloopError
from ccloop.tasks.model import Task

if TYPE_CHECKING:
    from ccloop.agents.base import Agent

_PRESET = {"frontend": "gemini", "backend": "codex"}

# fmt: off
_FRONTEND_SUFFIXES = {
    ".astro", ".css", ".htm", ".html", ".jsx", ".less", ".sass", ".scss", ".styl", ".svelte", ".tsx", ".vue",
}
_BACKEND_SUFFIXES = {
    ".c", ".cc", ".cpp", ".cs", ".ex", ".exs", ".go", ".h", ".java", ".kt", ".php", ".prisma", ".proto", ".py", ".rb",
    ".rs", ".scala", ".sql",
}
# Scripts are written for both sides, so only their folders tell.
_SCRIPT_SUFFIXES = {"", ".cjs", ".js", ".mjs", ".ts"}
_FRONTEND_FOLDERS = {"client", "components", "frontend", "hooks", "pages", "public", "static", "styles", "ui", "web"}
_BACKEND_FOLDERS = {"api", "backend", "controllers", "db", "migrations", "server"}
# fmt: on


@dataclass(frozen=True)
class Route:
    name: str
    # None when the agent is not configured or not installed; the default worker then takes the task.
    agent: "Agent | None"
    # It only proposes a diff, which the default worker finishes.
    patches: bool


def route_label(task: Task, settings: Settings, root: Path) -> str:
    """The task's route in a few words; empty when it has none."""
    route = find_route(task, settings, root)
    if route is None:
        return ""
    if route.agent is None:
        return f"{settings.worker} ({route.name} is missing)"
    return f"{route.name} patches, {settings.worker} finishes" if route.patches else route.name


def find_route(task: Task, settings: Settings, root: Path) -> Route | None:
    name = task.agent or _by_tags(task, settings.routes) or _by_files(task, settings.routes)
    if not name:
        return None
    # Slow to import, and a list without routes never needs it.
    from ccloop.agents.registry import find_agent

    name = name if name in settings.agents else name.lower()
    try:
        agent = find_agent(name, settings)
    except CcloopError:
        return Route(name, None, patches=False)
    if not agent.installed(root):
        return Route(name, None, patches=False)
    return Route(name, agent, _patches(agent, settings))


def _patches(agent: "Agent", settings: Settings) -> bool:
    routes = settings.routes
    # Only a file without a [routes] table leaves the shared default in place.
    if routes is Settings().routes or routes.mode == "worker" or agent.name == settings.worker:
        return False
    return agent.vendor in ("codex", "gemini") or agent.name in (*_sides(routes).values(), *routes.files.values())


def _sides(routes: RouteSettings) -> dict[str, str]:
    named = {"frontend": routes.frontend, "backend": routes.backend}
    return (_PRESET if routes.preset else {}) | {side: name for side, name in named.items() if name}


def _by_tags(task: Task, routes: RouteSettings) -> str | None:
    sides = _sides(routes)
    return _most_named([sides.get(tag.lower().replace("-", "")) for tag in set(task.tags)])


def _by_files(task: Task, routes: RouteSettings) -> str | None:
    sides = _sides(routes)
    if not sides and not routes.files:
        return None
    return _most_named([_by_pattern(path, routes.files) or sides.get(_side(path)) for path in task.files])


def _most_named(names: list[str | None]) -> str | None:
    """A tie picks nobody: work that is as much one side's as the other's stays with the default worker."""
    ranked = Counter(filter(None, names)).most_common(2)
    return ranked[0][0] if ranked and (len(ranked) == 1 or ranked[0][1] > ranked[1][1]) else None


def _by_pattern(path: str, patterns: dict[str, str]) -> str | None:
    return next((name for pattern, name in patterns.items() if _matcher(pattern)(path)), None)


@cache
def _matcher(pattern: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines([pattern]).match_file
    except ValueError as error:
        raise CcloopError(f"ccloop.toml: {pattern!r} under [routes.files] is not a valid pattern.") from error


def _side(name: str) -> str:
    path = PurePosixPath(name.lower())
    if path.suffix in _FRONTEND_SUFFIXES:
        return "frontend"
    if path.suffix in _BACKEND_SUFFIXES:
        return "backend"
    if path.suffix in _SCRIPT_SUFFIXES:
        # The innermost folder decides: pages/api/ is a back end.
        for folder in reversed(path.parts):
            if folder in _FRONTEND_FOLDERS:
                return "frontend"
            if folder in _BACKEND_FOLDERS:
                return "backend"
    return ""
