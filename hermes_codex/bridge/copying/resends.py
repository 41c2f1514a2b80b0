"""Recognises a verb that is sent again, under a new id, by a caller who never got the reply.

Each conversation has at most one note, of the last verb whose reply has not been delivered. It is written before the
verb acts and removed on delivery, so a crash in between leaves it there.
"""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from hermes_codex.base.files import key_for, matching, read_json, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.core.message import Message, task_id_for

UNTOLD = "untold"
_WINDOW = 600.0  # later, the same words are more likely meant anew
_IDS_KEPT = 8


class Resends:
    """Notes each conversation's last verb until its reply has been delivered."""

    def __init__(self, state: StateDir) -> None:
        self._folder = state.root / UNTOLD

    def ids_of(self, message: Message, newest_task: str) -> list[str]:
        """Return the ids of the unanswered messages that this one repeats, and last its own.

        `newest_task` is the conversation's. After another task, the same words are a new request.
        """
        ids, subject = [task_id_for(message)], key_for(message.text.strip(), newest_task)
        if not message.message_id:
            return ids
        with contextlib.suppress(OSError):  # a full disk must not stop the verb
            for path in matching(self._folder, "*"):
                if time.time() - path.stat().st_mtime > _WINDOW:
                    path.unlink()
        with contextlib.suppress(OSError, ValueError, KeyError):
            if (note := read_json(self._file_of(message)))["subject"] == subject:
                ids = [*(one for one in note["ids"][-_IDS_KEPT:] if one not in ids), *ids]
        with contextlib.suppress(OSError):
            self._folder.mkdir(host.PRIVATE_MODE, exist_ok=True)
            write_json(self._file_of(message), {"subject": subject, "ids": ids}, durable=False)
        return ids

    def delivered(self, message: Message) -> None:
        """Note that the sender of a verb is there to get its reply."""
        with contextlib.suppress(OSError, ValueError, KeyError):
            if task_id_for(message) in read_json(self._file_of(message))["ids"]:
                self._file_of(message).unlink()

    def _file_of(self, message: Message) -> Path:
        return self._folder / key_for(key_of(message.owner, message.context_id))
