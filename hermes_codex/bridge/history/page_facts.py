"""Small totals of one index page, worked out from its columns. Each is for `Index.summary`, which keeps it."""

from __future__ import annotations

import itertools
import math
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hermes_codex.base.files import parse_line
from hermes_codex.core.task import State
from hermes_codex.store.index import Index

SLOT = 900  # seconds: every time zone's hours and days are made of whole slots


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

    def add(self, created: int, failed: bool, tokens: int) -> None:
        slot = created // SLOT * SLOT
        self.calls[slot] += 1
        self.failed[slot] += failed
        self.tokens[slot] += tokens


def mark_of(conversation: str) -> int:
    """A conversation's key as a number, short enough to keep and long enough to group by. Deleting compares keys."""
    return int.from_bytes(bytes.fromhex(conversation[:16]), sys.byteorder)


def marks(index: Index, page: int) -> Marks:
    """Which conversations the page holds."""
    conversations, probes = index.columns(page, "conversation", "probe")
    return Marks(_packed(conversations), _packed(itertools.compress(conversations, probes)))


def tally(index: Index, page: int) -> dict[tuple[str, ...], int]:
    """The number of rows for each direction and state."""
    return Counter(zip(*index.columns(page, "direction", "state"), strict=True))


def span(index: Index, page: int) -> tuple[float, float]:
    """The whole seconds between which the page's tasks were created."""
    [moments] = index.columns(page, "created")
    return math.floor(min(moments, default=0)), math.ceil(max(moments, default=0))


def run_time(index: Index, page: int) -> tuple[int, float]:
    """How many of the page's tasks ran, and their seconds added up."""
    times = zip(*index.columns(page, "started", "finished"), strict=True)
    runs = [max(finished - started, 0) for started, finished in times if None not in (started, finished)]
    return len(runs), sum(runs)


def minutes(index: Index, page: int) -> list[Sequence[float]]:
    """Four packed columns: each minute in which the page has a task, and that minute's calls, failures and tokens."""
    moments, states, spent = index.columns(page, "created", "state", "tokens")
    starts = [int(moment) // 60 * 60 for moment in moments]
    calls, failed = Counter(starts), Counter(itertools.compress(starts, map(State.FAILED.value.__eq__, states)))
    tokens = dict.fromkeys(calls, 0)
    for start, number in zip(starts, spent, strict=True):
        tokens[start] += number
    return [array("d", column) for column in (calls, calls.values(), map(failed.__getitem__, calls), tokens.values())]


def workspaces(index: Index, page: int) -> frozenset[str]:
    """The workspaces of the page's tasks."""
    return frozenset(*index.columns(page, "workspace"))


def _packed(conversations: Iterable[str]) -> Sequence[int]:
    """The marks of these conversations, worked out in one step."""
    return array("Q", bytes.fromhex("".join(conversations)))[::2]


# Kept for programs written against 1.0.0.


def activity(index: Index, page: int) -> Activity:
    """The page's calls, failures and tokens over time."""
    found = Activity()
    for created, state, tokens in zip(*index.columns(page, "created", "state", "tokens"), strict=True):
        found.add(int(created), state == State.FAILED, tokens)
    return found


def mark_in(line: bytes) -> int | None:
    """The mark of the conversation on an index line, if it has one."""
    conversation = (parse_line(line) or {}).get("conversation")
    return mark_of(conversation) if conversation else None


def created_in(line: bytes) -> float:
    """The whole second in which an index line's task was created, or 0."""
    return float(int((parse_line(line) or {}).get("created", 0)))
