"""What the scripted OpenAI and Gemini servers have in common. Replies are those of `tests.support.anthropic`."""

import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.anthropic import error, say

INPUT_TOKENS, OUTPUT_TOKENS = 900, 100
TOKENS_PER_REPLY = INPUT_TOKENS + OUTPUT_TOKENS


def strings(value):
    """Every string in a JSON value, joined by newlines."""
    if isinstance(value, dict | list):
        return "\n".join(filter(None, map(strings, value.values() if isinstance(value, dict) else value)))
    return value if isinstance(value, str) else ""


def answer(request, value):
    return say(json.dumps(value))


@dataclass(frozen=True)
class Request:
    """A subclass supplies `is_aside`, `messages` and `by_model`."""

    path: str
    body: dict
    headers: dict

    @property
    def text(self):
        """Every string of the conversation."""
        return strings(self.messages)

    @property
    def news(self):
        """Every string since the model last spoke: a prompt, or tool results."""
        spoken = [index for index, message in enumerate(self.messages) if self.by_model(message)]
        return strings(self.messages[max(spoken, default=-1) + 1 :])

    @property
    def turn(self):
        """How many times the model has spoken in this conversation."""
        return sum(map(self.by_model, self.messages))


class ScriptedServer(ThreadingHTTPServer):
    """`script` is a list of replies, which answers "ok" once it has run out, or a function from request to reply.

    `requests` holds the conversations' requests, oldest first; the CLI's own go to `asides`.
    A subclass supplies `request_type`, `events`, `failure` and `aside`.
    """

    request_queue_size = 64

    def __init__(self, script=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script if callable(script) else list(script)
        self.requests, self.asides, self.mistakes = [], [], []
        self.closed = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()
        if self.mistakes:
            raise self.mistakes.pop()

    def reply_to(self, request):
        self.requests.append(request)
        if not callable(self.script):
            return self.script.pop(0) if self.script else say("ok")
        try:
            return self.script(request)
        except Exception as mistake:
            self.mistakes.append(mistake)
            return error(400, repr(mistake))


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        server = self.server
        # Tests kill the client in mid-request.
        with contextlib.suppress(OSError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            request = server.request_type(self.path, body, {key.lower(): text for key, text in self.headers.items()})
            if request.is_aside:
                server.asides.append(request)
                self._send(200, json.dumps(server.aside()))
            else:
                self._play(server.reply_to(request))

    def _play(self, reply):
        server = self.server
        while reply.hangs or (reply.gate and not reply.gate.is_set()):
            if server.closed.wait(0.02):
                return
        if reply.status == 200:
            stream = "".join(f"data: {json.dumps(event)}\n\n" for event in server.events(reply))
            self._send(200, stream, {**reply.headers, "content-type": "text/event-stream"})
        else:
            self._send(reply.status, json.dumps({"error": server.failure(reply)}), reply.headers)

    def _send(self, status, text, headers=()):
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(text), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())
