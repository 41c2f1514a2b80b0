"""Rewrites a small JSON file on a call's path, where a rename would cost too much: it makes ext4 write the data out."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode


def overwrite(path: Path, record: Json) -> None:
    """The caller holds the file's lock. One write covers all the old text, so a kill at any point leaves valid JSON."""
    data = encode(record) + b"\n"
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o600)) as file:
        file.write(data.ljust(os.fstat(file.fileno()).st_size))
        file.truncate(len(data))
