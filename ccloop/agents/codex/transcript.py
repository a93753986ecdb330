"""Codex's events, and its own record of a thread, as an answer, tokens and faults."""

import re
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from ccloop.agents.base import Fault
from ccloop.agents.codex.config import codex_home
from ccloop.agents.headless.events import Event, Tail
from ccloop.agents.headless.transcript import Transcript

# Codex words a failure itself and gives no code. A server's text comes only after these openings.
_BILLING = re.compile(r"Quota exceeded|unexpected status 402|To use Codex with your|Your workspace is out of credits")
_LIMIT = re.compile(r"You.ve hit your|[Rr]ate limit|(exceeded retry limit, last status:|unexpected status) 429")
_AUTH = re.compile(
    r"(exceeded retry limit, last status:|unexpected status) 40[13]|Missing environment variable"
    r"|Your (access token|authentication|refresh token)|Not logged in"
)
_SERVER = re.compile(
    r"(exceeded retry limit, last status:|unexpected status) (5\d\d|408)|We.re currently experiencing high demand"
    r"|Connection failed|stream disconnected|Selected model is at capacity|request timed out|Error while reading the"
)
_RETRY_TIME = re.compile(r"[Tt]ry again at (?:(\w{3}) (\d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


class _Thread:
    """Only Codex's rollout file has the model, the tokens of a failed or running turn, and exact reset times."""

    def __init__(self, home: Path, id_: str) -> None:
        # Over the thread's whole life.
        self.tokens: int | None = None
        self.model: str | None = None
        self.resets_at: float | None = None
        self._home, self._id = home, id_
        self._rollout: Tail | None = None

    def count(self, usage: object) -> None:
        match usage:
            case {"input_tokens": int(read), "output_tokens": int(written)}:
                self.tokens = max(self.tokens or 0, read + written)

    def catch_up(self) -> "_Thread":
        if not self._rollout:
            self._rollout = next(map(Tail, self._home.glob(f"sessions/*/*/*/rollout-*-{self._id}.jsonl")), None)
        for record in self._rollout.news() if self._rollout else ():
            match record:
                case {"type": "turn_context", "payload": {"model": str(model)}}:
                    self.model, self.resets_at = model, None
                    self.tokens = self.tokens or 0
                case {"type": "event_msg", "payload": {"type": "token_count"} as counts}:
                    self.count((counts.get("info") or {}).get("total_token_usage"))
                    self.resets_at = max(map(_exhausted_until, (counts.get("rate_limits") or {}).values()), default=0)
        return self


class CodexTranscript(Transcript):
    def __init__(self, env: Mapping[str, str], session: str | None) -> None:
        super().__init__(session)
        self._home = codex_home(env)
        self._threads = {session: _Thread(self._home, session)} if session else {}
        self._tokens_before = self._threads[session].catch_up().tokens if session else 0

    def take(self, event: Event) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(session)}:
                self.session, self.turn.started = session, True
                self._threads.setdefault(session, _Thread(self._home, session))
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.turn.text = text
            case {"type": "turn.completed"} if self.session:
                self.turn.completed = True
                self._threads[self.session].count(event.get("usage"))
            # Events of type "error" also come in turns that succeed.
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.turn.error = message

    def tokens(self) -> int | None:
        counts = [count for thread in self._threads.values() if (count := thread.catch_up().tokens) is not None]
        return sum(counts) - self._tokens_before if counts and self._tokens_before is not None else None

    def model(self) -> str | None:
        return self._threads[self.session].catch_up().model if self.session else None

    def diagnose(self, message: str, status: int, stderr: str) -> Fault:
        if _BILLING.match(message):
            return Fault("billing", message)
        if _LIMIT.match(message):
            exact = self._threads[self.session].catch_up().resets_at if self.session else None
            return Fault("limit", message, exact or stated_reset(message, datetime.now()))
        if _AUTH.match(message):
            return Fault("auth", f"{message} (`codex login` signs in)")
        return Fault("server" if _SERVER.match(message) else "crash", message)


def _exhausted_until(window: object) -> float:
    match window:
        case {"used_percent": float(used) | int(used), "resets_at": int(resets_at)} if used >= 100:
            return resets_at
    return 0


def stated_reset(message: str, now: datetime) -> float | None:
    """The end of the minute that Codex names, in local time. It leaves the date out for today."""
    if not (found := _RETRY_TIME.search(message)):
        return None
    month, day, year, hour, minute, half = found.groups()
    try:
        date = datetime(int(year), _MONTHS.index(month) + 1, int(day)) if month else now
        start = date.replace(hour=int(hour) % 12 + 12 * (half == "P"), minute=int(minute), second=0, microsecond=0)
    except ValueError:
        return None
    return start.timestamp() + 60
