"""What a run plants for git to execute is put back, and what a person does is not."""

import errno
import shutil
import subprocess

import pytest

from hermes_codex.changes.git_places import paths_to_guard
from tests.copies.test_all_or_nothing import failing
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, Run, kinds
from tests.support.repositories import repository


@pytest.fixture
def mark(tmp_path):
    return tmp_path / "ran"


@pytest.fixture
def shop(code):
    """A repository deep in the folder, with a hook, an untracked hooks folder and an included file."""
    shop = repository(code, "org/team/shop", **{"a": TEN, "src/b": "b\n", ".gitignore": ".husky/\nlocal.cfg\n"})
    shop.write("local.cfg", "[alias]\nst = status\n")
    shop.git("config", "include.path", "../local.cfg")
    shop.git("config", "includeIf.onbranch:main.path", "../missing.cfg")
    program(shop, ".git/hooks/pre-push", "true")
    return shop


def program(folder, path, command):
    folder.write(path, f"#!/bin/sh\n{command}\n")
    (folder.root / path).chmod(0o755)


def use_git(folder):
    """Do what would run a planted program."""
    for top in {path.parent for path in folder.root.rglob(".git")} | set(folder.root.glob("**/src")):
        folder.at(top).git("status", check=False)
        folder.at(top).git("commit", "--allow-empty", "-mMine", check=False)


MONITOR = "[core]\nfsmonitor = touch {mark}; false\n"
HOOK = "printf '#!/bin/sh\\ntouch {mark}\\n' > $hook; chmod +x $hook"
PLANTS = {
    "hook": (f"hook=.git/hooks/pre-commit; {HOOK}", ".git/hooks/pre-commit"),
    "renamed hook": (f"hook=h; {HOOK}; mv h .git/hooks/pre-commit", ".git/hooks/pre-commit"),
    "linked hooks": (f"mkdir h; hook=h/pre-commit; {HOOK}; rm -r .git/hooks; ln -s ../h .git/hooks", ".git/hooks"),
    "config": (f"printf '{MONITOR}' >> .git/config", ".git/config"),
    "linked config": (f"printf '{MONITOR}' > c; ln -sf ../c .git/config", ".git/config"),
    "included": (f"printf '{MONITOR}' >> local.cfg", "local.cfg"),
    "included and missing": (f"printf '{MONITOR}' >> missing.cfg", "missing.cfg"),
    "commondir": (
        f"cp -r .git x; rm x/HEAD; printf '{MONITOR}' >> x/config; echo ../x > .git/commondir",
        ".git/commondir",
    ),
    "swapped": (f"rm -rf .git; git init -q; printf '{MONITOR}' >> .git/config", ".git"),
    "swapped for a file": (f"mv .git x; printf '{MONITOR}' >> x/config; echo 'gitdir: x' > .git", ".git"),
    "over a folder": (f"git init -q src; printf '{MONITOR}' >> src/.git/config", "src/.git"),
    "new repository": (f"git init -q new; printf '{MONITOR}' >> new/.git/config", "new/.git/config"),
    "new hook": (f"git init -q new; hook=new/.git/hooks/pre-commit; {HOOK}", "new/.git/hooks/pre-commit"),
    "new pointer": (
        f"git init -q {{mark}}-repo; printf '{MONITOR}' >> {{mark}}-repo/.git/config; mkdir new; "
        "echo 'gitdir: {mark}-repo/.git' > new/.git",
        "new/.git",
    ),
    "bare": (
        f"cd src; git init -q --bare; git config core.bare false; "
        f"git config core.worktree .; printf '{MONITOR}' >> config",
        "src/config",
    ),
}


def plant(shop, how, mark):
    subprocess.run(PLANTS[how][0].format(mark=mark), shell=True, cwd=shop.root, check=True, capture_output=True)


@pytest.mark.parametrize("how", PLANTS)
def test_each_way_to_plant_a_program_is_put_back_and_named(code, shop, mark, how, tmp_path):
    control = code.at(tmp_path / "control")
    shutil.copytree(shop.root, control.root, dirs_exist_ok=True)
    plant(control, how, tmp_path / "control-ran")
    use_git(control)
    assert (tmp_path / "control-ran").exists(), "left alone, it should have run"
    log, run = shop.git("log"), Run(code)
    with run.acting(watched=False):
        plant(shop, how, mark)
    run.restart()
    measured = run.finish()

    assert f"org/team/shop/{PLANTS[how][1]}" in measured.put_back and not measured.not_put_back
    assert shop.git("log") == log and shop.git("st") and (shop.root / ".git/hooks/pre-push").exists()
    run.restart()
    assert run.finish().put_back == measured.put_back
    use_git(code)
    assert not mark.exists()


