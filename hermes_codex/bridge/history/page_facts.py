"""What lists need to know of each index page, found without parsing it. Each is for `Index.summary`, which keeps it.

A pattern here cannot match inside a row's text, where quotes are escaped. Some begin in the middle of a field's name,
at a rare letter, because the regular expression engine skips ahead to a pattern's first letter.
"""

from __future__ import annotations

import binascii
import re
from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from hermes_codex.files import parse_line
from hermes_codex.loose import text_at
from hermes_codex.store.index import Index, needle

SLOT = 900  # seconds: every time zone's hours and days are made of whole slots
_MARK = re.compile(rb'versation":"([0-9a-f]{16})')
_MARK_AT = b'"conversation":"'
_DIRECTED = re.compile(rb'ction":"([a-z]+","state":"[a-z_]+)"')
_CREATED = re.compile(rb'created":([0-9]+)')
_RAN = re.compile(rb'arted":([0-9.]+),"updated":[0-9.]+,"finished":([0-9.]+)')
_TOKENS = re.compile(rb'kens":([0-9]+)')
_WORKSPACE = re.compile(rb'kspace":(".*?"),"session_id":')


@dataclass(frozen=True)
class Marks:
    """Which conversations a page holds, at eight bytes a row."""

    rows: Sequence[int]
    probes: Sequence[int]


@dataclass
class Activity:
    """Each by the slot in which the task was created."""

    calls: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    tokens: Counter[int] = field(default_factory=Counter)

    def add(self, created: int, failed: bool, tokens: int) -> None:
        slot = created // SLOT * SLOT
        self.calls[slot] += 1
        self.failed[slot] += failed
        self.tokens[slot] += tokens


def mark_of(conversation: str) -> int:
    """Short enough to keep, and long enough to group by. Whatever deletes compares whole keys."""
    return _marks_from(conversation[:16].encode())[0]


def mark_in(line: bytes) -> int | None:
    found = _MARK.search(line)
    return _marks_from(found[1])[0] if found else None


def created_in(line: bytes) -> float:
    found = _CREATED.search(line)
    return float(found[1]) if found else 0.0


def marks(index: Index, page: int) -> Marks:
    data = index.read(page)
    before_probes = data.split(needle("probe", True))[:-1]
    probes = _MARK.findall(b"".join(text[text.rfind(_MARK_AT) :] for text in before_probes))
    return Marks(_marks_from(b"".join(_MARK.findall(data))), _marks_from(b"".join(probes)))


def tally(index: Index, page: int) -> dict[tuple[str, ...], int]:
    """Rows by direction and state."""
    counted = Counter(_DIRECTED.findall(index.read(page)))
    return {tuple(both.decode().split('","state":"')): number for both, number in counted.items()}


def span(index: Index, page: int) -> tuple[float, float]:
    """When the page's first and last tasks were created."""
    moments = list(map(float, _CREATED.findall(index.read(page)))) or [0.0]
    return min(moments), max(moments)


def run_time(index: Index, page: int) -> tuple[int, float]:
    """How many of its tasks ran, and their seconds added up."""
    runs = _RAN.findall(index.read(page))
    return len(runs), sum(max(float(finished) - float(started), 0) for started, finished in runs)


def activity(index: Index, page: int) -> Activity:
    data, found = index.read(page), Activity()
    columns = (pattern.findall(data) for pattern in (_CREATED, _DIRECTED, _TOKENS))
    for created, kind, tokens in zip(*columns, strict=False):
        found.add(int(created), kind.endswith(b"failed"), int(tokens))
    return found


def workspaces(index: Index, page: int) -> frozenset[str]:
    spelled = set(_WORKSPACE.findall(index.read(page)))
    return frozenset(text_at(parse_line(b'{"path":%s}' % path), "path") for path in spelled)


def _marks_from(digits: bytes) -> Sequence[int]:
    return array("Q", binascii.unhexlify(digits))
