"""Repositories that are huge, broken or hostile."""

import os
import shutil

import pytest

from hermes_codex.core.changes import Changes, FileChange
from hermes_codex.worktree import limits
from hermes_codex.worktree.disk import size_of
from tests.support.checkout import NOTHING, posix_only
from tests.support.workspace import summary


@pytest.mark.skipif(os.name == "nt" or os.geteuid() == 0, reason="needs a user whom POSIX modes can lock out")
@pytest.mark.parametrize("folder", [".", "sub"])
def test_an_unreadable_folder_is_named_and_nothing_in_it_is_invented(repo, folder):
    work = repo.at(folder)
    work.commit(**{"locked/tracked": "x\n"})
    work.write("locked/untracked", "x\n")
    unreadable = Changes("git", [], 0, unchecked="unreadable files and folders (locked)")
    for locked_before in (True, False):
        (work.root / "locked").chmod(0 if locked_before else 0o700)
        work.begin()
        (work.root / "locked").chmod(0o700 if locked_before else 0)
        changes = work.end()
        (work.root / "locked").chmod(0o700)
        assert changes == unreadable


def test_a_huge_file_is_never_read(repo):
    with open(repo.root / "huge", "wb") as file:
        file.truncate(6 * limits.GB)
    repo.begin()
    assert size_of(repo.scratch.with_name("state")) < limits.MB and repo.end() == NOTHING
    with open(repo.root / "huge", "ab") as file:
        file.write(b"x")
    assert summary(repo.end()) == {"huge": ("changed", None, None)}


def test_a_large_tracked_file_is_compared_by_its_digest(repo):
    content = b"x" * (limits.COMPARED_FILE_BYTES + 1)
    repo.commit(touched=content, moved=content + b"y")
    repo.begin()
    repo.write("touched", content)
    (repo.root / "moved").rename(repo.root / "there")
    assert repo.end().files == [FileChange("there", "renamed", 0, 0, old_path="moved")]


def test_a_long_diff_is_cut_and_the_counts_are_whole(repo):
    repo.commit(**{f"file{number}": "x\n" for number in range(40)})
    repo.begin()
    for number in range(40):
        repo.write(f"file{number}", "x\n" + "汉字汉字汉字\n" * 3000)
    changes = repo.end()
    assert list(summary(changes).values()) == [("changed", 3000, 0)] * 40
    assert 999_000 < len(changes.diff.encode()) <= 1_000_000
    assert changes.diff.endswith("汉字\n[cut here: the diff is longer than 1 MB]\n")


def test_without_git_the_changes_are_listed_and_no_contents_are_shown(repo, monkeypatch):
    repo.commit(a="x\n")
    repo.begin()
    repo.write("a", "x\ny\n")
    monkeypatch.setenv("PATH", "")
    assert repo.end() == Changes("listing", [FileChange("a", "changed", 1, 0)], 1)


@posix_only
def test_fifos_are_not_opened_and_a_stuck_git_is_ended(repo, monkeypatch):
    repo.commit(a="x\n")
    os.mkfifo(repo.root / "pipe")
    repo.begin()
    (repo.root / "a").unlink()
    os.mkfifo(repo.root / "a")
    assert summary(repo.end()) == {"a": ("deleted", 0, 1)}
    os.mkfifo(repo.root / ".gitignore")
    monkeypatch.setattr(limits, "GIT_SECONDS", 0.3)
    repo.write("new", "x\n")
    assert repo.end().unchecked == "diffs of repositories that git could not read (.)"


@posix_only
@pytest.mark.parametrize("when", ["before", "during"])
def test_nothing_configured_in_the_workspace_runs(repo, tmp_path, monkeypatch, when):
    marker, program = tmp_path / "ran", tmp_path / "program"
    program.write_text(f"#!/bin/sh\necho \"$@\" >> '{marker}'\n")
    program.chmod(0o755)
    library = repo.at("module")
    library.git("init")
    library.commit(a="x\n")
    repo.commit(a="one\n", b="one\n", lost="lost\n")
    lost = repo.git("rev-parse", "HEAD:lost").decode().strip()
    (repo.root / ".git/objects" / lost[:2] / lost[2:]).unlink()
    keys = "core.fsmonitor core.pager pager.config diff.external diff.x.textconv diff.x.command filter.x.clean"
    keys += " filter.x.smudge filter.y.process remote.origin.uploadpack core.alternateRefsCommand"

    def arm():
        for key in keys.split():
            repo.git("config", "--file", ".git/included", key, str(program))
        for config in (".git/config", "module/.git/config", str(tmp_path / "home/.gitconfig")):
            repo.git("config", "--file", config, "include.path", str(repo.root / ".git/included"))
        repo.git("config", "remote.origin.url", str(library.root))
        repo.git("config", "remote.origin.promisor", "true")
        repo.write(".gitattributes", "* filter=x diff=x\nb filter=y\n")
        for path in (".git/hooks/post-index-change", ".git/hooks/reference-transaction", "git"):
            shutil.copy(program, repo.root / path)

    with monkeypatch.context() as patch:
        if when == "before":
            arm()
        patch.setenv("GIT_EXTERNAL_DIFF", str(program))
        patch.setenv("GIT_CONFIG_PARAMETERS", f"'core.fsmonitor={program}'")
        patch.setenv("GIT_INDEX_FILE", str(tmp_path / "other-index"))
        repo.begin()
        if when == "during":
            arm()
        patch.chdir(repo.root)
        patch.setenv("PATH", os.pathsep.join([".", "", str(repo.root), os.environ["PATH"]]))
        for name in ("a", "b", "lost", "module/a"):
            repo.write(name, "two\n")
        changes = summary(repo.end("a", "unknown"))
    assert (changes["a"], changes["b"], changes["lost"]) == (("changed", 1, 1),) * 3
    assert not marker.exists()
    repo.git("status", check=False)
    assert marker.exists(), "ordinary git should have run the program"
