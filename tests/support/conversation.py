"""One conversation's use of `Copies` on a workspace."""

import contextlib
import itertools
import time

from hermes_codex.changes.measure import measure_changes
from hermes_codex.copies import Bounds, Copies, _verbs
from hermes_codex.core.task import OPERATOR
from hermes_codex.state_dir import StateDir
from hermes_codex.work_area import WorkArea

DAY = 24 * 3600


def copies_at(folder):
    return Copies(StateDir(folder.parent), lambda key: OPERATOR)


class Conversation:
    def __init__(self, workspace, folder, key="job"):
        """`folder` is the state directory's `copies`."""
        self.workspace, self.folder, self.key = workspace, folder, key
        self.copies, self.bounds = copies_at(folder), Bounds([workspace.root])
        self.work_folder = WorkArea(StateDir(folder.parent)).root / "own/copies"
        self._tasks = itertools.count(1)

    def open(self, **options):
        """The top of its copy, as a workspace of the same kind."""
        self.place = self.copies.open(self.key, self.workspace.root, **options)
        return type(self.workspace)(self.place.root, self.workspace.scratch)

    @contextlib.contextmanager
    def task(self, name="", **options):
        """One span of a task that runs in place."""
        work, name = self.workspace, name or f"task {next(self._tasks)}"
        work.begin()
        yield work
        self.save(name, **options)

    def save(self, name, **options):
        work = self.workspace
        span = self.copies.span(self.key, work.root, **options)
        self.copies.save(self.key, name, work.root, span, measure_changes(work.root, work.scratch, (), span))

    def diff(self, isolated=True, **options):
        return self.copies.diff(self.key, isolated=isolated, **options)

    def keep(self):
        return self.copies.keep(self.key, self.bounds)

    def discard(self):
        return self.copies.discard(self.key)

    def undo(self):
        return self.copies.undo(self.key, self.bounds)

    def restore(self):
        return self.copies.restore(self.key, self.bounds)

    def commit(self, message="Work"):
        return self.copies.commit(self.key, self.key, message, self.bounds)

    def tidy(self, monkeypatch, days_later, in_use=()):
        clock = type("Clock", (), {"time": staticmethod(lambda: time.time() + days_later * DAY)})
        with monkeypatch.context() as patch:
            patch.setattr(_verbs, "time", clock)
            self.copies.tidy(lambda key: key in in_use)


def kinds(outcome):
    return {file.path: file.kind for file in outcome.changes.files}


def texts(workspace):
    return {path: content.decode() for path, (_, content) in workspace.contents().items()}
