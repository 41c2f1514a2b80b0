"""Diff, undo and commit for tasks that edit the person's own repositories."""

import os

import pytest

from hermes_codex.base.errors import StorageError
from hermes_codex.changes import authorship
from hermes_codex.copies.results import MergeConflict
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, kinds, texts


def test_edits_from_before_between_and_after_the_spans_are_spared(repo, job):
    repo.edit("a", "line 0", "before")
    with job.run("paused") as run:
        with run.acting():
            repo.edit("a", "line 2", "first span")
            os.rename(repo.root / "sub/c", repo.root / "d")
        repo.edit("a", "line 4", "in the pause")
        with run.acting():
            repo.edit("a", "line 6", "second span")
    repo.edit("a", "line 8", "afterwards")
    repo.edit("d", "LINE 1", "afterwards")
    shown = job.diff(isolated=False)
    job.commit()
    job.undo()

    assert [(one.path, one.added) for one in shown.changes.files] == [("a", 2), ("d", 0)] and shown.task == "paused"
    assert [line for line in shown.changes.diff.split("\n") if line[:2] in ("+f", "+s", "+i")] == [
        "+first span",
        "+second span",
    ]
    assert repo.git("show", "codex/job:a").decode() == TEN.replace("line 2", "first span").replace(
        "line 6", "second span"
    )
    assert texts(repo)["a"].split("\n")[:9:2] == ["before", "line 2", "in the pause", "line 6", "afterwards"]
    assert texts(repo)["sub/c"] == TEN.upper().replace("LINE 1", "afterwards")


def test_a_later_edit_of_the_same_lines_is_a_conflict_that_touches_nothing(repo, job):
    with job.task():
        repo.edit("a", "line 2", "theirs")
        repo.write("new", "x")
    repo.edit("a", "theirs", "mine")
    before = repo.contents()

    with pytest.raises(MergeConflict) as conflict:
        job.undo()
    assert conflict.value.paths == ["a"] and repo.contents() == before


def test_undoing_a_task_that_stopped_ignoring_files_does_not_delete_them(repo, job):
    for path, content in {".env": "secret", "venv/.gitignore": "*", "venv/package": "installed"}.items():
        repo.write(path, content)
    with job.task():
        repo.write(".gitignore", "")
        (repo.root / "venv/.gitignore").unlink()
    undone = job.undo()

    assert kinds(undone) == {".gitignore": "changed", "venv/.gitignore": "added"}
    assert (texts(repo)[".env"], texts(repo)["venv/package"]) == ("secret", "installed")


def test_a_crlf_file_comes_back_with_its_line_endings(repo, job):
    repo.git("config", "core.autocrlf", "true")
    (repo.root / "a").unlink()
    repo.git("checkout", "a")
    repo.settle()
    with job.task():
        repo.edit("a", "line 2", "theirs")
    job.undo()

    assert texts(repo)["a"] == TEN.replace("\n", "\r\n")


def test_a_folder_of_repositories_has_one_diff_one_undo_and_a_commit_in_each(code, job):
    for name in ("api", "web"):
        code.at(name).init().commit(a=TEN)
    before = code.contents()
    with job.task():
        for path in ("api/a", "web/new", "notes", ".env"):
            code.write(path, f"text of {path}\n")
    code.write(lock := "web/.git/refs/heads/codex/job.lock", "")
    with pytest.raises(StorageError, match=r"job\.lock.*File exists"):
        job.commit()
    assert code.at("api").git("branch", "--list", "codex/*") == b""
    (code.root / lock).unlink()
    shown, committed = job.diff(isolated=False), job.commit()
    undone = job.undo()

    assert kinds(shown).keys() == {"api/a", "web/new", "notes", ".env"} and "text of .env" not in shown.changes.diff
    assert kinds(committed) == {"api/a": "changed", "web/new": "added"} and ".env, notes" in committed.notes[-1]
    assert code.at("api").git("show", "codex/job:a") == b"text of api/a\n"
    assert code.at("web").git("show", "codex/job:new") == b"text of web/new\n"
    assert code.contents() == before and undone.changes.total == 4


def test_where_the_executable_bit_means_nothing_it_is_no_conflict(repo, job):
    repo.git("config", "core.filemode", "false")
    with job.task():
        repo.write("new", "x")
        (repo.root / "new").chmod(0o777)

    assert kinds(job.undo()) == {"new": "deleted"}


def test_measured_late_a_deletion_is_named_and_is_the_persons_only_if_git_has_the_file(repo, job, monkeypatch):
    monkeypatch.setattr(authorship, "_IDLE_SECONDS", 0.01)
    repo.write("keys/.env", "the only copy")
    with job.run() as run:
        with run.acting(watched=False):
            repo.write("a", "the agent's")
        for path in ("sub/c", "keys/.env"):
            (repo.root / path).unlink()
        run.restart()

    assert "keys/.env" in job.measured.doubtful and kinds(job.undo()) == {"a": "changed", "keys/.env": "added"}
    assert job.measured.vanished == ("sub/c",) and "who deleted sub/c" in " ".join(job.measured.authorship_notes())


