"""Gemini's events and exit status as an answer, tokens and faults."""

import re
import time
from collections.abc import Mapping

from ccloop.agents.base import Fault
from ccloop.agents.gemini.saved import SavedTokens
from ccloop.agents.headless.events import Event
from ccloop.agents.headless.transcript import Transcript

NO_LOGIN = 41
NO_INPUT = 42

# After a failed request Gemini exits with the HTTP status, of which one byte survives.
_BAD_REQUEST, _PAYMENT_REQUIRED, _TOO_MANY_REQUESTS = (status % 256 for status in (400, 402, 429))
_UNAUTHORISED = (NO_LOGIN, 401 % 256, 403 % 256)
_OUTAGE = {status % 256 for status in (408, *range(499, 512))}

_UNREACHABLE = re.compile(r"fetch failed|ECONN[A-Z]+|ETIMEDOUT|ENOTFOUND|socket hang up|terminated|timed out")
_NO_BALANCE = re.compile(r"credits are depleted|spending cap|billing (is not enabled|account)", re.IGNORECASE)
_DELAY = re.compile(r"(?:reset after|retry in) ((?:\d+(?:\.\d+)?(?:ms|[dhms]))+)")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


class GeminiTranscript(Transcript):
    def __init__(self, env: Mapping[str, str], session: str | None) -> None:
        super().__init__(session)
        self._env = env
        self._saved = {session: SavedTokens(session, env)} if session else {}
        self._saved_before = self._saved[session].total() if session else 0
        self._tokens: int | None = None
        self._model: str | None = None
        self._complaint = ""

    def take(self, event: Event) -> None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.session, self.turn.started, self._complaint = session, True, ""
                self._saved.setdefault(session, SavedTokens(session, self._env))
            case {"type": "message", "role": "assistant", "content": str(piece)}:
                self.turn.text += piece
            case {"type": "tool_use"}:
                # The answer is what follows the last tool call.
                self.turn.text = ""
            case {"type": "error", "severity": "error", "message": str(message)}:
                self._complaint = message
            case {"type": "result"}:
                self._finish(event)

    def _finish(self, result: Event) -> None:
        self.turn.completed = result.get("status") == "success"
        if not self.turn.completed:
            self.turn.error = (result.get("error") or {}).get("message") or self._complaint
        match result:
            case {"stats": {"total_tokens": int(tokens), "models": dict(models)}}:
                self._tokens = (self._tokens or 0) + tokens
                # A small model may have been asked, first, which one should answer.
                self._model = max(models, key=lambda name: models[name].get("total_tokens", 0), default=None)

    def tokens(self) -> int | None:
        saved = sum(each.total() for each in self._saved.values()) - self._saved_before
        return saved if saved > (self._tokens or 0) else self._tokens

    def model(self) -> str | None:
        return self._model

    def diagnose(self, message: str, status: int, stderr: str) -> Fault:
        from_api = message.startswith("[API Error")
        if status == _PAYMENT_REQUIRED or (from_api and _NO_BALANCE.search(message)):
            return Fault("billing", message)
        if status == _TOO_MANY_REQUESTS:
            delay = stated_delay(self.turn.error, stderr)
            return Fault("limit", message, None if delay is None else time.time() + delay)
        if status in _UNAUTHORISED or (status == _BAD_REQUEST and "API key" in message):
            return Fault("auth", f"{message} (`gemini` signs in)")
        return Fault("server" if status in _OUTAGE or (from_api and _UNREACHABLE.search(message)) else "crash", message)


def stated_delay(message: str, stderr: str) -> float | None:
    """Seconds until a limit ends: from the server's words, or else from the error that Gemini dumps last."""
    if found := _DELAY.search(message):
        return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(r"([\d.]+)(ms|\w)", found[1]))
    delays = re.findall(r"^  retryDelayMs: (\d+)", stderr, re.MULTILINE)
    return int(delays[-1]) / 1000 if delays else None
