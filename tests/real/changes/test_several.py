"""Workspaces that hold several repositories: a folder of them, or a repository with others inside."""

import os
import random
import shutil
import subprocess

import pytest

from hermes_codex.changes import limits
from hermes_codex.core.changes import Changes, FileChange
from tests.support.checkout import NOTHING, TEN, fingerprint, posix_only
from tests.support.environment import FIXTURES
from tests.support.workspace import assert_matches, summary

ONE_MORE = ("changed", 1, 0)


def repository(folder, path, **files):
    made = folder.at(path)
    made.git("init", "-b", "main")
    made.commit(**files or {"a": TEN})
    return made


def edit(folder, *paths):
    for path in paths:
        folder.write(path, (folder.root / path).read_text() + "more\n")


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
    for number in range(limits.LISTED_ENTRIES + 1000):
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
        [FileChange("shop/.env", "changed", None, None)],
        1,
        "[changed, not shown: shop/.env]\n",
        "earlier contents of git-ignored files (shop/.env)",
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
    lost = ("deleted", None, None)
    assert summary(changes) == {"shop/a": lost, "shop/b": lost, "shop/untracked": ("deleted", 0, 1)}
    assert "-mine\n[deleted, not shown: shop/a]\n" in changes.diff and not changes.unchecked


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
    assert summary(code.end("app/build/out", "app/kept")) == summary(changes) | {
        "app/build/out": ("changed", None, None)
    }


def test_files_that_the_outer_repository_ignored_are_not_called_added(repo):
    repo.commit(**{".gitignore": "*.log\nvendor/\n"})
    repo.write("app/old.log", "x\n")
    repository(repo, "vendor/deep/library")
    repo.begin()
    repo.at("app").git("init")
    repo.write(".gitignore", "*.log\n")
    changes = repo.end()
    assert summary(changes) == {".gitignore": ("changed", 0, 1)}
    assert changes.unchecked == "earlier contents of git-ignored files (app/old.log, vendor/deep/library/a)"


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


def damage(root, how):
    if how == "lost worktree":
        (root / ".git").rename(root.parent.parent / "removed")
        (root / ".git").write_text("gitdir: ../gone/.git/worktrees/bad\n")
    elif how == "HEAD":
        (root / ".git/HEAD").unlink()
    else:
        (root / ".git" / how).write_text("[broken" * 20)


@pytest.mark.parametrize("how", ["index", "config", "HEAD", "lost worktree"])
def test_a_broken_repository_is_listed_and_named_and_costs_only_itself(code, how):
    for name in ("bad", "good"):
        repository(code, name)
    damage(code.root / "bad", how)
    code.begin()
    edit(code, "bad/a", "good/a")
    changes = code.end()
    assert summary(changes) == {"bad/a": ONE_MORE, "good/a": ONE_MORE}
    assert changes.diff.startswith("diff --git a/good/a") and changes.diff.endswith("[changed, not shown: bad/a]\n")
    assert changes.unchecked == "diffs of repositories that git could not read (bad)"


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX owners and modes")
def test_someone_elses_repository_is_measured_if_it_can_be_read(code):
    """Root can give a repository away, and anyone else can be locked out of one."""
    for name in ("foreign", "good"):
        repository(code, name)
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", "12345", code.root / "foreign"], check=True)
    else:
        (code.root / "foreign/.git").chmod(0)
    code.begin()
    edit(code, "foreign/a", "good/a")
    changes = code.end()
    (code.root / "foreign/.git").chmod(0o700)
    assert summary(changes) == {"foreign/a": ONE_MORE, "good/a": ONE_MORE}
    assert changes.unchecked == "diffs of repositories that git could not read (foreign)" * bool(os.geteuid())


@posix_only
@pytest.mark.parametrize("stuck", ["shop", "."])
def test_a_repository_where_git_hangs_costs_only_itself(repo, monkeypatch, stuck):
    for name in ("shop", "good"):
        repository(repo, name)
    repo.begin()
    os.mkfifo(repo.root / stuck / ".gitignore")
    edit(repo, "good/a")
    monkeypatch.setattr(limits, "STEP_SECONDS", 2)
    changes = repo.end()
    assert summary(changes) == {"good/a": ONE_MORE}
    assert changes.unchecked == f"repositories that could not be measured ({stuck})"


def test_a_huge_change_in_one_repository_does_not_hide_the_others(code, monkeypatch):
    monkeypatch.setattr(limits, "REPORTED_FILES", 10)
    for name in ("big", "bigger", "small"):
        repository(code, name)
    code.begin()
    for number in range(30):
        code.write(f"big/{number}", f"{number}\n" * 20_000)
        code.write(f"bigger/{number}", f"{number}\n" * 30_000)
    edit(code, "small/a")
    changes = code.end()
    assert (changes.total, len(changes.files), changes.files[-1]) == (61, 10, FileChange("small/a", *ONE_MORE))
    assert changes.diff.startswith("diff --git a/small/a") and changes.diff.endswith("longer than 1 MB]\n")


