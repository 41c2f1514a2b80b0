"""Keeps a task's webhooks, and tells each of them when the task has ended: at least once, through restarts.

They are also told of each request, with no retry.

Until a task ends, its webhooks are in its record. Then they move to `push/`, which holds none of the task's text.
There are threads only while a delivery is under way.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from hermes_codex.a2a.webhooks import Webhook
from hermes_codex.base.errors import InvalidParams, NotFound, StorageError, UnsupportedOperation
from hermes_codex.base.files import key_for
from hermes_codex.base.workers import Worker
from hermes_codex.bridge.discretion import Discretion
from hermes_codex.bridge.feed import Subscription
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.webhooks import webhook_post
from hermes_codex.bridge.webhooks.webhook_post import Posted
from hermes_codex.core import records
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Direction, Task
from hermes_codex.store.shelf import Shelf

MAX_WEBHOOKS = 10  # of one task
AT_ONCE, AT_ONCE_PER_OWNER = 16, 4  # so that one owner's slow receivers cannot hold up another's
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 600.0
MAX_ATTEMPTS = 150  # about a day of trying; time for which the bridge is down does not count
KEPT_AFTER = 3_600.0  # how long a settled webhook can still be looked up
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Delivery:
    """One webhook of a finished task, and how the attempts to call it stand."""

    hook: Webhook
    attempts: int = 0
    due: float = 0.0  # for the next attempt; once settled, to be forgotten
    settled: bool = False

    def after(self, attempt: Posted, now: float) -> Delivery:
        settled = not attempt.try_again or self.attempts + 1 >= MAX_ATTEMPTS
        pause = KEPT_AFTER if settled else min(FIRST_PAUSE * 2**self.attempts, LONGEST_PAUSE)
        return Delivery(self.hook, self.attempts + 1, now + pause, settled)


@dataclass(frozen=True)
class Owed:
    """The stored record of the webhook deliveries for one finished task."""

    task_id: str
    deliveries: tuple[Delivery, ...]


class Pusher:
    """Keeps tasks' webhooks, and calls them when the tasks ask or end."""

    def __init__(self, settings: Settings, ledger: Ledger, discretion: Discretion) -> None:
        self._settings, self._ledger, self._discretion = settings, ledger, discretion
        self._shelf = Shelf(settings.state, "push", Owed, fan_out=False)
        self._owed: dict[str, tuple[Delivery, ...]] = {}
        self._under_way: set[tuple[str, Webhook]] = set()
        self._changes: Subscription | None = None
        self._requests_told: set[str] = set()
        self._closed = False
        self._lock = threading.RLock()
        self._spent: set[str] = set()  # finished tasks whose records still hold webhooks that are no longer owed
        for owed in filter(None, map(self._shelf.get, list(self._shelf.keys()))):
            self._remember(owed.task_id, owed.deliveries)
            self._spent.update([] if owed.deliveries else [owed.task_id])
        ledger.on_finish.append(self._note_end)

    def webhooks(self, task_id: str, owner: str) -> list[Webhook]:
        with self._lock:
            return [hook for hook in self._all_webhooks(self._ledger.get(task_id)) if hook.owner == owner]

    def add(self, task_id: str, hook: Webhook) -> None:
        """Add a webhook to a task, in place of one with the same id. If the task has ended, it is called at once."""
        with self._lock:
            task = self._ledger.get(task_id)
            if task.direction is Direction.INBOUND:
                raise UnsupportedOperation(f"The bridge only watches call {task.id}, and sends no webhook for it.")
            others = self._others(task, hook.owner, hook.id)
            if len(others) >= MAX_WEBHOOKS:
                raise InvalidParams(f"A task may have {MAX_WEBHOOKS} webhooks. Delete one first.")
            if not self._set_webhooks(task, [*others, hook]):
                self.add(task_id, hook)

    def remove(self, task_id: str, owner: str, hook_id: str) -> None:
        with self._lock:
            task = self._ledger.get(task_id)
            if not self._set_webhooks(task, self._others(task, owner, hook_id)):
                self._set_webhooks(task := self._ledger.get(task_id), self._others(task, owner, hook_id))
        self._erase_spent()

    def tend(self) -> None:
        """Start what is due, and forget what is over or belongs to a deleted task."""
        with self._lock:
            self._start_due()
            self._tell_of_requests()
            deleted, now = self._deleted_tasks(), time.time()
            for task_id, deliveries in list(self._owed.items()):
                if task_id in deleted or all(one.settled and one.due <= now for one in deliveries):
                    self._save(task_id, ())
        self._erase_spent()

    def close(self) -> None:
        """Stop starting deliveries. One that is under way stays owed, and the next start repeats it."""
        with self._lock:
            self._closed = True

    def _all_webhooks(self, task: Task) -> list[Webhook]:
        if task.is_final:
            if self._ledger.is_live(task.id):  # it has ended, and may not be filed yet
                self._note_end(task)
            return [delivery.hook for delivery in self._owed.get(task.id, ())]
        return [records.load(Webhook, hook) for hook in task.webhooks]

    def _others(self, task: Task, owner: str, hook_id: str) -> list[Webhook]:
        return [hook for hook in self._all_webhooks(task) if (hook.owner, hook.id) != (owner, hook_id)]

    def _set_webhooks(self, task: Task, hooks: Iterable[Webhook]) -> bool:
        """Replace a task's webhooks. Return False, with nothing done, if it has ended since `task` was read."""
        if task.is_final:
            known = {delivery.hook: delivery for delivery in self._owed.get(task.id, ())}
            self._save(task.id, tuple(known.get(hook) or Delivery(hook) for hook in hooks))
            self._start_due()
            return True
        return not self._ledger.amend(task.id, webhooks=tuple(map(records.dump, hooks))).is_final

    def _note_end(self, task: Task) -> None:
        with self._lock:
            if task.webhooks and task.id not in self._owed and task.id not in self._spent:
                self._set_webhooks(task, (records.load(Webhook, hook) for hook in task.webhooks))

    def _start_due(self) -> None:
        now = time.time()
        owed = ((task_id, one) for task_id, deliveries in self._owed.items() for one in deliveries)
        due = [(task_id, one) for task_id, one in owed if not one.settled and one.due <= now]
        # Least tried first, or a dead receiver's retries would take every turn.
        for task_id, delivery in sorted(due, key=lambda pair: pair[1].attempts):
            if self._has_room(task_id, delivery.hook):
                Worker(functools.partial(self._deliver, task_id, delivery))
                self._under_way.add((task_id, delivery.hook))

    def _tell_of_requests(self) -> None:
        """Call the webhooks of each task that has begun to wait for input. There is no retry: it soon goes stale."""
        asking = {task.request.id: task for task in self._ledger.running() if task.request and task.webhooks}
        for task in (task for key, task in asking.items() if key not in self._requests_told):
            for hook in self._all_webhooks(task):
                Worker(functools.partial(self._attempt, task.id, hook))
        self._requests_told = set(asking)

    def _has_room(self, task_id: str, hook: Webhook) -> bool:
        is_crowded = len(self._under_way) >= AT_ONCE and hook.owner != OPERATOR
        if self._closed or is_crowded or (task_id, hook) in self._under_way:
            return False
        return sum(other.owner == hook.owner for _, other in self._under_way) < AT_ONCE_PER_OWNER

    def _deliver(self, task_id: str, delivery: Delivery) -> None:
        attempt = self._attempt(task_id, delivery.hook)
        following = delivery.after(attempt, time.time())
        outlook = "That was the last attempt." if following.settled else "It will be tried again."
        log.info("Webhook at %s for task %s: %s. %s", delivery.hook.host, task_id, attempt.outcome, outlook)
        with self._lock:
            self._under_way.discard((task_id, delivery.hook))
            if not self._closed:
                deliveries = tuple(following if one == delivery else one for one in self._owed.get(task_id, ()))
                self._remember(task_id, deliveries)  # even on a full disk, or it would be sent over and over
                with contextlib.suppress(StorageError):
                    self._save(task_id, deliveries)
                self._start_due()

    def _attempt(self, task_id: str, hook: Webhook) -> Posted:
        # The operator's own list is at hand, so a restart with a tighter one binds older webhooks too.
        allow = self._settings.push_allow if hook.owner == OPERATOR else hook.allow
        if allow is None:
            return Posted("the bridge was started without --push", try_again=True)
        try:
            return webhook_post.post(hook, self._discretion.task(self._ledger.get(task_id), hook.owner), allow)
        except NotFound:
            return Posted("the task is gone")
        except Exception:
            log.exception("A webhook for task %s failed", task_id)
            return Posted("a fault of the bridge", try_again=True)

    def _save(self, task_id: str, deliveries: tuple[Delivery, ...]) -> None:
        self._shelf.put(key_for(task_id), Owed(task_id, deliveries))
        self._remember(task_id, deliveries)
        self._spent = self._spent - {task_id} if deliveries else self._spent | {task_id}

    def _erase_spent(self) -> None:
        """Remove spent webhooks from their tasks' records, because they hold credentials.

        Call this without our lock, since the ledger calls us while it files a task.
        """
        for task_id in [one for one in self._spent if not self._ledger.is_live(one)]:
            if any(task.webhooks for task in self._ledger.find([task_id])):
                self._ledger.revise(task_id, webhooks=())
            with self._lock:
                if task_id in self._spent:
                    self._shelf.remove(key_for(task_id))
                    self._spent = self._spent - {task_id}

    def _remember(self, task_id: str, deliveries: tuple[Delivery, ...]) -> None:
        if deliveries:
            self._owed[task_id] = deliveries
            self._changes = self._changes or self._ledger.feed.subscribe()
        elif self._owed.pop(task_id, None) and not self._owed and self._changes:
            self._changes.close()
            self._changes = None

    def _deleted_tasks(self) -> set[str]:
        changes, deleted = self._changes, set()
        if changes and changes.dropped:
            changes.close()
            self._changes = self._ledger.feed.subscribe()
            return self._owed.keys() - {task.id for task in self._ledger.find(self._owed)}
        while changes and (change := changes.next(0)):
            if change.task is None:
                deleted.add(change.task_id)
        return deleted
