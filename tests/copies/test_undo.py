"""Undo in a plain folder, which needs no git unless two edits must be merged."""

import json
import os
import shutil

import pytest

from hermes_codex.copies import limits
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.results import MergeConflict, NoRepository
from hermes_codex.errors import Conflict, InvalidParams, NotFound, StorageError
from tests.support.checkout import posix_only
from tests.support.conversation import Conversation, kinds, texts


def test_undo_goes_back_a_task_at_a_time_and_restore_forward(work, job):
    work.write("a", "one\r\n")
    work.write("gone/b", "b")
    states = [texts(work)]
    with job.task("first"):
        work.write("a", "two, longer\r\n")
        shutil.rmtree(work.root / "gone")
    states.append(texts(work))
    with job.task("second"):
        work.write("new/deep/c", "c")
    states.append(texts(work))
    with job.task("a question"):
        pass

    undone = job.undo()
    assert (undone.task, kinds(undone), texts(work)) == ("second", {"new/deep/c": "deleted"}, states[1])
    assert "whoever wrote them" in undone.notes[0] and os.listdir(work.root) == ["a"]
    assert (job.undo().task, texts(work)) == ("first", states[0])
    with pytest.raises(NotFound, match="nothing to undo"):
        job.undo()
    assert [(job.restore().task, texts(work)) for _ in "12"] == [("first", states[1]), ("second", states[2])]
    with pytest.raises(NotFound, match="no undo or discard"):
        job.restore()
    assert job.copies.checkouts("job") == [work.root]


def test_what_changed_in_a_pause_is_left_out_and_a_span_measured_twice_counts_once(work, job):
    with job.task("paused"):
        work.write("a", "first span")
    work.write("mine", "in the pause")
    with job.task("paused"):
        work.write("a", "second span")
        work.write("b", "second span")
    job.save("paused")

    assert kinds(job.undo()) == {"a": "deleted", "b": "deleted"} and texts(work) == {"mine": "in the pause"}


def test_a_task_that_changes_nothing_stores_nothing(job):
    with job.task():
        pass

    assert not job.folder.exists() and job.copies.listing() == []


def test_a_rename_that_only_changes_case_is_undone(work, job):
    work.write("readme", "text")
    with job.task():
        os.rename(work.root / "readme", work.root / "between")  # Wine passes over such a rename in one step
        os.rename(work.root / "between", work.root / "README")
    job.undo()

    assert texts(work) == {"readme": "text"}


def test_a_file_in_a_folder_that_must_become_a_file_again_is_a_conflict(work, job):
    work.write("x", "a file")
    with job.task():
        (work.root / "x").unlink()
        work.write("x/inner", "the task's")
    work.write("x/mine", "added since")

    with pytest.raises(MergeConflict) as refusal:
        job.undo()
    assert refusal.value.paths == ["x/mine"] and texts(work) == {"x/inner": "the task's", "x/mine": "added since"}


def test_a_task_whose_earlier_contents_were_not_saved_is_not_half_undone(work, job):
    work.write("big", b"x" * 300_000)
    with job.task():
        os.rename(work.root / "big", work.root / "moved")
        work.write("small", "s")

    with pytest.raises(Conflict, match=r"too large to save.*big"):
        job.undo()
    assert texts(work).keys() == {"moved", "small"}


def test_a_task_that_could_not_be_measured_is_not_passed_over(work, job):
    with job.task():
        work.write("a", "first")
    with job.task():
        shutil.rmtree(work.scratch)

    with pytest.raises(Conflict, match="could not be measured"):
        job.undo()


def test_hidden_places_are_never_undone(work):
    job = Conversation(work, work.root / "state/copies")
    with job.task(hidden=[work.root / "state"]):
        for path in ("a", "state/task.json", "state-work/other"):
            work.write(path, "new")

    assert kinds(job.undo()) == {"a": "deleted"}


