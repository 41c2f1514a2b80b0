"""Repositories and ignore rules of every shape."""

import os
import shutil

import pytest

from hermes_codex.core.changes import Changes, FileChange
from tests.support.checkout import NOTHING, TEN, fingerprint
from tests.support.workspace import summary


@pytest.mark.parametrize("staged", [[], ["a"], ["-N", "a"]])
def test_a_repository_with_no_commit(repo, staged):
    repo.write("a", "one\n")
    repo.git("add", *staged)
    repo.begin()
    repo.commit(a="one\ntwo\n", b="new\n")
    assert summary(repo.end()) == {"a": ("changed", 1, 0), "b": ("added", 1, 0)}


def test_a_subfolder_reports_itself_alone(repo):
    repo.commit(**{"top": "x\n", "sub [1]/a": "x\n", ".gitignore": "*.log\n"})
    inner = repo.at("sub [1]")
    for name in (".git", ".codex", ".agents", ".aws"):
        (inner.root / name).mkdir()
    inner.begin()
    for name in ("top", "new", "sub [1]/a", "sub [1]/b", "sub [1]/c.log"):
        repo.write(name, "x\ny\n")
    changes = inner.end()
    assert (changes.method, summary(changes)) == (
        "git",
        {"a": ("changed", 1, 0), "b": ("added", 2, 0), "c.log": ("added", None, None)},
    )
    assert changes.diff.startswith("diff --git a/a b/a\n")


def test_an_untracked_subfolder_with_codexs_leftovers(repo):
    inner = repo.at("fresh")
    inner.begin()
    (inner.root / ".git").mkdir()
    inner.write("a", "x\n")
    changes = inner.end()
    assert (summary(changes), changes.unchecked) == ({"a": ("added", 1, 0)}, "")


@pytest.mark.parametrize("path", ["fresh", "fresh/deeper"])
def test_a_subfolder_that_becomes_a_repository_is_measured(repo, path):
    inner = repo.at(path)
    inner.begin()
    repo.at("fresh").git("init")
    inner.commit(a="x\n")
    changes = inner.end()
    assert (summary(changes), changes.unchecked) == ({"a": ("added", 1, 0)}, "")


@pytest.mark.parametrize("rule", ["out/", "out/*", "*"])
def test_an_ignored_workspace_is_listed(repo, rule):
    repo.write(".gitignore", rule)
    inner = repo.at("out")
    inner.begin()
    inner.write("a", "x\n")
    assert inner.end() == Changes("listing", [FileChange("a", "added", 1, 0)], 1)


def linked(repo):
    repo.git("worktree", "add", "../linked")
    return repo.at("../linked")


def configured(*commands):
    def prepare(repo):
        for command in commands:
            repo.git(*command.split())
        return repo

    return prepare


def sha256(repo):
    other = repo.at("../sha256")
    other.git("init", "--object-format=sha256")
    other.commit(a=TEN, b=TEN)
    return other


