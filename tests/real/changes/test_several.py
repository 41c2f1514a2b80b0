"""Workspaces that hold several repositories: a folder of them, or a repository with others inside."""

import os
import random
import shutil

import pytest

from hermes_codex.core.changes import Changes, FileChange
from tests.support.checkout import NOTHING, TEN, fingerprint, posix_only
from tests.support.environment import FIXTURES
from tests.support.repositories import ONE_MORE, edit, repository
from tests.support.workspace import assert_matches, summary


def begin_with_copy(folder, tmp_path):
    """Returns a check that the diff turns the folder as it is now into what it will be."""
    replay = folder.at(tmp_path / "replay")
    folder.copy_files_to(replay)
    before = folder.contents()
    folder.begin()

    def check(changes):
        assert_matches(changes, before, folder.contents())
        replay.git("apply", "--allow-empty", feed=changes.diff.encode())
        assert replay.contents() == folder.contents()

    return check


def test_each_repository_has_its_diff_and_loose_files_are_listed(code):
    total = "shop/src/checkout/tax/total.js"
    shop = repository(code, "shop", **{".gitignore": "node_modules/\n.env\n", total.removeprefix("shop/"): TEN})
    for number in range(1000):
        shop.write(f"node_modules/{number // 500}/{number}", "")
    edited = [total, "org/api/a", "host/org/库 [1]/a", "notes.txt"]
    for path in ("org/api", "host/org/库 [1]", "idle"):
        repository(code, path)
    code.write("notes.txt", TEN)
    edit(code, "org/api/a", "idle/a")
    was = [fingerprint(path) for path in (shop.root / ".git", code.root / "org/api/.git")]
    code.begin()
    assert code.end() == NOTHING
    edit(code, *edited)
    shop.write("node_modules/new", "x\n")
    changes = code.end(total)
    assert (changes.method, summary(changes), changes.unchecked) == ("git", dict.fromkeys(edited, ONE_MORE), "")
    assert [fingerprint(path) for path in (shop.root / ".git", code.root / "org/api/.git")] == was
    assert code.end() == changes
    code.git("apply", "-R", feed=changes.diff.encode())
    shop.write(".env", "secret\n")
    assert code.end("shop/.env") == Changes(
        "git",
        [FileChange("shop/.env", "added", None, None, ignored=True)],
        1,
        "[added, not shown: shop/.env]\n",
    )


def test_hidden_loose_files_are_counted_but_kept_out_of_the_diff(code):
    repository(code, "shop")
    code.begin()
    code.write(".env", "secret\n")
    code.write("tool/.config/token", "other secret\n")
    changes = code.end()
    assert summary(changes) == dict.fromkeys([".env", "tool/.config/token"], ("added", 1, 0))
    assert changes.diff == "[added, not shown: .env]\n[added, not shown: tool/.config/token]\n"


@pytest.fixture(params=["folder", "repository", "repository that ignores them"])
def outer(request, code):
    """A workspace with `shop` and `org/api` in it."""
    if request.param != "folder":
        repository(code, ".", **{".gitignore": "/shop/\n/org/\n" * ("ignores" in request.param)})
    repository(code, "shop", a=TEN, b="b\n" * 10)
    repository(code, "org/api", c="c\n")
    return code


@pytest.mark.parametrize("old, new", [("shop", "store"), ("shop", "org/shop"), ("org", "team"), ("org/api", "org/v2")])
def test_a_renamed_repository_shows_as_renames_with_its_edits(outer, tmp_path, old, new):
    outer.write("shop/untracked", "mine\n")
    check = begin_with_copy(outer, tmp_path)
    edit(outer, "shop/a")
    (outer.root / old).rename(outer.root / new)
    changes = outer.end()
    check(changes)
    assert {file.kind for file in changes.files if file.path.startswith(new)} == {"renamed"}