@pytest.mark.parametrize(
    ("path", "roots", "said"),
    [("a", [], "is read-only"), ("a", ["sub"], "may write only in"), (".codex/config.toml", ["."], "own settings")]
    + [(path, ["."], "own settings") for path in (".Agents/skill.md", "sub/.g\u200cit/config")],
)
def test_undo_stays_within_its_bounds(work, job, path, roots, said):
    with job.task():
        work.write(path, "new")
    job.bounds = Bounds([work.root / root for root in roots])

    with pytest.raises(InvalidParams, match=said):
        job.undo()
    assert texts(work) == {path: "new"}


def test_without_a_sandbox_codex_settings_may_be_undone(work, job):
    with job.task():
        work.write(".codex/config.toml", "new")
    job.bounds = Bounds([work.root], sandboxed=False)

    assert kinds(job.undo()) == {".codex/config.toml": "deleted"}


@posix_only
def test_permissions_come_back_and_a_link_in_the_way_is_not_followed(work, job, tmp_path):
    for path in ("edited", "sub/deleted"):
        work.write(path, "secret")
        (work.root / path).chmod(0o600)
    with job.task():
        work.write("edited", "another secret")
        shutil.rmtree(work.root / "sub")
    (outside := tmp_path / "outside").mkdir()
    (work.root / "sub").symlink_to(outside)

    with pytest.raises(MergeConflict, match="sub"):
        job.undo()
    (work.root / "sub").unlink()
    job.undo()
    assert [(work.root / path).stat().st_mode & 0o777 for path in ("edited", "sub/deleted")] == [0o600] * 2
    assert os.listdir(outside) == []


def test_a_damaged_saved_version_is_never_written(work, job):
    work.write("a", "before")
    with job.task():
        work.write("a", "afterwards")
    next(path for path in job.folder.glob("saved/*/blobs/*") if path.read_bytes() == b"before").write_bytes(b"")

    with pytest.raises(StorageError, match="missing or damaged"):
        job.undo()
    assert texts(work) == {"a": "afterwards"}


@pytest.mark.parametrize(("content", "said"), [("{", "damaged"), (json.dumps({"key": "job", "v": 9}), "newer")])
def test_a_record_that_cannot_be_read_is_named_and_never_tidied_away(work, job, content, said):
    with job.task():
        work.write("a", "new")
    (record := next(job.folder.glob("saved/*/record.json"))).write_text(content)
    job.copies.tidy(lambda key: False, purge=True)

    with pytest.raises(StorageError, match=said):
        job.undo()
    assert said in job.copies.listing()[0].held and record.exists()


def test_what_undo_stores_goes_after_a_week_unless_a_task_is_running(work, job, monkeypatch):
    with job.task():
        work.write("a", "x" * 1000)
    job.tidy(monkeypatch, 6.9)
    job.tidy(monkeypatch, 7.1, in_use=["job"])
    (listed,) = job.copies.listing()
    job.tidy(monkeypatch, 7.1)

    assert (listed.key, listed.folder) == ("job", None) and 1000 < listed.saved_size < 2000
    assert os.listdir(job.folder / "saved") == []


def test_past_its_size_the_oldest_goes_first_but_not_in_its_first_hour(work, job, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_BYTES", 25_000)
    for name in "abc":
        with job.task():
            work.write(name, name * 10_000)
    job.tidy(monkeypatch, 0.03)
    assert job.copies.listing()[0].saved_size > 30_000
    job.tidy(monkeypatch, 0.05)

    assert job.copies.listing()[0].saved_size < 25_000
    assert [kinds(job.undo()) for _ in "12"] == [{"c": "deleted"}, {"b": "deleted"}]
    with pytest.raises(NotFound):
        job.undo()


def test_each_verb_says_why_it_has_nothing_to_do_outside_a_repository(work, job):
    with job.task():
        work.write("a", "new")

    with pytest.raises(NoRepository, match=r"not in a git repository.*/isolate off"):
        job.copies.repository_of(work.root)
    for verb, said in ((job.keep, "nothing to keep"), (job.discard, "nothing to discard"), (job.diff, "no private")):
        with pytest.raises(NotFound, match=said):
            verb()
    with pytest.raises(NotFound, match="no repository that git can read holds a"):
        job.commit()
    with pytest.raises(InvalidParams, match="needs a message"):
        job.commit(" \n")
