"""Works out small totals of one index page from its columns. Call each through `Index.summary`, which caches it."""

from __future__ import annotations

import itertools
import math
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hermes_codex.core.task import State
from hermes_codex.store.index import Index


@dataclass(frozen=True)
class Marks:
    """The conversation of each of a page's rows, and of each probe among them, at eight bytes a row."""

    rows: Sequence[int]
    probes: Sequence[int]


@dataclass
class Activity:
    """Counts of calls, failures and tokens, by the slot in which each task was created."""

    calls: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    tokens: Counter[int] = field(default_factory=Counter)


def mark_of(conversation: str) -> int:
    """Return a conversation's mark: its key cut to a number long enough to group by. Deleting compares whole keys."""
    return int.from_bytes(bytes.fromhex(conversation[:16]), sys.byteorder)


def marks(index: Index, page: int) -> Marks:
    """Return which conversations the page holds."""
    conversations, probes = index.columns(page, "conversation", "probe")
    return Marks(_packed(conversations), _packed(itertools.compress(conversations, probes)))


def tally(index: Index, page: int) -> dict[tuple[str, ...], int]:
    """Return the number of rows for each direction and state."""
    return Counter(zip(*index.columns(page, "direction", "state"), strict=True))


def span(index: Index, page: int) -> tuple[float, float]:
    """Return the whole seconds between which the page's tasks were created."""
    [moments] = index.columns(page, "created")
    return math.floor(min(moments, default=0)), math.ceil(max(moments, default=0))


def run_time(index: Index, page: int) -> tuple[int, float]:
    """Return how many of the page's tasks ran, and their seconds added up."""
    times = zip(*index.columns(page, "started", "finished"), strict=True)
    runs = [max(finished - started, 0) for started, finished in times if None not in (started, finished)]
    return len(runs), sum(runs)


def minutes(index: Index, page: int) -> list[Sequence[float]]:
    """Return four packed columns: each minute that has a task, and that minute's calls, failures and tokens."""
    moments, states, spent = index.columns(page, "created", "state", "tokens")
    starts = [int(moment) // 60 * 60 for moment in moments]
    calls, failed = Counter(starts), Counter(itertools.compress(starts, map(State.FAILED.value.__eq__, states)))
    tokens = dict.fromkeys(calls, 0)
    for start, number in zip(starts, spent, strict=True):
        tokens[start] += number
    return [array("d", column) for column in (calls, calls.values(), map(failed.__getitem__, calls), tokens.values())]


def workspaces(index: Index, page: int) -> frozenset[str]:
    return frozenset(*index.columns(page, "workspace"))


def _packed(conversations: Iterable[str]) -> Sequence[int]:
    """Return the marks of these conversations, worked out in one step."""
    return array("Q", bytes.fromhex("".join(conversations)))[::2]
