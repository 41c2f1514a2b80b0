"""Committing a conversation's changes to its branch."""

import shutil

import pytest

from hermes_codex.base.errors import Conflict, InvalidParams, SetupError
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.committing import CommitRequest
from hermes_codex.copies.results import MergeConflict
from tests.support.checkout import TEN
from tests.support.conversation import kinds, texts


def on_branch(repo, path):
    return repo.git("show", f"codex/job:{path}", check=False).decode()


def test_a_commit_holds_the_conversations_changes_alone_and_again_adds_one(repo, job):
    repo.edit("a", "line 0", "mine")
    repo.write("staged", "mine")
    repo.git("add", "staged")
    before = repo.contents(), [(repo.root / ".git" / name).read_bytes() for name in ("HEAD", "index")]
    copy = job.open()
    copy.edit("a", "line 5", "first")
    (copy.root / "link").symlink_to("a")
    first = job.commit("--amend $(x)\n\n# 正文")
    copy.edit("a", "first", "second")
    job.commit("Again")

    assert (first.branch, kinds(first), job.commit().commits) == ("codex/job", {"a": "changed", "link": "added"}, ())
    assert on_branch(repo, "a") == TEN.replace("line 5", "second") and on_branch(repo, "staged") == ""
    assert repo.git("log", "-z", "--format=%an %ce %B", "main..codex/job").decode().split("\0")[:2] == [
        "The Person person@example.com Again\n",
        "The Person person@example.com --amend $(x)\n\n# 正文\n",
    ]
    assert (repo.contents(), [(repo.root / ".git" / name).read_bytes() for name in ("HEAD", "index")]) == before
    repo.git("fsck", "--strict")


def test_the_branch_follows_keeps_and_undos_and_outlasts_a_discard_and_a_week(repo, job, monkeypatch):
    job.open().edit("a", "line 5", "first")
    job.commit()
    job.open().edit("a", "first", "second")
    job.keep()
    job.open().write("third", "3")
    assert kinds(job.commit()) == {"a": "changed", "third": "added"}
    job.discard()
    with job.task():
        repo.write("fourth", "4")
    assert kinds(job.commit()) == {"fourth": "added"}
    job.undo()
    assert kinds(job.commit()) == {"fourth": "deleted"}
    job.open().write("fifth", "5")
    job.tidy(monkeypatch, 8)

    assert kinds(job.commit()) == {"fifth": "added"} and "second" in on_branch(repo, "a") and on_branch(repo, "third")


def test_a_deleted_branch_is_made_again_whether_it_was_thrown_away_or_squashed(repo, job):
    with job.task():
        repo.edit("a", "line 5", "first")
    job.commit()
    repo.git("branch", "-D", "codex/job")
    assert kinds(job.commit()) == {"a": "changed"}
    repo.commit()
    repo.git("branch", "-D", "codex/job")
    with job.task():
        repo.edit("a", "first", "second")
    job.commit()

    assert "second" in on_branch(repo, "a") and repo.git("rev-parse", "codex/job^") == repo.git("rev-parse", "main")


def test_a_copy_that_collides_with_head_is_committed_where_it_started(repo, job):
    job.open().edit("a", "line 5", "theirs")
    repo.commit(a="rewritten\n")
    job.commit()

    assert repo.git("rev-parse", "codex/job^") == repo.git("rev-parse", "main^")


def test_work_that_builds_on_uncommitted_edits_waits_for_them(repo, job):
    repo.write("draft", "mine\n")
    job.open().write("draft", "mine\ntheirs\n")

    with pytest.raises(MergeConflict, match=r"draft.*--with-edits"):
        job.commit()
    repo.commit()
    assert kinds(job.commit()) == {"draft": "changed"}


def test_line_endings_are_converted_as_git_would(repo, job):
    repo.commit(old="one\r\ntwo\r\n")
    repo.write(".gitattributes", "* text=auto\n")
    repo.git("add", ".gitattributes")
    repo.git("commit", "-mAttributes")
    copy = job.open()
    copy.edit("old", "two", "three")
    copy.write("new", "one\r\n")
    job.commit()

    assert (on_branch(repo, "old"), on_branch(repo, "new")) == ("one\r\nthree\r\n", "one\n")


def test_git_lfs_files_are_whole_in_the_copy_and_pointers_on_the_branch(repo, job):
    assert shutil.which("git-lfs"), "this test needs git-lfs on PATH"
    repo.git("lfs", "install", "--skip-repo")
    repo.commit(**{".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "first weights"})
    copy = job.open()
    assert texts(copy)["model.bin"] == "first weights" and copy.git("status", "--porcelain") == b""
    copy.write("model.bin", "second weights")
    job.commit()
    assert on_branch(repo, "model.bin").startswith("version https://git-lfs")
    repo.git("checkout", "codex/job")

    assert texts(repo)["model.bin"] == "second weights"


def test_a_commit_is_refused_when_it_would_move_a_head_or_has_no_author_or_no_right(repo, job):
    job.open().write("new", "x")
    repo.git("checkout", "-b", "codex/job")
    with pytest.raises(Conflict, match="is checked out"):
        job.commit()
    repo.git("checkout", "main")
    repo.git("branch", "-m", "codex/job", "codex")
    with pytest.raises(Conflict, match="git branch -m codex NEW"):
        job.commit()
    repo.git("branch", "-m", "codex", "codex/job")
    with pytest.raises(InvalidParams, match="read-only"):
        job.copies.commit("job", CommitRequest("job", "Work", {}), Bounds([]))
    repo.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n")
    with pytest.raises(SetupError, match=r"user\.name"):
        job.commit()

    assert on_branch(repo, "new") == ""


def test_a_line_beside_an_uncommitted_one_is_committed_alone_and_an_edit_of_it_only_when_asked(repo, job):
    repo.edit("a", "line 5\n", "line 5\nmine\nprivate\n")
    job.open().edit("a", "mine\n", "mine\ntheirs\n")
    job.commit()
    assert on_branch(repo, "a") == TEN.replace("line 5\n", "line 5\ntheirs\n")
    job.open().edit("a", "private", "reworded")

    with pytest.raises(MergeConflict, match="--with-edits"):
        job.commit()
    assert job.commit(with_edits=True) and on_branch(repo, "a") == texts(job.open())["a"]
