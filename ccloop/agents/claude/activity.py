"""How a worker stands, folded from the log that its hooks and its manager append to."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ccloop.agents.claude import hooks
from ccloop.agents.claude.rows import new_rows
from ccloop.agents.headless.events import Tail, event_line

# Opens each of the manager's messages. It tells them from the user's, and keeps a "/" or "!" from being a command.
SENDER = "[ccloop]"

_LAUNCHED = "ccloop:launched"
_TOLD = "ccloop:told"
# Opens the prompt with which Claude tells itself that background work has ended.
_OWN_PROMPT = "<task-notification>"
_DIALOGS = ("permission_prompt", "agent_needs_input", "elicitation_dialog", "elicitation_url_dialog")


class _Cost(Struct):
    total_cost_usd: float


class _Background(Struct):
    status: str = "running"


class Event(Struct, omit_defaults=True):
    """A hook's payload, the status line's (which alone has `cost`), or one of ccloop's marks."""

    hook_event_name: str = ""
    session_id: str = ""
    transcript_path: str = ""
    agent_id: str = ""
    prompt_id: str | None = None
    source: str = ""
    prompt: str = ""
    last_assistant_message: str | None = None
    background_tasks: list[_Background] = []
    error: str = ""
    notification_type: str = ""
    message: str = ""
    cost: _Cost | None = None
    carried_cost: float = 0


class Activity:
    def __init__(self, home: Path) -> None:
        self.turn: Literal["running", "background", "over"] = "over"
        # The manager has said something that Claude has not yet acknowledged.
        self.told = False
        # The user has typed to it, and may be about to say more.
        self.in_conversation = False
        self.user_messages = 0
        self.question = ""
        self.failure: Event | None = None
        self.last_message = ""
        self.active_at = 0.0
        # The hook has taken a note, and the model has not spoken since.
        self.note_in_flight = False
        # Session id -> transcript, over every launch.
        self.transcripts: dict[str, Path] = {}
        # The current conversation; None until this launch has opened one.
        self.session: str | None = None
        # Session id -> its running total, in this launch.
        self.costs: dict[str, float] = {}
        # What earlier launches spent and those totals leave out.
        self.carried_cost = 0.0
        # A prompt came in mid-turn. Unless a tool call carries it to the model, it starts an unannounced turn.
        self._queued = False
        # Such a prompt bears the running turn's id, where one after Esc has a new id. None in an unannounced turn.
        self._turn_id: str | None = None
        self._log = home / hooks.LOG
        self._tail = Tail(self._log)

    def record_launch(self, carried_cost: float, resumed: str | None) -> None:
        self._append(Event(_LAUNCHED, session_id=resumed or "", carried_cost=carried_cost))

    def record_telling(self) -> None:
        self._append(Event(_TOLD))

    def _append(self, event: Event) -> None:
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as file:
            file.write(event_line(msgspec.to_builtins(event)))

    def catch_up(self) -> None:
        for event in new_rows(self._tail, Event):
            self._apply(event)
            # The status line is no sign of life: the user's settings may refresh it every second.
            if not event.cost:
                self.active_at = self._tail.changed_at

    def _apply(self, event: Event) -> None:
        name = event.hook_event_name
        if event.cost:
            self.costs[event.session_id] = max(event.cost.total_cost_usd, self.costs.get(event.session_id, 0))
        elif name == "Notification":
            self._notice(event)
        elif event.agent_id or name == hooks.SUBAGENT_TOOL:
            self.question = ""
        elif name == _LAUNCHED:
            self.session, self.carried_cost, self.note_in_flight = None, event.carried_cost, False
            self.costs = {event.session_id: 0} if event.session_id else {}
            self._enter("over", told=True)
        elif name == _TOLD:
            self._enter("over", told=True)
        elif name == "SessionStart":
            self.session = event.session_id
            self.transcripts[event.session_id] = Path(event.transcript_path)
            self.costs.setdefault(event.session_id, 0)
            if event.source == "clear":
                self._enter("over", self.told)
        elif name == "UserPromptSubmit":
            self._queued = self.turn == "running" and self._turn_id in (None, event.prompt_id)
            self._turn_id = event.prompt_id
            if not event.prompt.startswith(_OWN_PROMPT):
                self.in_conversation = SENDER not in event.prompt
                self.user_messages += self.in_conversation
            self._enter("running", self.told and SENDER not in event.prompt)
        elif name in (hooks.TOOL_BEGAN, hooks.TOOLS_ENDED):
            # Also after a Stop: another hook of the user's may have made the turn go on.
            self.note_in_flight = False
            self._queued = self._queued and name == hooks.TOOL_BEGAN
            self._enter("running", self.told)
        elif name == hooks.NOTE_HANDED:
            self.note_in_flight = True
        elif name == "Stop":
            self.last_message, self.note_in_flight = event.last_assistant_message or "", False
            unfinished = any(task.status in ("running", "pending") for task in event.background_tasks)
            self._enter("running" if self._queued else "background" if unfinished else "over", self.told)
            self._queued, self._turn_id = False, None
        elif name == "StopFailure":
            self._enter("over", self.told)
            self.failure = event

    def _notice(self, event: Event) -> None:
        if event.notification_type in _DIALOGS:
            self.question = event.message or event.notification_type
        elif event.notification_type == "idle_prompt":
            self.in_conversation = False
            if self.turn == "running":
                self._enter("over", self.told)

    def _enter(self, turn: Literal["running", "background", "over"], told: bool) -> None:
        self.turn, self.told, self.question, self.failure = turn, told, "", None
