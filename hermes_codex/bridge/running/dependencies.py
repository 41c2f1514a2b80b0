"""Works out which queued tasks must wait for other tasks, and which are held because one of those went wrong.

All of it follows from the stored tasks and conversations, so a restart decides alike.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from hermes_codex.base.text import count, one_line
from hermes_codex.base.words import spaced
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.conversation import Trouble, trouble_kind
from hermes_codex.core.sentences import say
from hermes_codex.core.task import State, Task, conversation_key
from hermes_codex.core.waiting import DEPENDENCY, Wait
from hermes_codex.core.workstream import context_name

_NAMED = 5


@dataclass(frozen=True)
class Parked:
    """Why a queued task cannot start, however many slots are free."""

    words: str
    trouble: Trouble | None = None  # if it is held, and not just waiting
    context_id: str = ""  # where that trouble is

    @property
    def wait(self) -> Wait | None:
        return Wait(DEPENDENCY, self.trouble.at, 0.0, self.words) if self.trouble else None


class Round:
    """One look at the queue. Ask about its tasks oldest first.

    `busy` are the conversations whose agents may be alive, and `being_read` those whose work a run is taking over.
    """

    def __init__(self, ledger: Ledger, busy: Collection[str], being_read: Collection[str]) -> None:
        self._ledger, self._busy, self._being_read = ledger, busy, set(being_read)
        self._first_parked: dict[str, Task] = {}
        self._oldest: dict[str, float] = {}

    def parked(self, task: Task) -> Parked | None:
        if held := self._held_by_its_own(task):  # a task that comes later may pass it, to mend that
            return held
        if ahead := self._first_parked.get(task.conversation):
            return Parked(say("waits_behind", task=ahead.id[:8]))
        parked = self._for_others(task) or (Parked("") if task.conversation in self._being_read else None)
        if parked:
            self._first_parked[task.conversation] = task
        else:
            self._being_read.update(read_by(task))
        return parked

    def _held_by_its_own(self, task: Task) -> Parked | None:
        trouble = self._ledger.trouble(task.owner, task.context_id) if task.arrival else None
        if not trouble or task.created > trouble.at or task.follows == trouble.task:
            return None
        if trouble.kind == "canceled" and not trouble.was_to_join:
            return None
        return _held(task, trouble, task.context_id)

    def _for_others(self, task: Task) -> Parked | None:
        awaited = []
        for context_id, key in zip(task.after, read_by(task), strict=True):
            # In this order, or a task that ends in between would be missed.
            if self._oldest_in(key) < (task.arrival or float("inf")) or key in self._busy:
                awaited.append(context_id)
            elif held := _held(task, self._ledger.trouble(task.owner, context_id), context_id):
                return held
        return Parked(say("waits_for", names=named(awaited))) if awaited else None

    def _oldest_in(self, conversation: str) -> float:
        """Return when the oldest of a conversation's unfinished tasks arrived."""
        if conversation not in self._oldest:
            arrivals = (task.arrival for task in self._ledger.unfinished(conversation))
            self._oldest[conversation] = min(arrivals, default=float("inf"))
        return self._oldest[conversation]


def read_by(task: Task) -> list[str]:
    """Return the conversations that a task comes after."""
    return [conversation_key(task.owner, context_id) for context_id in task.after]


def holding_note(ledger: Ledger, ended: Task) -> list[str]:
    """Return a note for a task that has not ended well, on the queued tasks that it holds."""
    kind = "" if ended.is_aside else trouble_kind(ended)
    queued = (task for task in ledger.queued() if task.owner == ended.owner) if kind else ()
    held = [
        task
        for task in queued
        if ended.context_id in task.after or (task.context_id == ended.context_id and ended.state is not State.CANCELED)
    ]
    names = named(dict.fromkeys(task.context_id for task in held))
    return [say("holds_others", tasks=count(len(held), "task"), names=names)] if held else []


def held_contexts(tasks: Iterable[Task]) -> list[str]:
    """Return the ids of the contexts on which a failure holds any of these tasks."""
    return list(dict.fromkeys(task.context_id for task in tasks if task.wait and task.wait.reason == DEPENDENCY))


def named(context_ids: Iterable[str]) -> str:
    names = [f'"{one_line(context_name(one), 40)}"' for one in context_ids]
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _held(task: Task, trouble: Trouble | None, context_id: str) -> Parked | None:
    """Return how a trouble holds a task, or None if it does not."""
    if not trouble or trouble.task in task.overlooks:
        return None
    if not trouble.had_started and trouble.at < task.created:  # it was dropped before this one came
        return None
    why = say(f"held_{trouble.kind}", task=trouble.task[:8], name=one_line(context_name(context_id), 40))
    return Parked(spaced(why, say("held_next")), trouble, context_id)
