"""The one place where a task changes: on disk first, then in memory, then for whoever listens."""

from __future__ import annotations

import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hermes_codex.bridge.feed import Change, Feed
from hermes_codex.core.conversation import Conversation, after
from hermes_codex.core.events import Event, numbered, within_limits
from hermes_codex.core.task import Direction, State, Task, advance, conversation_key
from hermes_codex.errors import Conflict, NotFound, StorageError
from hermes_codex.state_dir import StateDir
from hermes_codex.store.index import needle
from hermes_codex.store.shelf import Damaged, Shelf
from hermes_codex.store.tasks import DamagedTask, Gone, TaskStore
from hermes_codex.text import one_line

REBUILT_FROM = 100  # how many of its last tasks restore a damaged conversation
log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ticket:
    """A hold on a task that keeps showing its latest state, whatever retention does meanwhile."""

    task: Task
    done: threading.Event = field(default_factory=threading.Event)
    callers: list[Callable[[], bool]] = field(default_factory=list)  # one for each who waits: are they still there?

    def is_abandoned(self) -> bool:
        """Its caller meant to wait for the result, and nobody does."""
        return self.task.blocking and not any(still_there() for still_there in self.callers.copy())


class Ledger:
    def __init__(self, state: StateDir) -> None:
        self.lock = threading.RLock()  # never held over a socket or a spawn
        self.feed = Feed()
        self.store = TaskStore(state)
        self.conversations = Shelf(state, "conversations", Conversation)
        # Each is called with a finished task before it is filed away, and again after a crash or a StorageError.
        self.on_finish: list[Callable[[Task], None]] = []
        self._state = state
        self._tickets = {task.id: _ticket(task) for task in self.store.load_live()}  # in order of arrival
        self._arrivals = max((ticket.task.arrival for ticket in self._tickets.values()), default=0)

    def live(self) -> list[Task]:
        """Tasks that are not filed away yet, oldest first. A final one is among them only after a fault."""
        with self.lock:
            return [ticket.task for ticket in self._tickets.values()]

    def unfinished(self, conversation: str | None = None) -> list[Task]:
        return [task for task in self.live() if not task.is_final and conversation in (None, task.conversation)]

    def is_live(self, task_id: str) -> bool:
        return task_id in self._tickets

    def ticket(self, task_id: str) -> Ticket:
        """Raises NotFound, or its subclass Gone if the task once existed."""
        if ticket := self._tickets.get(task_id):  # no lock needed: it leaves here only after it is in the store
            return ticket
        entry = self.store.entry(task_id)
        if entry is None:
            raise NotFound(f'There is no task "{one_line(task_id)}". Check the id; old tasks leave at --max-tasks.')
        if entry.joined:
            return self.ticket(entry.joined)
        if entry.task:
            return _ticket(entry.task)
        if entry.gone == "damaged":
            raise DamagedTask(f"The record of task {task_id} was damaged. Its remains are in {self._state.damaged}.")
        raise Gone(f"Task {task_id} was deleted. To have the work done again, send it as a new message.")

    def get(self, task_id: str) -> Task:
        return self.ticket(task_id).task

    def find(self, task_ids: Iterable[str]) -> list[Task]:
        """Those of these tasks that still exist."""
        found = []
        for task_id in task_ids:
            try:
                found.append(self.get(task_id))
            except NotFound:
                continue
        return found

    def conversation(self, owner: str, context_id: str) -> Conversation:
        key = conversation_key(owner, context_id)
        try:
            return self.conversations.read(key) or Conversation()
        except Damaged:  # starting afresh would silently drop its thread and its lowered sandbox
            rows = itertools.islice(self.store.index.rows([needle("conversation", key)]), REBUILT_FROM)
            tasks = self.find([row["id"] for row in rows if row["state"] != State.REJECTED][::-1])
            rebuilt = functools.reduce(after, tasks, Conversation())
            self.conversations.put(key, rebuilt)
            return rebuilt

    def put(self, task: Task) -> Ticket:
        """Save a new task, or the next version of an unfinished one."""
        with self.lock:
            ticket = self._tickets.get(task.id)
            if ticket is None:
                self._arrivals += 1
                task = replace(task, arrival=self._arrivals)
            self.store.save_live(task)
            ticket = self._tickets.setdefault(task.id, Ticket(task))
            ticket.task = task
            self._announce(ticket)
            return ticket

    def move(self, task_id: str, state: State, at: float | None = None, **changes: Any) -> Task:
        with self.lock:
            return self.put(advance(self.get(task_id), state, at or time.time(), **changes)).task

    def amend(self, task_id: str, **changes: Any) -> Task:
        """Change an unfinished task in a way that must survive a restart."""
        with self.lock:
            ticket = self.ticket(task_id)
            if not ticket.task.is_final:
                self.store.save_live(replace(ticket.task, events=(), **changes))  # a run's events are read anew
                self.note(task_id, **changes)
            return ticket.task

    def revise(self, task_id: str, **changes: Any) -> None:
        """Change a task that has been filed away. Does nothing if it is gone."""
        with self.lock:
            if (entry := self.store.entry(task_id)) and entry.task:
                task = replace(entry.task, **changes)
                self.store.revise(task)
                self.feed.publish(Change(task_id, task))

    def add_alias(self, task_id: str, alias: str) -> None:
        """From now on the id `alias` leads to this task. The task lists it, so that the two leave together."""
        with self.lock:
            task = self.get(task_id)
            aliases = (*task.aliases, alias)
            if self.is_live(task_id):
                self.amend(task_id, aliases=aliases)
            else:
                self.store.save_finished(replace(task, aliases=aliases))
            self.store.save_alias(alias, task)

    def note(self, task_id: str, events: Iterable[Event] = (), **changes: Any) -> None:
        """Record progress in memory only: after a restart it is read again from the run's own files."""
        with self.lock:
            ticket = self._tickets.get(task_id)
            if ticket and not ticket.task.is_final:
                new = numbered(ticket.task.events, events)
                ticket.task = replace(ticket.task, events=within_limits(ticket.task.events + new), **changes)
                self.feed.publish(Change(task_id, ticket.task, new))

    def delete(self, task_ids: Sequence[str]) -> None:
        with self.lock:
            self.file_finished()
            if busy := [task_id for task_id in task_ids if task_id in self._tickets]:
                raise Conflict(f"Task {busy[0]} has not finished. Cancel it or wait for it, then delete it.")
            self.store.delete(task_ids)
            for task_id in task_ids:
                self.feed.publish(Change(task_id, None))

    def file_finished(self) -> None:
        """Complete the filing that a crash or a full disk interrupted."""
        with self.lock:
            for task in self.live():
                if task.is_final:
                    self._file_away(task, again=True, unclaimed=task.blocking)

    def _announce(self, ticket: Ticket) -> None:
        task = ticket.task
        log.info("Task %s is %s%s", task.id, task.state.value, f" ({task.reason})" if task.reason else "")
        if task.is_final:
            unclaimed = ticket.is_abandoned()  # before those who wait are woken, and leave
            ticket.done.set()
            try:
                self._file_away(task, again=False, unclaimed=unclaimed)
            except StorageError as error:
                log.warning("Task %s is saved, but not filed yet. %s", task.id, error)
        self.feed.publish(Change(task.id, task))

    def _file_away(self, task: Task, *, again: bool, unclaimed: bool) -> None:
        if task.direction is Direction.OUTBOUND and task.state is not State.REJECTED:
            before = self.conversation(task.owner, task.context_id)
            self.conversations.put(task.conversation, after(before, task, unclaimed=unclaimed))
        for listener in self.on_finish:
            listener(task)
        self.store.file_away(task, again=again)
        del self._tickets[task.id]


def _ticket(task: Task) -> Ticket:
    ticket = Ticket(task)
    if task.is_final:
        ticket.done.set()
    return ticket