def test_a_renamed_repository_takes_the_ones_inside_it_along(code, tmp_path):
    repository(code, "meta", **{".gitignore": "ignored/\n"})
    for name in ("ignored", "nested"):
        repository(code, f"meta/{name}", a=f"{name}\n")
    check = begin_with_copy(code, tmp_path)
    (code.root / "meta").rename(code.root / "all")
    changes = code.end()
    check(changes)
    assert [file.kind for file in changes.files] == ["renamed"] * 3


def test_a_deleted_repository_is_listed_file_by_file(outer):
    outer.write("shop/untracked", "mine\n")
    outer.begin()
    (outer.root / "shop").rename(outer.root / "../removed")
    changes = outer.end()
    lost = ("deleted", 0, 10)
    assert summary(changes) == {"shop/a": lost, "shop/b": lost, "shop/untracked": ("deleted", 0, 1)}
    assert "-mine\n" in changes.diff and not changes.unchecked


@pytest.mark.parametrize("command", ["clone shop copy", "clone shop new/copy", "-C shop worktree add ../copy"])
def test_a_clone_or_a_new_worktree_is_added_whole(outer, tmp_path, command):
    check = begin_with_copy(outer, tmp_path)
    outer.git(*command.split())
    changes = outer.end()
    check(changes)
    assert changes.total == 2


@pytest.mark.parametrize("around", ["folder", "repository"])
def test_a_folder_that_becomes_a_repository_shows_only_what_changed(code, around):
    if around == "repository":
        repository(code, ".")
    for name in ("kept", "edited"):
        code.write(f"app/{name}", TEN)
    code.begin()
    edit(code, "app/edited")
    code.write("app/build/out", "x\n")
    repository(code, "app", **{".gitignore": "build/\n"})
    changes = code.end()
    assert summary(changes) == {"app/edited": ONE_MORE, "app/.gitignore": ("added", 1, 0)}
    assert (changes.diff.count("diff --git a/app/"), changes.unchecked) == (2, "")


def test_files_that_the_outer_repository_ignored_are_not_called_added(repo):
    repo.commit(**{".gitignore": "*.log\nvendor/\n"})
    repo.write("app/old.log", "x\n")
    repository(repo, "vendor/deep/library")
    repo.begin()
    repo.at("app").git("init")
    repo.write(".gitignore", "*.log\n")
    changes = repo.end()
    assert summary(changes) == {".gitignore": ("changed", 0, 1)}


def test_a_repository_that_loses_its_git_folder_or_gains_one_above_invents_nothing(outer):
    outer.begin()
    for path in ("shop", "org/api"):
        (outer.root / path / ".git").rename(outer.root.parent / path.replace("/", "-"))
    outer.at("org").git("init")
    assert outer.end() == NOTHING


def test_a_file_and_a_repository_can_take_each_others_place(repo, tmp_path):
    repo.commit(a="x\n")
    repository(repo, "b", c="c\n")
    repo.begin()
    (repo.root / "a").unlink()
    repository(repo, "a", d="d\n")
    (repo.root / "b").rename(tmp_path / "removed")
    repo.write("b", "b\n")
    changes = repo.end()
    kinds = {file.path: file.kind for file in changes.files}
    assert (kinds, changes.unchecked) == ({"a": "deleted", "a/d": "added", "b": "added", "b/c": "deleted"}, "")


@posix_only
def test_a_link_to_a_repository_is_never_followed(code, tmp_path):
    repository(code, "org/shop")
    repository(code, tmp_path / "elsewhere/shop", a="private\n")
    (code.root / "linked").symlink_to(tmp_path / "elsewhere/shop")
    code.begin()
    (code.root / "org").rename(tmp_path / "removed")
    (code.root / "org").symlink_to(tmp_path / "elsewhere")
    edit(code, "linked/a")
    changes = code.end()
    assert {file.path: file.kind for file in changes.files} == {"org": "added", "org/shop/a": "deleted"}
    assert "private" not in changes.diff


