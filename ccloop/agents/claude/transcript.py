"""Claude's own record of a conversation, which it writes a moment after the hooks have run."""

import contextlib
from pathlib import Path

import msgspec
from msgspec import Struct

from ccloop.agents.claude.rows import new_rows
from ccloop.agents.headless.events import Tail


class _Tokens(Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(Struct):
    id: str = ""
    usage: _Tokens | None = None


class _Quota(Struct, rename="camel"):
    resets_at: float | None = None


class _Row(Struct, rename="camel"):
    type: str
    prompt_id: str | None = None
    message: _Message | None = None
    is_api_error_message: bool = False
    quota_limits: _Quota | None = None
    total_cost_usd: float = msgspec.field(default=0, name="totalCostUSD")


class _Presence(Struct, rename="camel"):
    session_id: str
    status: str
    status_updated_at: float


class Transcript:
    def __init__(self, path: Path) -> None:
        self._begun = False
        # Message id -> tokens. Each block of a message is a row, and repeats the message's count.
        self.tokens: dict[str, int] = {}
        # The cost at the last clean exit, from which a resumed Claude counts on.
        self.saved_cost = 0.0
        # The id of each prompt whose turn ended in an API error -> when the limit resets, if that is stated.
        self.failures: dict[str | None, float | None] = {}
        self._path = path
        self._main = Tail(path)
        self._subagents: dict[Path, Tail] = {}
        self._prompt: str | None = None

    @property
    def resumable(self) -> bool:
        return self._begun and self._path.exists()

    def catch_up(self) -> None:
        for row in new_rows(self._main, _Row):
            self._count(row)
            if row.type == "user":
                self._begun = True
                self._prompt = row.prompt_id or self._prompt
            elif row.type == "cost-state":
                self.saved_cost = row.total_cost_usd
            elif row.is_api_error_message:
                self.failures[self._prompt] = row.quota_limits.resets_at if row.quota_limits else None
        for path in (self._path.with_suffix("") / "subagents").glob("**/*.jsonl"):
            if path not in self._subagents:
                self._subagents[path] = Tail(path)
            for row in new_rows(self._subagents[path], _Row):
                self._count(row)

    def _count(self, row: _Row) -> None:
        if row.type == "assistant" and row.message and row.message.usage:
            tokens = sum(count or 0 for count in msgspec.structs.astuple(row.message.usage))
            self.tokens[row.message.id] = max(tokens, self.tokens.get(row.message.id, 0))

    def at_prompt_since(self) -> float | None:
        """When Claude last went back to its prompt, if it is there now. After Esc, no hook says so."""
        found = []
        for path in self._path.parents[2].glob("sessions/*.json"):
            with contextlib.suppress(OSError, ValueError):
                found.append(msgspec.json.decode(path.read_bytes(), type=_Presence))
        # A Claude that was killed leaves its file behind.
        own = [each for each in found if each.session_id == self._path.stem]
        latest = max(own, key=lambda each: each.status_updated_at, default=None)
        return latest.status_updated_at / 1000 if latest and latest.status == "idle" else None
