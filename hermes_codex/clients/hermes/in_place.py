"""Rewrites a small JSON file in place. A rename would slow each call, since it makes ext4 write the data out."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode


def overwrite(path: Path, record: Json) -> None:
    """Overwrite a file whose lock the caller holds. One write covers all the old text, so a kill leaves valid JSON."""
    data = encode(record) + b"\n"
    with open(path, "r+b", opener=lambda name, flags: os.open(name, flags | os.O_CREAT, 0o600)) as file:
        file.write(data.ljust(os.fstat(file.fileno()).st_size))
        file.truncate(len(data))
