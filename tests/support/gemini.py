"""A scripted Gemini API on loopback, and the real `gemini` set up to talk to it.

with GeminiServer([write("a.txt"), write("logs/.claude_done"), say("Done.")]) as server:
    use_gemini(repo, server)
"""

import json

from tests.support import loopback
from tests.support.anthropic import call, error, hang, say
from tests.support.clis import install_cli
from tests.support.loopback import TOKENS_PER_REPLY, answer

__all__ = ["TOKENS_PER_REPLY", "answer", "call", "error", "hang", "say"]

_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED"}


def bash(command):
    return call("run_shell_command", command=command)


def write(path, content="written\n"):
    return call("write_file", file_path=str(path), content=content)


def usage_limit(reset_after="2h0m0s"):
    kind = "type.googleapis.com/google.rpc.ErrorInfo"
    details = [{"@type": kind, "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"}]
    message = f"You have exhausted your capacity on this model. Your quota will reset after {reset_after}."
    return error(429, {"message": message, "details": details})


class Request(loopback.Request):
    @property
    def is_aside(self):
        """The CLI picks a model for itself, or counts tokens."""
        return ":streamGenerateContent" not in self.path

    @property
    def messages(self):
        return self.body["contents"]

    @property
    def model(self):
        return self.path.rpartition("/")[2].partition(":")[0]

    @property
    def tools(self):
        return [tool["name"] for group in self.body.get("tools", ()) for tool in group.get("functionDeclarations", ())]

    @property
    def read_only(self):
        """True of a reviewer's request, false of a worker's."""
        return "write_file" not in self.tools

    @staticmethod
    def by_model(message):
        return message["role"] == "model"


class GeminiServer(loopback.ScriptedServer):
    request_type = Request

    def events(self, reply):
        parts = [
            {"text": block["text"]}
            if block["type"] == "text"
            else {"functionCall": {"name": block["name"], "args": block["input"]}}
            for block in reply.blocks
        ]
        usage = {
            "promptTokenCount": loopback.INPUT_TOKENS,
            "candidatesTokenCount": loopback.OUTPUT_TOKENS,
            "totalTokenCount": TOKENS_PER_REPLY,
        }
        return [{"candidates": _candidates(parts), "usageMetadata": usage}]

    def aside(self):
        routing = {"complexity_reasoning": "scripted", "complexity_score": 80, "reasoning": "scripted"}
        choices = {**routing, "model_choice": "pro", "next_speaker": "user"}
        return {"candidates": _candidates([{"text": json.dumps(choices)}]), "totalTokens": 1}

    def failure(self, reply):
        fields = reply.error if isinstance(reply.error, dict) else {"message": reply.error}
        return {"code": reply.status, "status": _STATUSES.get(reply.status, "UNAVAILABLE"), **fields}


def _candidates(parts):
    return [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]


def use_gemini(repo, server, logged_in=True, settings=()):
    """Put the pinned `gemini` on the repo's PATH, aimed at `server`. `settings` join the user's settings.json."""
    if not (repo.bin / "gemini").exists():
        install_cli(repo, "gemini")
    own = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "maxAttempts": 1},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    }
    repo.env["GOOGLE_GEMINI_BASE_URL"] = server.url
    if logged_in:
        repo.env["GEMINI_API_KEY"] = "loopback-only"
    folder = repo.home / ".gemini"
    folder.mkdir(exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(own | dict(settings)))
