"""What one conversation has stored, opened for the length of one verb."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.changes.limits import Deadline
from hermes_codex.copies import _journal, _limits, _record
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Delta
from hermes_codex.copies._store import Job, Store

BLOBS, SCRATCH = "blobs", "tmp-"


class Holdings:
    def __init__(self, home: Path, key: str) -> None:
        self.home = home
        self.record = _record.load(home, key)
        self.blobs = Blobs(home / BLOBS)
        self.job = Job(home / f"{SCRATCH}{os.urandom(4).hex()}", Deadline(_limits.VERB_SECONDS))

    def save(self) -> None:
        _record.save(self.home, self.record)

    def apply(self, root: Path, workspace: Path, delta: Delta, blobs: Blobs | None = None) -> None:
        """Change `root` and save the record, or do neither."""
        _journal.apply(self.home, self.record, root, workspace, delta, blobs or self.blobs)

    def scratch_store(self, untrusted: Path) -> Store:
        return Store(self.job.new_path(), self.job, untrusted).create()
