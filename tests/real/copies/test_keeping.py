"""Diff, keep, discard and undo for a private copy."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.base.errors import Conflict, InvalidParams, NotFound, StorageError
from hermes_codex.copies.results import MergeConflict
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, copies_at, kinds, texts


def test_a_keep_carries_every_kind_of_change_into_a_checkout_that_has_moved(repo, job):
    repo.commit(secret="one\r\ntwo\r\n", tool="#!/bin/sh\n")
    (repo.root / "secret").chmod(0o600)
    copy = job.open()
    copy.edit("a", "line 9", "theirs")
    copy.edit("secret", "two", "three")
    copy.write("image", b"\0\xff")
    copy.write(odd := os.fsdecode(b'line\nbreak "\xff'), "x")
    (copy.root / "tool").chmod(0o755)
    (copy.root / "link").symlink_to("/etc/hostname")
    os.rename(copy.root / "sub/c", copy.root / "sub/d")
    repo.git("mv", "a", "moved")
    repo.commit()
    repo.edit("sub/c", "LINE 0", "mine")
    before, expected = repo.contents(), copy.contents()
    expected["moved"] = expected.pop("a")
    expected["sub/d"] = before["sub/c"]
    job.keep()

    assert repo.contents() == expected and odd in expected and (repo.root / "secret").stat().st_mode & 0o777 == 0o600
    assert repo.git("diff", "--cached") == b"" and kinds(job.diff()) == kinds(job.keep()) == {}
    job.undo()
    assert repo.contents() == before


def test_the_conversation_goes_on_and_an_undone_keep_is_unkept_again(repo, job):
    copy = job.open()
    copy.edit("a", "line 5", "first")
    job.keep()
    job.open().edit("a", "first", "second")
    job.keep()
    repo.edit("a", "line 0", "mine")
    job.undo()
    assert texts(repo)["a"] == TEN.replace("line 5", "first").replace("line 0", "mine")
    assert "-first\n+second\n" in job.diff().changes.diff
    job.restore()
    assert "second" in texts(repo)["a"] and kinds(job.diff()) == {}
    job.undo(), job.undo(), job.keep()

    assert texts(repo)["a"] == TEN.replace("line 5", "second").replace("line 0", "mine")


def test_a_conflict_names_the_files_touches_nothing_and_is_resolved_in_the_copy(repo, job):
    repo.commit(image=b"\0one", **{".gitattributes": "a merge=union conflict-marker-size=3 -diff\n"})
    copy = job.open()
    for side, word in ((repo, "mine"), (copy, "theirs")):
        side.edit("a", "line 5", word)
        side.write("image", f"\0{word}")
        side.write(f"only {word}", word)
    repo.write("clash/inner", "a folder")
    copy.write("clash", "a file")
    before, unkept = repo.contents(), copy.contents()

    with pytest.raises(MergeConflict, match="resolve the conflicts") as conflict:
        job.keep()
    assert conflict.value.paths == ["a", "clash", "image"] and repo.contents() == before
    assert job.open(refresh=False).contents() == unkept and "+theirs" in job.diff(path="a").changes.diff
    assert "<<<<<<< checkout\nmine\n=======\ntheirs\n>>>>>>> copy\n" in texts(job.open())["a"]
    assert "conflict: a, clash~copy, image~checkout." in job.place.notes[-1]
    for verb in (job.keep, job.commit):
        with pytest.raises(MergeConflict, match="still has conflicts"):
            verb()
    copy.write("a", "both\n")
    (copy.root / "image~checkout").unlink()
    os.rename(copy.root / "clash~copy", copy.root / "renamed")
    assert kinds(job.keep()).keys() == {"a", "image", "only theirs", "renamed"} and repo.contents() == copy.contents()


def test_the_agent_is_told_of_a_conflict_that_no_marker_shows(repo, job):
    job.open().write("b", "edited\n")
    (repo.root / "b").unlink()
    with pytest.raises(MergeConflict):
        job.keep()

    assert texts(job.open())["b"] == "edited\n" and "have no markers: b. The user has deleted" in job.place.notes[-1]


def test_edits_on_adjacent_lines_and_a_new_file_in_a_renamed_folder_conflict(repo, job):
    copy = job.open()
    copy.edit("a", "line 4", "theirs")
    copy.write("sub/new", "x")
    repo.edit("a", "line 5", "mine")
    os.rename(repo.root / "sub", repo.root / "lib")

    with pytest.raises(MergeConflict) as conflict:
        job.keep()
    assert conflict.value.paths == ["a", "lib/new"]


@pytest.mark.parametrize(("ignored", "added"), [(".env", ".env"), ("build/out", "build"), (".env", ".env/inner")])
def test_an_ignored_file_in_the_way_is_never_destroyed(repo, job, ignored, added):
    repo.write(ignored, "precious")
    copy, before = job.open(), repo.contents()
    copy.write(".gitignore", "")
    copy.write(added, "the agent's")

    with pytest.raises(MergeConflict, match="in the way") as conflict:
        job.keep()
    assert conflict.value.paths == [ignored] and repo.contents() == before


def test_a_subfolder_workspace_keeps_nothing_outside_itself(repo, job):
    job = Conversation(repo.at("sub"), job.folder)
    copy = job.open()
    assert job.place.folder == copy.root / "sub"
    copy.edit("sub/c", "LINE 1", "theirs")
    for path, said in (("a", "may write only in"), ("sub/.codex/config.toml", "own settings")):
        copy.write(path, "x")
        with pytest.raises(InvalidParams, match=said):
            job.keep()
        copy.write("a", TEN)
    shutil.rmtree(copy.root / "sub/.codex")
    os.rename(repo.root / "sub/c", repo.root / "c")  # the merge would follow the file out
    with pytest.raises(InvalidParams, match="write c in"):
        job.keep()
    os.rename(repo.root / "c", repo.root / "sub/c")

    assert kinds(job.diff(path="c")) == kinds(job.keep()) == {"sub/c": "changed"}


def test_a_folder_that_becomes_a_link_is_not_followed(repo, job):
    outside = repo.at("../outside")
    outside.write("c", "private")
    copy = job.open()
    shutil.rmtree(copy.root / "sub")
    (copy.root / "sub").symlink_to(outside.root)

    assert "private" not in job.diff().changes.diff and kinds(job.keep()) == {"sub": "added", "sub/c": "deleted"}
    job.undo()
    assert texts(outside) == {"c": "private"} and texts(repo)["sub/c"] == TEN.upper()


def test_a_diff_is_for_one_path_if_asked_and_is_cut_to_its_size(repo, job):
    copy = job.open()
    os.rename(copy.root / "a", copy.root / "renamed")
    copy.write("sub/long", "字" * 40 + "\n" + TEN * 1000)
    cut = job.diff(limit=500).changes

    assert [(one.path, one.kind, one.added) for one in cut.files] == [
        ("renamed", "renamed", 0),
        ("sub/long", "added", 10_001),
    ]
    assert 450 < len(cut.diff.encode()) <= 500 and cut.diff.endswith(
        "\n[cut here: the patch is longer than 500 bytes]\n"
    )
    for path in ("sub", "./sub/long", str(repo.root / "sub"), str(copy.root / "sub")):
        assert kinds(job.diff(path=path)) == {"sub/long": "added"}
    assert kinds(job.diff(path="su")) == kinds(job.diff(path="*")) == kinds(job.diff(path="/elsewhere")) == {}
    repo.git("apply", feed=job.diff(limit=10**6).changes.diff.encode())
    assert repo.contents() == copy.contents()


def test_a_discarded_copy_comes_back_whole_unless_newer_work_is_unkept(repo, job):
    copy = job.open()
    copy.write("a", "dropped\n")
    copy.write("build/report", "ignored")
    work = copy.contents()
    assert kinds(job.discard()) == {"a": "changed"}
    with pytest.raises(NotFound):
        job.keep()
    fresh = job.open()
    assert fresh.contents() == repo.contents()
    fresh.write("newer", "x")
    with pytest.raises(Conflict, match="newer"):
        job.restore()
    job.keep()

    assert kinds(job.restore()) == {"a": "changed"} and job.open().contents() == work
    with pytest.raises(NotFound):
        job.restore()


def test_three_conversations_work_side_by_side(repo, job):
    jobs = [Conversation(repo, job.folder, key) for key in ("kept", "discarded", "conflicting")]
    with ThreadPoolExecutor() as pool:
        for copy, one in zip(pool.map(Conversation.open, jobs), jobs, strict=True):
            copy.edit("a", "line 5", one.key)
    jobs[0].keep(), jobs[1].discard()

    with pytest.raises(MergeConflict):
        jobs[2].keep()
    assert texts(repo)["a"] == TEN.replace("line 5", "kept")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fatal", ["old-0", "old-2", "record.json"])
def test_a_keep_that_is_killed_is_reversed_at_the_next_start_and_can_be_repeated(repo, job, fatal):
    copy, before = job.open(), repo.contents()
    for path in ("a", "b", "sub/c"):
        copy.write(path, "theirs")
    if not (child := os.fork()):
        replace = os.replace
        os.replace = lambda old, new: os.kill(os.getpid(), 9) if str(new).endswith(fatal) else replace(old, new)
        try:
            job.keep()
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL and repo.contents() != before

    assert "was reversed" in copies_at(job.folder).upkeep.recover()[0] and repo.contents() == before
    job.keep()
    assert repo.contents() == copy.contents()


def test_a_checkout_that_is_gone_is_not_taken_for_an_emptied_one(repo, job):
    copy = job.open()
    copy.write("new", "x")
    shutil.rmtree(repo.root)
    repo.root.mkdir()

    with pytest.raises(StorageError, match="no longer a git repository"):
        job.keep()
    assert kinds(job.diff()) == {"new": "added"}
