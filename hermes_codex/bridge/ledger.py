"""The one place where a task changes: on disk first, then in memory, then for whoever listens.

Its locks are its own. One guards the memory and is never held over the disk. Each task has one that orders its writes,
and one more orders the changes to finished tasks, so that no task waits for another's write before it is shown.
"""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from hermes_codex.base.errors import Conflict, NotFound, StorageError
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import one_line
from hermes_codex.bridge.feed import Change, Feed, Subscription
from hermes_codex.bridge.live_tasks import LiveTasks
from hermes_codex.bridge.live_tasks import Ticket as Ticket
from hermes_codex.core.conversation import Conversation, Trouble, after
from hermes_codex.core.events import Event, numbered, within_limits
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, State, Task, advance, conversation_key
from hermes_codex.store.inbox import Inboxes
from hermes_codex.store.index import among, row_of
from hermes_codex.store.shelf import Damaged, Shelf, storing
from hermes_codex.store.tasks import DamagedTask, Gone, TaskStore

REBUILT_FROM = 100  # how many of its last tasks restore a damaged conversation
_FILED_ON_DEMAND = 8
_CANCELED_IN_QUEUE = {"reason": "canceled", "status": say("canceled_queued")}
log = logging.getLogger(__name__)


class Ledger:
    """All tasks and conversations. Unfinished tasks are also kept in memory."""

    def __init__(self, state: StateDir) -> None:
        self.feed = Feed()
        self.store = TaskStore(state)
        self.inboxes = Inboxes(state)
        self.conversations = Shelf(state, "conversations", Conversation)
        # Each is called with a finished task before it is filed away, and again after a crash or a StorageError.
        self.on_finish: list[Callable[[Task], None]] = []
        self._state = state
        self._memory, self._filing = threading.Lock(), threading.RLock()
        self._live, stored = LiveTasks(), self.store.load_live()
        for task in stored:
            self._live.place(Ticket(task))
        self._arrivals = max((task.arrival for task in stored), default=0)
        self._part_filed = set(self._live.finished)  # tasks whose filing has been begun, so their rows may be there
        self._troubles: dict[str, Trouble | None] = {}  # by conversation, until one of its tasks ends
        self._endings = 0
        self._unsaved: set[str] = set()  # tasks whose latest version is only in memory
        for task in stored:
            if task.blocking and task.inbox is None:  # as 1.0 stored it
                with contextlib.suppress(StorageError):
                    self.inboxes.of(task).add(task.id)
            if self.store.was_canceled(task.id):
                self.cancel(task.id)

    def live(self) -> list[Task]:
        """Return the tasks that are not in the index yet, oldest first. Only in a backlog is one of them finished.

        It first files a task that has only just ended, so that whoever has its result also finds it in the history.
        """
        if len(self._live.finished) <= _FILED_ON_DEMAND:
            with contextlib.suppress(StorageError):
                self.file_finished()
        return self._in_memory()

    def unfinished(self, conversation: str | None = None) -> list[Task]:
        """Return the tasks that are queued or running, oldest first."""
        return [task for task in self._in_memory(conversation) if not task.is_final]

    def in_turn(self, conversation: str) -> list[Task]:
        """Return a conversation's unfinished tasks, the running one first: it may have passed some that are held."""
        return sorted(self.unfinished(conversation), key=lambda task: task.state is not State.RUNNING)

    def queued(self) -> list[Task]:
        """Return the queued tasks, oldest first."""
        with self._memory:
            return [ticket.task for ticket in self._live.queued.values()]

    def queue_length(self) -> int:
        return len(self._live.queued)

    def queued_before(self, task: Task) -> int:
        """Return how many queued tasks arrived before this one."""
        with self._memory:
            return bisect.bisect_left([*self._live.queued.values()], task.arrival, key=lambda one: one.task.arrival)

    def running(self) -> list[Task]:
        with self._memory:
            return [ticket.task for ticket in self._live.running.values()]

    def watch(self) -> tuple[Subscription, list[Task]]:
        """Return a subscription to every change from now on, and the tasks that are unfinished now."""
        with self._memory:
            return self.feed.subscribe(), [one.task for one in self._live.by_id.values() if not one.task.is_final]

    def is_live(self, task_id: str) -> bool:
        return task_id in self._live.by_id

    def ticket(self, task_id: str) -> Ticket:
        """Return the handle on a task. Raises NotFound, or its subclass Gone if the task once existed."""
        if ticket := self._live.by_id.get(task_id):  # no lock needed: it leaves here only after it is in the store
            return ticket
        entry = self.store.entry(task_id)
        if entry is None:
            raise NotFound(say("no_such_task", task=one_line(task_id)))
        if entry.joined:
            return self.ticket(entry.joined)
        if entry.task:
            return Ticket(entry.task)
        if entry.gone == "damaged":
            raise DamagedTask(say("task_damaged", task=task_id, folder=self._state.damaged))
        raise Gone(say("task_deleted", task=task_id))

    def known(self, task_id: str) -> Ticket | None:
        """Return the handle on a task, or None if there never was one with that id. Raises Gone."""
        try:
            return self.ticket(task_id)
        except Gone:
            raise
        except NotFound:
            return None

    def get(self, task_id: str) -> Task:
        return self.ticket(task_id).task

    def find(self, task_ids: Iterable[str]) -> list[Task]:
        """Return those of these tasks that still exist."""
        found = []
        for task_id in task_ids:
            with contextlib.suppress(NotFound):
                found.append(self.get(task_id))
        return found

    def conversation(self, owner: str, context_id: str) -> Conversation:
        """Return a conversation as it is after all of its finished tasks, whether or not they have been filed."""
        key = conversation_key(owner, context_id)
        unfiled = self._unfiled_in(key)  # first: one that is filed meanwhile is then in both, which does no harm
        stored = self._stored_conversation(key)
        filed = max((place + 1 for place, task in enumerate(unfiled) if task.id in stored.recent), default=0)
        return functools.reduce(after, filter(_is_a_turn, unfiled[filed:]), stored)

    def trouble(self, owner: str, context_id: str) -> Trouble | None:
        """Return a conversation's `trouble`, from memory if it can, since each round asks for each queued task."""
        key, endings = conversation_key(owner, context_id), self._endings
        with contextlib.suppress(KeyError):
            return self._troubles[key]
        trouble = self.conversation(owner, context_id).trouble
        with self._memory:
            if endings == self._endings and self._live.queued:
                self._troubles[key] = trouble
        return trouble

    def put(self, task: Task) -> Ticket:
        """Save a new task, or the next version of an unfinished one. One caller at a time may add a given id."""
        with self._memory:
            ticket = self._live.by_id.get(task.id)
            if ticket is None:
                self._arrivals += 1
                ticket = Ticket(task := replace(task, arrival=self._arrivals))
        with ticket.writing:
            self._save(ticket, task)
        return self._filed(ticket)

    def move(self, task_id: str, state: State, at: float | None = None, **changes: Any) -> Task:
        """Take a task to its next state. Raises IllegalMove if it has gone elsewhere meanwhile."""
        ticket = self.ticket(task_id)
        with ticket.writing:
            self._save(ticket, advance(ticket.task, state, at or time.time(), **changes))
        return self._filed(ticket).task

    def cancel(self, task_id: str) -> None:
        """End a queued task, or mark a running one for its run to stop. It holds even if the disk fails."""
        ticket = self.ticket(task_id)
        with ticket.writing:
            if ticket.task.state is State.QUEUED:  # housekeeping files it, so that a burst of these is quick
                self._save(ticket, advance(ticket.task, State.CANCELED, time.time(), **_CANCELED_IN_QUEUE))
            elif not ticket.task.is_final:
                ticket.cancel_asked = True
                self.store.mark_canceled(ticket.task.id)

    def amend(self, task_id: str, **changes: Any) -> Task:
        """Change an unfinished task in a way that must survive a restart."""
        ticket = self.ticket(task_id)
        with ticket.writing:
            if not ticket.task.is_final:
                self.store.save_live(replace(ticket.task, events=(), request=None, **changes))  # those are read anew
                self.note(task_id, **changes)
            return ticket.task

    def note(self, task_id: str, events: Iterable[Event] = (), **changes: Any) -> None:
        """Record progress in memory only: after a restart it is read again from the run's own files."""
        with self._memory:
            ticket = self._live.by_id.get(task_id)
            if ticket and not ticket.task.is_final:
                new, before = numbered(ticket.task.events, events), ticket.task
                ticket.task = replace(ticket.task, events=within_limits(ticket.task.events + new), **changes)
                self.feed.publish(Change(task_id, ticket.task, new))
                if _has_news(ticket.task, before):
                    told, ticket.news = ticket.news, threading.Event()
                    told.set()

    def revise(self, task_id: str, **changes: Any) -> None:
        """Change a task that has been filed away. Does nothing if it is gone."""
        with self._filing:
            if (entry := self.store.entry(task_id)) and entry.task:
                task = replace(entry.task, **changes)
                self.store.revise(task)
                self.feed.publish(Change(task_id, task))

    def add_alias(self, task_id: str, alias: str) -> None:
        """Make the id `alias` lead to this task. The task lists it, so that the two leave together."""
        task = self.amend(task_id, aliases=(*self.get(task_id).aliases, alias))
        if task.is_final:
            with self._filing:
                self._filed(self.ticket(task_id))
                self.store.save_finished(replace(self.get(task_id), aliases=(*task.aliases, alias)))
        self.store.save_alias(alias, task)

    def delete(self, task_ids: Sequence[str]) -> None:
        self.file_finished()
        with self._filing:
            if busy := [task_id for task_id in task_ids if task_id in self._live.by_id]:
                raise Conflict(say("delete_unfinished", task=busy[0]))
            self.store.delete(task_ids)
        for task_id in task_ids:
            self.feed.publish(Change(task_id, None))

    def forget_conversation(self, key: str) -> Conversation | None:
        """Remove the record of a conversation that has no task left, and return it. None if it still has one."""
        with self._filing:
            record = self.conversations.get(key) or Conversation()
            if any(task.conversation == key for task in self.live()) or self.find(record.recent):
                return None
            self.conversations.remove(key)
            return record

    def file_finished(self) -> None:
        """File the finished tasks that are still in `live/`, and save what a failing disk left unsaved."""
        for task_id in list(self._unsaved):
            if ticket := self._live.by_id.get(task_id):
                self._save_again(ticket)
        for task in self._unfiled_in(None):
            self._file_away(task)

    def tidy(self, keep: int) -> None:
        """Mend the index if it is damaged, and remove the oldest finished tasks beyond `keep`."""
        too_many = self.store.index.count() > keep  # counting also notices damage
        if self.store.index.is_stale():
            unlisted = self.store.unlisted_rows()
            with self._filing:
                self.store.repair_index(unlisted)
            log.warning("The index of finished tasks was rebuilt; %d were missing from it.", len(unlisted))
        while too_many:
            with self._filing:  # a page at a time, so that tasks get their turn
                too_many = self.store.evict(keep) > 0

    def complete_rows(self, page: int) -> None:
        """Bring the rows that 1.0 wrote in one page of the index up to date, from their tasks' records."""
        entries = map(self.store.entry, *self.store.index.columns(page, "id"))
        fresh = {entry.task.id: row_of(entry.task) for entry in entries if entry and entry.task}
        with self._filing, storing(self._state):
            self.store.index.complete(page, fresh)

    def restore(self) -> None:
        """Write what is in memory to a state directory that was removed and made again."""
        with storing(self._state):
            self.store.index.folder.mkdir(exist_ok=True)
        self._unsaved.update(task.id for task in self._in_memory())
        self.file_finished()

    def _in_memory(self, conversation: str | None = None) -> list[Task]:
        with self._memory:
            return [ticket.task for ticket in self._live.of(conversation).values()]

    def _save(self, ticket: Ticket, task: Task) -> None:
        """Store a task's next version, and tell whoever listens. The caller holds the task's lock."""
        try:
            self.store.save_live(task)
            self._unsaved.discard(task.id)
        except StorageError:
            if task.state is not State.CANCELED or not self.is_live(task.id) or task.call:
                raise
            self.store.mark_canceled(task.id)
            self._unsaved.add(task.id)
        log.info("Task %s is %s%s", task.id, task.state.value, f" ({task.reason})" if task.reason else "")
        with self._memory:
            ticket.task = task
            self._live.place(ticket)
            if task.is_final:
                self._endings += 1
                self._troubles.pop(task.conversation, None)
                self._troubles = self._troubles if self._live.queued else {}
            self.feed.publish(Change(task.id, task))
        if task.is_final:
            ticket.done.set()
            ticket.news.set()

    def _save_again(self, ticket: Ticket) -> None:
        with ticket.writing:
            if (task := ticket.task).id in self._unsaved:
                self.store.save_live(task if task.is_final else replace(task, events=()))
                self._unsaved.discard(task.id)

    def _filed(self, ticket: Ticket) -> Ticket:
        """File a task if it has finished, after those of its conversation that finished before it."""
        try:
            for task in self._unfiled_in(ticket.task.conversation) if ticket.task.is_final else ():
                self._file_away(task)
        except StorageError as error:
            log.warning("Task %s is not filed yet. %s", ticket.task.id, error)
        return ticket

    def _unfiled_in(self, conversation: str | None) -> list[Task]:
        """Return the finished tasks that are not filed yet, in the order of their ends."""
        with self._memory:
            own = self._live.of(conversation)
            return [ticket.task for task_id, ticket in self._live.finished.items() if task_id in own]

    def _file_away(self, task: Task) -> None:
        with self._filing:
            if not self.is_live(task.id):
                return
            again = task.id in self._part_filed
            self._part_filed.add(task.id)
            self._save_again(self._live.by_id[task.id])
            if _is_a_turn(task):
                self.conversations.put(task.conversation, after(self._stored_conversation(task.conversation), task))
            if task.inbox:
                self.inboxes.of(task).make_durable(task.id)
            for listener in self.on_finish:
                listener(task)
            self.store.file_away(task, again=again)
            with self._memory:
                self._live.remove(task)
            self._part_filed.discard(task.id)

    def _stored_conversation(self, key: str) -> Conversation:
        try:
            stored = self.conversations.read(key)
        except Damaged:
            stored = self._mended(key, is_damaged=True)
        return self._mended(key) if stored and stored.unclaimed else stored or Conversation()

    def _mended(self, key: str, *, is_damaged: bool = False) -> Conversation:
        """Rebuild a damaged conversation from its tasks, or move the results that 1.0 listed in it to its inbox."""
        with self._filing:
            record = (stored := self.conversations.get(key)) or Conversation()
            if is_damaged and not stored:  # starting afresh would silently drop its thread and its lowered sandbox
                rows = itertools.islice(self.store.index.select([among("conversation", [key])]), REBUILT_FROM)
                tasks = self.find([row["id"] for row in rows][::-1])
                record = functools.reduce(after, filter(_is_a_turn, tasks), Conversation())
            for task_id in record.unclaimed:
                self.inboxes.named(key).add(task_id)
            self.conversations.put(key, record := replace(record, unclaimed=()))
            return record


def _has_news(task: Task, before: Task) -> bool:
    """Return True if a waiting sender should be told now: the task has paused, or has something for a person."""
    has_new_request = task.request not in (None, before.request)
    return task.is_paused > before.is_paused or has_new_request or len(task.remarks) > len(before.remarks)


def _is_a_turn(task: Task) -> bool:
    """Return True if a finished task counts as part of its conversation."""
    return task.direction is Direction.OUTBOUND and task.state is not State.REJECTED
