"""What one conversation has stored, opened for the length of one verb."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from hermes_codex.changes.limits import Deadline
from hermes_codex.copies import _journal, _limits, _record
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Delta
from hermes_codex.copies._folder import remove
from hermes_codex.copies._store import Job, Store
from hermes_codex.work_area import WorkArea

BLOBS, SCRATCH = "blobs", "tmp-"
SAVED, COPIES = "saved", "copies"
FORMER_WORK = "work"  # where release 1.1 had the copies, beside SAVED
_NEWS_KEPT, _REQUESTS_KEPT = 5, 16


class Holdings:
    def __init__(self, home: Path, key: str, work_area: WorkArea, owner_of: Callable[[str], str]) -> None:
        self.home, self._work_area, self._owner_of = home, work_area, owner_of
        self.request = ""  # the id of the message that asked for the verb
        self.record = _record.load(home, key)
        self.blobs = Blobs(home / BLOBS)
        self.job = Job(home / f"{SCRATCH}{os.urandom(4).hex()}", Deadline(_limits.VERB_SECONDS))

    def folders_of(self, number: int | str) -> tuple[Path, Path]:
        """The folder around a copy's working tree, and the one that holds its store."""
        around = self.work_folder(number)
        if not os.path.lexists(around) and os.path.lexists(self.former_folder(number)):
            around = self.former_folder(number)
        return around, self.home / str(number)

    def work_folder(self, number: int | str) -> Path:
        return self._work_area.root / self.record.work / self.former_folder(number).name

    def former_folder(self, number: int | str) -> Path:
        return self.home.parents[1] / FORMER_WORK / f"{self.home.name[:10]}-{number}"

    def choose_work_folder(self) -> None:
        """Save where in the work area this conversation's copies go, before the first is put there."""
        folder = self._work_area.folder_of(self._owner_of(self.record.key)) / COPIES
        if not self.record.work:
            self.record.work = folder.relative_to(self._work_area.root).as_posix()
            self.save()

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
