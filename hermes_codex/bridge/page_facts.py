"""What lists need to know of each index page, found without parsing it. Each is for `Index.summary`, which keeps it.

A pattern here cannot match inside a row's text, where quotes are escaped. Each opens with a rare letter, because the
regular expression engine skips ahead to that letter.
"""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from hermes_codex.store.index import Index, needle

_MARK = re.compile(rb'versation":"([0-9a-f]{16})')
_MARK_AT = b'"conversation":"'
_DIRECTED = re.compile(rb'irection":"([a-z]+)","state":"([a-z_]+)"')
_CREATED = re.compile(rb',"created":([0-9.]+)')
_WORKSPACE = re.compile(rb'kspace":(".*?"),"session_id":')


@dataclass(frozen=True)
class Marks:
    """Which conversations a page holds, at eight bytes a row."""

    rows: Sequence[int]
    probes: Sequence[int]


def mark_of(conversation: str) -> int:
    """Short enough to keep, and long enough to group by. Whatever deletes compares whole keys."""
    return int(conversation[:16], 16)


def mark_in(line: bytes) -> int | None:
    found = _MARK.search(line)
    return int(found[1], 16) if found else None


def created_in(line: bytes) -> float:
    found = _CREATED.search(line)
    return float(found[1]) if found else 0.0


def marks(index: Index, page: int) -> Marks:
    data = index.read(page)
    before_probes = data.split(needle("probe", True))[:-1]
    probes = (mark_in(text[text.rfind(_MARK_AT) :]) for text in before_probes)
    rows = [int(digits, 16) for digits in _MARK.findall(data)]
    return Marks(array("Q", rows), array("Q", [mark for mark in probes if mark is not None]))


def tally(index: Index, page: int) -> dict[tuple[str, str], int]:
    """Rows by direction and state."""
    counted = Counter(_DIRECTED.findall(index.read(page)))
    return {(direction.decode(), state.decode()): number for (direction, state), number in counted.items()}


def span(index: Index, page: int) -> tuple[float, float]:
    """When the page's first and last tasks were created."""
    moments = list(map(float, _CREATED.findall(index.read(page)))) or [0.0]
    return min(moments), max(moments)


def workspaces(index: Index, page: int) -> frozenset[bytes]:
    """Still as JSON strings."""
    return frozenset(_WORKSPACE.findall(index.read(page)))
