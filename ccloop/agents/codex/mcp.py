"""`mcp_config`, which is in Claude's format, as Codex settings that keep secrets out of the command line."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ccloop.errors import CcloopError
from ccloop.system.files import write_atomically

_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class _Server(msgspec.Struct, frozen=True):
    type: str = ""
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}


class _File(msgspec.Struct, frozen=True, rename="camel"):
    mcp_servers: dict[str, _Server]


@dataclass
class McpServers:
    tables: dict[str, dict[str, object]] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def translate_mcp_config(path: Path, env: Mapping[str, str], private: Path) -> McpServers:
    try:
        servers = msgspec.json.decode(path.read_text("utf-8-sig"), type=_File).mcp_servers
    except (OSError, ValueError) as error:
        raise CcloopError(f'mcp_config: {path} must hold {{"mcpServers": {{...}}}}: {error}') from error
    result = McpServers()
    for number, (name, server) in enumerate(servers.items()):
        table: dict[str, object]
        if server.command:
            script = private / f"mcp-{number}.sh"
            write_atomically(script, _script(server, env), 0o600)
            table = {"command": "/bin/sh", "args": [str(script)]}
        elif obstacle := _obstacle(server):
            result.remarks.append(f"The MCP server {name} is left out: {obstacle}.")
            continue
        else:
            variables = {header: f"CCLOOP_MCP_TOKEN_{number}_{index}" for index, header in enumerate(server.headers)}
            result.env |= {variables[header]: _expand(value, env) for header, value in server.headers.items()}
            table = {"url": server.url, "env_http_headers": variables}
        # Nobody is there to approve a call, and the user has named these servers for this very use.
        result.tables[re.sub(r"[^A-Za-z0-9_-]", "_", name)] = {**table, "default_tools_approval_mode": "approve"}
    return result


def _obstacle(server: _Server) -> str:
    if server.type not in ("", "http") or not server.url:
        return "Codex takes only stdio and http servers"
    address = urlsplit(server.url)
    if address.query or "@" in address.netloc or _REFERENCE.search(server.url):
        return "its address may hold a secret, and would show in Codex's command line"
    return ""


def _script(server: _Server, env: Mapping[str, str]) -> str:
    exports = [f"export {shlex.quote(f'{name}={_expand(value, env)}')}\n" for name, value in server.env.items()]
    return "".join(exports) + f"exec {shlex.join(_expand(word, env) for word in (server.command, *server.args))}\n"


def _expand(text: str, env: Mapping[str, str]) -> str:
    """`${NAME}` and `${NAME:-default}`, as Claude reads them."""
    return _REFERENCE.sub(lambda found: env.get(found[1], found[0] if found[2] is None else found[2]), text)
