"""One conversation's use of `Copies` on a workspace."""

import contextlib
import itertools
import os
import time

from hermes_codex.base.state_dir import StateDir
from hermes_codex.changes.activity import Deed, RunActivity
from hermes_codex.changes.vault import tidy_vaults
from hermes_codex.copies import upkeep
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.committing import CommitRequest
from hermes_codex.copies.verbs import Copies
from hermes_codex.core.task import OPERATOR
from hermes_codex.store.work_area import WorkArea

DAY = 24 * 3600


class Run:
    """A task in place, in which the agent is busy only inside `acting`."""

    def __init__(self, workspace, *left_out):
        self.workspace, self.busy, self.deeds, self.left_out = workspace, [], [], left_out
        self.measurement = workspace.measurement(*left_out)
        self.measurement.begin()

    @contextlib.contextmanager
    def acting(self, command="make", *, watched=True):
        """One command of the agent's. Unless it is `watched`, the bridge looks neither before nor after it."""
        self._pause(watched)
        start = time.time()
        yield self.workspace
        self.busy.append((start, time.time()))
        self.deeds.append(Deed(*self.busy[-1], command))
        self._pause(watched)

    def restart(self):
        self.measurement = self.workspace.measurement(*self.left_out)

    def finish(self, **facts):
        return self.workspace.finish(RunActivity(self.busy, deeds=self.deeds, **facts), self.measurement)

    def _pause(self, watched):
        if watched:
            self.measurement.look()
        time.sleep(0.03)  # a file's time is told only to within a few ticks of the clock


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
    def task(self, name="", left_out=()):
        """A task in place, whose are all the changes in the block."""
        measurement = self.workspace.measurement(*left_out)
        measurement.begin()
        yield self.workspace
        self.save(self.workspace.finish(RunActivity(is_alone=True), measurement), name)

    @contextlib.contextmanager
    def run(self, name="", **facts):
        """A task in place, with a person at work beside it."""
        yield (run := Run(self.workspace))
        self.save(run.finish(**facts), name)

    def save(self, measured, name=""):
        self.measured = measured
        if measured.can_be_undone or measured.unsaved or measured.changes.method == "none":
            self.copies.save(self.key, name or f"task {next(self._tasks)}", self.workspace.root, measured)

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

    def commit(self, message="Work", **more):
        return self.copies.commit(self.key, CommitRequest(self.key, message, os.environ, **more), self.bounds)

    def tidy(self, monkeypatch, days_later, in_use=()):
        clock = type("Clock", (), {"time": staticmethod(lambda: time.time() + days_later * DAY)})
        with monkeypatch.context() as patch:
            patch.setattr(upkeep, "time", clock)
            self.copies.upkeep.tidy(lambda key: key in in_use)
        tidy_vaults(StateDir(self.folder.parent), clock.time())


def kinds(outcome):
    return {file.path: file.kind for file in outcome.changes.files}


def texts(workspace):
    return {path: content.decode() for path, (_, content) in workspace.contents().items()}
