"""Claude in print mode: one question, one answer."""

import json
import os
import time

from ccloop.agents.base import Answer, Fault, Question
from ccloop.agents.claude import arguments
from ccloop.agents.claude.environment import PROGRAM, environment
from ccloop.agents.claude.stream import Stream, usage_of
from ccloop.config import AgentSettings
from ccloop.system import processes

MAX_STEPS = 200

_MODELS = {"quick": "sonnet", "deep": "opus", None: None}
_PRINT = ("--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
# With any of these left out, a project's own settings get a tool, a hook, a server or a key helper to run.
# A resumed conversation remembers none of them.
_READ_ONLY = (
    "--safe-mode",
    "--setting-sources=user",
    "--tools=Read,Grep,Glob",
    "--strict-mcp-config",
    "--permission-mode=dontAsk",
)
# Allow rules, since Claude refuses its bypass mode to root.
_WRITING = ("--permission-mode=acceptEdits", "--allowedTools=Bash,Edit,Write,NotebookEdit,WebFetch,WebSearch")
_NEXT_STEP = "Go on from where you are, without repeating yourself."


async def ask(table: AgentSettings, question: Question) -> Answer:
    deadline = time.monotonic() + question.timeout
    argv = _argv(table, question)
    prompt, session, stepping = question.prompt, question.session, question.step_mode == "on"
    streams: list[Stream] = []
    for _ in range(MAX_STEPS):
        step = [*(["--max-turns=1"] if stepping else []), *([f"--resume={session}"] if session else [])]
        stream = await _call([*argv, *step], prompt, question, deadline - time.monotonic())
        streams.append(stream)
        prompt, session = _NEXT_STEP, stream.session or session
        if not stepping and question.step_mode == "auto" and stream.thinking_rejected:
            stepping = True
        elif not (stepping and stream.out_of_turns):
            fault = stream.fault(question.timeout)
            break
    else:
        fault = Fault("crash", f"no answer after {MAX_STEPS} steps")
    return Answer(
        text=stream.text,
        fault=fault,
        session=session,
        model=stream.model,
        usage=usage_of(streams, resumed=question.session is not None),
        messages=tuple(event for each in streams for event in each.events),
    )


def _argv(table: AgentSettings, question: Question) -> list[str]:
    left_out = [] if question.write_access else arguments.unfit_for_read_only(table.args)
    argv = [PROGRAM, *_PRINT, *(_WRITING if question.write_access else _READ_ONLY)]
    argv += arguments.without(table.args, left_out)
    if model := question.model or table.model or arguments.value_of(table.args, "--model") or _MODELS[question.depth]:
        argv.append(f"--model={model}")
    if question.lowest_effort:
        argv.append("--effort=low")
    if question.schema is not None:
        argv.append(f"--json-schema={json.dumps(dict(question.schema))}")
    return argv


async def _call(argv: list[str], prompt: str, question: Question, timeout: float) -> Stream:
    env = environment(os.environ if question.env is None else question.env)
    if question.lowest_effort:
        # The first turns thinking off where a model can; the second would outrank the flag.
        env |= {"MAX_THINKING_TOKENS": "0", "CLAUDE_CODE_EFFORT_LEVEL": "low"}
    # As plain text, a prompt would have each @path in it replaced by that file, from anywhere on the machine,
    # and one that begins with a slash would be run as a command.
    message = {"type": "user", "message": {"role": "user", "content": prompt}, "client_composed": True}
    line = json.dumps(message, ensure_ascii=False) + "\n"
    return Stream.of(await processes.run(argv, cwd=question.cwd, env=env, stdin=line, timeout=timeout))
