"""What one call in print mode wrote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from ccloop.agents.base import Fault
from ccloop.agents.claude.faults import fault_of
from ccloop.agents.headless.events import Event, parse_event
from ccloop.journal import Usage
from ccloop.system.processes import Result
from ccloop.system.text import last_lines

_TOKEN_FIELDS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens")
_THINKING_COMPLAINT = re.compile(r"thinking|reasoning_content", re.IGNORECASE)


@dataclass(frozen=True)
class Stream:
    process: Result
    events: tuple[Event, ...]

    @classmethod
    def of(cls, process: Result) -> "Stream":
        return cls(process, tuple(filter(None, map(parse_event, process.stdout.split("\n")))))

    def _last(self, kind: str) -> Event:
        """The main conversation's last event of a type; a subagent's name their parent."""
        own = (event for event in reversed(self.events) if not event.get("parent_tool_use_id"))
        return next((event for event in own if event.get("type") == kind), {})

    @property
    def result(self) -> Event:
        return self._last("result")

    @property
    def session(self) -> str | None:
        """Known from the first event on, so a call that timed out can be resumed."""
        return next((event["session_id"] for event in reversed(self.events) if event.get("session_id")), None)

    @property
    def model(self) -> str | None:
        return next((event.get("model") for event in self.events if event.get("subtype") == "init"), None)

    @property
    def text(self) -> str:
        if (structured := self.result.get("structured_output")) is not None:
            return msgspec.json.encode(structured).decode()
        return "" if self.result.get("is_error") else str(self.result.get("result") or "")

    @property
    def out_of_turns(self) -> bool:
        return self.result.get("subtype") == "error_max_turns" and not self.text

    @property
    def thinking_rejected(self) -> bool:
        """Whether the server refused a tool call that came back without its thinking block."""
        complaint = str(self.result.get("result"))
        return self.result.get("api_error_status") == 400 and bool(_THINKING_COMPLAINT.search(complaint))

    def fault(self, timeout: float) -> Fault | None:
        result, process = self.result, self.process
        if not result:
            if process.timed_out:
                return Fault("timeout", f"no answer within {timeout:g} s")
            message = f"exit status {process.status}: {last_lines(process.stderr, 5) or 'no answer'}"
            return Fault("missing" if process.status == 127 else "crash", message)
        # The subtype says "success" of an API error too.
        if self.text or not result.get("is_error"):
            return None
        message = str(result.get("result") or "; ".join(result.get("errors", ())) or result.get("subtype"))
        quota = self._last("rate_limit_event").get("rate_limit_info", {})
        resets_at = quota.get("resetsAt") if quota.get("status") == "rejected" else None
        return fault_of(self._last("assistant").get("error") or "", message, resets_at)


def usage_of(streams: Sequence[Stream], resumed: bool) -> Usage:
    """What these calls, all of one conversation, spent. Claude's totals include the calls made before them."""
    results = [event for stream in streams for event in stream.events if event.get("type") == "result"]
    if not results:
        return Usage()
    if all("model_usage_since_last_result" in result for result in results):
        models = [model for result in results for model in result["model_usage_since_last_result"].values()]
    elif resumed:
        return Usage()
    else:
        models = list(results[-1].get("modelUsage", {}).values())
    tokens = sum(model.get(name, 0) for model in models for name in _TOKEN_FIELDS)
    return Usage(tokens, sum((model.get("costUSD", 0) for model in models), 0.0))
