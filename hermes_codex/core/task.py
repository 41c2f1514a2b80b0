"""A task: one message and what came of it, and the moves that it may make."""

from __future__ import annotations

import enum
import functools
import itertools
from dataclasses import dataclass, field, replace
from typing import Any

from hermes_codex.base.files import Json, key_for
from hermes_codex.base.text import one_line, title
from hermes_codex.core.asking import AgentRequest
from hermes_codex.core.events import Event
from hermes_codex.core.handouts import Handout
from hermes_codex.core.options import AGENTS, Options
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.remarks import Remark
from hermes_codex.core.sentences import say
from hermes_codex.core.verbs import VERBS
from hermes_codex.core.waiting import RunState, Wait

MAX_ANSWER = 1_000_000
DELIVERY = "deliver"  # the source of a message that was put into an existing Codex thread
JOIN = "after"
OPERATOR = ""  # the owner of everything that does not come through the sidecar


class State(str, enum.Enum):
    """Where a task is in its life."""

    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    REJECTED = "rejected"
    INPUT_REQUIRED = "input_required"  # Hermes asked a question, and the answer is a new call; see also `shown_state`


class Direction(str, enum.Enum):
    """Which way a call goes."""

    OUTBOUND = "outbound"  # run by the bridge: Hermes to Codex
    INBOUND = "inbound"  # made elsewhere and reported to the bridge: Codex to Hermes


MOVES = {
    State.QUEUED: {State.RUNNING, State.CANCELED, State.REJECTED},
    State.RUNNING: {State.COMPLETED, State.FAILED, State.CANCELED, State.REJECTED, State.INPUT_REQUIRED},
}


class IllegalMove(Exception):
    """Raised for a change of state that MOVES does not allow."""


@dataclass(frozen=True)
class Image:
    """An image that came with a message."""

    media_type: str
    base64: str


@dataclass(frozen=True)
class Attachment:
    """A file that came with a message. Its copy is kept, under `name`, until the task has ended."""

    name: str
    size: int
    sha256: str
    is_image: bool = False


@dataclass(frozen=True)
class Correction:
    """The text of a /steer."""

    id: str  # which the task gets that it becomes, if it comes too late
    text: str
    sender: str = ""
    reply_to: str = ""  # the id of the agent's latest remark, if nobody had replied to that


