"""Writes trees of files as one git pack (see gitformat-pack), which is far quicker than a file for each object."""

from __future__ import annotations

import bisect
import hashlib
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.changes.disk import Version, digest_of

_TYPES = {b"tree": 2, b"blob": 3}
_FOLDER = 0o40000


class Pack:
    def __init__(self, algorithm: str) -> None:
        self._algorithm = algorithm
        self._objects: dict[bytes, bytes] = {}

    def add_tree(self, files: Mapping[bytes, Version]) -> bytes:
        """Returns the tree's name."""
        entries: dict[bytes, tuple[int, bytes]] = {}
        folders: dict[bytes, dict[bytes, Version]] = {}
        for path, version in files.items():
            name, nested, rest = path.partition(b"/")
            if nested:
                folders.setdefault(name, {})[rest] = version
            else:
                entries[name] = version.mode, self._add(b"blob", version.content or b"")
        for name, inside in folders.items():
            entries[name + b"/"] = _FOLDER, self.add_tree(inside)  # git sorts a folder as if its name ended so
        rows = (b"%o %s\0%s" % (mode, name.rstrip(b"/"), digest) for name, (mode, digest) in sorted(entries.items()))
        return self._add(b"tree", b"".join(rows))

    def write(self, objects: Path) -> None:
        names = sorted(self._objects)
        body = bytearray(b"PACK" + struct.pack(">II", 2, len(names)))
        offsets = []
        for name in names:
            offsets.append(len(body))
            body += self._objects[name]
        checksum = self._checksum(body)
        first_bytes = [name[0] for name in names]
        fan_out = [bisect.bisect_right(first_bytes, byte) for byte in range(256)]
        crcs = [zlib.crc32(self._objects[name]) for name in names]
        index = b"\xfftOc" + _words([2, *fan_out]) + b"".join(names) + _words(crcs + offsets) + checksum
        (objects / "pack").mkdir()
        (objects / "pack" / "changes.pack").write_bytes(body + checksum)
        (objects / "pack" / "changes.idx").write_bytes(index + self._checksum(index))

    def _add(self, kind: bytes, content: bytes) -> bytes:
        # The type and the size: four bits of the size first, then seven a byte, the top bit meaning "more".
        header, rest = [_TYPES[kind] << 4 | len(content) & 0x0F], len(content) >> 4
        while rest:
            header[-1] |= 0x80
            header.append(rest & 0x7F)
            rest >>= 7
        name = bytes.fromhex(digest_of(content, self._algorithm, kind))
        self._objects[name] = bytes(header) + zlib.compress(content, 0)
        return name

    def _checksum(self, data: bytes | bytearray) -> bytes:
        return hashlib.new(self._algorithm, data, usedforsecurity=False).digest()


def _words(numbers: list[int]) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)
