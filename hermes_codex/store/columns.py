"""The format of a page's columns: for each field that lists filter or add up, one JSON array of its rows' values.

Parsing a few arrays takes a small part of the time that parsing the page's rows would. Each is on a line of its own,
after its name and a checksum that also covers the version of the page.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.store.token_sums import token_sums

# "line" is the row's place in the page. Add a field freely: columns that lack it are made anew.
_NAMES = (
    *("line", "n", "id", "direction", "state", "owner", "conversation", "context_id", "probe"),
    *("created", "started", "updated", "finished", "agent", "workspace", "session_id", "tokens"),
    "model",  # None in a row of 1.0
)
_CHECKSUM_DIGITS = 8


def pack(rows: Iterable[tuple[int, Json]], version: object) -> bytes:
    """Return the columns and `token_sums` of these rows, each given with its line, for one version of their page."""
    rows = list(rows)
    table = [[line, *(row.get(name) for name in _NAMES[1:])] for line, row in rows]
    arrays = {name: encode([values[place] for values in table]) for place, name in enumerate(_NAMES)}
    arrays |= {name: encode(sums) for name, sums in token_sums(row for _, row in rows).items()}
    lines = (b"%s\t%s%s" % (name.encode(), _checksum(array, version), array) for name, array in arrays.items())
    return b"\n".join([b"", *lines, b""])


def unpack(packed: bytes, names: Sequence[str], version: object) -> Iterator[list[Any]]:
    """Yield the named columns, each parsed as it is taken. Raises ValueError if one is absent, damaged or outdated."""
    found = []
    for name in names:
        start = packed.index(label := b"\n%s\t" % name.encode()) + len(label)
        array = packed[start + _CHECKSUM_DIGITS : packed.index(b"\n", start)]
        if not packed.startswith(_checksum(array, version), start):
            raise ValueError(f"the column {name} is out of date")
        found.append(array)
    return map(json.loads, found)


def _checksum(array: bytes, version: object) -> bytes:
    return b"%0*x" % (_CHECKSUM_DIGITS, zlib.crc32(array, zlib.crc32(repr(version).encode())))
