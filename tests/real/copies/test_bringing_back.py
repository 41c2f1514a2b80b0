"""All that a run can destroy comes back, as the bytes that were on the disk."""

import os
import shutil

import pytest

from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.changes.activity import RunActivity
from hermes_codex.copies.results import MergeConflict
from hermes_codex.worktree.disk import Folder
from tests.support.checkout import TEN
from tests.support.conversation import kinds, texts


def history(repository):
    repository.git("fsck", "--strict")
    return [repository.git(*view.split()) for view in ("log --all --format=%H%d", "stash list", "status --porcelain")]


def test_ignored_and_large_files_are_named_never_shown_never_committed_and_undone(repo, job):
    repo.write(".git/info/exclude", "*.sqlite\n")
    repo.commit(**{".env": "KEY=secret\n", "dev.sqlite": b"\0secret", "large": os.urandom(6 * 2**20)})
    (repo.root / ".env").chmod(0o600)
    before = repo.contents()
    with job.task():
        repo.write(".env", "KEY=other secret\n")
        (repo.root / "dev.sqlite").unlink()
        repo.write("large", os.urandom(6 * 2**20))
        repo.edit("a", "line 1", "theirs")
    after, shown, committed = repo.contents(), job.diff(isolated=False), job.commit()

    assert kinds(shown) == {".env": "changed", "a": "changed", "dev.sqlite": "deleted", "large": "changed"}
    assert "secret" not in shown.changes.diff + job.measured.changes.diff + job.diff(False, path=".env").changes.diff
    assert kinds(committed).keys() == {"a", "large"} and "ignores them: .env, dev.sqlite" in committed.notes[-1]
    assert job.undo() and repo.contents() == before and (repo.root / ".env").stat().st_mode & 0o777 == 0o600
    assert job.restore() and repo.contents() == after


def test_a_filtered_file_gets_its_own_bytes_back_and_not_gits(repo, job):
    repo.git("config", "filter.mask.clean", "sed s/4821/XXXX/")
    repo.commit(**{".gitattributes": "pin filter=mask\n", "pin": "4821\n"})
    with job.task():
        repo.write("pin", "1111\n")
    job.undo()

    assert repo.git("show", "HEAD:pin") == b"XXXX\n" and texts(repo)["pin"] == "4821\n"


@pytest.fixture(params=["loose", "packed", "on another disk"])
def shop(request, code, monkeypatch):
    shop = code.at("shop").init()
    shop.commit(a=TEN, **{".gitignore": ".env\nnode_modules/\n"})
    shop.write("a", "stashed")
    shop.git("stash")
    for path in (".env", "staged", "node_modules/x/index.js"):
        shop.write(path, path)
    shop.git("add", "staged")
    if request.param == "packed":
        shop.git("gc")
    if request.param == "on another disk":
        monkeypatch.setattr(os, "link", lambda *_, **__: open(code.root / "no/links"))  # noqa: SIM115
    return shop


DESTRUCTIONS = {
    "removed": lambda root: shutil.rmtree(root),
    "moved": lambda root: root.rename(root.with_name("store")),
    "only .git": lambda root: shutil.rmtree(root / ".git"),
    "only its objects": lambda root: shutil.rmtree(root / ".git/objects"),
}


@pytest.mark.parametrize("how", DESTRUCTIONS)
def test_a_whole_repository_comes_back_with_its_history(code, shop, job, how):
    def files():
        return {path: one for path, one in code.contents().items() if "node_modules" not in path}

    before, past = files(), history(shop)
    with job.task():
        DESTRUCTIONS[how](shop.root)
    after = files()
    assert job.measured.removed_repositories == ("shop",)

    for _ in range(2):
        job.undo()
        assert files() == before and history(shop) == past and not (code.root / "store/.git").exists()
        job.restore()
        assert files() == after and (shop.root / ".git/HEAD").exists() == (how == "only its objects")


def test_a_repository_that_the_task_made_goes_unless_someone_has_committed_there(code, shop, job):
    with job.task():
        code.git("clone", "shop", "copy")
    clone = code.at("copy")
    past = history(clone)
    assert "copy is gone too" in job.undo().notes[0] and os.listdir(code.root) == ["shop"]
    job.restore()
    assert history(clone) == past
    clone.git("commit", "--allow-empty", "-mMine")

    with pytest.raises(MergeConflict, match=r"copy/\.git"):
        job.undo()
    assert b"Mine" in clone.git("log") and (clone.root / "a").exists()


def test_a_repository_that_was_cloned_again_is_not_mixed_with_the_old_one(code, shop, job):
    with job.task():
        shutil.rmtree(shop.root / ".git")
    shop.init()

    with pytest.raises(MergeConflict, match=r"shop/\.git"):
        job.undo()


def test_an_ignored_file_that_the_agent_made_in_a_copy_is_kept_and_never_shown_or_committed(repo, job):
    repo.commit(**{".gitignore": "reports/\n*.sqlite\nbuild/\n"})
    repo.write("dev.sqlite", "the person's")
    copy = job.open()
    for path in ("reports/audit.md", "dev.sqlite", "build/out"):
        copy.write(path, "secret\n")
    with pytest.raises(NotFound, match="git ignores all"):
        job.commit()
    assert "secret" not in job.diff().changes.diff
    kept = job.keep()

    assert kinds(kept) == {"reports/audit.md": "added"} and "has its own: dev.sqlite" in kept.notes[0]
    assert (texts(repo)["dev.sqlite"], texts(repo)["reports/audit.md"]) == ("the person's", "secret\n")
    job.open().write("reports/audit.md", "secret, revised\n")
    assert "secret" not in job.diff().changes.diff and kinds(job.keep()) == {"reports/audit.md": "changed"}
    assert job.undo() and job.undo() and "reports/audit.md" not in texts(repo)
    assert kinds(job.diff()) == {"reports/audit.md": "added"}


def test_a_checkout_that_has_gained_a_huge_file_is_refused_unread_and_stops_no_keep(repo, job, monkeypatch):
    copy = job.open()
    with open(repo.root / "huge", "wb") as file:
        file.truncate(6 * 2**30)
    opened = Folder.opened
    monkeypatch.setattr(Folder, "opened", lambda folder, path: opened(folder, path) if path != "huge" else 1 / 0)

    with pytest.raises(InvalidParams, match="6,144 MB, and the limit"):
        job.open()
    copy.write("new", "x")
    assert job.open() and kinds(job.keep()) == {"new": "added"}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "utf-16-le"])
def test_a_worktreeinclude_from_powershell_is_read_or_refused(repo, job, encoding):
    repo.write(".worktreeinclude", ".env\r\n".encode(encoding))
    repo.write(".env", "needed")
    if encoding == "utf-16-le":
        with pytest.raises(InvalidParams, match="Save it as UTF-8"):
            job.open()
    else:
        assert (job.open().root / ".env").read_text() == "needed"


def test_a_healthy_submodule_in_a_copy_is_measured_without_a_note(repo, job):
    library = repo.at("../library").init()
    library.commit(code=TEN)
    repo.git("submodule", "add", str(library.root), "vendor")
    repo.commit()
    copy = job.open()
    measurement = job.copies.measurement("job", copy.scratch)
    measurement.begin()
    copy.edit("vendor/code", "line 1", "fixed")
    changes = copy.finish(RunActivity(is_alone=True), measurement).changes

    assert (changes.total, changes.unchecked) == (1, "") and "+fixed" in changes.diff
