"""The dialogs that Claude opens before any hook runs. They are the user's to answer."""

_ANSWER = "Run `ccloop attach` and answer it"
_LOGIN = "Claude is not set up or not logged in. Run `ccloop attach` and log in there"
_TRUST = f"Claude asks whether you trust this folder. {_ANSWER}; one answer covers the whole repository"

_DIALOGS = {
    "trust this folder": _TRUST,
    "do you trust the files in this folder": _TRUST,
    "detected a custom api key": f"Claude asks whether to use the API key in your environment. {_ANSWER}",
    "running in bypass permissions mode": f"Claude asks you to accept bypass permissions mode. {_ANSWER}",
    "mcp server found in": f"Claude asks whether to use an MCP server of this project. {_ANSWER}",
    "mcp servers found in": f"Claude asks whether to use this project's MCP servers. {_ANSWER}",
    "settings error": "Claude found an error in a settings file. Run `ccloop attach` to see which, and correct it",
    "allow external claude.md": f"Claude asks whether CLAUDE.md may import files from elsewhere. {_ANSWER}",
    "select login method": _LOGIN,
    "choose the text style": _LOGIN,
    "paste code here": _LOGIN,
    "welcome to claude code": _LOGIN,
}
_ANY_DIALOG = {"enter to confirm": f"Claude has opened a dialog. {_ANSWER}"}


def name_dialog(screen: str, started: bool) -> str | None:
    """Once Claude has `started`, its screen holds the conversation, which may quote any dialog."""
    if started:
        screen = screen.rstrip().rpartition("\n")[2]
    # A narrow pane wraps phrases, inside a frame or not.
    text = " ".join(screen.replace("│", " ").lower().split())
    known = _ANY_DIALOG if started else _DIALOGS | _ANY_DIALOG
    return next((f"{advice}." for phrase, advice in known.items() if phrase in text), None)
