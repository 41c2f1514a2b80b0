"""Undo in a plain folder, which needs no git unless two edits must be merged."""

import json
import os
import shutil

import pytest

from hermes_codex.base.errors import Conflict, InvalidParams, NotFound, StorageError
from hermes_codex.changes.activity import RunActivity
from hermes_codex.copies import limits
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.results import MergeConflict, NoRepository
from hermes_codex.worktree import limits as measuring_limits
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
    assert os.listdir(work.root) == ["a"]
    assert (job.undo().task, texts(work)) == ("first", states[0])
    with pytest.raises(NotFound, match="nothing to undo"):
        job.undo()
    assert [(job.restore().task, texts(work)) for _ in "12"] == [("first", states[1]), ("second", states[2])]
    with pytest.raises(NotFound, match="no undo or discard"):
        job.restore()
    assert job.copies.checkouts("job") == [work.root]


def test_a_task_that_is_measured_twice_counts_once(work, job):
    with job.task("one"):
        work.write("a", "the task's")
    job.save(work.finish(RunActivity(is_alone=True)), "one")

    assert kinds(job.undo()) == {"a": "deleted"}
    with pytest.raises(NotFound):
        job.undo()


def test_a_task_that_changes_nothing_stores_nothing(job):
    with job.task():
        pass

    assert not (job.folder / "saved").exists() and job.copies.upkeep.listing() == []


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


def test_past_the_limit_the_rest_is_undone_and_the_only_copy_of_a_moved_file_stays(work, job, monkeypatch):
    monkeypatch.setattr(measuring_limits, "SAVING", measuring_limits.Allowance(10**6, 1_500_000, 60))
    for name, size in {"first": 900_000, "moved": 950_000, "huge": 2_000_000, "small": 1}.items():
        work.write(name, name[0] * size)
    with job.task():
        os.rename(work.root / "moved", work.root / "there")
        for name in ("first", "huge", "small", "new"):
            work.write(name, "the task's")

    assert job.measured.unsaved == ("huge", "moved", "there")
    assert "huge, moved, there could not be saved" in job.undo().notes[0]
    assert texts(work) == {"first": "f" * 900_000, "there": "m" * 950_000, "huge": "the task's", "small": "s"}


def test_a_task_that_could_not_be_measured_is_not_passed_over(work, job):
    with job.task():
        work.write("a", "first")
    work.begin()
    shutil.rmtree(work.scratch)
    job.save(work.finish(RunActivity()))

    with pytest.raises(Conflict, match="could not be measured"):
        job.undo()


def test_places_that_are_left_out_are_never_undone(work, job):
    with job.task(left_out=["state", "sub/token"]):
        for path in ("a", "state/task.json", "sub/token"):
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
    job.copies.upkeep.tidy(lambda key: False, purge=True)

    with pytest.raises(StorageError, match=said):
        job.undo()
    assert said in job.copies.upkeep.listing()[0].held and record.exists()


def test_what_undo_stores_goes_after_a_week_unless_a_task_is_running(work, job, monkeypatch):
    with job.task():
        work.write("a", "x" * 1000)
    job.tidy(monkeypatch, 6.9)
    job.tidy(monkeypatch, 7.1, in_use=["job"])
    (listed,) = job.copies.upkeep.listing()
    job.tidy(monkeypatch, 7.1)

    assert (listed.key, listed.folder) == ("job", None) and 1000 < listed.saved_size < 2000
    assert os.listdir(job.folder / "saved") == []


def test_past_its_size_the_oldest_goes_first_but_not_in_its_first_hour(work, job, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_BYTES", 25_000)
    for name in "abc":
        with job.task():
            work.write(name, name * 10_000)
    job.tidy(monkeypatch, 0.03)
    assert job.copies.upkeep.listing()[0].saved_size > 30_000
    job.tidy(monkeypatch, 0.05)

    assert job.copies.upkeep.listing()[0].saved_size < 25_000
    assert [kinds(job.undo()) for _ in "12"] == [{"c": "deleted"}, {"b": "deleted"}]
    with pytest.raises(NotFound):
        job.undo()


def test_one_large_conversation_costs_the_others_nothing_and_an_undone_step_keeps_its_week(work, job, monkeypatch):
    monkeypatch.setattr(limits, "SAVED_BYTES", 25_000)
    large, undone = (Conversation(work, job.folder, key) for key in ("large", "undone"))
    for one, size in ((job, 5_000), (undone, 90_000), (large, 90_000)):
        with one.task():
            work.write(one.key, one.key[0] * size)
    undone.undo()
    job.tidy(monkeypatch, 6.9)

    assert kinds(job.undo()) == {"job": "deleted"} and kinds(undone.restore()) == {"undone": "added"}
    with pytest.raises(NotFound):
        large.undo()


def test_a_task_reads_only_the_last_few_steps_and_undo_reaches_them_all(work, job, monkeypatch):
    for number in range(45):
        with job.task():
            work.write("a", str(number))
    job.tidy(monkeypatch, 1)

    assert len(json.loads(next(job.folder.glob("saved/*/record.json")).read_text())["steps"]) <= 20
    assert [job.undo() and texts(work).get("a") for _ in range(45)] == [*map(str, range(43, -1, -1)), None]


def test_a_vault_drops_old_versions_and_goes_a_week_after_its_last_task(work, job, monkeypatch):
    for version in ("first secret", "second secret"):
        work.write(".env", version)
        work.begin()
    shutil.rmtree(work.scratch)
    job.tidy(monkeypatch, 6.9)
    assert [path.read_bytes() for path in job.folder.glob("vaults/*/*.pack")] == [b"second secret"]
    job.tidy(monkeypatch, 7.1)

    assert not list(job.folder.glob("vaults/*/*"))


def test_contents_that_a_power_cut_lost_are_saved_again(work, job, monkeypatch):
    work.write("a", "precious")
    os.utime(work.root / "a", (1e9, 1e9))
    work.begin()
    shutil.rmtree(work.scratch)
    next(job.folder.glob("vaults/*/index")).write_bytes(b"")
    job.tidy(monkeypatch, 0)
    with job.task():
        work.write("a", "overwritten")
    job.undo()

    assert texts(work) == {"a": "precious"}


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
