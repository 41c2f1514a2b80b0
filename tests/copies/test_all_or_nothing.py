"""A change to the person's files, interrupted at each of its steps."""

import contextlib
import errno
import itertools
import os
import shutil

import pytest

from hermes_codex.copies import journal
from hermes_codex.copies.results import MergeConflict
from hermes_codex.errors import StorageError
from tests.support.conversation import copies_at, texts

WRITES = ("replace", "write", "mkdir", "rmdir", "unlink", "fsync")


class Killed(BaseException):
    pass


@contextlib.contextmanager
def failing(monkeypatch, names, first, error):
    """Each of these system calls fails, from the `first` on. Gives a list of those that did."""
    calls, failed = itertools.count(), []

    def wrap(real):
        def call(*arguments, **options):
            if next(calls) >= first:
                failed.append(arguments)
                raise error
            return real(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in names:
            patch.setattr(os, name, wrap(getattr(os, name)))
        yield failed


def everything(work):
    return texts(work), sorted(path for path in work.root.rglob("*") if path.is_dir())


@pytest.fixture
def states(work, job):
    """Before and after a task that makes every kind of change."""
    for path in ("edited", "old/deleted", "to-folder", "to-file/inner"):
        work.write(path, path)
    before = everything(work)
    with job.task():
        for folder in ("old", "to-file"):
            shutil.rmtree(work.root / folder)
        (work.root / "to-folder").unlink()
        for path in ("edited", "new/added", "to-folder/inner", "to-file"):
            work.write(path, f"the task's {path}")
    return before, everything(work)


def test_a_kill_at_any_step_leaves_all_or_nothing(work, job, states, monkeypatch):
    before, after = states
    outcomes = []
    for step in itertools.count():
        with failing(monkeypatch, WRITES, step, Killed()) as failed, contextlib.suppress(Killed):
            job.undo()
        if not failed:
            break
        with failing(monkeypatch, WRITES, step % 7, Killed()), contextlib.suppress(Killed):
            copies_at(job.folder).recover()  # which may be killed too
        copies_at(job.folder).recover()
        outcomes.append(states.index(everything(work)))
        if everything(work) == before:
            job.restore()
        assert everything(work) == after

    assert everything(work) == before and outcomes == sorted(outcomes, reverse=True) and set(outcomes) == {0, 1}


def test_a_disk_that_fills_at_any_step_changes_nothing(work, job, states, monkeypatch):
    before, after = states
    for step in itertools.count():
        with failing(monkeypatch, ("write", "mkdir", "fsync"), step, OSError(errno.ENOSPC, "Full")):
            try:
                job.undo()
                break
            except StorageError as error:
                assert "a disk is full" in str(error) and everything(work) == after

    assert step > 10 and everything(work) == before


def test_an_edit_at_the_last_moment_is_a_conflict(work, job, states, monkeypatch):
    stage = journal._stage
    monkeypatch.setattr(journal, "_stage", lambda *given: (stage(*given), work.write("to-file", "just saved")))

    with pytest.raises(MergeConflict, match="to-file"):
        job.undo()
    assert texts(work) == states[1][0] | {"to-file": "just saved"}


def test_an_edit_between_the_crash_and_the_recovery_is_spared(work, job, states, monkeypatch):
    def die(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(journal._record, "save", die)
        patch.setattr(journal, "recover", lambda home: "")
        job.undo()
    work.write("edited", "mine")
    (said,) = copies_at(job.folder).recover()

    (beside,) = (path for path in texts(work) if path.startswith("edited.before-"))
    assert texts(work) == states[1][0] | {"edited": "mine", beside: "the task's edited"}
    assert "was reversed" in said and "beside them: edited" in said


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to move an open file")
def test_an_open_file_changes_nothing(work, job, states):
    with open(work.root / "to-file"), pytest.raises(StorageError, match="to-file"):
        job.undo()

    assert everything(work) == states[1]
