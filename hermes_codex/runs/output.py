"""Reads an agent's output file as it grows, a line at a time and in bounded memory."""

from __future__ import annotations

import io
import os

from hermes_codex.base.files import Json, parse_line

READ_SIZE = 2**20
MAX_LINE = 8 * 2**20  # room for the longest answer, even with every character escaped
LINE_TAIL = 2**16
CUT_KEY = "hermes-codex-cut"  # added to a line that was past MAX_LINE; the value is its size


class OutputReader:
    """Reads one output file. It keeps it open, so that the answer can be read even if the folder is removed."""

    def __init__(self, path: str) -> None:
        self.has_more = False
        self._path = path
        self._file: io.FileIO | None = None
        self._lines = LineSplitter()

    def read(self) -> list[tuple[Json, int]]:
        """Return some of the objects that are new since the last call, each with the position of its line's end."""
        try:
            self._file = self._file or io.FileIO(self._path)
        except FileNotFoundError:
            return []
        size = os.fstat(self._file.fileno()).st_size  # a read maps as much memory as it is asked for
        self._file.seek(self._lines.offset)
        data = self._file.read(max(min(size - self._lines.offset, READ_SIZE), 0))
        found = self._lines.feed(data)
        self.has_more = bool(data) and size > self._lines.offset
        return found

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


class LineSplitter:
    """Turns bytes, as they come, into the JSON objects on their lines."""

    def __init__(self) -> None:
        self.offset = 0  # how many bytes it has been fed
        self._line, self._tail, self._line_size = bytearray(), b"", 0

    def feed(self, data: bytes) -> list[tuple[Json, int]]:
        """Take more bytes, and return the objects whose lines end in them, each with the position of that end."""
        found = []
        # Bytes, not text: Codex leaves U+2028 and its like unescaped.
        *ended, rest = data.split(b"\n")
        for piece in ended:
            self._add(piece)
            self.offset += 1
            if (value := self._take_line()) is not None:
                found.append((value, self.offset))
        self._add(rest)
        return found

    def _add(self, piece: bytes) -> None:
        room = max(MAX_LINE - len(self._line), 0)
        self._line += piece[:room]
        self._tail = (self._tail + piece[room:])[-LINE_TAIL:]
        self._line_size += len(piece)
        self.offset += len(piece)

    def _take_line(self) -> Json | None:
        head, tail, size = bytes(self._line), self._tail, self._line_size
        self._line, self._tail, self._line_size = bytearray(), b"", 0
        if size == len(head) + len(tail):
            return parse_line(head + tail)
        # Such a line is nearly always one long string, so its two ends make an object, if no escape is cut in two.
        cuts = ((start, end) for start in range(2) for end in range(6))
        joined = (parse_line(head[: len(head) - end] + b" " + tail[start:]) for start, end in cuts)
        return (next(filter(None, joined), None) or {}) | {CUT_KEY: size}
