"""The files of an attempt that keep its run from getting round its sandbox, through Hermes or through the bridge."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from hermes_codex.access.restraint import RUN_FILE, Restraint
from hermes_codex.base.jsonrpc import encode
from hermes_codex.core import records
from hermes_codex.core.options import READ_ONLY
from hermes_codex.core.settings import Settings
from hermes_codex.executors.base import Executor, Turn
from hermes_codex.executors.exposure import EXPOSED_FILE, exposure


def door_files(settings: Settings, executors: Mapping[str, Executor], turn: Turn, owner: str) -> dict[Path, bytes]:
    files = {turn.folder / EXPOSED_FILE: b""} if exposure(settings, executors) else {}
    if turn.allow_callback:
        own = (turn.shown, turn.in_copy.root if turn.in_copy else None)
        restraint = Restraint(
            is_read_only=turn.options.sandbox == READ_ONLY,
            owner=owner,
            workspace=turn.options.workspace,
            hidden=tuple(map(str, (*turn.hidden, *turn.credentials.files))),
            revealed=turn.credentials.revealed,
            own_folders=tuple(str(folder) for folder in own if folder),
        )
        files[turn.folder / RUN_FILE] = encode(records.dump(restraint))
    return files
