"""Getting a prompt to Gemini's model as it was written.

Gemini treats its input as if typed: a leading `/` is a command, and once any `@word` resembles a file's name, it
inlines that file and respaces every other `@`, which garbles a diff. No flag turns that off, and `\\@` keeps its
backslash. A conversation's earlier messages are left alone, so a prompt with an `@` travels as one of those.
"""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ccloop.agents.gemini.saved import saved_conversation
from ccloop.agents.headless.events import event_line
from ccloop.system.files import write_atomically

_GO_AHEAD = "Go ahead with the above."
_ESCAPED = "In transit, a backslash was put before each at sign below. It is not part of the text.\n\n"


@dataclass(frozen=True)
class Delivery:
    flags: list[str]
    stdin: str


def deliver(prompt: str, session: str | None, env: Mapping[str, str], private: Path) -> Delivery:
    # A message that begins with either sign is also dropped from a conversation that is resumed.
    if prompt.lstrip().startswith(("/", "?")):
        prompt = f"The request:\n\n{prompt}"
    resume = ["--resume", session] if session else []
    if "@" not in prompt:
        return Delivery(resume, prompt)
    if not session:
        opening = private / "conversation.jsonl"
        # Gemini replaces both values as it imports the file.
        write_atomically(opening, event_line({"sessionId": "new", "projectHash": "new"}) + _message(prompt), 0o600)
        return Delivery(["--session-file", str(opening)], _GO_AHEAD)
    if saved := saved_conversation(session, env):
        with saved.open("ab") as file:
            file.write(_message(prompt))
        return Delivery(resume, _GO_AHEAD)
    return Delivery(resume, _ESCAPED + prompt.replace("@", "\\@"))


def _message(prompt: str) -> bytes:
    content = [{"text": prompt.encode("utf-8", "replace").decode()}]
    stamp = datetime.now(UTC).isoformat()
    return event_line({"id": str(uuid.uuid4()), "timestamp": stamp, "type": "user", "content": content})
