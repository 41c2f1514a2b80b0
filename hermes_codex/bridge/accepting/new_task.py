"""Makes the task that an accepted message becomes."""

from __future__ import annotations

import time
from dataclasses import asdict

from hermes_codex.base.files import key_for
from hermes_codex.bridge.contexts import Placement
from hermes_codex.core.message import Message
from hermes_codex.core.option_lines import TaskRequest
from hermes_codex.core.options import READ_ONLY, Policy
from hermes_codex.core.task import JOIN, Direction, State, Task, conversation_key

_ASIDE_LIMITS = {"sandbox": READ_ONLY, "network": "off"}


def new_task(task_id: str, message: Message, request: TaskRequest, place: Placement, policy: Policy) -> Task:
    now, options = time.time(), policy.inherit(place.options, {}, request.limits)
    # The workspace as it was resolved, and the agent that was found to take the images and be able to read the files.
    settled = {"workspace": options.workspace} if "workspace" in request.asked else {}
    settled |= {"agent": options.agent} if message.images or message.attach or request.attach else {}
    notes = request.notes(asdict(options))
    is_aside = bool(request.call and request.call.verb.is_aside)
    limits = request.limits | (_ASIDE_LIMITS if is_aside else {})
    verb = request.call.verb.name if request.call else JOIN if request.after and not request.prompt.strip() else ""
    return Task(
        task_id,
        Direction.OUTBOUND,
        State.QUEUED,
        place.context_id,
        request.prompt if request.prompt.strip() or not verb else message.text.strip() or f"/{verb}",
        created=now,
        updated=now,
        owner=message.owner,
        sender=message.sender,
        dialect=message.dialect,
        caller_context=message.context_id,
        message_id=message.message_id,
        blocking=message.blocking,
        images=message.images,
        webhooks=message.webhooks,
        traceparent=message.traceparent,
        options=policy.inherit(options, {}, limits),
        predecessor=place.predecessor,
        compact_first=place.compact_first,
        notices=(*place.notices, *notes),
        asked=request.asked | settled if message.context_id else None,  # with no context, it is nobody's follow-up
        limits=limits,
        fork_of=message.from_thread,
        one_off=message.one_off or is_aside,
        verb=verb,
        after=request.after,
        argument=request.call.argument if request.call else "",
        inbox=_inbox_for(message, place),
    )


def _inbox_for(message: Message, place: Placement) -> str:
    """Return the key of the inbox that is owed the result, or "" if the sender will ask for it by its id."""
    if message.client is not None:
        return key_for(message.client)
    return conversation_key(message.owner, place.context_id) if message.blocking else ""
