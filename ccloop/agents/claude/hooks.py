"""The shell one-liners with which a worker's Claude reports into its home, and picks up notes from there."""

import json
import shlex
from pathlib import Path
from typing import Any

from ccloop.system.files import write_atomically

LOG = "events.jsonl"
NOTE = "note.json"
HANDED_NOTE = "note-handed.json"
ALARM = "alarm"
_ALLOWED_COMMAND = "allowed-command"

# Lines in the log that are not Claude's own payloads.
TOOL_BEGAN = "ccloop:tool-began"
TOOLS_ENDED = "ccloop:tools-ended"
SUBAGENT_TOOL = "ccloop:subagent-tool"
NOTE_HANDED = "ccloop:note-handed"

_RECORDED = ("SessionStart", "UserPromptSubmit", "Stop", "Notification")
_ALLOW = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
_DECLINE = {"hookSpecificOutput": {"hookEventName": "Elicitation", "action": "decline"}}


def hook_settings(home: Path) -> dict[str, Any]:
    log, note, handed, alarm = (shlex.quote(str(home / name)) for name in (LOG, NOTE, HANDED_NOTE, ALARM))
    # Hooks run side by side and can be killed, so each line has a newline of its own at both ends.
    record = f"{{ echo; cat; echo; }} >> {log}"

    def mark(event: str) -> str:
        return f"""printf '\\n{{"hook_event_name": "%s"}}\\n' {event} >> {log}"""

    def tool(main_agent: str) -> str:
        # A tool's payload holds whole files, and only its head is of use.
        subagent = """*'"agent_id":'*'"hook_event_name":'*"""
        return f"case $(head -c 8192; cat >/dev/null) in {subagent}) {mark(SUBAGENT_TOOL)};; *) {main_agent};; esac"

    # The rename decides who has the note, the model or `take_unheard`.
    hand_over = f"[ -e {note} ] && mv -f {note} {handed} && {mark(NOTE_HANDED)} && cat {handed}"
    commands = {
        **dict.fromkeys(_RECORDED, record),
        # The reset time of a limit reaches the transcript after this hook, and nothing else would wake the manager.
        "StopFailure": f"{record}; (for s in 0.2 0.8 2.5 8; do sleep $s; echo > {alarm}; done) >/dev/null 2>&1 &",
        "PreToolUse": tool(mark(TOOL_BEGAN)),
        # Unlike PostToolUse, this also follows a tool that failed or was refused, and comes once before each request.
        "PostToolBatch": tool(f"{mark(TOOLS_ENDED)}; {hand_over}"),
        # An MCP server's question would wait for ever.
        "Elicitation": f"echo {_quoted(_DECLINE)}",
    }
    hooks: dict[str, list[Any]] = {event: [{"hooks": [_command(command)]}] for event, command in commands.items()}
    allow = f"grep -F -f {shlex.quote(str(home / _ALLOWED_COMMAND))} >/dev/null && echo {_quoted(_ALLOW)}"
    hooks["PreToolUse"].append({"matcher": "Bash", "hooks": [_command(allow)]})
    return {
        "disableAllHooks": False,
        "hooks": hooks,
        # Only the status line is told the cost while Claude runs.
        "statusLine": _command(record),
    }


def allow_exactly(home: Path, command: str) -> None:
    """Have the hook allow this one shell command. No allow rule can, if it has a loop, a glob or a substitution.

    It stands in a file, since Claude guards every path that a hook's command names against edits.
    """
    field = f'"command":{json.dumps(command.strip(), ensure_ascii=False)}'
    write_atomically(home / _ALLOWED_COMMAND, "".join(f"{left}{field}{right}\n" for left in "{," for right in ",}"))


def _quoted(output: object) -> str:
    return shlex.quote(json.dumps(output))


def _command(script: str) -> dict[str, str]:
    # Status 2, which sh gives for a failed redirection, would block the tool or the turn's end.
    return {"type": "command", "command": f"{script}\nexit 0"}


def note_output(note: str) -> str:
    """What the hook prints to get `note` into the next request."""
    return json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolBatch", "additionalContext": note}})


def note_in(output: str) -> str:
    return str(json.loads(output)["hookSpecificOutput"]["additionalContext"])
