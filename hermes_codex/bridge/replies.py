"""What a reply to a send must say besides its task, for a caller who sees no task ids and never polls.

A task is unclaimed if its caller meant to wait for it and was not there when it ended.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.message import Message
from hermes_codex.core.task import Task, conversation_key
from hermes_codex.errors import StorageError
from hermes_codex.text import clip, count, duration

EARLIER_ANSWER = 20_000


def reply_to(
    ledger: Ledger, message: Message, task: Task, context_ids: Sequence[str], still_there: Callable[[], bool]
) -> Task:
    """The finished task with those notes. If the caller is there to read them, it has claimed all that they quote.

    `context_ids` are the conversations to look in for unclaimed results, newest first.
    """
    which = f'"{task.title}", sent {duration(time.time() - task.created)} ago'
    notes = []
    if message.control_word:
        too_late = message.control_word == "/cancel" and task.reason != "canceled"
        notes.append(f"This is the result of {which}." + " It had ended, so nothing was canceled." * too_late)
        if others := ledger.unfinished(task.conversation):
            notes.append(f"This context has {count(len(others), 'unfinished task')} left. /cancel stops one at a time.")
    elif message.message_id != task.message_id:
        notes.append(
            f"This message repeats {which}, whose caller was cut off. This is that run's result, and it was not run "
            "again. If you do want a second run, send it once more."
        )
    places = dict.fromkeys([*reversed(context_ids), task.context_id])
    unclaimed = {place: ids for place in places if (ids := ledger.conversation(task.owner, place).unclaimed)}
    earlier = [other for ids in unclaimed.values() for other in ledger.find(ids) if other.id != task.id]
    notes += [
        f'An earlier task on this context, "{other.title}", ended as {other.state.value} with nobody waiting for it:\n'
        + clip(other.answer or other.status, EARLIER_ANSWER)
        for other in earlier
    ]
    if unclaimed and still_there():
        for place, ids in unclaimed.items():
            claim(ledger, task.owner, place, ids)
    return replace(task, notices=(*task.notices, *notes))


def claim(ledger: Ledger, owner: str, context_id: str, task_ids: Collection[str]) -> None:
    with ledger.lock, contextlib.suppress(StorageError):  # then it is only told once more
        conversation = ledger.conversation(owner, context_id)
        left = tuple(task_id for task_id in conversation.unclaimed if task_id not in task_ids)
        if left != conversation.unclaimed:
            ledger.conversations.put(conversation_key(owner, context_id), replace(conversation, unclaimed=left))
