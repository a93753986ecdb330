"""The variables that `claude` runs with."""

from collections.abc import Mapping

PROGRAM = "claude"

# What a Claude gives to the programs that it runs. Inherited, they would tie the new one to its parent's session.
_PARENT_SESSION = (
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
)
# With this Claude retries for hours, a lost login too, and says nothing meanwhile.
_ENDLESS_RETRIES = "CLAUDE_CODE_RETRY_WATCHDOG"
# About eight seconds in all, where Claude's own ten take three minutes. The manager does the longer waiting, visibly.
_RETRIES = "4"


def environment(given: Mapping[str, str]) -> dict[str, str]:
    """`given` without a parent Claude's session. The user's own configuration stays."""
    dropped = (*_PARENT_SESSION, _ENDLESS_RETRIES)
    return {"CLAUDE_CODE_MAX_RETRIES": _RETRIES} | {name: value for name, value in given.items() if name not in dropped}