def test_measured_late_a_rename_over_another_file_is_undone_at_both_ends(repo, job):
    with job.run() as run:
        with run.acting(watched=False):
            (repo.root / "a").replace(repo.root / "b")
        repo.write("swap", "an editor's")
        (repo.root / "swap").unlink()
        run.restart()

    assert kinds(job.undo()) == {"a": "added", "b": "changed"}


@pytest.mark.parametrize("folder", ["", "sub"])
@pytest.mark.parametrize("command", ["checkout -q main", "mv sub/new sub/renamed"])
def test_undo_does_not_bring_back_what_the_persons_git_command_removed_during_a_check(repo, tmp_path, command, folder):
    repo.git("checkout", "-qb", "feature")
    repo.commit(**{"sub/new": "only on the branch"})
    job = Conversation(type(repo)(repo.root / folder, repo.scratch), tmp_path / "state/copies")
    with job.run() as run:
        run.measurement.before_check()
        repo.git(*command.split())
        (repo.root / "sub/c").unlink()
        run.restart()
    job.undo()

    assert (repo.root / "sub/c").exists() and not (repo.root / "sub/new").exists()


def test_a_file_that_git_removed_during_a_check_and_the_repair_made_anew_is_added(repo, job):
    with job.run() as run:
        run.measurement.before_check()
        repo.git("mv", "a", "renamed")
        run.measurement.after_check()
        with run.acting("touch a"):
            repo.write("a", "the agent's")

    assert kinds(job.measured) == {"a": "added"} and job.undo() and not (repo.root / "a").exists()


def test_undo_does_not_bring_back_the_swap_file_of_an_editor_that_was_closed_during_a_check(repo, job):
    repo.write(".git/info/exclude", "*.swp")
    with job.run() as run:
        repo.write(".a.swp", "open")
        run.measurement.before_check()
        (repo.root / ".a.swp").unlink()

    assert not job.measured.lost and not job.measured.replaced


def test_undo_brings_back_a_renamed_file_whose_two_edits_collide_and_leaves_the_new_one(repo, job):
    with job.run() as run:
        with run.acting("mv a moved"):
            (repo.root / "a").rename(repo.root / "moved")
            repo.edit("moved", "line 0", "the agent's")
        repo.edit("moved", "the agent's", "the person's")

    assert "In moved, " in " ".join(job.undo().notes)
    assert (texts(repo)["a"], texts(repo)["moved"]) == (TEN, TEN.replace("line 0", "the person's"))


def test_undo_leaves_in_the_stash_what_the_person_put_there_during_a_check(repo, job):
    repo.write("draft", "untracked")
    repo.write(".env", "ignored")
    with job.run() as run:
        run.measurement.before_check()
        repo.git("stash", "-u")
        (repo.root / ".env").unlink()
    job.undo()
    repo.git("stash", "pop")

    assert (texts(repo)["draft"], texts(repo)[".env"]) == ("untracked", "ignored")


@pytest.mark.parametrize("stash", [["stash"], ["stash", "-u", "--", "other"]])
def test_undo_brings_back_an_untracked_file_that_a_check_deleted_and_no_stash_holds(repo, job, stash):
    for path in ("a", "draft", "other"):
        repo.write(path, "the person's")
    with job.run() as run:
        run.measurement.before_check()
        repo.git(*stash)
        (repo.root / "draft").unlink()
    job.undo()
    repo.git("stash", "pop")

    assert [texts(repo)[path] for path in ("a", "draft", "other")] == ["the person's"] * 3


def test_an_edit_is_committed_though_the_check_made_and_removed_an_ignored_copy_of_it(repo, job):
    with job.run() as run:
        with run.acting("touch a"):
            repo.write("a", "the agent's")
        run.measurement.before_check()
        repo.write(".env", "the agent's")
        run.measurement.look()
        (repo.root / ".env").unlink()

    assert "+the agent's" in job.measured.changes.diff and kinds(job.commit()) == {"a": "changed"}


def test_a_file_that_a_check_deleted_and_the_repair_wrote_anew_can_be_committed(repo, job):
    with job.run() as run:
        with run.acting("touch a"):
            repo.edit("a", "line 0", "first turn")
        run.measurement.before_check()
        (repo.root / "a").unlink()
        run.measurement.after_check()
        with run.acting("touch a"):
            repo.write("a", "repaired")

    assert kinds(job.commit()) == {"a": "changed"} and repo.git("show", "codex/job:a") == b"repaired"


def test_files_that_came_and_went_during_a_check_are_set_aside_though_ignored_but_litter_is_not(repo, job):
    with job.run() as run:
        run.measurement.before_check()
        for path in (".env", ".a.swp", "ideas"):
            repo.write(path, "x")
            run.measurement.look()
            (repo.root / path).unlink()

    assert job.measured.replaced.keys() == {"ideas", ".env"}
    assert [one.read_text() for one in repo.scratch.with_name("put back").glob("*/1/.env")] == ["x"]
