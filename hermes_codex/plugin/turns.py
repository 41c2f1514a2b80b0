"""Remembers what a tool's handler is not told of its turn: which turn it is, and the files that the person sent."""

from __future__ import annotations

import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_REMEMBERED = 200


@dataclass(frozen=True)
class ChatTurn:
    """One turn of Hermes's model."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    files: tuple[Path, ...] = ()
    commands: dict[str, str] = field(default_factory=dict)  # each `/codex` that reached it, and the context that it met
    heard: set[int] = field(default_factory=set)  # the length of the history at each of its requests
    interjected: list[str] = field(default_factory=list)  # what the person sent during its latest tool, if anything


class ChatTurns:
    """The latest turn of each session."""

    def __init__(self) -> None:
        # Hermes handles each message in a context of its own, so a turn never gets the files of another's message.
        self._received = ContextVar[list[Path]]("received")
        self._turns: dict[str, ChatTurn] = {}

    def note_files(self, event: Any, **_: object) -> None:
        """Note a message's files, as Hermes's `pre_gateway_dispatch` hook. A voice message is the prompt itself."""
        paths, kinds = getattr(event, "media_urls", None) or (), getattr(event, "media_types", None) or ()
        spoken = {path for path, kind in zip(paths, kinds, strict=False) if str(kind).startswith("audio")}
        self._received.set([Path(path) for path in paths if path not in spoken])

    def begin(self, session_id: str, turn_id: str) -> ChatTurn:
        received = self._received.get([])
        self._turns.pop(session_id, None)
        turn = self._turns[session_id] = ChatTurn(turn_id or uuid.uuid4().hex, tuple(filter(Path.is_file, received)))
        received.clear()  # a message that was queued behind this one runs in the same context
        for old in list(self._turns)[:-_REMEMBERED]:
            self._turns.pop(old, None)
        return turn

    def of(self, session_id: str | None) -> ChatTurn:
        return self._turns.get(session_id or "") or ChatTurn()
