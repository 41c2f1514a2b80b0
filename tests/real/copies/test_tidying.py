"""What goes by itself, and what never does."""

import os
import shutil

from hermes_codex.files import key_for
from tests.support.conversation import Conversation, kinds


def test_each_copy_goes_when_its_contents_allow_and_unkept_work_never(repo, job, monkeypatch):
    keys = ("clean", "busy", "kept", "caches", "ignored", "discarded", "unkept", "stashed", "unreadable")
    jobs = {key: Conversation(repo, job.folder, key) for key in keys}
    copies = {key: one.open() for key, one in jobs.items()}
    for key in ("kept", "discarded", "unkept", "stashed"):
        copies[key].write("b", key)
    copies["caches"].write("build/__pycache__/x.pyc", "x")
    copies["ignored"].write("build/deep/report.pdf", "x" * 50_000)
    copies["stashed"].git("stash")
    shutil.rmtree(job.folder / "saved" / key_for("unreadable") / "1/git/objects")
    jobs["kept"].keep(), jobs["discarded"].discard()
    listed = {one.key: one for one in job.copies.listing()}

    def left_after(days):
        job.tidy(monkeypatch, days, in_use=["busy"])
        return {key for key, copy in copies.items() if copy.root.exists()}

    assert (listed["unkept"].unkept, listed["ignored"].ignored) == (("b",), ("build/",))
    assert listed["ignored"].size > 50_000 > listed["clean"].size and listed["discarded"].saved_size > 0
    assert left_after(0.03) == set(keys)
    assert left_after(0.05) == set(keys) - {"clean", "kept", "caches"}
    assert kinds(jobs["kept"].undo()) == {"b": "changed"}
    assert left_after(400) == {"busy", "unkept", "stashed", "unreadable"}
    job.copies.tidy(lambda key: False, purge=True)
    assert {one.key for one in job.copies.listing()} == {"unkept", "stashed", "unreadable"}
    assert len(os.listdir(job.work_folder)) == 3 and kinds(jobs["unkept"].diff()) == {"b": "changed"}
    assert "could not be read" in jobs["unreadable"].discard().notes[0]


def test_a_purge_leaves_nothing_and_does_not_reach_the_persons_packages(repo, job):
    repo.write("node_modules/left-pad/index.js", "installed")
    job.open().write("new", "x")
    job.keep()
    job.copies.tidy(lambda key: False, purge=True)

    assert not job.folder.exists() and (repo.root / "node_modules/left-pad/index.js").exists()


def test_a_copy_that_was_deleted_by_hand_is_made_again(repo, job):
    shutil.rmtree(job.open().root)

    assert job.open().contents() == repo.contents()