@dataclass(frozen=True)
class ReportedCall:
    """What is known only of an inbound task."""

    source: str
    operation_id: str
    profile: str = ""
    gateway_task_id: str = ""
    gateway_state: str = ""
    timeout: float = 0.0
    event_ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """One message and what came of it. Each change makes a new one."""

    id: str
    direction: Direction
    state: State
    context_id: str  # for a workstream, the id of its generation
    prompt: str
    created: float
    updated: float  # when the state last changed; for an inbound task, when it was last reported

    # Who asked, and how.
    owner: str = OPERATOR
    sender: str = ""
    dialect: str = "legacy"
    caller_context: str = ""  # the context id as it was sent
    message_id: str = ""
    aliases: tuple[str, ...] = ()  # the ids of retries that joined this task
    blocking: bool = False
    images: tuple[Image, ...] = ()
    webhooks: tuple[Json, ...] = ()
    traceparent: str = ""
    call: ReportedCall | None = None

    # How it runs.
    arrival: int = 0
    options: Options = field(default_factory=Options)  # while it is queued, a forecast
    predecessor: str = ""  # the context id of the generation that this one took over from
    compact_first: bool = False
    session_id: str = ""
    thread_replaced: bool = False
    context_tokens: int = 0  # where the agent reports it with its answer
    started: float | None = None
    heartbeat: float | None = None
    events: tuple[Event, ...] = ()

    # What came of it.
    finished: float | None = None
    concluded: float = 0.0  # when its run had been measured, which may be well after its agent had finished
    answer: str = ""
    reason: str = ""  # a code for why it did not complete
    status: str = ""  # the same in words; while unfinished, how things stand
    standing: str = ""  # never stored: an unfinished task's status as a caller is told it, less the advice
    notices: tuple[str, ...] = ()
    receipt: Receipt | None = None

    asked: dict[str, str] | None = None  # it inherits the rest when it starts; with None it inherits nothing
    limits: dict[str, str] = field(default_factory=dict)  # what its options may not exceed
    one_off: bool = False  # the conversation does not remember its options

    inbox: str | None = None  # the key of the inbox that is owed its result; "" if none is; None in a record of 1.0
    run: RunState = field(default_factory=RunState)
    wait: Wait | None = None  # what it is waiting for now, besides its turn
    attachments: tuple[Attachment, ...] = ()
    fork_of: str = ""  # the person's own Codex thread, from a copy of which its conversation starts
    is_stored: bool = True  # False for the reply to a verb such as /help, which only has a task's shape
    isolated: bool = False  # it runs in a private copy; while it is queued, a forecast
    verb: str = ""  # the name of the one that its prompt is, such as "review"; JOIN if it has none and only joins
    argument: str = ""  # what follows that verb
    after: tuple[str, ...] = ()  # the contexts that it waits for, and whose work it starts from
    overlooks: tuple[str, ...] = ()  # the tasks whose failure no longer holds it, since /retry
    corrections: tuple[Correction, ...] = ()
    heard: tuple[str, ...] = ()  # the ids of those that the agent has
    follows: str = ""  # the task for which this one's prompt came too late as a correction
    request: AgentRequest | None = None  # what its agent waits for now
    replies: dict[str, str] = field(default_factory=dict)  # the caller's answers and denials, by message id
    own_command: str = ""  # what the bridge itself is running for it now, such as its check
    remarks: tuple[Remark, ...] = ()  # in a plain run, known only at its end
    handouts: tuple[Handout, ...] = ()  # only in a reply that is not stored

    @staticmethod
    def migrated(stored: Json) -> Json:
        if not stored.get("is_review"):  # as 1.1 marked one
            return stored
        return stored | {"verb": "review", "argument": "".join(str(stored.get("prompt")).split(None, 1)[1:])}

    @property
    def is_aside(self) -> bool:
        """Return True if it only reads, in a thread of its own, and takes no correction."""
        return self.verb in VERBS and VERBS[self.verb].is_aside

    @property
    def shown_state(self) -> State:
        """Return the state as callers see it: a running task whose agent has asked for something needs input."""
        return State.INPUT_REQUIRED if self.request else self.state

    @property
    def unheard(self) -> list[Correction]:
        return [one for one in self.corrections if one.id not in self.heard]

    @property
    def open_remarks(self) -> list[Remark]:
        """Return the remarks that a running agent has made since it last got a reply."""
        replied = {one.reply_to for one in self.corrections}
        latest = itertools.takewhile(lambda one: one.id not in replied, reversed(self.remarks))
        return [] if self.is_final else list(latest)[::-1]

    @property
    def late_corrections(self) -> list[Correction]:
        """Return the corrections that become the next task, because the agent finished this one without them."""
        return self.unheard if self.state in (State.COMPLETED, State.FAILED) and self.receipt else []

    def sender_name(self, sender: str) -> str:
        """Return what to call the sender of a message to this task. Most messages name none."""
        return sender or ("Hermes" if self.owner == OPERATOR else "an outside agent")

    @property
    def is_final(self) -> bool:
        return self.state not in MOVES

    @property
    def is_paused(self) -> bool:
        """Return True if it waits for so long that a waiting sender is told at once: in a pause, or in a held queue."""
        return bool(self.wait and (self.state is State.QUEUED or self.wait.is_pause))

    @functools.cached_property
    def conversation(self) -> str:
        return conversation_key(self.owner, self.context_id, self.direction)

    @property
    def title(self) -> str:
        return title(self.prompt)

    @property
    def agent_name(self) -> str:
        return AGENTS.get(self.options.agent, "Codex")

    @property
    def open_command(self) -> str:
        """Return the command with which a person goes on in this task's Codex thread, or "" if there is none.

        It names the sandbox, since Codex 0.177 will not open a thread whose permission profile it does not know.
        """
        is_codex_thread = self.direction is Direction.OUTBOUND and self.options.agent == "codex" and self.session_id
        return f"codex resume -s {self.options.sandbox or 'read-only'} {self.session_id}" if is_codex_thread else ""

    @property
    def last_activity(self) -> float:
        return max(self.updated, self.events[-1].at) if self.events else self.updated

    @property
    def diff(self) -> str | None:
        """Return the run's patch, or None if it was not measured with git."""
        return self.receipt.changes.diff if self.receipt and self.receipt.changes.method == "git" else None

    def footnote(self) -> str:
        """Return what the caller should know besides the answer or the failure."""
        receipt = [f"Receipt, measured by the bridge:\n{self.receipt.summary()}"] if self.receipt else []
        remarks = [one.words(self.agent_name) for one in self.remarks]
        return "\n".join([*remarks, *(f"Note: {notice}" for notice in self.notices), *receipt])

    def timeline(self) -> list[Event]:
        """Return the prompt, the stored events, and the ending where they do not hold it."""
        timeline = [Event("prompt", self.prompt, self.created), *self.events]
        if self.events and (missing := self.events[0].seq - 1):
            text = say("events_dropped", number=f"{missing:,}")
            timeline.insert(1, Event("notice", text, self.events[0].at, seq=missing))
        ending = [("notice", notice) for notice in self.notices]
        if self.answer and not any(event.kind == "message" and event.text == self.answer for event in self.events):
            ending.append(("message", self.answer))
        if self.status:
            ending.append(("notice" if self.state is State.CANCELED else "error", self.status))
        for kind, text in ending if self.is_final else []:
            timeline.append(Event(kind, text, self.finished or self.updated, timeline[-1].seq + 1))
        return timeline


def conversation_key(owner: str, context_id: str, direction: Direction = Direction.OUTBOUND) -> str:
    return key_for(direction.value, owner, context_id)


def advance(task: Task, state: State, now: float, **changes: Any) -> Task:
    if state not in MOVES.get(task.state, ()):
        raise IllegalMove(f"Task {task.id} is {task.state.value}, so it cannot become {state.value}.")
    implied: dict[str, Any] = {
        "status": "",
        "wait": None,
        "own_command": "",
        "started" if state is State.RUNNING else "finished": now,
    }
    moved = replace(task, state=state, updated=now, request=None, **implied | changes)
    return replace(moved, notices=(*moved.notices, *_notes_on_unheard(moved))) if moved.is_final else moved


def _notes_on_unheard(task: Task) -> list[str]:
    if late := task.late_corrections:
        return [say("corrected_late", text=one_line(late[0].text), task=late[0].id[:8])]
    return [say("never_corrected", text=one_line(one.text), agent=task.agent_name) for one in task.unheard]