def test_an_edit_is_not_lost_among_the_renames_of_its_repository(code, monkeypatch):
    monkeypatch.setattr(limits, "REPORTED_FILES", 1)
    repository(code, "shop", a="a\n", z=TEN)
    code.begin()
    edit(code, "shop/z")
    (code.root / "shop").rename(code.root / "store")
    assert code.end().files == [FileChange("store/z", "renamed", 1, 0, "shop/z")]


def test_a_huge_loose_folder_does_not_hide_the_repositories(code, monkeypatch):
    monkeypatch.setattr(limits, "LISTED_ENTRIES", 10)
    for number in range(20):
        code.write(f"data/{number}", "")
    repository(code, "host/org/shop")
    code.begin()
    edit(code, "host/org/shop/a")
    changes = code.end()
    assert summary(changes) == {"host/org/shop/a": ONE_MORE}
    assert changes.unchecked.startswith("files past the listing's limit (data")


def test_two_hundred_repositories_are_all_measured(code):
    first = repository(code, "0")
    for number in range(1, 200):
        shutil.copytree(first.root, code.root / str(number), ignore=shutil.ignore_patterns("hooks"))
    code.begin()
    edit(code, "0/a", "99/a", "199/a")
    changes = code.end()
    assert (summary(changes), changes.unchecked) == (dict.fromkeys(["0/a", "99/a", "199/a"], ONE_MORE), "")


@pytest.mark.parametrize(
    "limit, value, measured, named", [("REPOSITORIES", 2, "ab", "c"), ("REPOSITORIES_SECONDS", 0, "", "a, b, c")]
)
def test_repositories_past_a_limit_are_named(code, monkeypatch, limit, value, measured, named):
    monkeypatch.setattr(limits, limit, value)
    for name in "abc":
        repository(code, name)
    code.begin()
    edit(code, "a/a", "b/a", "c/a")
    changes = code.end("c/a")
    assert summary(changes) == {f"{name}/a": ONE_MORE for name in measured} | {"c/a": ("changed", None, None)}
    assert changes.unchecked == f"repositories past the limit ({named})"


def test_once_much_has_been_kept_further_repositories_keep_only_small_files(code, monkeypatch):
    monkeypatch.setattr(limits, "KEPT_BYTES", 100_000)
    monkeypatch.setattr(limits, "SIDE_BY_SIDE", 1)
    for name in "ab":
        repository(code, name).write("large", "x\n" * 200_000)
        code.write(f"{name}/small", "x\n")
    code.begin()
    edit(code, "a/large", "b/large", "b/small")
    assert summary(code.end()) == {"a/large": ONE_MORE, "b/large": ("changed", None, None), "b/small": ONE_MORE}


def test_the_scratch_folder_may_lie_in_one_of_the_repositories(code):
    code.scratch = repository(code, "shop").root / "state/scratch"
    repository(code, "other")
    code.begin()
    assert code.end() == NOTHING


@posix_only
def test_nothing_that_the_agent_wrote_in_any_repository_runs(code, tmp_path, monkeypatch):
    marker = tmp_path / "ran"
    program = code.root / "tools/git"
    code.write("tools/git", f"#!/bin/sh\necho \"$@\" >> '{marker}'\n")
    program.chmod(0o755)
    armed = [repository(code, name, a=TEN, **{".gitattributes": "* filter=x diff=x\n"}) for name in ("old", "moved")]
    armed.append(repository(code, tmp_path / "made", a=TEN, **{".gitattributes": "* filter=x diff=x\n"}))
    for one in armed:
        for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.x.textconv", "filter.x.clean"):
            one.git("config", key, f"'{program}'")
        shutil.copy(program, one.root / ".git/hooks/post-index-change")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", os.pathsep.join([str(program.parent), os.environ["PATH"]]))
        code.begin()
        (tmp_path / "made").rename(code.root / "made")
        (code.root / "moved").rename(code.root / "there")
        code.write("loose", "x\n")
        edit(code, "old/a", "made/a", "there/a")
        changes = code.end("old/unknown", "made/unknown")
    assert all(f"+++ b/{path}\n" in changes.diff for path in ("old/a", "made/a", "there/a", "loose"))
    assert not marker.exists()
    code.at("made").git("status", check=False)
    assert marker.exists(), "ordinary git should have run the program"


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
