"""Takes a patch apart by file, to shorten it fairly or to show it."""

from __future__ import annotations

import os
import re

from hermes_codex.worktree.paths import shown

CUT = b"[cut here: the diff is longer than 1 MB]\n"
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)  # every line of a file's content has a sign before it
_RENAMED = re.compile(rb"^rename to (.+)", re.MULTILINE)
_LEFT_OUT = re.compile(rb"^\[\w+, not shown: .*\n", re.MULTILINE)


def left_out_line(kind: str, path: str) -> str:
    """Return the line that stands for a file which a patch lacks. `by_file` passes over it."""
    return f"[{kind}, not shown: {path}]".replace("\n", "\\n") + "\n"


def shortened(patch: bytes, room: int, mark: bytes = CUT) -> bytes:
    """Return the patch within `room` bytes. Its longest files are cut to equal shares, so none hides another."""
    if len(patch) <= room:
        return patch
    parts, left = _FILE_START.split(patch), room
    for done, place in enumerate(sorted(range(len(parts)), key=lambda place: len(parts[place]))):
        parts[place] = _cut(parts[place], left // (len(parts) - done), mark)
        left -= len(parts[place])
    return b"".join(parts)


def by_file(patch: str) -> dict[str, str]:
    """Return each file's part of the patch, under the path that its `FileChange` has."""
    files: dict[str, str] = {}
    for part in _FILE_START.split(_LEFT_OUT.sub(b"", patch.encode(errors="replace")))[1:]:
        path = _path_of(part)
        files[path] = files.get(path, "") + part.decode()  # a file that became a link has two parts
    return files


def _cut(part: bytes, room: int, mark: bytes) -> bytes:
    if len(part) <= room:
        return part
    return part[: part.rfind(b"\n", 0, room - len(mark)) + 1] + mark if room >= len(mark) else b""


def _path_of(part: bytes) -> str:
    names = part.partition(b"\n")[0].removeprefix(b"diff --git ")
    renamed = _RENAMED.search(part)
    name = renamed[1] if renamed else names[len(names) // 2 + 1 :].replace(b"b/", b"", 1)  # it is there twice
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
    return shown(os.fsdecode(name))
