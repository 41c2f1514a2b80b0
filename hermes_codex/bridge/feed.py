"""Tells listeners what has changed. A slow listener is dropped, never waited for."""

from __future__ import annotations

import queue
import threading
from dataclasses import dataclass

from hermes_codex.core.events import Event
from hermes_codex.core.task import Task

BACKLOG = 1_000


@dataclass(frozen=True)
class Change:
    """One change to a task, as listeners get it."""

    task_id: str
    task: Task | None  # None once it is deleted
    events: tuple[Event, ...] = ()  # those that are new


class Subscription:
    """One listener's queue of changes."""

    def __init__(self, feed: Feed, task_id: str | None) -> None:
        self.task_id = task_id
        self.dropped = False  # it fell behind and has missed changes, so it must start again from a snapshot
        self._feed = feed
        self._changes: queue.Queue[Change] = queue.Queue()

    def next(self, timeout: float) -> Change | None:
        try:
            return self._changes.get(timeout=timeout)
        except queue.Empty:
            return None

    def offer(self, change: Change) -> None:
        self.dropped = self.dropped or self._changes.qsize() >= BACKLOG
        if not self.dropped:
            self._changes.put(change)

    def close(self) -> None:
        self._feed.unsubscribe(self)


class Feed:
    """Hands each change to every subscription that wants it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._subscriptions: set[Subscription] = set()

    def subscribe(self, task_id: str | None = None) -> Subscription:
        """Return a new subscription to one task's changes, or with no id to all."""
        subscription = Subscription(self, task_id)
        with self._lock:
            self._subscriptions.add(subscription)
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        with self._lock:
            self._subscriptions.discard(subscription)

    def publish(self, change: Change) -> None:
        with self._lock:
            for subscription in self._subscriptions:
                if subscription.task_id in (None, change.task_id):
                    subscription.offer(change)
