"""The `args` of an agent's table, read as Claude's options."""

from collections.abc import Collection, Sequence

from ccloop.agents.headless.options import parse_options, words_of

# None of these can give a partner a tool that writes, or load a hook, a plugin or a server.
_KEEP_READ_ONLY = (
    "--add-dir",
    "--append-system-prompt",
    "--append-system-prompt-file",
    "--autocompact",
    "--bare",
    "--betas",
    "--disallowed-tools",
    "--disallowedTools",
    "--effort",
    "--exclude-dynamic-system-prompt-sections",
    "--fallback-model",
    "--max-budget-usd",
    "--model",
    "--settings",
    "--system-prompt",
    "--system-prompt-file",
    "--thinking",
)
# These silence the hooks, or take the conversation out of the manager's hands.
_BREAK_WORKER = (
    *("--bare", "--safe-mode", "-p", "--print", "--bg", "--background", "-w", "--worktree", "--tmux"),
    *("-c", "--continue", "-r", "--resume", "--session-id", "--fork-session", "--no-session-persistence"),
)


def value_of(args: Sequence[str], name: str) -> str | None:
    """The last value given for a flag, which is the one that Claude uses."""
    return next((option.value for option in reversed(parse_options(args)) if option.flag == name), None)


def without(args: Sequence[str], names: Collection[str]) -> list[str]:
    return words_of(option for option in parse_options(args) if option.flag not in names)


def unfit_for_read_only(args: Sequence[str]) -> list[str]:
    """The flags that a read-only call leaves out. One table can serve as worker too, so they are no mistake."""
    return [option.flag for option in parse_options(args) if option.flag not in _KEEP_READ_ONLY]


def unfit_for_worker(args: Sequence[str]) -> list[str]:
    return [option.flag for option in parse_options(args) if option.flag in _BREAK_WORKER]
