"""Who runs next: first in, first out, one run per conversation, a fixed number in place and another in copies."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
_MAX_SET_ASIDE = 10  # isolated runs that ask and so free their slots; each still has its agent in memory


@dataclass(frozen=True)
class Occupant:
    """A run, as the scheduler sees it. An agent that has answered keeps its conversation until it exits."""

    conversation: str
    holds_slot: bool = True
    waits_on_hermes: bool = False
    isolated: bool = False  # its slot is one of those for private copies
    asks: bool = False  # its agent waits for a person


def free_slots(occupants: Collection[Occupant], slots: int, *, isolated: bool = False) -> int:
    """Return how many of one kind's `slots` are free."""
    holders = [occupant for occupant in occupants if occupant.holds_slot and occupant.isolated == isolated]
    # A run in place keeps its slot while it asks, since it is in the middle of its work on a shared folder.
    return slots - len(holders) + min(sum(isolated and occupant.asks for occupant in holders), _MAX_SET_ASIDE)


def startable(
    queue: Iterable[tuple[T, str]],
    occupants: Collection[Occupant],
    slots: int,
    isolated_slots: int = 0,
    is_isolated: Callable[[T], bool] = lambda _: False,
) -> list[T]:
    """Return the tasks to start now, from a queue of (task, conversation), oldest first."""
    busy = {occupant.conversation for occupant in occupants}
    free = {False: free_slots(occupants, slots), True: free_slots(occupants, isolated_slots, isolated=True)}
    chosen: list[T] = []
    for task, conversation in queue:
        if free[False] <= 0 and free[True] <= 0:
            break
        if conversation not in busy and free[kind := is_isolated(task)] > 0:
            free[kind] -= 1
            chosen.append(task)
        busy.add(conversation)  # even if it must wait, so that a later task of the other kind does not overtake it
    return chosen


def would_deadlock(conversation: str, occupants: Collection[Occupant], slots: int, *, isolated: bool = False) -> bool:
    """Return True if a new task could only start after a run that waits for Hermes. `slots` are its kind's."""
    stuck = [occupant for occupant in occupants if occupant.holds_slot and occupant.waits_on_hermes]
    is_behind_one = any(occupant.conversation == conversation for occupant in stuck)
    return is_behind_one or free_slots(stuck, slots, isolated=isolated) <= 0
