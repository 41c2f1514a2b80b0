"""What Hermes may not do for a caller that is read-only, or that the bridge started. The plugin enforces it.

The name of the conversation in Hermes says that there is a restraint, so it also holds for a message that joins a
running turn, and for whatever a turn leaves behind. A record in the state directory has the particulars.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.access.origin import TURN_METADATA, Origin, attempt_of, origin_of
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import KEY_PATTERN, Json, key_for, matching, read_json, write_json
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import STATE_VARIABLE, StateDir
from hermes_codex.base.system.host import PRIVATE_MODE
from hermes_codex.core import records
from hermes_codex.core.options import FULL_ACCESS, WORKSPACE_WRITE

FOLDER = "restraints"  # in the state directory
RUN_FILE = "restraint.json"  # in the folder of a run's attempt
_MARK = "hcb+"  # no context_id can hold a plus sign
CHECK_PREFIX = f"{_MARK}check+"  # of a conversation that only asks whether the plugin is there
PLUGIN_COMMAND, CHAT_FLAG = "codex_bridge", "--chat"  # with these, Hermes takes a `hermes chat` on standard input
CHAT_BEGINS = "hermes-codex-bridge: the plugin hands the message to Hermes."
CHAT_REFUSED = "hermes-codex-bridge: the restraint would not hold: "
_WRITING_MODES = (WORKSPACE_WRITE, FULL_ACCESS, "external-sandbox")
_KEEP = 7 * 86_400.0


@dataclass(frozen=True)
class Restraint:
    """What Hermes may not do for one caller. The default is for a person's own read-only Codex."""

    is_read_only: bool = True
    owner: str = ""  # of the task whose run calls
    workspace: str = ""  # that run's; blank if it is no run that we know
    hidden: tuple[str, ...] = ()  # from that run, besides what the plugin finds by itself
    revealed: tuple[str, ...] = ()
    own_folders: tuple[str, ...] = ()  # that run's, in the work area

    @property
    def prefix(self) -> str:
        """Return what goes before a context_id. Callers with different rights thus never share a conversation."""
        owner = f"-{key_for(self.owner)[:8]}" if self.workspace else ""
        return f"{_MARK}{'read' if self.is_read_only else 'run'}{owner}+"


def is_restrained(conversation: str) -> bool:
    return conversation.startswith(_MARK)


def restraint_of(meta: Json, environ: Mapping[str, str], state: StateDir) -> Restraint | None:
    """Return the restraint on whoever makes a `tools/call` with this `_meta`. In doubt, a caller is read-only."""
    may_write = text_at(meta, TURN_METADATA, "sandbox_mode") in _WRITING_MODES
    is_read_only = TURN_METADATA in meta and not may_write
    if origin_of(meta, environ, state) is Origin.USER:
        return Restraint() if is_read_only else None
    with contextlib.suppress(OSError, ValueError):
        if attempt := attempt_of(meta, environ, state):
            planned = read_json(attempt / RUN_FILE)
            return records.load(Restraint, planned | ({"is_read_only": True} if is_read_only else {}))
    return Restraint(is_read_only=not may_write)


class Restraints:
    """The stored restraints, by conversation. The MCP server writes them, and the plugin answers checks there."""

    def __init__(self, state: StateDir) -> None:
        self._state, self._folder = state, state.root / FOLDER

    def put(self, conversation: str, restraint: Restraint) -> None:
        try:
            if not self._folder.is_dir():
                self._state.create()
                self._folder.mkdir(PRIVATE_MODE, exist_ok=True)
            write_json(self._path(conversation, "json"), records.dump(restraint), durable=False)
        except OSError as error:
            advice = f"Free some disk space, or check {STATE_VARIABLE}."
            raise SetupError(f"This call's limits cannot be saved for Hermes to keep ({error}). {advice}") from None

    def get(self, conversation: str) -> Restraint:
        """Return a conversation's restraint. Raises OSError or ValueError if there is none to be read."""
        return records.load(Restraint, read_json(self._path(conversation, "json")))

    def answer(self, check: str, problem: str) -> None:
        """Say why restraints would not hold, or with "" that they would. A check that nobody made gets no answer."""
        if self._path(check, "json").exists():
            write_json(self._path(check, "answer"), {"problem": problem}, durable=False)

    def take_answer(self, check: str) -> str | None:
        """End a check. None if no plugin has answered it."""
        try:
            return str(read_json(self._path(check, "answer"))["problem"])
        except (OSError, ValueError, KeyError):
            return None
        finally:
            for suffix in ("json", "answer"):
                with contextlib.suppress(OSError):
                    self._path(check, suffix).unlink()

    def prune(self) -> None:
        for path in matching(self._folder, f"{KEY_PATTERN}.*"):
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _KEEP:
                    path.unlink()

    def _path(self, conversation: str, suffix: str) -> Path:
        return self._folder / f"{key_for(conversation)}.{suffix}"
