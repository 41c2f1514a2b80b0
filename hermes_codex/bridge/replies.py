"""Completes the reply to a send, for a caller who sees no task ids and never polls, and marks it as collected."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from hermes_codex.base.text import clip, count, duration
from hermes_codex.base.words import spaced
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.conversation import MAX_UNCLAIMED
from hermes_codex.core.message import Message
from hermes_codex.core.sentences import say
from hermes_codex.core.task import State, Task, conversation_key
from hermes_codex.core.verbs import Waits
from hermes_codex.store.inbox import Box

EARLIER_ANSWER = 20_000


def reply_to(
    ledger: Ledger, message: Message, task: Task, context_ids: Sequence[str], still_there: Callable[[], bool]
) -> Task:
    """Return the finished task, with notes on which task it is and on earlier results that nobody has collected.

    `context_ids` are the conversations to look in for those, and none if the task is on another context than
    the message. If the caller is still there, it has collected them all.
    """
    which = say("which_task", title=task.title, time=duration(time.time() - task.created))
    notes = []
    if message.verb:
        came_too_late = message.verb.waits is Waits.FOR_END and task.reason != "canceled"
        notes.append(spaced(say("result_of", which=which), say("ended_before_cancel") if came_too_late else ""))
        if others := ledger.unfinished(task.conversation):
            notes.append(say("tasks_left", tasks=count(len(others), "unfinished task")))
            running = (one for one in others if one.state is State.RUNNING)
            notes += [say("still_running", title=one.title, task=one.id[:8]) for one in running]
    elif message.text in task.replies.values():
        notes.append(say("taken_as_answer", which=which))
    elif message.message_id != task.message_id:
        notes.append(say("repeats", which=which))
    owed = uncollected(ledger, task.owner, context_ids)
    earlier = [other for other in owed if other.is_final and other.id != task.id]
    notes += map(_as_earlier_result, earlier[:MAX_UNCLAIMED])
    if left := len(earlier[MAX_UNCLAIMED:]):
        notes.append(say("more_results", results=count(left, "more such result")))
    if context_ids and still_there():
        for told in (task, *earlier[:MAX_UNCLAIMED]):
            claim(ledger, told)
    return replace(task, notices=(*task.notices, *notes))


def uncollected(ledger: Ledger, owner: str, context_ids: Sequence[str]) -> list[Task]:
    """Return these conversations' tasks whose senders asked to wait, have left, and lack the result."""
    inboxes = (_inbox_of(ledger, owner, context_id) for context_id in dict.fromkeys(context_ids))
    found = ledger.find(task_id for inbox in inboxes for task_id in inbox.task_ids())
    left = (task for task in found if not ledger.is_live(task.id) or ledger.ticket(task.id).is_abandoned())
    return sorted(left, key=lambda task: task.updated)


def claim(ledger: Ledger, task: Task) -> None:
    """Mark a task's result as collected."""
    _inbox_of(ledger, task.owner, task.context_id).take(task.id)


def _as_earlier_result(task: Task) -> str:
    lines = [clip(task.answer or task.status, EARLIER_ANSWER), *(one.words(task.agent_name) for one in task.remarks)]
    return say("earlier_result", title=task.title, state=task.state.value) + "\n" + "\n".join(lines)


def _inbox_of(ledger: Ledger, owner: str, context_id: str) -> Box:
    ledger.conversation(owner, context_id)  # which moves a list that 1.0 kept there to the inbox
    return ledger.inboxes.named(conversation_key(owner, context_id))
