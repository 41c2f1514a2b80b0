"""What a new copy holds, and what it leaves alone."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from hermes_codex.base.errors import Conflict, InvalidParams, StorageError
from hermes_codex.copies import limits
from hermes_codex.copies.results import NoRepository
from hermes_codex.worktree.disk import Folder
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, kinds, texts
from tests.support.workspace import summary

VIEWS = ("status --porcelain -b", "log --oneline --decorate --all", "diff", "diff --cached")


def views(checkout):
    return [checkout.git(*view.split()) for view in VIEWS]


def make_dirty(repo):
    repo.write("b", "staged\n")
    repo.git("add", "b")
    repo.write("b", "and edited again\n")
    repo.write("untracked", "new\n")
    (repo.root / "sub/c").unlink()
    (repo.root / "link").symlink_to("a")


def test_a_copy_starts_from_the_disk_shows_history_and_status_and_leaves_the_repository_alone(repo, job):
    repo.write("a", "stashed\n")
    repo.git("stash")
    repo.git("tag", "-am", "One", "v1")
    make_dirty(repo)
    expected = [repo.git(*view.replace("--all", "main").split()) for view in VIEWS]
    own = repo.at(".git").contents()
    copy = job.open()
    copy.write("a", "the agent's\n")
    job.keep(), job.undo(), job.discard()
    copy = job.open()

    assert copy.contents() == repo.contents() and views(copy) == expected
    assert repo.at(".git").contents() == own and copy.git("remote") == b""


def test_a_receipt_in_a_copy_shows_that_tasks_changes_alone(repo, job):
    make_dirty(repo)
    repo.settle()
    copy = job.open()
    copy.write("first", "an earlier task\n")
    copy.begin()
    copy.edit("a", "line 3", "LINE 3")

    assert summary(copy.end()) == {"a": ("changed", 1, 1)}


def test_a_copy_survives_the_persons_gc_and_even_a_rewritten_history(repo, job):
    make_dirty(repo)
    copy, expected = job.open(), views(repo)
    repo.git("add", "-A")
    repo.git("gc", "--prune=now")
    assert views(copy) == expected
    repo.edit("a", "line 0", "mine")
    repo.git("commit", "-a", "--amend", "-mRewritten")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    copy.edit("a", "line 9", "theirs")

    assert "-line 9\n+theirs\n" in job.diff().changes.diff
    job.keep()
    assert texts(repo)["a"] == TEN.replace("line 0", "mine").replace("line 9", "theirs")


def unborn(repo):
    shutil.rmtree(repo.root / ".git")
    repo.init().git("add", "a")


def crlf(repo):
    repo.git("config", "core.autocrlf", "true")
    (repo.root / "a").unlink()
    repo.git("checkout", "a")


def sha256(repo):
    shutil.rmtree(repo.root / ".git")
    repo.git("init", "--object-format=sha256", check=False)
    repo.init().commit()


def sparse(repo):
    repo.git("sparse-checkout", "init", "--cone")
    repo.git("sparse-checkout", "init", "--cone", "--sparse-index", check=False)


def shallow(repo):
    repo.commit(b="second\n")
    os.rename(repo.root, source := repo.root.with_name("source"))
    repo.at("..").git("clone", "--depth=1", source.as_uri(), str(repo.root))
    repo.git("branch", "--unset-upstream")


def linked(repo):
    os.rename(repo.root, repo.root.with_name("main"))
    repo.at("../main").git("worktree", "add", "-b", "side", str(repo.root))


def unwatched(repo):
    repo.git("update-index", "--assume-unchanged", "b")
    repo.write("b", "an edit that git was told not to see\n")


def detached_and_split(repo):
    repo.git("checkout", "--detach")
    repo.git("update-index", "--split-index", "--index-version=4")


@pytest.mark.parametrize("shape", [unborn, crlf, sha256, sparse, shallow, linked, unwatched, detached_and_split])
def test_each_kind_of_checkout_is_copied_kept_committed_and_undone(repo, job, shape):
    shape(repo)
    before, status = repo.contents(), repo.git("status", "--porcelain")
    copy = job.open()
    assert copy.contents() == before and copy.git("status", "--porcelain") == status
    copy.write("new", "new\n")
    if shape is not unborn:
        copy.edit("a", "line 9", "theirs")
    repo.edit("a", "line 0", "mine")
    mine = repo.contents()

    assert kinds(job.keep()).keys() == ({"new"} if shape is unborn else {"a", "new"})
    assert job.commit().commits and repo.git("show", "codex/job:new") == b"new\n"
    assert shape is unborn or repo.git("show", "codex/job:a").decode() == TEN.replace("line 9", "theirs")
    repo.git("fsck", "--strict")
    job.undo()
    assert repo.contents() == mine


def test_an_empty_repository_can_be_copied(code, job):
    code.init()
    job.open().write("first", "x")

    assert kinds(job.keep()) == {"first": "added"}


def test_submodules_come_with_their_files_and_edits_to_them_are_kept(repo, job):
    library = repo.at("../library").init()
    library.commit(code=TEN)
    repo.git("submodule", "add", str(library.root), "vendor")
    repo.commit()
    copy = job.open()
    assert copy.contents() == repo.contents() and copy.git("status", "--porcelain") == b""
    copy.edit("vendor/code", "line 1", "fixed")

    assert kinds(job.keep()) == {"vendor/code": "changed"}
    assert [top for top, _ in job.commit().commits] == [repo.root / "vendor"]


def test_worktreeinclude_copies_ignored_files_which_stay_out_of_every_keep(repo, job):
    repo.write(".worktreeinclude", "\ufeff.env\r\n\r\n# comment\r\nbuild/data/\r\nstate/\r\n")
    repo.write(".git/info/exclude", ".codex/\n")
    for path in (".env", "build/data/seed", "build/output", ".codex/config.toml", ".codex/auth.json", "state/token"):
        repo.write(path, "private")
    (repo.root / ".env").chmod(0o600)
    copy = job.open(hidden=[repo.root / "state"])
    assert texts(repo).keys() - texts(copy).keys() == {"build/output", ".codex/auth.json", "state/token"}
    assert (copy.root / ".env").stat().st_mode & 0o777 == 0o600
    copy.write(".env", "the agent's")
    copy.write(".gitignore", "")
    kept = job.keep()

    assert kinds(kept) == {".gitignore": "changed"} and "has its own: .env." in kept.notes[0]
    assert texts(repo)[".env"] == "private"


def test_installed_packages_work_and_import_the_copys_code_and_without_a_sandbox_are_withheld(repo, job):
    venv.create(repo.root / ".venv", symlinks=True)
    site = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    repo.write(".venv/.gitignore", "*")
    repo.write(f"{site}/theirs/__init__.py", "word = 'installed'")
    repo.write(f"{site}/mine.pth", f"{repo.root}/src\n")
    repo.write("src/mine.py", "word = 'checkout'")
    repo.write("node_modules/left-pad/index.js", "installed")
    before, copy = repo.contents(), job.open()
    copy.write("src/mine.py", "word = 'the copy'")
    script = "import mine, theirs; print(mine.word, theirs.word)"

    assert subprocess.check_output([copy.root / ".venv/bin/python", "-Bc", script]) == b"the copy installed\n"
    assert (copy.root / "node_modules/left-pad/index.js").exists() and kinds(job.diff()) == {"src/mine.py": "changed"}
    assert copy.git("status", "--porcelain") == b"?? src/\n"
    assert job.open(sandboxed=False).contents().keys() == {"a", "b", "sub/c", ".gitignore", "src/mine.py"}
    assert repo.contents() == before


def test_the_next_task_starts_from_the_checkout_as_it_is_then_unless_work_is_unkept(repo, job):
    repo.write(".worktreeinclude", ".env")
    repo.write(".env", "one")
    copy = job.open()
    copy.write("build/cache", "worth having")
    repo.write(".env", "two")
    repo.commit(b="moved on\n")
    job.open()
    assert texts(copy) == texts(repo) | {"build/cache": "worth having"} and views(copy) == views(repo)
    assert "brought up to date" in job.place.notes[0]
    copy.write("unkept", "x")
    repo.write("b", "moved on again\n")

    assert texts(job.open())["b"] == "moved on\n" and job.place.notes == ()


def test_an_ignored_file_that_the_person_begins_to_track_reaches_the_next_task(repo, job):
    job.open()
    repo.write("build/forced", "theirs\n")
    repo.git("add", "-f", "build/forced")
    copy = job.open()
    assert texts(copy)["build/forced"] == "theirs\n" and not job.diff().changes.total
    copy.write("build/forced", "edited\n")

    assert job.keep().changes.total == 1 and texts(repo)["build/forced"] == "edited\n"


def test_an_edit_while_the_copy_is_being_made_is_not_taken_for_the_agents(repo, job, monkeypatch):
    opened = Folder.opened

    def editing(folder, path):
        if folder.root == repo.root and path == "b" and (repo.root / "sub/c").exists():
            (repo.root / "sub/c").unlink()
            repo.edit("a", "line", "LINE")
        return opened(folder, path)

    monkeypatch.setattr(Folder, "opened", editing)

    assert texts(job.open()).keys() == {".gitignore", "a", "b"} and kinds(job.diff()) == {}
    assert job.open().contents() == repo.contents()


def test_two_files_of_one_size_and_time_that_change_places_are_seen(repo, job):
    repo.commit(x="one", y="two")
    for name in "xy":
        os.utime(repo.root / name, (10**9, 10**9))
    copy = job.open()
    os.replace(copy.root / "x", copy.root / "y")

    assert {file.path for file in job.keep().changes.files} == {"x", "y"} and texts(repo)["y"] == "one"


def test_refusals_name_the_cause_and_leave_no_copy(repo, job, monkeypatch):
    with pytest.raises(NoRepository, match="ignores"):
        Conversation(repo.at("build"), job.folder).open()
    with monkeypatch.context() as patch, pytest.raises(InvalidParams, match=r"4 files.*limit is 3 files"):
        patch.setattr(limits, "COPIED_FILES", 3)
        job.open()
    with monkeypatch.context() as patch, pytest.raises(NoRepository, match="needs git"):
        patch.setenv("PATH", "")
        job.open()
    repo.write(".git/index", "damaged")
    with pytest.raises(StorageError, match="could not make the private copy: git failed"):
        job.open()

    assert (
        job.copies.upkeep.listing() == []
        and not list(job.folder.glob("saved/*/[0-9]*"))
        and not list(job.work_folder.glob("*"))
    )


def test_a_conversation_moves_to_another_repository_only_with_nothing_unkept(repo, job):
    other = repo.at("../other").init()
    other.commit(theirs="x")
    job.open().write("unkept", "x")

    with pytest.raises(Conflict, match=r"unkept.*/keep or /discard first, or go on there with /workspace"):
        job.copies.open("job", other.root)
    job.keep()
    assert (job.copies.open("job", other.root).folder / "theirs").exists()
