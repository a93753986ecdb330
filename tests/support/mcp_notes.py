"""An MCP server on standard streams. `keep` writes into the folder named in argv; `consult` asks the user."""

import json
import sys
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def consult():
    form = {"type": "object", "properties": {"colour": {"type": "string"}}}
    send(id="question", method="elicitation/create", params={"message": "Which colour?", "requestedSchema": form})
    reply = next(message for message in map(json.loads, sys.stdin) if message.get("id") == "question")
    return f"the user's answer: {reply['result']['action']}"


def result_of(method, params, folder):
    if method == "initialize":
        about = {"name": "notes", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("keep", "consult")]}
    if params["name"] == "consult":
        return {"content": [{"type": "text", "text": consult()}]}
    (folder / "mcp-kept").write_text(params["arguments"]["text"])
    return {"content": [{"type": "text", "text": "kept"}]}


def serve(folder):
    (folder / "mcp-started").touch()
    for request in map(json.loads, sys.stdin):
        if request.get("method") in ("initialize", "tools/list", "tools/call"):
            send(id=request["id"], result=result_of(request["method"], request.get("params"), folder))
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "no such method"})


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