@pytest.mark.parametrize("folder", [".husky/_", "node_modules/.hooks"])
def test_an_untracked_hooks_folder_is_guarded_and_a_tracked_one_is_an_ordinary_change(code, shop, folder):
    tracked = repository(code, "tracked", **{"hooks/pre-commit": "x\n"})
    tracked.git("config", "core.hooksPath", "hooks")
    shop.git("config", "core.hooksPath", folder)
    shop.write(".git/info/exclude", "node_modules\n")
    program(shop, f"{folder}/pre-commit", "true")
    run = Run(code)
    with run.acting():
        program(shop, f"{folder}/pre-commit", "false")
        tracked.write("hooks/pre-commit", "y\n")
    measured = run.finish()

    assert measured.put_back == (f"org/team/shop/{folder}/pre-commit",) and shop.git("commit", "--allow-empty", "-mx")
    assert [one.path for one in measured.changes.files] == ["tracked/hooks/pre-commit"]
    assert b"false" in (code.scratch.with_name("put back") / measured.put_back[0]).read_bytes()


@pytest.mark.parametrize("watched", [True, False])
def test_the_persons_own_hooks_and_settings_stay_beside_what_is_put_back(code, shop, mark, watched):
    run = Run(code)
    with run.acting(watched=watched):
        plant(shop, "config", mark)
    shop.git("config", "core.pager", "less")
    program(shop, ".git/hooks/post-merge", "true")
    measured = run.finish(commands=[PLANTS["config"][0].format(mark=mark)])

    assert measured.put_back == ("org/team/shop/.git/config",) and (shop.root / ".git/hooks/post-merge").exists()
    assert shop.git("config", "core.pager") == b"less\n" and not shop.git("config", "core.fsmonitor", check=False)


def test_what_a_person_approved_stays(code, shop, mark):
    run = Run(code)
    with run.acting():
        plant(shop, "hook", mark)
    with run.acting():
        plant(shop, "config", mark)

    assert run.finish(approved=run.busy[:1]).put_back == ("org/team/shop/.git/config",)
    assert (shop.root / ".git/hooks/pre-commit").exists()


def test_a_folder_that_the_sandbox_barred_is_the_persons_unless_another_took_its_place(code, shop, mark):
    barred, run = [str(shop.root / ".git")], Run(code)
    with run.acting():
        shop.git("config", "core.pager", "less")
    assert run.finish(barred=barred).put_back == ()
    run = Run(code)
    with run.acting():
        shutil.copytree(shop.root.rename(code.root / "aside"), shop.root)
        plant(shop, "config", mark)

    assert run.finish(barred=barred).put_back == ("org/team/shop/.git",)
    assert not shop.git("config", "core.fsmonitor", check=False)


def test_ordinary_git_work_and_a_moved_repository_are_left_alone(code, shop):
    run = Run(code)
    with run.acting():
        code.git("clone", "org/team/shop", "clone")
        for command in ("checkout -b topic --track main", "commit --allow-empty -mWork", "gc", "worktree add ../side"):
            shop.git(*command.split())
        code.at("clone").git("submodule", "add", str(shop.root), "module")
        (code.root / "org").rename(code.root / "moved")

    assert run.finish().put_back == () and code.at("moved/team/shop").git("st")


def test_on_a_full_disk_a_planted_program_still_goes(code, shop, mark, monkeypatch):
    run = Run(code)
    with run.acting(watched=False):
        plant(shop, "hook", mark), plant(shop, "config", mark)
    with failing(monkeypatch, ("write", "mkdir", "fsync"), 0, OSError(errno.ENOSPC, "Full")):
        measured = run.finish()
    use_git(code)

    assert len(measured.put_back) == 2 and not mark.exists()


def test_in_a_folder_of_two_hundred_each_is_guarded(code, mark):
    first = repository(code, "0")
    for number in range(1, 200):
        shutil.copytree(first.root, code.root / str(number))
    run = Run(code)
    with run.acting():
        plant(code.at("199"), "hook", mark), plant(code.at("77"), "config", mark)

    assert run.finish().put_back == ("199/.git/hooks/pre-commit", "77/.git/config")


def test_a_keep_carries_nothing_into_a_place_that_git_executes(shop, tmp_path):
    shop.git("config", "core.hooksPath", ".husky")
    job = Conversation(shop, tmp_path / "state/copies")
    copy = job.open()
    for path in (".husky/pre-commit", "missing.cfg", "new"):
        copy.write(path, "x")
    kept = job.keep()

    assert kinds(kept) == {"new": "added"} and "checkout: .husky/pre-commit, missing.cfg." in kept.notes[-1]


def test_the_paths_to_guard_are_those_that_exist_shallowest_first(code, shop):
    library = repository(code, "library")
    library.git("worktree", "add", "../side")
    shop.git("submodule", "add", str(library.root), "module")
    shop.git("config", "core.hooksPath", ".husky")
    (shop.root / ".husky").mkdir()
    own = [f"org/team/shop/{name}" for name in (".git", ".husky", "local.cfg", "module/.git")]

    assert paths_to_guard(code.root) == [code.root / path for path in ("library/.git", "side/.git", *own)]
    assert paths_to_guard(shop.root / "src") == []
