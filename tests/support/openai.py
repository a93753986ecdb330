"""A scripted Responses API on loopback, and the real `codex` set up to talk to it.

with OpenAIServer([write("a.txt"), bash("touch logs/.claude_done"), say("Done.")]) as server:
    use_codex(repo, server)
"""

import json
import uuid

from tests.support import loopback
from tests.support.anthropic import call, error, hang, say
from tests.support.clis import install_cli
from tests.support.loopback import TOKENS_PER_REPLY, answer

__all__ = ["TOKENS_PER_REPLY", "answer", "call", "error", "hang", "say"]


def bash(command, **options):
    return call("exec_command", cmd=command, **options)


def write(path, content="written\n"):
    added = "".join(f"+{line}\n" for line in content.splitlines())
    return call("apply_patch", patch=f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n")


def usage_limit(resets_at):
    window = {"used-percent": 100, "window-minutes": 300, "reset-at": int(resets_at)}
    headers = {f"x-codex-primary-{name}": value for name, value in window.items()}
    return error(429, {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": int(resets_at)}, headers)


def no_balance():
    return error(429, {"type": "insufficient_quota", "code": "insufficient_quota", "message": "No quota is left."})


class Request(loopback.Request):
    @property
    def is_aside(self):
        return not self.path.endswith("/responses")

    @property
    def messages(self):
        return self.body["input"]

    @property
    def model(self):
        return self.body["model"]

    @property
    def effort(self):
        return self.body["reasoning"].get("effort")

    @property
    def schema(self):
        return self.body.get("text", {}).get("format", {}).get("schema")

    @property
    def read_only(self):
        """True of a reviewer's request, false of a worker's."""
        return self.text.rpartition("`sandbox_mode` is `")[2].startswith("read-only")

    @staticmethod
    def by_model(item):
        return item.get("role") == "assistant" or item.get("type") in ("function_call", "custom_tool_call")


class OpenAIServer(loopback.ScriptedServer):
    request_type = Request

    def events(self, reply):
        response = {"id": f"resp_{uuid.uuid4().hex}"}
        yield {"type": "response.created", "response": response}
        for block in reply.blocks:
            yield {"type": "response.output_item.done", "item": _item(block)}
        usage = {
            "input_tokens": loopback.INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": 300},
            "output_tokens": loopback.OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 30},
            "total_tokens": TOKENS_PER_REPLY,
        }
        yield {"type": "response.completed", "response": {**response, "usage": usage}}

    def aside(self):
        return {}

    def failure(self, reply):
        return reply.error if isinstance(reply.error, dict) else {"message": reply.error}


def _item(block):
    serial = uuid.uuid4().hex
    if block["type"] == "text":
        content = [{"type": "output_text", "text": block["text"]}]
        return {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": content}
    named = {"call_id": f"call_{serial}", "name": block["name"]}
    if block["name"] == "apply_patch":
        return {"type": "custom_tool_call", **named, "input": block["input"]["patch"]}
    arguments = dict(block["input"])
    if "namespace" in arguments:
        named["namespace"] = arguments.pop("namespace")
    return {"type": "function_call", **named, "arguments": json.dumps(arguments)}


def use_codex(repo, server, logged_in=True, settings="", retries=0):
    """Put the pinned `codex` on the repo's PATH, aimed at `server`. `settings` is TOML for the user's config.toml."""
    if not (repo.bin / "codex").exists():
        install_cli(repo, "codex")
    if logged_in:
        repo.env["LOOPBACK_OPENAI_KEY"] = "loopback-only"
    folder = repo.home / ".codex"
    folder.mkdir(exist_ok=True)
    (folder / "config.toml").write_text(f"""\
model_provider = "loopback"
check_for_update_on_startup = false
{settings}
[analytics]
enabled = false

[model_providers.loopback]
name = "loopback"
base_url = "{server.url}/v1"
env_key = "LOOPBACK_OPENAI_KEY"
wire_api = "responses"
request_max_retries = {retries}
stream_max_retries = {retries}
""")
