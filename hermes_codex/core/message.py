"""A message as the service takes it, whichever dialect it came in."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hermes_codex.base.files import Json, key_for
from hermes_codex.base.redact import gateway_mark_in
from hermes_codex.core.option_lines import TaskRequest, limits_in, read_request
from hermes_codex.core.task import OPERATOR, Image
from hermes_codex.core.verbs import Verb, VerbCall, read_verb
from hermes_codex.core.workstream import workstream_name

PERSON = "the user"  # the sender of what comes from the command line or the dashboard. Tasks store it
CONNECTION_CHECK = "This is a connection check. Use no tools, and reply with: pong"  # what `doctor --live` sends


@dataclass(frozen=True)
class Message:
    """A message from a caller, before it has become a task. Make one with `read`."""

    text: str  # as it was sent, which gives the message its id; only `read` interprets it
    intent: VerbCall | TaskRequest
    sandboxes: frozenset[str] = frozenset()  # each that it names, which bound where a verb may write
    gateway_mark: str = ""  # what Hermes's gateway put in place of some of its words, if anything
    context_id: str = ""
    message_id: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    images: tuple[Image, ...] = ()
    webhooks: tuple[Json, ...] = ()
    blocking: bool = True
    dialect: str = "legacy"
    owner: str = OPERATOR
    traceparent: str = ""
    sender: str = ""  # how the agent is told who asks, where that is not Hermes
    limits: Mapping[str, str] = field(default_factory=dict)  # options that may narrow the run, and never widen it
    one_off: bool = False  # the conversation is not to remember its options
    client: str | None = None  # the MCP client whose inbox is owed the result
    attach: tuple[str, ...] = ()  # paths
    after: tuple[str, ...] = ()  # the contexts that were named beside the text
    uploads: tuple[str, ...] = ()  # the ids of uploaded files
    from_thread: str = ""
    sent_from: str = ""  # the sender's current folder, in which a new conversation works if that is allowed
    task_id: str = ""  # the task that a /steer or a /deny is for, if it names one

    @classmethod
    def read(cls, text: str, **envelope: Any) -> Message:
        """Parse a message's text, and return it with its other fields. Raises InvalidParams."""
        options, limits = envelope.get("options", {}), envelope.get("limits", {})
        envelope["gateway_mark"] = gateway_mark_in(text)
        if not (call := read_verb(text)) or call.verb.is_task:
            return cls(text, read_request(text, options, limits, envelope.get("after", ())), **envelope)
        sandboxes = frozenset(one["sandbox"] for one in (options, limits, limits_in(text)) if "sandbox" in one)
        return cls(text, call, sandboxes, **envelope)

    @property
    def verb(self) -> Verb | None:
        """Return the verb that the bridge answers itself, or None if the message is a task."""
        return self.intent.verb if isinstance(self.intent, VerbCall) else None


def task_id_for(message: Message) -> str:
    """Return the id of the task that a message makes.

    The same message always gets the same id, so a resend needs no table of what has been seen.
    It is a UUID because Hermes blanks out ids of most other shapes.
    """
    if not message.message_id:
        return str(uuid.uuid4())
    name, _ = workstream_name(message.context_id)
    place = ("workstream", name) if name else ("context", message.context_id)
    content = (message.text, repr(sorted(message.options.items())), *(image.base64 for image in message.images))
    content += tuple(f"{name}<={value}" for name, value in sorted(message.limits.items()))
    content += (*message.attach, *message.after, *message.uploads)
    content += tuple(filter(None, [message.from_thread, message.task_id]))
    return str(uuid.UUID(key_for(message.owner, *place, message.message_id, *content), version=4))
