"""One of several repositories is huge, broken or hostile, or there are too many: the others are still measured."""

import os
import shutil
import subprocess

import pytest

from hermes_codex.core.changes import FileChange
from hermes_codex.worktree import limits
from tests.support.checkout import TEN, posix_only
from tests.support.repositories import ONE_MORE, edit, repository
from tests.support.workspace import summary


def damage(root, how):
    if how == "lost worktree":
        (root / ".git").rename(root.parent.parent / "removed")
        (root / ".git").write_text("gitdir: ../gone/.git/worktrees/bad\n")
    elif how == "HEAD":
        (root / ".git/HEAD").unlink()
    else:
        (root / ".git" / how).write_text("[broken" * 20)


@pytest.mark.parametrize("how", ["config", "HEAD", "lost worktree"])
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
    repo.write(f"{stuck}/new", "perhaps a secret\n")
    monkeypatch.setattr(limits, "GIT_SECONDS", 2)
    changes = repo.end()
    assert changes.total == 2 and "+more" in changes.diff and "secret" not in changes.diff
    assert changes.unchecked == f"diffs of repositories that git could not read ({stuck})"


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
    assert changes.diff.endswith(" line 9\n+more\n") and "longer than 1 MB]\n" in changes.diff


def test_an_edit_is_not_lost_among_the_renames_of_its_repository(code, monkeypatch):
    monkeypatch.setattr(limits, "REPORTED_FILES", 1)
    repository(code, "shop", a="a\n", z=TEN)
    code.begin()
    edit(code, "shop/z")
    (code.root / "shop").rename(code.root / "store")
    assert code.end().files == [FileChange("store/z", "renamed", 1, 0, "shop/z")]


def test_two_hundred_repositories_are_all_measured(code):
    first = repository(code, "0")
    for number in range(1, 200):
        shutil.copytree(first.root, code.root / str(number), ignore=shutil.ignore_patterns("hooks"))
    code.begin()
    edit(code, "0/a", "99/a", "199/a")
    changes = code.end()
    assert (summary(changes), changes.unchecked) == (dict.fromkeys(["0/a", "99/a", "199/a"], ONE_MORE), "")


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
