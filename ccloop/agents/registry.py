"""From names in the settings to agents."""

from pathlib import Path

from ccloop.agents.base import Agent
from ccloop.agents.command import CommandAgent
from ccloop.config import AgentSettings, Settings, names
from ccloop.errors import CcloopError

# In the order in which "auto" prefers them.
VENDORS = ("codex", "gemini", "claude")


def find_agent(name: str, settings: Settings) -> Agent:
    if name not in settings.agents and name not in VENDORS:
        known = ", ".join(sorted({*VENDORS, *settings.agents}))
        raise CcloopError(
            f"There is no agent called {name!r}. Use one of {known}, or add [agents.{name}] to ccloop.toml."
        )
    table = settings.agents.get(name, AgentSettings())
    if table.command:
        return CommandAgent(name, [*table.command, *table.args])
    # Imported on demand: most commands need one vendor, or none.
    match table.cli or name:
        case "codex":
            from ccloop.agents.codex.agent import CodexAgent

            return CodexAgent(name, table)
        case "gemini":
            from ccloop.agents.gemini.agent import GeminiAgent

            return GeminiAgent(name, table)
        case _:
            from ccloop.agents.claude.agent import ClaudeAgent

            return ClaudeAgent(name, table)


def choose_partners(choice: str | list[str], settings: Settings, root: Path, worker: Agent) -> list[list[Agent]]:
    """One chain for each partner that must answer: that partner, then those who may stand in for it, in order.

    An agent that the user named is followed only by `fallback`, so code goes to no vendor that they ruled out.
    """
    fallback = names(settings.fallback)
    chains = []
    for name in names(choice):
        if name == "none":
            continue
        first = _automatic(settings, root, worker) if name == "auto" else [name]
        chains.append([find_agent(each, settings) for each in dict.fromkeys([*first, *fallback])])
    return chains


def reviewer_names(settings: Settings) -> list[str]:
    """Everyone who reviews at some depth, "auto" included. Empty if nobody does."""
    depths = (settings.review.deep, settings.review.quick)
    choices = [*([] if all(depths) else [settings.reviewer]), *filter(None, depths)]
    return list(dict.fromkeys(name for choice in choices for name in names(choice) if name != "none"))


def _automatic(settings: Settings, root: Path, worker: Agent) -> list[str]:
    others = [name for name in VENDORS if name != worker.vendor or name == "claude"]
    return [name for name in others if find_agent(name, settings).installed(root)] or ["claude"]
