"""Gemini's own record of a conversation."""

from collections.abc import Mapping
from pathlib import Path

from ccloop.agents.headless.events import Tail


def saved_conversation(session: str, env: Mapping[str, str]) -> Path | None:
    home = Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home())
    # A file's name has only the start of the id.
    found = [
        path
        for path in home.glob(f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl")
        if session.encode() in path.read_bytes()
    ]
    return found[0] if len(found) == 1 else None


class SavedTokens:
    """Events give a turn's tokens only as it ends. The record has those of a turn that still runs or was killed."""

    def __init__(self, session: str, env: Mapping[str, str]) -> None:
        self._session, self._env = session, env
        self._tail: Tail | None = None
        # A message is written again whenever it changes.
        self._by_message: dict[str, int] = {}

    def total(self) -> int:
        if not self._tail and (path := saved_conversation(self._session, self._env)):
            self._tail = Tail(path)
        for record in self._tail.news() if self._tail else ():
            match record:
                case {"id": str(message), "tokens": {"total": int(tokens)}}:
                    self._by_message[message] = tokens
        return sum(self._by_message.values())
