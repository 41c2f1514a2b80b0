"""Whose change it is, when a person works in the folder while a task runs there."""

import os
import shutil
import time

import pytest

from hermes_codex.changes import activity, authorship, sightings, walking
from tests.support.conversation import kinds, texts
from tests.support.workspace import summary


@pytest.mark.parametrize("watched", [True, False])
def test_what_a_person_saves_adds_deletes_or_moves_while_the_agent_is_idle_is_theirs(work, job, watched):
    work.write("moved/deep/file", "x")
    with job.run() as run:
        with run.acting("echo x > a; rm notes/x", watched=watched):
            work.write("a", "the agent's")
            (work.root / "notes/x").unlink()
        work.write("mine", "saved")
        work.write("added/new", "saved")
        if watched:
            (work.root / "docs/old").unlink()
            (work.root / "moved/deep").rename(work.root / "moved/there")
        else:
            run.restart()
    theirs = texts(work)

    assert summary(job.measured.changes).keys() == {"a", "notes/x"} and job.measured.authorship_notes() == []
    assert job.undo() and texts(work) == theirs | {"a": "a before", "notes/x": "notes/x before"}


def test_a_folder_that_the_agent_moves_or_removes_is_its_change_whatever_the_person_does_next(work, job):
    before = texts(work)
    with job.run() as run:
        with run.acting(watched=False):
            (work.root / "docs").rename(work.root / "manual")
            shutil.rmtree(work.root / "notes")
        work.write("later", "saved")
    job.undo()

    assert texts(work) == before | {"later": "saved"}


def test_a_moved_folder_that_keeps_its_time_as_on_windows_is_still_the_agents_change(work, job, monkeypatch):
    for module in (sightings, walking):
        monkeypatch.setattr(module, "written_at", lambda found: found.st_mtime_ns)
    before, just_before = texts(work), time.time() - 0.01
    os.utime(work.root / "docs", (just_before, just_before))
    with job.run() as run, run.acting(watched=False):
        (work.root / "docs").rename(work.root / "manual")

    assert job.undo() and texts(work) == before


def test_a_file_that_both_changed_is_named_and_one_that_cannot_be_taken_apart_stays(work, job):
    with job.run() as run:
        with run.acting():
            work.write("a", "\0the agent's")
            work.write("new", "the agent's")
        work.write("a", "\0the agent's, and mine")
        work.write("mine", "saved")
        with run.acting():
            work.write("mine", "overwritten")
    undone = job.undo()

    assert job.measured.shared == ("a", "mine") and any("In a, " in note for note in undone.notes)
    assert (texts(work)["a"], texts(work)["mine"], "new" in texts(work)) == ("\0the agent's, and mine", "saved", False)


def test_what_one_bridge_saw_counts_for_the_next(work, job):
    with job.run() as run:
        work.write("mine", "saved")
        run.measurement.look()
        run.restart()
        with run.acting(watched=False):
            work.write("mine", "overwritten")
    job.undo()

    assert texts(work)["mine"] == "saved"


def test_measured_late_a_file_that_both_may_have_changed_is_named_and_neither_side_is_lost(work, job, monkeypatch):
    monkeypatch.setattr(authorship, "_IDLE_SECONDS", 0.01)
    with job.run(commands=["echo x >> a; echo x >> mine"]) as run:
        work.write("a", "saved")
        with run.acting(watched=False):
            work.write("a", "saved, and the agent's")
            work.write("mine", "the agent's")
        work.write("mine", "the agent's, and saved")
        run.restart()
    left = texts(work)

    assert (job.measured.doubtful, job.measured.mixed) == (("a",), ("mine",))
    assert "If you changed a during the run" in " ".join(job.undo().notes) and texts(work)["mine"] == left["mine"]
    assert job.restore() and texts(work) == left


@pytest.mark.parametrize(
    ("command", "doubtful"),
    [("make > a", ("docs/old", "mine")), ("lint docs ./a notes/old", ("docs/old", "mine")), ("", ("a", "docs/old"))],
)
def test_a_file_that_changes_during_a_command_or_edit_which_does_not_name_it_is_named(work, job, command, doubtful):
    with job.run(commands=["cat mine docs/old", command], patched=[str(work.root / "mine")]) as run:
        with run.acting("cat mine docs/old"):
            pass
        with run.acting(command):
            for path in ("a", "mine", "docs/old"):
                work.write(path, "anyone's")
    left = texts(work)

    assert job.measured.doubtful == doubtful == tuple(one.path for one in job.measured.changes.files if one.doubtful)
    assert f"If you changed {', '.join(doubtful)} during the run" in " ".join(job.undo().notes)
    assert job.restore() and texts(work) == left


def test_to_name_a_folder_explains_only_the_files_that_went_with_it_and_many_files_are_all_named(work, job):
    with job.run() as run, run.acting("rm -r notes; ls docs"):
        shutil.rmtree(work.root / "notes")
        (work.root / "docs/old").unlink()
        for number in range(20):
            work.write(f"built{number}", "x")

    assert "notes/x" not in job.measured.doubtful and "docs/old during" in job.measured.authorship_notes()[0]


def test_a_long_command_explains_not_even_the_files_that_it_names(work, job, monkeypatch):
    monkeypatch.setattr(activity, "_BRIEF_SECONDS", 0.01)
    with job.run() as run, run.acting("pytest mine"):
        time.sleep(0.02)
        work.write("mine", "saved")

    assert job.measured.doubtful == ("mine",)


def test_a_save_that_no_look_saw_before_the_agent_wrote_the_file_is_named(work, job, monkeypatch):
    monkeypatch.setattr(authorship, "_IDLE_SECONDS", 0.005)
    with job.run() as run:
        work.write("a", "saved")
        with run.acting("echo x >> a", watched=False):
            work.write("a", "saved, and the agent's")

    assert job.measured.doubtful == ("a",)


def test_a_large_file_that_a_look_put_off_is_still_the_agents_when_it_is_read(work, job):
    with job.run() as run:
        with run.acting():
            work.write("a", os.urandom(5 * 2**20))
        work.write("mine", "saved")

    assert (job.measured.unsaved, job.measured.shared) == ((), ()) and kinds(job.undo()) == {"a": "changed"}