LAYOUTS = {
    "plain": configured(),
    "packed": configured("gc"),
    "linked": linked,
    "sha256": sha256,
    "split index": configured("config core.splitIndex true", "update-index --split-index"),
    "index 4": configured("config feature.manyFiles true", "update-index --index-version 4"),
    "assume unchanged": configured("update-index --assume-unchanged a"),
    "skip worktree": configured("update-index --skip-worktree a"),
    "sparse": configured("sparse-checkout set --cone --no-sparse-index none"),
    "sparse index": configured("sparse-checkout set --cone --sparse-index none"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_measured_and_left_untouched(repo, layout):
    repo.commit(**{"a": TEN, "b": TEN, "far/c": "c\n"})
    work = LAYOUTS[layout](repo)
    work.settle()
    git_dir = (work if layout == "sha256" else repo).root / ".git"
    for path in git_dir.rglob("*"):
        if path.name != "index":
            os.utime(path, (1e9, 1e9))
    was = fingerprint(git_dir)
    work.begin()
    work.write("a", TEN + "x\n")
    work.write("copy", TEN)
    work.write(".gitignore", "a\ncopy\n")
    changes = work.end("a", "b")
    assert summary(changes) == {"a": ("changed", 1, 0), "copy": ("added", None, None), ".gitignore": ("added", 2, 0)}
    assert (changes.method, changes.unchecked) == ("git", "")
    assert fingerprint(git_dir) == was


def test_resolving_a_merge_conflict(repo):
    repo.commit(a="base\n")
    repo.git("checkout", "-b", "other")
    repo.commit(a="theirs\n")
    repo.git("checkout", "main")
    repo.commit(a="ours\n")
    repo.git("merge", "other", check=False)
    repo.begin()
    assert repo.end() == NOTHING
    repo.commit(a="ours\ntheirs\n")
    assert summary(repo.end()) == {"a": ("changed", 0, 3)}


@pytest.mark.parametrize("through", ["config", "attributes"])
def test_crlf_checkouts_show_only_the_edited_lines(repo, through):
    if through == "config":
        repo.git("config", "core.autocrlf", "true")
    else:
        repo.write(".gitattributes", "* text eol=crlf\n")
    crlf = TEN.replace("\n", "\r\n")
    repo.commit(edited=crlf, touched=crlf, converted=crlf, unix=TEN)
    repo.begin()
    repo.write("edited", crlf + "x\r\n")
    repo.write("touched", crlf)
    repo.write("converted", TEN)
    repo.write("unix", TEN + "x\n")
    one_line = ("changed", 1, 0)
    assert summary(repo.end()) == {"edited": one_line, "unix": one_line, "converted": ("changed", 10, 10)}


def test_a_file_that_checkout_rewrites_gets_no_false_line_counts(repo):
    repo.commit(**{".gitattributes": "a working-tree-encoding=UTF-16LE\n", "a": "one\n".encode("utf-16-le")})
    repo.begin()
    repo.write("a", "one\ntwo\n".encode("utf-16-le"))
    changes = repo.end()
    assert changes.files == [FileChange("a", "changed", None, None, binary=True)]


def test_ignored_files_are_named_with_nothing_of_their_contents_and_litter_is_not(repo, tmp_path):
    repo.commit(**{".gitignore": ".env\n*.pyc\n"})
    repo.write(".git/info/exclude", "*.log\n")
    repo.write(tmp_path / "home/.config/git/ignore", "\ufeff*.key\r\n")
    for name in (".env", "gone.key"):
        repo.write(name, f"secret of {name}\n")
    repo.begin()
    for name in (".env", "a.log", "a.pyc"):
        repo.write(name, "another secret\n")
    (repo.root / "gone.key").unlink()
    changes = repo.end(".env", "made and removed")
    kinds = {".env": "changed", "a.log": "added", "gone.key": "deleted"}
    assert changes.files == [FileChange(path, kind, None, None, ignored=True) for path, kind in kinds.items()]
    assert "secret" not in changes.diff and not changes.unchecked


@pytest.mark.parametrize("folder", [".", "sub"])
@pytest.mark.parametrize("how", ["rules", "exclude", "renamed", "added by force", "repository removed"])
def test_a_secret_stays_out_of_the_diff_however_it_stops_being_ignored(repo, folder, how):
    work, rules = repo.at(folder), repo.root / ".git/info/exclude" if how == "exclude" else ".gitignore"
    if folder == "sub" and how in ("exclude", "added by force", "repository removed"):
        pytest.skip("a run cannot write above its workspace")
    work.write(rules, "keys.json\n")
    work.commit(a="x\n")
    work.write("keys.json", "secret\n")
    work.begin()
    if how == "renamed":
        (work.root / "keys.json").rename(work.root / "settings.json")
    else:
        work.write("keys.json", "secret\nmore\n")
        if how == "added by force":
            work.git("add", "-f", "keys.json")
        elif how == "repository removed":
            shutil.rmtree(repo.root / ".git")
        else:
            work.write(rules, "")
    changes = work.end()
    assert [file.ignored for file in changes.files if "json" in file.path] == [True] and "secret" not in changes.diff


def test_a_folder_is_rebuildable_only_while_git_ignores_it_and_tracks_nothing_in_it(repo):
    repo.commit(**{".gitignore": "build/\n/dist\ntarget\n", "src/dist/a": "x\n"})
    repo.write("target/forced", "x\n")
    repo.git("add", "-f", "target/forced")
    paths = ("build/out", "dist/out", "src/dist/a", "target/forced", "target/other")
    repo.begin()
    for path in paths:
        repo.write(path, "first\n")
    assert [(one.path, one.ignored) for one in repo.end().files] == [(path, "other" in path) for path in paths[2:]]
    repo.write(".gitignore", "")
    assert "build/out" in summary(repo.end()), "it is new, and no longer ignored"
    repo.begin()
    repo.write("dist/out", "second\n")
    assert summary(repo.end()) == {"dist/out": ("changed", 1, 1)}
