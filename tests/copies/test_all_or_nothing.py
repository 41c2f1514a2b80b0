"""A change to the person's files, interrupted at each of its steps."""

import contextlib
import errno
import itertools
import os
import shutil

import pytest

from hermes_codex.base.errors import BridgeError, StorageError
from hermes_codex.copies import exchanging, journal
from hermes_codex.copies.results import MergeConflict
from tests.support.conversation import copies_at, texts

WRITES = ("replace", "rename", "link", "write", "mkdir", "rmdir", "unlink", "fsync")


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
        if "rename" in names:
            patch.setattr(exchanging, "exchange", wrap(exchanging.exchange))
        yield failed


def everything(work):
    return texts(work), sorted(path for path in work.root.rglob("*") if path.is_dir())


@pytest.fixture(params=["exchange", pytest.param("links", marks=pytest.mark.release)])
def states(request, work, job, monkeypatch):
    """Before and after a task that makes every kind of change, on a disk that can swap two files or one that cannot."""
    if request.param == "links":
        monkeypatch.setattr(exchanging, "exchange", lambda *_: False)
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
            copies_at(job.folder).upkeep.recover()  # which may be killed too
        copies_at(job.folder).upkeep.recover()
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


def append(work, path, text):
    with open(work.root / path, "a") as file:
        file.write(text)


@contextlib.contextmanager
def meanwhile(monkeypatch, step, action):
    """Do something just before that one of the system calls that write. Gives a list that says whether it came."""
    calls, done = itertools.count(), []

    def wrap(real):
        def call(*arguments, **options):
            if next(calls) == step:
                done.append(action())
            return real(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for name in WRITES:
            patch.setattr(os, name, wrap(getattr(os, name)))
        patch.setattr(exchanging, "exchange", wrap(exchanging.exchange))
        yield done


def test_a_line_that_is_appended_at_any_step_is_in_a_whole_file(work, job, states, monkeypatch):
    before, after = states
    refusals = 0
    for step in itertools.count():
        with meanwhile(monkeypatch, step, lambda: append(work, "edited", " and mine")) as done:
            try:
                expected = job.undo() and before
            except MergeConflict:
                expected, refusals = after, refusals + 1
        if not done:
            break
        assert everything(work) == (expected[0] | {"edited": expected[0]["edited"] + " and mine"}, expected[1])
        work.write("edited", expected[0]["edited"])
        if expected is before:
            job.restore()

    assert 3 < refusals < step - 3


@pytest.fixture
def crash(job, monkeypatch):
    """Undo, and die with every file changed and the record not."""

    def die(real):
        def replace(old, new):
            if str(new).endswith("record.json"):
                raise Killed
            return real(old, new)

        return replace

    def undo():
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(os, "replace", die(os.replace))
            patch.setattr(journal, "settle", lambda *_, **__: None)
            job.undo()

    return undo


def test_a_change_that_was_edited_between_the_crash_and_the_recovery_is_finished(work, job, states, crash):
    crash()
    work.write("edited", "mine")

    assert "was finished" in copies_at(job.folder).upkeep.recover()[0] and texts(work) == states[0][0] | {
        "edited": "mine"
    }


def test_a_change_is_reversed_though_git_clean_removed_its_staging_folder(work, job, states, crash):
    crash()
    shutil.rmtree(next(work.root.glob(".hermes-codex-*")))

    assert "was reversed" in copies_at(job.folder).upkeep.recover()[0] and everything(work) == states[1]


def test_what_can_be_neither_finished_nor_reversed_loses_nothing_and_the_next_reply_says_so(work, job, states, crash):
    crash()
    work.write("edited", "mine")
    work.write("new/added", "the task's new/added")
    copies_at(job.folder).upkeep.recover()

    (beside,) = (path for path in texts(work) if path.startswith("edited.before-"))
    assert texts(work) == states[1][0] | {"edited": "mine", beside: "the task's edited"}
    with pytest.raises(BridgeError, match=f"beside them: {beside}"):
        job.undo()


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to move an open file")
def test_an_open_file_changes_nothing(work, job, states):
    with open(work.root / "to-file"), pytest.raises(StorageError, match="to-file"):
        job.undo()

    assert everything(work) == states[1]
