"""What one conversation has stored, opened for the length of one verb."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.changes.limits import Deadline
from hermes_codex.copies import _journal, _limits, _record
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Delta
from hermes_codex.copies._folder import remove
from hermes_codex.copies._store import Job, Store

BLOBS, SCRATCH = "blobs", "tmp-"
# The copies lie apart from all else, so that a sandbox can show a run its own and hide the rest in a few entries.
SAVED, WORK = "saved", "work"
_NEWS_KEPT, _REQUESTS_KEPT = 5, 16


class Holdings:
    def __init__(self, home: Path, key: str) -> None:
        self.home = home
        self.request = ""  # the id of the message that asked for the verb
        self.record = _record.load(home, key)
        self.blobs = Blobs(home / BLOBS)
        self.job = Job(home / f"{SCRATCH}{os.urandom(4).hex()}", Deadline(_limits.VERB_SECONDS))

    def folders_of(self, number: int | str) -> tuple[Path, Path]:
        """The folder around a copy's working tree, and the one that holds its store."""
        return self.home.parents[1] / WORK / f"{self.home.name[:10]}-{number}", self.home / str(number)

    def remove_copy(self, number: int | str) -> bool:
        """Remove a copy, and say whether all of it went. The store goes last: it marks the working tree as ours."""
        around, own = self.folders_of(number)
        return remove(around) and remove(own) if own.exists() else not os.path.lexists(around)

    def announce(self, news: str) -> None:
        """Note for the agent's next turn, and for a resent request, what the next save makes true."""
        self.record.news = [*self.record.news, news][-_NEWS_KEPT:]
        self.record.requests = [*self.record.requests, *filter(None, [self.request])][-_REQUESTS_KEPT:]

    def save(self) -> None:
        _record.save(self.home, self.record)

    def apply(self, root: Path, workspace: Path, delta: Delta, blobs: Blobs | None = None) -> None:
        """Change `root` and save the record, or do neither."""
        _journal.apply(self.home, self.record, root, workspace, delta, blobs or self.blobs)

    def scratch_store(self, untrusted: Path) -> Store:
        return Store(self.job.new_path(), self.job, untrusted).create()
