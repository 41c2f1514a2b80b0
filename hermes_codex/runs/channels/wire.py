"""A keeper's two ends in a two-way run: the pipes to its agent, and the output file that the bridge reads."""

from __future__ import annotations

import contextlib
import io
import queue
import threading
import time

from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.words import with_parts
from hermes_codex.runs.output import LineSplitter
from hermes_codex.runs.run_files import NOTE, AttemptFiles

_PIECE_PAUSE = 0.025  # live output is gathered for this long, so that a chatty command makes few events
_MAX_PIECE = 20_000
_MAX_PIECES = 4_000_000  # characters in one attempt; after that, output shows only when its step ends


class Wire:
    """The agent's pipes and the output file. It never blocks, so no stuck agent or full disk can hold up a cancel."""

    def __init__(self, files: AttemptFiles, to_agent: io.FileIO, from_agent: io.FileIO) -> None:
        self.is_open = True  # we have not hung up
        self.is_spent = False  # the agent has closed its output, and all of it has been received
        self._files, self._output = files, io.FileIO(files.output, "ab")
        self._unsaved = bytearray()
        self._pieces: dict[tuple[str, str], str] = {}
        self._pieces_due, self._pieces_left = 0.0, _MAX_PIECES
        self._incoming: queue.Queue[Json | None] = queue.Queue(16)
        self._outgoing: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._read, args=(from_agent,), daemon=True).start()
        threading.Thread(target=self._write, args=(to_agent,), daemon=True).start()

    def send(self, message: Json) -> None:
        self._outgoing.put(encode(message) + b"\n")

    def hang_up(self) -> None:
        """Close the agent's input, at which it exits."""
        self.is_open = False
        self._outgoing.put(b"")

    def receive(self, timeout: float) -> Json | None:
        """Return the agent's next message, if one comes in time."""
        try:
            message = self._incoming.get(timeout=timeout)
        except queue.Empty:
            return None
        self.is_spent = message is None
        return message

    def record(self, line: Json) -> None:
        """Add a line to the output, in the form that the agent prints in a plain run."""
        self._record_pieces()
        self._unsaved += encode(line) + b"\n"

    def note(self, what: str, /, **fields: object) -> None:
        """Add a line of the keeper's own to the output."""
        self.record(with_parts({NOTE: what, **fields}))

    def add_piece(self, kind: str, item: str, text: str) -> None:
        """Add some of a command's "output", or of the "draft" of a message."""
        if text and self._pieces_left > 0:
            gathered = self._pieces.get((kind, item), "") + text
            self._pieces[kind, item] = gathered if kind == "draft" else gathered[-_MAX_PIECE:]

    def complain(self, error: str) -> None:
        """End a run that never got its prompt, the way a plain run would."""
        with contextlib.suppress(OSError), open(self._files.errors, "ab") as errors:
            errors.write(f"\nError: {error}\n\n".encode())
        self.hang_up()

    def save(self) -> bool:
        """Write what has been recorded. False if the disk did not take all of it."""
        if time.monotonic() >= self._pieces_due:
            self._record_pieces()
        with contextlib.suppress(OSError):
            while self._unsaved:
                del self._unsaved[: self._output.write(self._unsaved)]
        return not self._unsaved

    def _record_pieces(self) -> None:
        pieces, self._pieces = self._pieces, {}
        for (kind, item), text in pieces.items():
            self._pieces_due, self._pieces_left = time.monotonic() + _PIECE_PAUSE, self._pieces_left - len(text)
            self.note("piece", kind=kind, item=item, text=text)

    def _read(self, pipe: io.FileIO) -> None:
        lines = LineSplitter()
        with contextlib.suppress(OSError):
            while data := pipe.read(2**16):
                for message, _ in lines.feed(data):
                    self._incoming.put(message)
        self._incoming.put(None)

    def _write(self, pipe: io.FileIO) -> None:
        with contextlib.suppress(OSError), io.BufferedWriter(pipe) as writer:  # the agent may have died
            while data := self._outgoing.get():
                writer.write(data)
                writer.flush()
