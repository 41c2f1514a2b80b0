"""The tasks that are kept in memory, arranged so that a long queue does not slow a message down."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from hermes_codex.core.task import State, Task


@dataclass(eq=False)
class Ticket:
    """A handle on one task. `task` is always its latest version, even after retention has removed its record."""

    task: Task
    done: threading.Event = field(default_factory=threading.Event)
    callers: list[Callable[[], bool]] = field(default_factory=list)  # one for each who waits: are they still there?
    news: threading.Event = field(default_factory=threading.Event)  # set at its end; renewed at a pause or request
    cancel_asked: bool = False
    writing: threading.RLock = field(default_factory=threading.RLock)  # the ledger's, to order the task's writes

    def __post_init__(self) -> None:
        if self.task.is_final:
            self.done.set()
            self.news.set()

    def is_abandoned(self) -> bool:
        """Return True if the sender asked to wait and has disconnected."""
        return self.task.blocking and not any(still_there() for still_there in self.callers.copy())


class LiveTasks:
    """Tickets by id, by conversation and by state, each in the order of joining. The ledger's lock guards it."""

    def __init__(self) -> None:
        self.by_id: dict[str, Ticket] = {}
        self.queued: dict[str, Ticket] = {}
        self.running: dict[str, Ticket] = {}
        self.finished: dict[str, Ticket] = {}  # and not filed yet
        self._by_conversation: dict[str, dict[str, Ticket]] = {}

    def place(self, ticket: Ticket) -> None:
        """Add a ticket, or move it after its task's state has changed."""
        task = ticket.task
        own = {State.QUEUED: self.queued, State.RUNNING: self.running}.get(task.state, self.finished)
        for group in (self.queued, self.running):
            if group is not own:
                group.pop(task.id, None)
        own[task.id] = self.by_id[task.id] = self._by_conversation.setdefault(task.conversation, {})[task.id] = ticket

    def remove(self, task: Task) -> None:
        """Drop a finished task."""
        del self.by_id[task.id], self.finished[task.id], self._by_conversation[task.conversation][task.id]
        if not self._by_conversation[task.conversation]:
            del self._by_conversation[task.conversation]

    def of(self, conversation: str | None) -> dict[str, Ticket]:
        """Return one conversation's tickets, or with None all."""
        return self.by_id if conversation is None else self._by_conversation.get(conversation, {})
