"""The person uses git before and during a verb, and a commit is interrupted."""

import contextlib
import itertools
import os

import pytest

from hermes_codex.base.errors import Conflict
from hermes_codex.copies import limits
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.results import MergeConflict
from hermes_codex.worktree.disk import Folder
from tests.copies.test_all_or_nothing import Killed, failing, meanwhile
from tests.support.checkout import TEN
from tests.support.conversation import copies_at, kinds, texts


@pytest.fixture
def other(repo):
    """A branch whose `b` conflicts with main's."""
    repo.git("checkout", "-b", "other")
    repo.commit(b="other\n", **{"sub/c": "other\n"})
    repo.git("checkout", "main")
    repo.commit(b="main\n")


@pytest.mark.parametrize("operation", ["rebase", "merge", "cherry-pick"])
def test_no_verb_writes_into_an_operation_whose_abort_would_drop_it(repo, job, other, operation):
    job.open().write("a", "kept\n")
    job.keep()
    repo.commit()
    job.open().write("new", "theirs\n")
    repo.git(operation, "other", check=False)
    during = repo.contents()

    for verb in (job.keep, job.undo, job.commit):
        with pytest.raises(Conflict, match=f"git {operation} --abort"):
            verb()
    assert repo.contents() == during
    repo.git(operation, "--abort")
    assert job.open() and kinds(job.keep()) == {"new": "added"}


def test_a_verb_waits_for_a_running_git_but_not_for_a_stale_lock(repo, job, monkeypatch):
    monkeypatch.setattr(limits, "GIT_PATIENCE", 0.05)
    job.open().write("new", "x")
    repo.write(".git/index.lock", "")

    with pytest.raises(Conflict, match="Git is at work"):
        job.keep()
    os.utime(repo.root / ".git/index.lock", (1e9, 1e9))
    assert kinds(job.keep()) == {"new": "added"}


def test_a_branch_switch_while_a_copy_is_made_gives_one_branchs_files(repo, job, other, monkeypatch):
    opened = Folder.opened

    def at_c(folder, path):
        if path == "sub/c" and b"main" in repo.git("branch", "--show-current"):
            repo.git("checkout", "other")
        return opened(folder, path)

    monkeypatch.setattr(Folder, "opened", at_c)
    copy = job.open()

    assert texts(copy)["b"] == "other\n" and copy.contents() == repo.contents() and not copy.git("status", "-s")


@pytest.mark.parametrize("command", ["checkout other", "stash"])
def test_a_git_command_at_any_step_of_a_keep_gives_all_of_it_or_none(repo, job, other, monkeypatch, command):
    copy, outcomes = job.open(), set()
    for path in ("a", "sub/c"):
        copy.write(path, "theirs\n")
    for step in itertools.count(0, 2):
        with meanwhile(monkeypatch, step, lambda: repo.git(*command.split(), check=False)) as done:
            try:
                is_kept = bool(job.keep())
            except MergeConflict:
                is_kept = False
        stashed = repo.git("stash", "show", "--name-only", check=False).split()
        has = [texts(repo)[path] == "theirs\n" or (is_kept and path.encode() in stashed) for path in ("a", "sub/c")]
        assert has == [is_kept] * 2 and texts(repo).keys() == {".gitignore", "a", "b", "sub/c"}
        if not done:
            break
        outcomes.add(is_kept)
        if is_kept:
            job.undo()
        for words in ("checkout -f main", "stash clear"):
            repo.git(*words.split())

    assert outcomes == {True, False}


@pytest.mark.parametrize("has_links", [True, False])
def test_the_copys_git_works_after_the_person_amends_and_prunes(repo, job, monkeypatch, has_links):
    if not has_links:
        monkeypatch.setattr(os, "link", lambda *_, **__: os.rmdir(repo.root))
    copy = job.open()
    copy.write("unkept", "x")
    for command in ("commit --amend -mRewritten", "reflog expire --expire=now --all", "gc --prune=now"):
        repo.git(*command.split())
    if not has_links:
        job.open()

    assert copy.git("status", "--porcelain") == b"?? unkept\n" and copy.git("log", "-p")


def test_a_commit_that_is_killed_at_any_step_is_in_every_repository_or_none(code, job, monkeypatch):
    repositories = [code.at(name).init() for name in ("api", "web")]
    for one in repositories:
        one.commit(a=TEN)
    run, outcomes, line = GitOrigin.run, set(), "line 5"

    def as_a_step(origin, *arguments, **options):
        """Make each move of a branch a step."""
        output = run(origin, *arguments, **options)
        if arguments[0] == "update-ref":
            os.replace(code.root / "api/a", code.root / "api/a")
        return output

    monkeypatch.setattr(GitOrigin, "run", as_a_step)
    for step in itertools.count():
        with job.task():
            for one in repositories:
                one.edit("a", line, f"version {step}.")
        line = f"version {step}."
        with failing(monkeypatch, ["replace"], step, Killed()) as failed, contextlib.suppress(Killed):
            job.commit()
        copies_at(job.folder).upkeep.recover()
        has = {line.encode() in one.git("show", "codex/job:a", check=False) for one in repositories}
        assert len(has) == 1
        outcomes |= has
        if not failed:
            break

    assert outcomes == {True, False} and step > 3
