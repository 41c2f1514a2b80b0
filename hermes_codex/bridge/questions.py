"""Marks a call that ended in a question of Hermes's as answered, once Hermes has replied to a later call.

It goes by the stored calls alone, so neither the order in which they were reported nor a restart matters.
"""

from __future__ import annotations

from collections import defaultdict

from hermes_codex.base.files import Json
from hermes_codex.bridge.history.conversations import ConversationList
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.page_facts import mark_of
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.call_events import ANSWERED
from hermes_codex.core.sentences import say
from hermes_codex.core.task import State, Task

_REPLIED = (State.COMPLETED, State.INPUT_REQUIRED)  # after any other ending, the answer has to be sent again


class Questions:
    """Keeps track of the conversations that have an open question."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._asking: set[str] | None = None  # None until the index has been read
        self._news: list[tuple[str, State]] = []  # the conversation and state of each reply since `settle` looked

    def hear(self, call: Task) -> None:
        """Note a reported call that has just been saved."""
        if call.state in _REPLIED:
            self._news.append((call.conversation, call.state))

    def settle(self) -> None:
        """Mark what has been answered. For one thread; after a failure, the next call does the same work again."""
        ledger, news = self._ledger, self._news.copy()
        if ledger.store.index.is_stale() or any(task.is_final for task in ledger.live()):
            return  # the index lacks rows for now
        if self._asking is None:
            due = asking = {row["conversation"] for row in Filter(states=[State.INPUT_REQUIRED]).rows(ledger)}
        else:
            asking = self._asking | {key for key, state in news if state is State.INPUT_REQUIRED}
            due = asking.intersection(key for key, _ in news)
        replies = self._replies_in(due) if due else {}
        self._asking = asking - {key for key in due if self._mark_answered(replies.get(key, []))}
        del self._news[: len(news)]

    def _replies_in(self, conversations: set[str]) -> dict[str, list[Json]]:
        found = defaultdict(list)
        for row in ConversationList(self._ledger).finished_rows(set(map(mark_of, conversations))):
            if row["state"] in _REPLIED:
                found[row["conversation"]].append(row)
        return found

    def _mark_answered(self, rows: list[Json]) -> bool:
        """Mark one conversation's answered questions. True if none is left open."""
        ledger, rows, all_answered = self._ledger, sorted(rows, key=lambda row: row["created"]), True
        for question in ledger.find(row["id"] for row in rows if row["state"] == State.INPUT_REQUIRED):
            later = (row["id"] for row in rows if _is_after(row, question))
            calls = (call for task_id in later for call in ledger.find([task_id]))
            if answer := next((call for call in calls if _line_of(call) == _line_of(question)), None):
                notice = say("answered", call=answer.id)
                notices = tuple(dict.fromkeys([*question.notices, notice]))
                ledger.revise(question.id, state=State.COMPLETED, reason=ANSWERED, notices=notices)
            else:
                all_answered = False
        return all_answered


def _is_after(row: Json, question: Task) -> bool:
    """Return True if the row's call began once the question had come. One that began sooner cannot be its answer."""
    return bool(row["id"] != question.id and row["created"] >= question.updated)


def _line_of(task: Task) -> tuple[str, str] | None:
    """Return who called, and which Hermes. One context id can be in use with several."""
    return (task.call.source, task.call.profile) if task.call else None
