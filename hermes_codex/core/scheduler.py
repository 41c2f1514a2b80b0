"""Who runs next: first in, first out, one run per conversation, a fixed number in all."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Occupant:
    """A run, as the scheduler sees it. An agent that has answered keeps its conversation until it exits."""

    conversation: str
    holds_slot: bool = True
    waits_on_hermes: bool = False


def startable(queue: Iterable[tuple[T, str]], occupants: Collection[Occupant], slots: int) -> list[T]:
    """The tasks to start now, from a queue of (task, conversation), oldest first."""
    busy = {occupant.conversation for occupant in occupants}
    free = slots - sum(occupant.holds_slot for occupant in occupants)
    chosen: list[T] = []
    for task, conversation in queue:
        if len(chosen) >= free:
            break
        if conversation not in busy:
            busy.add(conversation)
            chosen.append(task)
    return chosen


def would_deadlock(conversation: str, occupants: Collection[Occupant], slots: int) -> bool:
    """True if a new task could only start after a run that is itself waiting for Hermes."""
    stuck = [occupant for occupant in occupants if occupant.holds_slot and occupant.waits_on_hermes]
    return len(stuck) >= slots or any(occupant.conversation == conversation for occupant in stuck)
