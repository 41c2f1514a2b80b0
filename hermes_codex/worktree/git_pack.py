"""Writes trees of files as one git pack (see gitformat-pack), which is far quicker than a file for each object."""

from __future__ import annotations

import bisect
import hashlib
import os
import struct
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from hermes_codex.worktree.edits import Version

_TYPES = {b"tree": 2, b"blob": 3}
_FOLDER = 0o40000
_HEADER_BYTES = 12


def write_trees(objects: Path, sides: Sequence[Mapping[str, Version]], content_of: Callable[[str], bytes]) -> list[str]:
    """Store each set of files as a tree in the folder `objects`, and return the ids. One content is held at a time."""
    (objects / "pack").mkdir(parents=True, exist_ok=True)
    path = objects / "pack" / f"{os.urandom(8).hex()}.pack"
    with open(path, "w+b") as file:
        pack = _Pack(file, content_of)
        trees = [pack.add_tree({os.fsencode(name): one for name, one in files.items()}).hex() for files in sides]
        path.with_suffix(".idx").write_bytes(pack.finish())
    return trees


class _Pack:
    def __init__(self, file: BinaryIO, content_of: Callable[[str], bytes]) -> None:
        self._file, self._content_of = file, content_of
        self._places: dict[bytes, tuple[int, int]] = {}  # each object's checksum and offset
        file.write(bytes(_HEADER_BYTES))

    def add_tree(self, files: Mapping[bytes, Version]) -> bytes:
        entries: dict[bytes, tuple[int, bytes]] = {}
        folders: dict[bytes, dict[bytes, Version]] = {}
        for path, entry in files.items():
            name, nested, rest = path.partition(b"/")
            if nested:
                folders.setdefault(name, {})[rest] = entry
            elif (known := bytes.fromhex(entry.digest)) in self._places:
                entries[name] = entry.mode, known
            else:
                entries[name] = entry.mode, self._add(b"blob", self._content_of(entry.digest))
        for name, inside in folders.items():
            entries[name + b"/"] = _FOLDER, self.add_tree(inside)  # git sorts a folder as if its name ended so
        rows = (b"%o %s\0%s" % (mode, name.rstrip(b"/"), digest) for name, (mode, digest) in sorted(entries.items()))
        return self._add(b"tree", b"".join(rows))

    def finish(self) -> bytes:
        """Complete the pack, and return its index."""
        names, checksum = sorted(self._places), hashlib.sha1(usedforsecurity=False)
        self._file.seek(0)
        self._file.write(b"PACK" + struct.pack(">II", 2, len(names)))
        self._file.seek(0)
        for chunk in iter(lambda: self._file.read(2**16), b""):
            checksum.update(chunk)
        self._file.write(checksum.digest())
        self._file.flush()
        first_bytes = [name[0] for name in names]
        fan_out = [bisect.bisect_right(first_bytes, byte) for byte in range(256)]
        columns = [self._places[name][column] for column in (0, 1) for name in names]
        index = b"\xfftOc" + _words([2, *fan_out]) + b"".join(names) + _words(columns) + checksum.digest()
        return index + hashlib.sha1(index, usedforsecurity=False).digest()

    def _add(self, kind: bytes, content: bytes) -> bytes:
        digest = hashlib.sha1(b"%s %d\0" % (kind, len(content)), usedforsecurity=False)
        digest.update(content)
        if digest.digest() not in self._places:
            # The type and the size: four bits of the size first, then seven a byte, the top bit meaning "more".
            header, rest = [_TYPES[kind] << 4 | len(content) & 0x0F], len(content) >> 4
            while rest:
                header[-1] |= 0x80
                header.append(rest & 0x7F)
                rest >>= 7
            packed = bytes(header) + zlib.compress(content, 0)
            self._places[digest.digest()] = zlib.crc32(packed), self._file.tell()
            self._file.write(packed)
        return digest.digest()


def _words(numbers: list[int]) -> bytes:
    return struct.pack(f">{len(numbers)}I", *numbers)
