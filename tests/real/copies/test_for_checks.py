"""What a check needs: a digest of the files, a stretch that is nobody's, earlier versions, and a scratch copy."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import venv

import pytest

from hermes_codex.base.errors import StorageError
from hermes_codex.changes.activity import RunActivity
from hermes_codex.copies import limits
from hermes_codex.copies.earlier import EarlierVersion
from hermes_codex.copies.editable import variables_for
from hermes_codex.worktree.disk import Folder
from tests.copies.test_all_or_nothing import WRITES, Killed, failing
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, Run, kinds, texts

SITE = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


def digest(job, isolated=False, **options):
    return job.copies.fingerprint(job.key, job.workspace.root, isolated=isolated, **options)


def changes(job, isolated=False, **options):
    return job.copies.conversation_changes(job.key, job.workspace.root, isolated=isolated, **options)


def contents(versions):
    return {path: version.read() for path, version in versions.items()}


@pytest.mark.parametrize("folder", [".", "sub"])
def test_a_copy_and_its_checkout_have_one_fingerprint_while_their_files_are_equal(repo, job, folder):
    library = repo.at("../library").init()
    library.commit(code=TEN)
    repo.git("submodule", "add", str(library.root), "sub/library")
    repo.write("sub/untracked", "x")
    repo.write("sub/.env", "the person's")
    job = Conversation(repo.at(folder), job.folder)
    job.bounds = type(job.bounds)([repo.root])
    assert digest(job, True) == ""
    copy = job.open()
    first = digest(job)
    assert first and digest(job, True) == first
    copy.write("sub/new", "new")
    copy.write("sub/deep/.env", "the agent's")
    (copy.root / "sub/c").unlink()
    assert digest(job, True) not in (first, "") and digest(job) == first

    job.keep()
    assert digest(job) == digest(job, True) != first


@pytest.mark.parametrize("is_repository", [True, False])
def test_a_fingerprint_follows_paths_modes_and_contents_and_nothing_else(code, job, is_repository):
    code.write("a", "one")
    code.write(".gitignore", "x.pyc\n")
    if is_repository:
        code.init().commit()
    with job.task():
        pass
    seen = [digest(job)]
    for path in ("x.pyc", "__pycache__/y.pyc", "secret"):
        code.write(path, "litter")
    os.utime(code.root / "a", (10**9, 10**9))
    assert digest(job, hidden=[code.root / "secret"]) == seen[0]
    (code.root / "secret").unlink()
    for change in (lambda a: a.write_text("two"), lambda a: a.chmod(0o755), lambda a: a.rename(a.with_name("b"))):
        change(code.root / "a")
        seen.append(digest(job))
    shutil.rmtree(code.root)

    assert len(set(seen)) == 4 and all(seen) and digest(job) == ""


def test_a_fingerprint_reads_only_what_changed_since_the_last_task(repo, job, monkeypatch):
    with job.task():
        pass
    repo.write("b", "changed")
    read, opened = [], Folder.opened
    monkeypatch.setattr(Folder, "opened", lambda folder, path: read.append(path) or opened(folder, path))

    assert digest(job) and read == ["b"]


@pytest.mark.parametrize("restarts", [False, True])
def test_in_place_what_a_check_leaves_is_in_no_receipt_commit_or_undo(repo, job, restarts):
    def twice(name):
        for _ in range(2):
            run.restart() if restarts else None
            getattr(run.measurement, name)()

    with job.run() as run:
        with run.acting(watched=False):
            repo.edit("a", "line 0", "first turn")
        twice("before_check")
        repo.write("report.xml", "red")
        repo.edit("a", "line 5", "formatted")
        (repo.root / "b").unlink()
        twice("before_check")
        twice("after_check")
        with run.acting(watched=False):
            repo.edit("a", "line 9", "repair")
            repo.write("report.xml", "the agent ran the tests too")
        twice("before_check")
        repo.write("left", "by a check whose end nobody noted")

    assert kinds(job.measured) == {"a": "changed"} and not job.measured.mixed + job.measured.vanished
    job.commit()
    assert repo.git("diff", "--name-only", "main", "codex/job") == b"a\n"
    assert repo.git("show", "codex/job:a").decode() == TEN.replace("line 0", "first turn").replace("line 9", "repair")
    job.undo()
    assert texts(repo)["a"] == TEN.replace("line 5", "formatted") and {"report.xml", "left", "b"} < texts(repo).keys()


def test_undo_brings_back_a_repository_that_a_check_removed(repo, job):
    inner = repo.at("inner").init()
    inner.commit(file="x")
    head = inner.git("rev-parse", "HEAD")
    with job.run() as run:
        run.measurement.before_check()
        shutil.rmtree(inner.root)
    job.undo()

    assert inner.git("rev-parse", "HEAD") == head and inner.git("status", "--porcelain") == b""


def test_a_file_that_a_check_made_and_the_agent_then_patched_is_added(repo, job):
    with job.run(patched=[str(repo.root / "expected")]) as run:
        run.measurement.before_check()
        repo.write("expected", "as the check wrote it")
        run.measurement.after_check()
        with run.acting():
            repo.write("expected", "corrected")

    assert kinds(job.measured) == kinds(job.commit()) == {"expected": "added"}


def test_a_hook_that_a_check_plants_is_put_back(repo):
    run = Run(repo)
    run.measurement.before_check()
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\n")
    run.measurement.after_check()

    assert run.finish().put_back == (".git/hooks/pre-commit",) and not (repo.root / ".git/hooks/pre-commit").exists()


def test_in_a_copy_what_a_check_leaves_is_taken_back_through_a_kill_at_any_step(repo, job, monkeypatch):
    repo.write(".worktreeinclude", ".env")
    repo.write(".env", "one")
    copy = job.open()
    job.copies.measurement("job", copy.scratch).begin()
    copy.edit("a", "line 0", "the agent's")
    before = copy.contents()
    for step in itertools.count(step=2):
        job.copies.measurement("job", copy.scratch).before_check()
        for path in ("a", ".env", "out/report", "out/.env", "out/repo/.git/HEAD"):
            copy.write(path, "the check's")
        (copy.root / "b").unlink()
        copy.write("b/inner", "the check's")
        measurement = job.copies.measurement("job", copy.scratch)
        measurement.before_check()
        with failing(monkeypatch, WRITES, step, Killed()) as failed, contextlib.suppress(Killed):
            measurement.after_check()
        job.copies.measurement("job", copy.scratch).after_check()
        assert copy.contents() == before
        if not failed:
            break
    copy.write("repair", "x")
    (measurement := job.copies.measurement("job", copy.scratch)).after_check()

    assert step > 4 and not (copy.root / "out").exists()
    assert kinds(copy.finish(RunActivity(is_alone=True), measurement)) == kinds(job.keep())
    assert kinds(job.undo()) == {"a": "changed", "repair": "deleted"}
    job.keep()
    repo.write(".env", "two")
    assert texts(job.open())[".env"] == "two"


def test_a_copys_changes_are_its_kept_and_its_unkept_work(repo, job):
    copy = job.open()
    copy.write("a", "kept")
    copy.write("b", "kept, and then changed back")
    copy.write("new", "kept")
    job.keep()
    copy.write("a", "again")
    copy.write("b", "b\n")
    (copy.root / "sub/c").unlink()

    assert contents(changes(job, True)) == {"a": TEN.encode(), "new": None, "sub/c": TEN.upper().encode()}


def test_changes_in_place_are_the_tasks_that_are_not_undone_and_the_run_under_way(repo, job):
    with job.task():
        repo.write("a", "first task")
    with job.task():
        repo.write("b", "undone")
    job.undo()
    run = Run(repo)
    with run.acting():
        repo.write("a", "this run")
        repo.write("sub/new", "this run")
    repo.write("sub/c", "the person's")

    found = changes(job, under_way=run.measurement.so_far(RunActivity(run.busy)))
    assert contents(found) == {"a": TEN.encode(), "sub/new": None}
    assert list(job.copies.conversation_changes("job", repo.root / "sub", isolated=False)) == ["../a"]


@pytest.mark.parametrize("isolated", [False, True])
def test_a_scratch_copy_has_the_present_code_with_the_earlier_tests(repo, job, isolated, monkeypatch):
    monkeypatch.setattr(limits, "SCRATCH_EXTRA_BYTES", 100)
    repo.commit(**{"src/mine.py": "word = 'old'", "tests/one": "old", "tests/gone": "old", "pyproject.toml": ""})
    venv.create(repo.root / ".venv", symlinks=True)
    for path, text in {
        ".venv/.gitignore": "*",
        f"{SITE}/theirs/__init__.py": "word = 'installed'",
        f"{SITE}/mine.pth": f"{repo.root}/src\n",
        ".worktreeinclude": ".env\n!large/.env",
        ".env": "small",
        "large/.env": "x" * 200,
        "hidden": "x",
        "../beside": "outside",
    }.items():
        repo.write(path, text)
    (repo.root / "out").symlink_to("../beside")
    hidden = [repo.root / "hidden"]
    with contextlib.nullcontext(job.open(hidden=hidden)) if isolated else job.task() as folder:
        for path in ("src/mine.py", "tests/one", "tests/new/added"):
            folder.write(path, "word = 'new'")
        (folder.root / "tests/gone").unlink()
    before = folder.contents()
    tests = {path: one for path, one in changes(job, isolated).items() if path.startswith("tests/")}
    made = job.copies.scratch_copy("job", repo.root, tests, isolated=isolated, hidden=hidden)

    scratch = repo.at(made.root)
    assert texts(scratch.at("tests")) == {"one": "old", "gone": "old"} and not (made.root / "tests/new").exists()
    assert ".env" in texts(scratch) and not {"large/.env", "hidden"} & texts(scratch).keys()
    assert isolated or (made.root / "out").read_text() == "outside"
    script = "import mine, theirs; print(mine.__file__, mine.word, theirs.word)"
    for python, variables in ((made.root, {}), (repo.root, variables_for(made.root, {}))):
        printed = subprocess.check_output([python / ".venv/bin/python", "-Bc", script], env=variables)
        assert os.fsdecode(printed) == f"{made.root}/src/mine.py new installed\n"
    assert b" M src/mine.py" in scratch.git("status", "--porcelain") and folder.contents() == before
    assert set(made.read_only) == {repo.root, folder.root} and made.root.is_relative_to(job.work_folder)
    job.copies.remove_scratch_copy("job")
    assert not made.root.parent.exists() and folder.contents() == before


def test_a_scratch_copy_of_a_subfolder_has_its_repository_and_one_left_behind_is_tidied(repo, job, monkeypatch):
    made = job.copies.scratch_copy("job", repo.root / "sub", {}, isolated=False)
    assert made.folder == made.root / "sub" and repo.at(made.root).contents() == repo.contents()
    job.tidy(monkeypatch, 0, in_use=["job"])
    assert made.root.exists()
    job.tidy(monkeypatch, 0)

    assert not list(job.work_folder.iterdir()) and not list(job.folder.glob("saved/*"))


def test_a_scratch_copy_of_a_plain_folder_refuses_a_path_that_leads_out(code, job):
    code.write("a", "x")
    assert os.listdir(job.copies.scratch_copy("job", code.root, {}, isolated=False).folder) == ["a"]

    with pytest.raises(StorageError, match="outside the folder"):
        job.copies.scratch_copy("job", code.root, {"../x": EarlierVersion(None, None)}, isolated=False)
    assert not list(job.work_folder.iterdir())
