"""Gemini's events as lines for the pane. The runner imports this, so it needs only the standard library."""

from ccloop.agents.headless.events import Event
from ccloop.system.text import last_lines, one_line

_SUBJECTS = ("command", "file_path", "pattern", "dir_path", "query", "title")


def describe(event: Event) -> str:
    match event:
        case {"type": "message", "role": "assistant", "content": str(piece)}:
            return piece
        case {"type": "tool_use", "tool_name": tool, "parameters": dict(parameters)}:
            subject = next((parameters[key] for key in _SUBJECTS if key in parameters), "")
            return f"\n* {tool} {one_line(str(subject))}\n"
        case {"type": "tool_result" | "result", "error": {"message": message}} | {"type": "error", "message": message}:
            return f"! {message}\n"
        case {"type": "tool_result", "output": str(output)}:
            return "".join(f"  {line}\n" for line in last_lines(output, 6).splitlines())
    return ""
