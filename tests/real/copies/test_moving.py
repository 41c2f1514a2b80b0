"""Copies that release 1.1 left in the state directory, and the work area inside a workspace."""

import contextlib
import errno
import itertools
import json
import os
import subprocess
import sys
import venv

import pytest

from hermes_codex.store.work_area import WorkArea
from tests.copies.test_all_or_nothing import WRITES, Killed, failing
from tests.real.test_samples import unpack
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.conversation import kinds
from tests.support.waiting import until

IMPORT = "import mine, theirs; print(mine.word, theirs.word)"


def as_release_1_1_left_it(job, copy):
    """Put a copy where that release made it, with its packages naming that place."""
    former = job.folder / "work" / copy.root.parent.name
    former.parent.mkdir(exist_ok=True)
    for path in copy.root.glob(".venv/**/mine.pth"):
        path.write_text(f"{former / copy.root.name}/src\n")
    (link := copy.root / "node_modules/mine").unlink()
    link.symlink_to(former / copy.root.name / "src")
    copy.root.parent.rename(former)
    (path,) = job.folder.glob("saved/*/record.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"v": 1, "work": ""}))
    return former


@pytest.mark.parametrize("disks", [1, 2])
def test_a_move_that_is_killed_at_any_step_leaves_the_copy_whole_with_its_packages(repo, job, monkeypatch, disks):
    venv.create(repo.root / ".venv", symlinks=True)
    site = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    files = {".venv/.gitignore": "*", f"{site}/theirs/__init__.py": "word = 'installed'", "node_modules/pad/x": "x"}
    for path, content in (files | {f"{site}/mine.pth": f"{repo.root}/src\n"}).items():
        repo.write(path, content)
    (repo.root / "node_modules/mine").symlink_to(repo.root / "src")
    copy = job.open()
    copy.write("src/mine.py", "word = 'unkept'")
    real_replace = os.replace

    def across_disks(old, new):
        if job.folder in type(job.folder)(old).parents and job.work_folder in type(job.folder)(new).parents:
            raise OSError(errno.EXDEV, "Another disk")
        real_replace(old, new)

    if disks == 2:
        monkeypatch.setattr(os, "replace", across_disks)
    for step in itertools.count(0, 3 * disks):
        former = as_release_1_1_left_it(job, copy)
        with failing(monkeypatch, WRITES, step, Killed()) as failed, contextlib.suppress(Killed):
            job.copies.upkeep.tidy(lambda key: False)
        assert kinds(job.diff()) == {"src/mine.py": "added"}
        assert job.open().root == copy.root and not former.exists()
        assert subprocess.check_output([copy.root / ".venv/bin/python", "-Bc", IMPORT]) == b"unkept installed\n"
        assert (copy.root / "node_modules/mine/mine.py").exists() and (copy.root / "node_modules/pad/x").exists()
        if not failed:
            break
    assert step > 6 and os.listdir(job.work_folder) == [former.name]


def test_a_copy_that_is_in_use_is_not_moved(repo, job):
    repo.write("node_modules/mine/x", "x")
    former = as_release_1_1_left_it(job, job.open())
    job.copies.upkeep.tidy(lambda key: True)

    assert former.exists() and job.copies.upkeep.listing()[0].folder.parent == former


def test_the_samples_copies_move_by_themselves_and_go_on(machine):
    unpack(machine, "state-v1.1")
    bridge, work = machine.bridge(), WorkArea(machine.state).root / "own/copies"
    until(lambda: not (machine.state.copies / "work").exists(), "the copies to move")
    bridge.send("/retry")
    task = bridge.send("@@write more.txt x\n@@recall", "ctx-unkept")

    assert machine.starts("more.txt")[0]["cwd"].startswith(str(work)) and answer_of(task) != "recall: "
    assert "2 changed files not yet in the checkout" in shown_to_hermes(task)
    assert str(work) in machine.run("copies").stdout


def test_a_paused_run_goes_on_in_the_moved_copy_and_its_receipt_has_both_parts(machine, code):
    code.at(machine.workspace).init().commit(a="a\n")
    bridge = machine.bridge("--isolate")
    task = bridge.send("@@write first x\n@@limit 3600 @@write second y", "job")
    bridge.stop()
    (new,) = (work := WorkArea(machine.state).root / "own/copies").iterdir()
    (machine.state.copies / "work").mkdir()
    old = new.rename(machine.state.copies / "work" / new.name)
    (note,) = machine.state.runs.glob("*/workplace.json")
    note.write_text(note.read_text().replace(str(new), str(old)))
    bridge = machine.bridge("--isolate")
    bridge.send("/retry")

    assert [one["path"] for one in bridge.finished(task)["metadata"]["receipt"]["files"]] == ["first", "second"]
    assert machine.starts()[-1]["cwd"].startswith(str(work)) and not old.exists()


@pytest.mark.parametrize("home_is", ["a folder", "a repository"])
def test_a_work_area_inside_the_workspace_is_never_measured_copied_or_undone(machine, code, home_is):
    home = code.at(machine.home)
    home.at("shop").init().commit(a="a\n")
    if home_is == "a repository":
        home.write(".gitignore", ".codex/\n.hermes-codex-bridge/\n")
        home.init()
    bridge, work = machine.bridge("--workspace", home.root), WorkArea(machine.state).root
    bridge.send("/workspace shop\n/isolate on\n@@write unkept x", "copy")
    (work / ".gitignore").unlink()
    (copy,) = work.glob("own/copies/*/shop")
    task = bridge.send(f"@@write notes x\n@@run echo y >> {copy}/unkept; echo y > {work}/own/file", "job")
    bridge.send("/undo", "job")

    assert work.name not in shown_to_hermes(task) and not (home.root / "notes").exists()
    assert (copy / "unkept").read_text() == "x\ny\n" and (work / "own/file").exists()
    if home_is == "a repository":
        bridge.send("/isolate on\nhi", "whole")
        assert sorted(os.listdir(machine.starts()[-1]["cwd"])) == [".git", ".gitignore", "shop"]
