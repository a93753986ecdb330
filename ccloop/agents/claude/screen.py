"""What no hook reports and only the screen shows: dialogs, which are the user's to answer, and the input box."""

import re

_LOGIN = "Claude is not set up yet, or asks you to log in."
_TRUST = "Claude asks whether you trust this repository; one answer covers all its worktrees."
_MCP = "Claude asks whether to use this project's MCP servers."

_DIALOGS = {
    "trust this folder": _TRUST,
    "trust this repository": _TRUST,
    "detected a custom api key": "Claude asks whether to use the API key in your environment.",
    "running in bypass permissions mode": "Claude asks you to accept bypass permissions mode.",
    "mcp server found in": _MCP,
    "mcp servers found in": _MCP,
    "settings error": "Claude has found an error in a settings file, and asks what to do.",
    "allow external claude.md": "Claude asks whether CLAUDE.md may import files from outside the project.",
    "select login method": _LOGIN,
    "choose the text style": _LOGIN,
    "paste code here": _LOGIN,
    "welcome to claude code": _LOGIN,
}
_ANY_DIALOG = {"enter to confirm": "Claude has opened a dialog."}
# Between the screen's last two rules. In shell mode the mark is "!", and a menu or a search takes the box's place.
_INPUT_BOX = re.compile(r"^─.*\n❯(?P<draft>.*(?:\n .*)*)\n─.*(?P<footer>(?:\n .*)*)\Z", re.MULTILINE)


def name_dialog(screen: str, started: bool) -> str | None:
    """Once Claude has `started`, its screen holds the conversation, which may quote any dialog."""
    if started:
        screen = screen.rstrip().rpartition("\n")[2]
    # A narrow pane wraps phrases, inside a frame or not.
    text = " ".join(screen.replace("│", " ").lower().split())
    known = _ANY_DIALOG if started else _DIALOGS | _ANY_DIALOG
    return next((what for phrase, what in known.items() if phrase in text), None)


def draft_on(screen: str) -> str | None:
    """What the input box holds. None if text and Enter would now do anything but send a message."""
    box = _INPUT_BOX.search(screen)
    return box["draft"].strip() if box and "search prompts" not in box["footer"] else None
