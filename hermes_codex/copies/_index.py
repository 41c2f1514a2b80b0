"""Carries a git index over from files to their copies (see gitformat-index), so that git need not read them again."""

from __future__ import annotations

import hashlib
import os
import struct
from pathlib import Path

from hermes_codex.changes.limits import CLOCK_TICK_NS
from hermes_codex.copies._folder import Folder

_HEADER = struct.Struct(">4sII")
# The times of change and of modification in two words each; device, inode, mode, owner, group and size.
_STATUS = struct.Struct(">10I")
_NAME_AT = _STATUS.size + 20 + 2  # after the digest and the flags
_WORD = 0xFFFFFFFF


def carry_over(source: Path, target: Path, copies: Folder, started_ns: int, expected: int) -> bool:
    """Write `source`, a version 2 index begun at `started_ns`, as that of the `expected` files in `copies`.

    False if some file may have been edited between git's reading and the copying. Git will read those again.
    """
    data, is_certain = bytearray(source.read_bytes()), True
    position, (_, _, count) = _HEADER.size, _HEADER.unpack_from(data)
    for _ in range(count):
        end = data.index(0, position + _NAME_AT)
        _, _, seconds, rest, *place, size = _STATUS.unpack_from(data, position)
        found = copies.status(os.fsdecode(bytes(data[position + _NAME_AT : end])))
        if (
            found
            and (seconds, size) == (found.st_mtime_ns // 10**9 & _WORD, found.st_size & _WORD)
            and found.st_mtime_ns < started_ns - CLOCK_TICK_NS
        ):
            if os.name != "nt":  # where git leaves these empty
                place = [found.st_dev & _WORD, found.st_ino & _WORD, place[2], found.st_uid, found.st_gid]
            _STATUS.pack_into(data, position, *divmod(found.st_ctime_ns, 10**9), seconds, rest, *place, size)
        else:
            _STATUS.pack_into(data, position, 0, 0, 0, 0, *place, 0)
            is_certain = False
        position += (end - position + 8) // 8 * 8
    body = data[:-20]
    target.write_bytes(body + hashlib.sha1(body, usedforsecurity=False).digest())
    return is_certain and count == expected
