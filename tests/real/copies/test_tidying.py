"""What goes by itself, and what never does."""

import errno
import os
import shutil

import pytest

from hermes_codex.base.errors import NotFound
from hermes_codex.base.files import key_for
from hermes_codex.changes.activity import RunActivity
from hermes_codex.copies import limits
from hermes_codex.worktree.disk import size_of
from tests.copies.test_all_or_nothing import failing
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, kinds, texts


def test_each_copy_goes_when_its_contents_allow_and_unkept_work_never(repo, job, monkeypatch):
    keys = ("clean", "busy", "kept", "caches", "ignored", "report", "discarded", "unkept", "stashed", "unreadable")
    jobs = {key: Conversation(repo, job.folder, key) for key in keys}
    copies = {key: one.open() for key, one in jobs.items()}
    for key in ("kept", "discarded", "unkept", "stashed"):
        copies[key].write("b", key)
    copies["caches"].write("node_modules/x/index.js", "x")
    copies["ignored"].write("build/deep/report.pdf", "x" * 50_000)
    copies["stashed"].git("stash")
    copies["report"].write(".env", "made by the agent")
    next((job.folder / "saved" / key_for("unreadable")).glob("1/*.snapshot")).write_text("damaged")
    jobs["kept"].keep(), jobs["discarded"].discard()
    listed = {one.key: one for one in job.copies.upkeep.listing()}

    def left_after(days):
        job.tidy(monkeypatch, days, in_use=["busy"])
        return {key for key, copy in copies.items() if copy.root.exists()}

    assert (listed["unkept"].unkept, listed["ignored"].ignored) == (("b",), ("build/",))
    assert listed["ignored"].size > 50_000 > listed["clean"].size and listed["discarded"].saved_size > 0
    assert left_after(0.03) == set(keys)
    assert left_after(0.05) == set(keys) - {"clean", "kept", "caches"}
    assert kinds(jobs["kept"].undo()) == {"b": "changed"}
    assert left_after(400) == {"busy", "report", "unkept", "stashed", "unreadable"}
    job.copies.upkeep.tidy(lambda key: False, purge=True)
    assert {one.key for one in job.copies.upkeep.listing()} == {"report", "unkept", "stashed", "unreadable"}
    assert len(os.listdir(job.work_folder)) == 4 and kinds(jobs["unkept"].diff()) == {"b": "changed"}
    assert "could not be read" in jobs["unreadable"].discard().notes[0]


def test_a_purge_leaves_nothing_and_does_not_reach_the_persons_packages(repo, job):
    repo.write("node_modules/left-pad/index.js", "installed")
    job.open().write("new", "x")
    job.keep()
    job.copies.upkeep.tidy(lambda key: False, purge=True)

    assert (
        not (job.folder / "saved").exists()
        and not os.listdir(job.work_folder)
        and (repo.root / "node_modules/left-pad/index.js").exists()
    )


def test_a_copy_that_was_deleted_by_hand_is_made_again(repo, job):
    shutil.rmtree(job.open().root)

    assert job.open().contents() == repo.contents()


def test_on_a_full_disk_what_has_expired_still_goes(repo, job, monkeypatch):
    idle = Conversation(repo, job.folder, "idle")
    folders = [one.open().root for one in (job, idle)]
    job.discard()
    with failing(monkeypatch, ("write", "mkdir", "fsync"), 0, OSError(errno.ENOSPC, "Full")):
        job.tidy(monkeypatch, 8)

    assert not any(folder.parent.exists() for folder in folders)
    with pytest.raises(NotFound):
        job.restore()
    assert idle.open().contents() == repo.contents() and kinds(idle.diff()) == {}


def test_a_large_discarded_copy_stays_as_long_as_was_promised_and_evicts_nothing(repo, job, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_BYTES", 10_000)
    monkeypatch.setattr(limits, "LARGE_COPY_BYTES", 200_000)
    with job.task():
        repo.write("b", "the task's")
    large, larger = (Conversation(repo, job.folder, key) for key in ("large", "larger"))
    folders = [one.open().root for one in (large, larger)]
    for folder, size in zip(folders, (100_000, 300_000), strict=True):
        (folder / "data").write_bytes(bytes(size))
    assert "up to 7 days" in large.discard().notes[0] and "only a day" in larger.discard().notes[0]

    job.tidy(monkeypatch, 0.9)
    assert [folder.exists() for folder in folders] == [True, True]
    job.tidy(monkeypatch, 6.9)
    assert [folder.exists() for folder in folders] == [True, False]
    assert kinds(large.restore()) == {"data": "added"} and kinds(job.undo()) == {"b": "changed"}


def test_follow_ups_that_rewrite_a_file_store_a_bounded_amount(repo, job):
    for number in range(30):
        copy = job.open()
        measurement = job.copies.measurement("job", copy.scratch)
        measurement.begin()
        copy.write("data", bytes([number]) * 2**20)
        assert copy.finish(RunActivity(is_alone=True), measurement).changes.total == 1
        shutil.rmtree(copy.scratch)

    assert size_of(job.folder) < 8 * 2**20 and kinds(job.keep()) == {"data": "added"}


def test_a_copys_base_outlasts_the_vault_of_its_checkout(repo, job, monkeypatch):
    job.open().edit("a", "line 9", "theirs")
    repo.edit("a", "line 0", "mine")
    with job.task():
        pass
    shutil.rmtree(repo.scratch)
    job.tidy(monkeypatch, 400)
    job.keep()

    assert texts(repo)["a"] == TEN.replace("line 0", "mine").replace("line 9", "theirs")
