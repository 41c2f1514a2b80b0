"""Removing a copy, mirroring installed packages, and naming a branch."""

import os
import stat

import pytest

from hermes_codex.copies import packages
from hermes_codex.copies.branch import branch_for
from hermes_codex.worktree.disk import Folder, link_folder, remove
from tests.support.checkout import posix_only
from tests.support.conversation import texts
from tests.support.workspace import Workspace


def test_removal_takes_long_paths_and_read_only_files(work):
    folder, deep = Folder(work.root), "/".join(["a-long-folder-name"] * 20)
    folder.make(deep)
    folder.create(f"{deep}/file", [b"x"], stat.S_IRUSR)
    os.chmod(folder.at(deep), stat.S_IRUSR | stat.S_IXUSR)

    assert remove(work.root) and not work.root.exists()


def test_removal_does_not_go_through_a_link_or_a_junction(work, tmp_path):
    outside = Workspace(tmp_path / "outside", tmp_path)
    outside.write("precious", "x")
    try:
        link_folder(str(outside.root), str(work.root / "link"))
    except OSError:
        pytest.skip("this file system has no junctions")

    assert Folder(work.root).status("link/precious") is None and (work.root / "link/precious").exists()
    assert remove(work.root) and texts(outside) == {"precious": "x"}


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to remove an open file")
def test_removal_takes_the_rest_when_a_file_is_open_and_that_one_later(work):
    work.write("open", "x")
    work.write("z/other", "x")
    with open(work.root / "open"):
        assert not remove(work.root) and os.listdir(work.root) == ["open"]

    assert remove(work.root)


@posix_only
def test_packages_are_linked_one_by_one_and_the_projects_own_lead_into_the_copy(work, tmp_path):
    copy = Workspace(tmp_path / "copy", tmp_path)
    for path in ("left-pad/index.js", "@them/tool/index.js", ".cache/stale", ".pnpm/x/index.js"):
        work.write(f"node_modules/{path}", "installed")
    (work.root / "node_modules/@me").mkdir()
    (work.root / "node_modules/@me/relative").symlink_to("../../packages/lib")
    (work.root / "node_modules/absolute").symlink_to(work.root / "packages/lib")
    site = ".venv/lib/python3.12/site-packages"
    work.write(f"{site}/mine.pth", f"{work.root}/src\n{work.root}-other/src\n")
    work.write(".venv/bin/large", b"\0" * 300_000)
    for top in ("node_modules", ".venv"):
        packages.mirror(Folder(work.root), Folder(copy.root), top)

    linked = ("node_modules/left-pad", "node_modules/@them/tool", "node_modules/.pnpm", ".venv/bin/large")
    assert texts(copy) == {path: str(work.root / path) for path in linked} | {
        "node_modules/@me/relative": "../../packages/lib",
        "node_modules/absolute": str(copy.root / "packages/lib"),
        f"{site}/mine.pth": f"{copy.root}/src\n{work.root}-other/src\n",
    }


BRANCHES = {
    "fix-login": "fix-login",
    "修复 登录": "修复-登录",
    "../a b/~c^:?*[\\@{x}": "a-b-c-x",
    "a..b.lock": "a-b-lock",
    "-.v1.2.": "v1.2",
    "NUL.txt": "_NUL.txt",
    "\n\ud800": "work",
    "字" * 200: "字" * 33,
}


def test_a_branch_name_is_safe_for_git_and_for_windows():
    assert {name: branch_for(name) for name in BRANCHES} == {name: f"codex/{safe}" for name, safe in BRANCHES.items()}
