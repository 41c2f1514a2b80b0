"""Measuring changes in a folder that is not a git repository."""

import errno
import os
import random
import shutil
import subprocess
import sys

import pytest

from hermes_codex.changes import snapshot
from hermes_codex.core.changes import Changes, FileChange
from hermes_codex.worktree import limits
from hermes_codex.worktree.disk import Folder, size_of
from tests.support.environment import ROOT, cleared
from tests.support.workspace import Workspace, assert_matches, summary

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, modes or FIFOs")


@pytest.fixture
def folder(tmp_path):
    return Workspace(tmp_path / "work", tmp_path / "scratch")


def test_added_changed_deleted_and_renamed_files_are_counted(folder):
    for name in ("kept", "edited", "deleted", "moved"):
        folder.write(name, f"{name}\ntwo\nthree\n")
    folder.begin()
    folder.write("edited", "edited\n2\n2.5\nthree\n")
    folder.write("新 文件/a b.txt", "one\nno newline")
    folder.write("picture", b"\x89PNG\0")
    folder.write("kept", "kept\ntwo\nthree\n")
    (folder.root / "deleted").unlink()
    (folder.root / "moved").rename(folder.root / "there")
    assert folder.end() == Changes(
        "listing",
        [
            FileChange("deleted", "deleted", 0, 3),
            FileChange("edited", "changed", 2, 1),
            FileChange("picture", "added", None, None, binary=True),
            FileChange("there", "renamed", 0, 0, old_path="moved"),
            FileChange("新 文件/a b.txt", "added", 2, 0),
        ],
        5,
    )


def test_folders_that_codex_leaves_are_no_change_and_start_no_git(folder, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a program was started"))
    for _ in range(2):
        folder.begin()
        for name in (".git", ".codex", ".agents", ".aws"):
            (folder.root / name).mkdir(exist_ok=True)
        assert folder.end() == Changes("listing", [], 0)


def test_a_repository_is_listed_when_git_is_missing(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    folder.write(".git/HEAD", "ref: refs/heads/main\n")
    folder.begin()
    folder.write("new", "x\n")
    folder.write(".git/index", "x")
    assert folder.end() == Changes("listing", [FileChange("new", "added", 1, 0)], 1)


def test_an_edit_that_keeps_size_and_time_is_seen(folder):
    folder.write("a", "one\n")
    was = (folder.root / "a").stat()
    folder.begin()
    folder.write("a", "two\n")
    os.utime(folder.root / "a", ns=(was.st_atime_ns, was.st_mtime_ns))
    assert summary(folder.end()) == {"a": ("changed", 1, 1)}


def test_a_change_of_case_is_a_rename(folder):
    folder.write("readme", "x\n")
    folder.begin()
    (folder.root / "readme").rename(folder.root / "between").rename(folder.root / "README")
    assert folder.end().files == [FileChange("README", "renamed", 0, 0, old_path="readme")]


def test_a_file_past_the_limit_is_followed_but_never_read(folder, monkeypatch):
    monkeypatch.setattr(limits, "SAVING", limits.Allowance(1000, 10**9, 60))
    for name in ("grown", "touched", "left"):
        folder.write(name, name[0] * 300_000)
    folder.begin()
    assert size_of(folder.scratch.with_name("state")) < 10_000
    folder.write("grown", "g" * 300_001)
    os.utime(folder.root / "touched", (1e9, 1e9))
    changes = folder.end()
    assert summary(changes) == dict.fromkeys(["grown", "touched"], ("changed", None, None))
    assert changes.unchecked == "contents of files judged by their timestamps (touched)"


def test_contents_are_kept_once_and_a_later_task_reads_only_what_changed(folder, monkeypatch):
    for name, size in {"small": 10_000, "twin": 10_000, "large": 500_000, "large twin": 500_000}.items():
        folder.write(name, "x" * size)
        os.utime(folder.root / name, (1e9, 1e9))
    folder.begin()
    folder.end()
    assert 510_000 < size_of(folder.scratch.with_name("state")) < 515_000
    folder.write("new", "x")
    opened, real = [], Folder.opened
    monkeypatch.setattr(Folder, "opened", lambda self, path: opened.append(path) or real(self, path))
    folder.begin()
    assert folder.end().total == 0 and set(opened) == {"new"}


def test_packages_and_caches_are_left_out_but_a_folder_named_build_is_not(folder):
    folder.begin()
    for path in ("node_modules/x/index.js", "env/pyvenv.cfg", "env/lib/x", "src/__pycache__/x.pyc", "build/notes"):
        folder.write(path, "x")
    changes = folder.end("node_modules/x/index.js")
    assert list(summary(changes)) == ["build/notes"]
    assert changes.unchecked == "files patched among installed packages or build output (node_modules/x/index.js)"


def test_past_the_bound_nothing_is_invented_and_the_rest_is_not_checked(folder, monkeypatch):
    monkeypatch.setattr(limits, "WALKED_ENTRIES", 6)
    for name in ("a", "b", "c", "d", *(f"deep/er/{n}" for n in range(9))):
        folder.write(name, name)
    folder.begin()
    assert folder.end() == Changes("listing", [], 0, unchecked="files past the listing's limit (deep/er)")
    for name in "abc":
        (folder.root / name).unlink()
    assert summary(folder.end()) == dict.fromkeys("abc", ("deleted", 0, 1))


def test_files_pushed_past_the_bound_are_not_called_deleted(folder, monkeypatch):
    monkeypatch.setattr(limits, "WALKED_ENTRIES", 3)
    folder.write("sub/old", "x\n")
    folder.begin()
    for name in "ab":
        folder.write(name, "")
    changes = folder.end()
    assert (set(summary(changes)), changes.unchecked) == ({"a", "b"}, "files past the listing's limit (sub)")


def test_a_listing_that_runs_out_of_time_says_so(folder, monkeypatch):
    monkeypatch.setattr(limits, "WALK_SECONDS", 0)
    folder.write("a", "x")
    folder.begin()
    assert folder.end().unchecked == "files past the listing's limit (.)"


def test_an_unreadable_folder_is_named_and_its_files_are_not_called_added(folder, monkeypatch):
    def scandir(path, real=os.scandir):
        if path.endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return real(path)

    folder.write("locked/a", "x")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        folder.begin()
    assert folder.end() == Changes("listing", [], 0, unchecked="unreadable files and folders (locked)")


def test_the_list_is_capped_and_the_total_is_not(folder, monkeypatch):
    monkeypatch.setattr(limits, "REPORTED_FILES", 2)
    folder.begin()
    for name in "cab":
        folder.write(name, name)
    changes = folder.end()
    assert ([file.path for file in changes.files], changes.total) == (["a", "b"], 3)


def test_a_patch_outside_the_workspace_is_named_and_a_senseless_hint_is_harmless(folder):
    folder.begin()
    changes = folder.end("../elsewhere.txt", "never-made", "nul\0", "")
    assert changes.files == []
    assert changes.unchecked.startswith("files patched outside the workspace (")
    assert ";" not in changes.unchecked


def test_another_process_can_record_and_both_steps_can_be_repeated(folder, tmp_path):
    folder.begin()
    folder.write("a", "one\n")
    code = "import sys; sys.path.insert(0, sys.argv[1]); from tests.support.workspace import Workspace; "
    code += "Workspace(*sys.argv[2:]).begin()"
    subprocess.run([sys.executable, "-c", code, ROOT, folder.root, folder.scratch], env=cleared(tmp_path), check=True)
    folder.write("a", "one\ntwo\n")
    assert summary(folder.end()) == summary(folder.end()) == {"a": ("changed", 1, 0)}


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-2], lambda data: data.replace(b"taken", b"token")]
)
def test_a_damaged_record_is_reported(folder, damage):
    folder.write("a", "one\n")
    folder.begin()
    record = folder.scratch / "before.snapshot"
    record.write_bytes(damage(record.read_bytes()))
    reason = "the whole workspace (the record of its earlier state is damaged)"
    assert folder.end() == Changes("none", [], 0, unchecked=reason)