def test_linked_worktrees_and_other_object_formats_stand_side_by_side(code, tmp_path):
    repository(code, "shop").git("worktree", "add", "../shop-fix")
    code.at("modern").git("init", "--object-format=sha256")
    code.at("modern").commit(a=TEN)
    check = begin_with_copy(code, tmp_path)
    edit(code, "shop-fix/a", "modern/a")
    check(code.end())


def test_submodules_are_measured_whether_edited_checked_out_or_removed(repo, tmp_path):
    library = repository(repo, "../library")
    for name in ("edited", "later", "removed", "unused"):
        repo.git("submodule", "add", str(library.root), f"modules/{name}")
    repo.git("commit", "-mModules")
    repo.git("submodule", "deinit", "modules/later", "modules/unused")
    repository(repo, "modules/edited/nested")
    check = begin_with_copy(repo, tmp_path)
    edit(repo, "modules/edited/a", "modules/edited/nested/a")
    repo.git("apply", "-R", "--check", feed=repo.end().diff.encode())
    repo.git("submodule", "update", "--init", "modules/later")
    repo.git("rm", "modules/removed")
    check(repo.end())
    assert repo.end("modules/unused/x").files == repo.end().files


def test_a_file_that_two_repositories_track_is_listed_once(repo):
    repo.commit(**{"both/a": TEN})
    repo.commit(**{".gitignore": "both/\n"})
    repository(repo, "both")
    repo.begin()
    edit(repo, "both/a")
    assert repo.end().files == [FileChange("both/a", *ONE_MORE)]


@pytest.mark.parametrize("rules", ["", "*", "/*\n!/.profile", "code/", "code/*/"])
def test_a_folder_of_repositories_under_a_dotfiles_repository(repo, tmp_path, rules):
    repo.commit(**{".profile": "x\n"})
    repo.git("config", "status.showUntrackedFiles", "no")
    repo.write(".gitignore", rules)
    code = repo.at("code")
    for path in ("shop", "org/api"):
        repository(code, path)
    code.write("notes", TEN)
    check = begin_with_copy(code, tmp_path)
    edit(code, "shop/a", "org/api/a", "notes", "../.profile")
    check(code.end())


def test_a_record_from_the_first_release_is_measured(code):
    """That release listed the files of the repositories with the loose ones: `notes`, `shop/a` and `shop/b`."""
    code.write("notes", "one\n")
    repository(code, "shop", a="one\n", b="one\n")
    code.scratch.mkdir()
    shutil.copy(FIXTURES / "listing-record-v1", code.scratch / "baseline")
    edit(code, "shop/a")
    code.write("shop/new", "x\n")
    changes = code.end()
    assert (summary(changes), changes.unchecked) == ({"shop/a": ONE_MORE, "shop/new": ("added", 1, 0)}, "")


@pytest.mark.parametrize("seed", range(12))
def test_random_work_matches_a_brute_force_comparison_and_the_diff_applies(code, tmp_path, seed):
    chance = random.Random(seed)
    if seed % 2:
        code.git("init")
    places = ["loose", "one", "org/two", "host/org/three"]
    for place in places:
        code.at(place).scramble(chance, 12)
        if place != "loose":
            repository(code, place)
            code.at(place).scramble(chance, 3)
    check = begin_with_copy(code, tmp_path)
    for number in range(8):
        place, fresh = chance.choice(places), f"new{number}/here"
        code.at(place).scramble(chance, 4)
        action = chance.choice(["move", "copy", "init", "edit"])
        if action == "move":
            os.renames(code.root / place, code.root / fresh)
            places[places.index(place)] = fresh
        elif action == "copy":
            shutil.copytree(code.root / place, code.root / fresh, symlinks=True)
            places.append(fresh)
        elif action == "init":
            code.at(place).git("init")
            code.at(place).commit()
    check(code.end())
