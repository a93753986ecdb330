"""A scripted Messages API on loopback, and the real `claude` set up to talk to it.

    with AnthropicServer([bash("touch logs/.claude_done"), say("Done.")]) as server:
        use_claude(repo, server)

A script is a list of replies, one for each request of a conversation, or a function from the request to the reply.
"""

import contextlib
import itertools
import json
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.clis import install_cli

API_KEY = "sk-ant-api03-loopback-only-not-a-real-key"
USAGE = {"input_tokens": 1000, "cache_creation_input_tokens": 100, "cache_read_input_tokens": 200, "output_tokens": 50}
TOKENS_PER_REPLY = sum(USAGE.values())

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass(frozen=True)
class Reply:
    blocks: tuple = ()
    status: int = 200
    error: str = ""
    headers: dict = field(default_factory=dict)
    usage: dict = field(default_factory=USAGE.copy)
    gate: threading.Event | None = None
    hangs: bool = False

    def after(self, gate):
        """This reply, held back until the event is set."""
        return replace(self, gate=gate)

    def using(self, **tokens):
        return replace(self, usage={**self.usage, **tokens})

    def __add__(self, other):
        """One message with the blocks of both."""
        return replace(self, blocks=self.blocks + other.blocks)


def say(text):
    return Reply(({"type": "text", "text": text},))


def call(tool, /, **arguments):
    return Reply(({"type": "tool_use", "name": tool, "input": arguments},))


def bash(command, **options):
    return call("Bash", command=command, description="A step", **options)


def write(path, content="written\n"):
    return call("Write", file_path=str(path), content=content)


def answer(request, value):
    """`value` as structured output if the request has a schema, else as JSON text. Fits every request of the turn."""
    if "StructuredOutput" not in request.tools:
        return say(json.dumps(value))
    return say("Answered.") if request.last_call == "StructuredOutput" else call("StructuredOutput", **value)


def error(status, message="scripted failure", headers=None):
    return Reply(status=status, error=message, headers=headers or {})


def usage_limit(resets_at):
    """A subscription's five-hour limit. Claude believes it only with `use_claude(..., subscription=True)`."""
    fields = {"status": "rejected", "reset": int(resets_at), "representative-claim": "five_hour"}
    return error(429, headers={f"anthropic-ratelimit-unified-{name}": value for name, value in fields.items()})


def hang():
    """A stream that begins and never ends."""
    return replace(say("Let me"), hangs=True)


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict
    at: float

    @property
    def model(self):
        return self.body["model"]

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", ())]

    @property
    def read_only(self):
        """True of a reviewer's request, false of a worker's."""
        return "Bash" not in self.tools

    @property
    def text(self):
        """Every string of the conversation, without the system prompt."""
        return "\n".join(_strings(self.body["messages"]))

    @property
    def news(self):
        """Every string since the model last spoke: a prompt, tool results, what hooks added."""
        unanswered = itertools.takewhile(lambda each: each["role"] != "assistant", reversed(self.body["messages"]))
        return "\n".join(_strings(list(unanswered)[::-1]))

    @property
    def turn(self):
        """How many times the model has spoken in this conversation."""
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def last_call(self):
        """The tool that the model called last, if its last message was a call."""
        spoken = [message["content"] for message in self.body["messages"] if message["role"] == "assistant"]
        return spoken[-1][-1].get("name") if spoken and isinstance(spoken[-1], list) else None


class AnthropicServer:
    """`requests` holds the conversations' requests, oldest first. A list that has run out answers "ok".

    Requests without tools are the CLI's own (a title, a quota probe): they go to `asides` and take no scripted reply.
    """

    def __init__(self, script=()):
        self.script = script if callable(script) else list(script)
        self.requests = []
        self.asides = []
        self.closed = threading.Event()
        self._lock = threading.Lock()
        self._failures = []
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()
        if self._failures:
            raise self._failures.pop(0)

    def reply_to(self, request):
        if not request.tools:
            self.asides.append(request)
            return say('{"title": "A task"}').using(**dict.fromkeys(USAGE, 0))
        with self._lock:
            self.requests.append(request)
            if not callable(self.script):
                return self.script.pop(0) if self.script else say("ok")
        try:
            return self.script(request)
        except Exception as failure:
            self._failures.append(failure)
            return error(400, f"the script raised {failure!r}")


def use_claude(repo, server, trusted=True, subscription=False):
    """Put the pinned `claude` on the repo's PATH, logged in to `server` and past its first-run dialogs."""
    install_cli(repo, "claude")
    repo.env |= {
        "ANTHROPIC_BASE_URL": server.url,
        "CLAUDE_CODE_OAUTH_TOKEN" if subscription else "ANTHROPIC_API_KEY": API_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
        "projects": {str(repo.root.resolve()): {"hasTrustDialogAccepted": trusted}},
    }
    (repo.home / ".claude.json").write_text(json.dumps(state))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class _Http(ThreadingHTTPServer):
    request_queue_size = 64
    serial = itertools.count(1)


class _Handler(BaseHTTPRequestHandler):
    """HTTP/1.0, so the end of a stream is the end of its connection."""

    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        # Tests kill the client in mid-request.
        with contextlib.suppress(OSError, json.JSONDecodeError):
            super().handle()

    def do_GET(self):
        self._send(404, {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not self.path.partition("?")[0].endswith("/messages"):
            return self._send(404, {})
        server = self.server.owner
        reply = server.reply_to(Request(body, dict(self.headers), time.time()))
        while reply.gate and not reply.gate.wait(0.1):
            if server.closed.is_set():
                return None
        if reply.status != 200:
            failure = {"type": _ERROR_TYPES.get(reply.status, "api_error"), "message": reply.error}
            return self._send(reply.status, {"type": "error", "error": failure}, reply.headers)
        message = self._message(reply, body["model"])
        if body.get("stream"):
            self._stream(message, reply)
        elif not reply.hangs:
            self._send(200, message, reply.headers)
        return reply.hangs and server.closed.wait()

    def _message(self, reply, model):
        serial = f"{self.server.server_port}x{next(self.server.serial)}"
        blocks = [
            {**block, "id": f"toolu_{serial}x{index}"} if block["type"] == "tool_use" else block
            for index, block in enumerate(reply.blocks)
        ]
        return {
            "type": "message",
            "id": f"msg_{serial}",
            "role": "assistant",
            "model": model,
            "content": blocks,
            "stop_reason": "tool_use" if any("id" in block for block in blocks) else "end_turn",
            "stop_sequence": None,
            "usage": reply.usage,
        }

    def _begin(self, status, content_type, headers):
        self.send_response(status)
        for name, value in {"content-type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _send(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self._begin(status, "application/json", {"content-length": len(data), **(headers or {})})
        self.wfile.write(data)

    def _stream(self, message, reply):
        self._begin(200, "text/event-stream", reply.headers)
        for kind, fields in itertools.islice(_events(message), 3 if reply.hangs else None):
            self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())


def _events(message):
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": min(1, usage["output_tokens"])}}
    yield "message_start", {"message": message | opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield "content_block_start", {"index": index, "content_block": block | empty}
        yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield "message_delta", {"delta": closing, "usage": {"output_tokens": usage["output_tokens"]}}
    yield "message_stop", {}
