"""Codex's events as lines for the pane. The runner imports this, so it needs only the standard library."""

from ccloop.agents.headless.events import Event
from ccloop.system.text import last_lines


def describe(event: Event) -> str:
    match event:
        case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
            return f"$ {command}\n"
        case {"type": "item.started", "item": {"type": "mcp_tool_call", "server": server, "tool": tool}}:
            return f"* {server}: {tool}\n"
        case {"type": "item.completed", "item": dict(item)}:
            return _finished(item)
        case {"type": "error", "message": message}:
            return f"! {message}\n"
    return ""


def _finished(item: Event) -> str:
    match item:
        case {"type": "agent_message" | "reasoning", "text": text}:
            return f"\n{text}\n"
        case {"type": "command_execution", "aggregated_output": str(output), "exit_code": status}:
            lines = [*last_lines(output, 6).splitlines(), *([f"[exit status {status}]"] if status else [])]
            return "".join(f"  {line}\n" for line in lines)
        case {"type": "file_change", "changes": list(changes), "status": status}:
            return "".join(f"* {change.get('kind')} {change.get('path')} ({status})\n" for change in changes)
        case {"type": "web_search", "query": query}:
            return f"* search {query}\n"
        case {"type": "error", "message": message}:
            return f"! {message}\n"
    return ""
