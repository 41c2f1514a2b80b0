"""What one conversation has stored, opened for the length of one verb."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.words import spaced
from hermes_codex.copies import journal, limits
from hermes_codex.copies.merging import Merger
from hermes_codex.copies.record import RECORD, Answer, History, Record, load_record, save_record
from hermes_codex.copies.results import Outcome
from hermes_codex.core import records
from hermes_codex.core.sentences import say
from hermes_codex.store.work_area import WorkArea
from hermes_codex.worktree.blobs import Blobs, Source, read
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.edits import Clash, Delta, Edit, Version
from hermes_codex.worktree.git_store import Job
from hermes_codex.worktree.limits import PROBLEMS, Deadline, Unmeasurable
from hermes_codex.worktree.paths import naming

BLOBS, SCRATCH, NOTICE = "blobs", "tmp-", "notice"
SAVED, COPIES = "saved", "copies"
FORMER_WORK = "work"  # where release 1.1 had the copies, beside SAVED
_NEWS_KEPT, _ANSWERS_KEPT, _FILES_IN_AN_ANSWER, _STEPS_AT_HAND = 5, 16, 10, 20


@dataclass(frozen=True)
class Storage:
    """The state directory and the work area, which all conversations share."""

    state: StateDir
    work_area: WorkArea
    owner_of: Callable[[str], str]  # the caller to whom a key belongs


class Holdings:
    """One conversation's record, its saved contents and the folders of its copies."""

    def __init__(self, storage: Storage, home: Path, key: str) -> None:
        self.storage, self.home = storage, home
        self.requests: Sequence[str] = ()  # the ids under which the verb was asked for
        self.record = load_record(home, key)
        self.blobs = Blobs(home / BLOBS)
        self.job = Job(home / f"{SCRATCH}{os.urandom(4).hex()}", Deadline(limits.VERB_SECONDS))

    def folders_of(self, number: int | str) -> tuple[Path, Path]:
        """Return the folder around a copy's working tree, and the one that holds what is known of it."""
        around = self.work_folder(number)
        if not os.path.lexists(around) and os.path.lexists(self.former_folder(number)):
            around = self.former_folder(number)
        return around, self.home / str(number)

    def work_folder(self, number: int | str) -> Path:
        return self.storage.work_area.root / self.record.work / self.former_folder(number).name

    def former_folder(self, number: int | str) -> Path:
        return self.storage.state.copies / FORMER_WORK / f"{self.home.name[:10]}-{number}"

    @property
    def scratch_copy_folder(self) -> Path:
        """Return the folder around the conversation's one scratch copy."""
        return self.work_folder("scratch")

    def remove_scratch_copy(self) -> bool:
        """Remove the scratch copy, and say whether none is left."""
        return not self.record.work or remove(self.scratch_copy_folder)

    def choose_work_folder(self) -> None:
        """Save where in the work area this conversation's copies go, before the first is put there."""
        area = self.storage.work_area
        folder = area.folder_of(self.storage.owner_of(self.record.key)) / COPIES
        if not self.record.work:
            self.record.work = folder.relative_to(area.root).as_posix()
            self.save()

    def remove_copy(self, number: int | str) -> bool:
        """Remove a copy, and say whether all of it went. Its own folder goes last: it marks the other as ours."""
        around, own = self.folders_of(number)
        return remove(around) and remove(own) if own.exists() else not os.path.lexists(around)

    def put_delta(self, delta: Delta) -> str:
        rows = {path: [entry and astuple(entry) for entry in edit] for path, edit in delta.items()}
        return self.blobs.put(json.dumps(rows).encode())

    def delta(self, name: str) -> Delta:
        rows = json.loads(read(self.blobs, name))
        return {path: Edit(old and Version(*old), new and Version(*new)) for path, (old, new) in rows.items()}

    def load_history(self) -> None:
        """Bring the earlier steps and commits into the record."""
        record = self.record
        for name in reversed(record.earlier):
            try:
                history = records.load(History, json.loads(read(self.blobs, name)))
                record.steps, record.committed = history.steps + record.steps, history.committed + record.committed
            except Unmeasurable:
                record.has_forgotten = True
        record.earlier = []

    def answer_for(self, outcome: Outcome) -> Answer:
        changes = replace(outcome.changes, files=outcome.changes.files[:_FILES_IN_AN_ANSWER])
        commits = {str(top): commit for top, commit in outcome.commits}
        root, requests = str(outcome.root), list(self.requests)
        return Answer(requests, changes, root, outcome.of, outcome.task, outcome.notes, outcome.branch, commits)

    def announce(self, answer: Answer, news: str = "") -> None:
        """Note what the next save makes true, for a request that comes again and for the agent's next turn."""
        self.record.news = [*self.record.news, *filter(None, [news])][-_NEWS_KEPT:]
        if answer.requests:
            self.record.answers = [*self.record.answers, answer][-_ANSWERS_KEPT:]

    def save(self, *, durable: bool = True) -> None:
        save_record(self.home / RECORD, self._as_stored(), durable=durable)

    def apply(self, root: Path, workspace: Path, delta: Delta, source: Source | None = None) -> None:
        """Make a `checked` delta in `root` and save the record, or do neither. A copy is changed from its `source`."""
        if not delta:
            self.save()
            return
        is_copy = source is not None
        try:
            journal.apply(self.home, self._as_stored(), root, workspace, delta, source or self.blobs, is_copy)
        finally:
            self.settle(after_crash=False)

    def settle(self, *, after_crash: bool) -> str:
        """Finish or reverse the change that was under way, if any. Returns a sentence on what was done."""
        settled = journal.settle(self.home, self.blobs, after_crash=after_crash)
        if not settled:
            return ""
        if after_crash or not settled.is_done:
            self.record = load_record(self.home, self.record.key)
        else:
            self.record.transaction = load_record(self.home).transaction
        said = f"An interrupted change to {settled.root} was {'finished' if settled.is_done else 'reversed'}."
        left = {path: one for path, one in settled.entangled.items() if not self._disentangle(settled.root, path, *one)}
        if left:
            besides = [beside for _, beside in left.values() if beside]
            notice = say("entangled", root=settled.root, paths=naming(left))
            notice += " " + say("entangled_besides", paths=naming(besides)) if besides else ""
            with contextlib.suppress(OSError):
                (self.home / NOTICE).write_bytes(notice.encode())
            return spaced(said, notice)
        return said

    def take_notice(self) -> str:
        """Return, once, what the person has yet to be told of an interrupted change."""
        with contextlib.suppress(OSError):
            notice = (self.home / NOTICE).read_bytes().decode(errors="replace")
            (self.home / NOTICE).unlink()
            return notice
        return ""

    def save_from(self, folder: Folder, path: str, entry: Version) -> None:
        """Save a file that was just found to be `entry`. Raises Clash if it has changed since."""
        if self.blobs.size_of(entry.digest) != entry.size:
            found = folder.file_status(path)
            has_its_size = found and found.st_size == entry.size
            if not has_its_size or self.blobs.add(entry.size, folder.content(path)) != entry.digest:
                raise Clash([path])

    def _disentangle(self, root: Path, path: str, made: Version | None, beside: str) -> bool:
        """Take a reversed change out of a file that was edited on top of it. Returns False if the two collide."""
        with contextlib.suppress(Clash, *PROBLEMS):
            folder = Folder(root)
            if made and beside and (edited := folder.entry(path)) and (earlier := folder.entry(beside)):
                self.save_from(folder, path, edited)
                self.save_from(folder, beside, earlier)
                merger = Merger(self.blobs, self.blobs, self.job, root)
                merged = merger.merge({path: made}, {path: edited}, {path: earlier})
                delta = journal.checked(root, {path: Edit(edited, merged[path]), beside: Edit(earlier, None)})
                self.apply(root, root, {name: edit for name, edit in delta.items() if edit.old != edit.new}, self.blobs)
                return True
        return False

    def _as_stored(self) -> Record:
        record = self.record
        if len(record.steps) + len(record.committed) <= _STEPS_AT_HAND:
            return record
        history = json.dumps(records.dump(History(record.steps[:-1], record.committed))).encode()
        earlier = [*record.earlier, self.blobs.put(history, durable=True)]
        return replace(record, earlier=earlier, steps=record.steps[-1:], committed=[])
