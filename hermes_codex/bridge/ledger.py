"""The one place where a task changes: on disk first, then in memory, then for whoever listens."""

from __future__ import annotations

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
from hermes_codex.store.shelf import Shelf
from hermes_codex.store.tasks import DamagedTask, Gone, TaskStore
from hermes_codex.text import one_line

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ticket:
    """A hold on a task that keeps showing its latest state, whatever retention does meanwhile."""

    task: Task
    done: threading.Event = field(default_factory=threading.Event)
    callers: list[Callable[[], bool]] = field(default_factory=list)  # one for each who waits: are they still there?


class Ledger:
    def __init__(self, state: StateDir) -> None:
        self.lock = threading.RLock()  # never held over a socket, a spawn or a scan of the history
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
        return self.conversations.get(conversation_key(owner, context_id)) or Conversation()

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
                    self._file_away(task, again=True)

    def _announce(self, ticket: Ticket) -> None:
        task = ticket.task
        log.info("Task %s is %s%s", task.id, task.state.value, f" ({task.reason})" if task.reason else "")
        if task.is_final:
            ticket.done.set()
            try:
                self._file_away(task, again=False)
            except StorageError as error:
                log.warning("Task %s is saved, but not filed yet. %s", task.id, error)
        self.feed.publish(Change(task.id, task))

    def _file_away(self, task: Task, *, again: bool) -> None:
        if task.direction is Direction.OUTBOUND and task.state is not State.REJECTED:
            self.conversations.put(task.conversation, after(self.conversation(task.owner, task.context_id), task))
        for listener in self.on_finish:
            listener(task)
        self.store.file_away(task, again=again)
        del self._tickets[task.id]


def _ticket(task: Task) -> Ticket:
    ticket = Ticket(task)
    if task.is_final:
        ticket.done.set()
    return ticket