def test_a_full_disk_is_reported_and_leaves_no_stale_record(folder, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    folder.begin()
    folder.write("new", "x")
    monkeypatch.setattr(snapshot, "write_atomic", full)
    folder.begin()
    reason = "the whole workspace (its state before the run could not be recorded)"
    assert folder.end() == Changes("none", [], 0, unchecked=reason)


def test_a_removed_workspace_has_its_files_deleted_and_a_missing_one_is_reported(folder):
    folder.write("a", "x\n")
    folder.begin()
    shutil.rmtree(folder.root)
    assert summary(folder.end()) == {"a": ("deleted", 0, 1)}
    folder.begin()
    assert folder.end().method == "none"


@posix_only
def test_links_are_not_followed_and_fifos_are_not_opened(folder, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "a").write_text("private\n")
    folder.write("sub/a", "x\n")
    os.mkfifo(folder.root / "pipe")
    folder.begin()
    shutil.rmtree(folder.root / "sub")
    (folder.root / "sub").symlink_to(tmp_path / "outside")
    assert summary(folder.end("pipe")) == {"sub": ("added", 1, 0), "sub/a": ("deleted", 0, 1)}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_with_a_newline_or_stray_bytes_come_out_as_valid_text(folder):
    folder.write(os.fsdecode(b"caf\xe9"), "x\n")
    folder.begin()
    folder.write(os.fsdecode(b"caf\xe9"), "x\ny\n")
    folder.write("a\nb", "x\n")
    assert summary(folder.end()) == {"a\nb": ("added", 1, 0), "caf\\xe9": ("changed", 1, 0)}


@pytest.mark.parametrize("seed", range(10))
def test_random_edits_match_a_brute_force_comparison(folder, seed):
    chance = random.Random(seed)
    folder.scramble(chance, 25)
    before = folder.contents()
    folder.begin()
    folder.scramble(chance, 12)
    assert_matches(folder.end(), before, folder.contents())
