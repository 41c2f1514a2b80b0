"""What a run edited in a repository is shown, and nothing else is."""

import os
import random
import sys

import pytest

from hermes_codex.core.changes import FileChange
from tests.support.checkout import NOTHING, TEN
from tests.support.workspace import assert_matches, summary


def test_only_the_runs_edits_are_shown(repo):
    repo.commit(clean=TEN, dirty=TEN, left=TEN, reverted=TEN, restored="x\n")
    for name in ("dirty", "left", "reverted", "untracked"):
        repo.write(name, TEN + "mine\n")
    (repo.root / "restored").unlink()
    repo.begin()
    assert repo.end() == NOTHING
    repo.write("clean", TEN.replace("line 3", "three"))
    repo.write("dirty", TEN + "mine\nagent\n")
    repo.git("checkout", "reverted", "restored")
    changes = repo.end()
    assert summary(changes) == {
        "clean": ("changed", 1, 1),
        "dirty": ("changed", 1, 0),
        "restored": ("added", 1, 0),
        "reverted": ("changed", 0, 1),
    }
    assert " mine\n+agent\n" in changes.diff
    assert repo.end() == changes


def test_commits_staging_and_stashes_neither_hide_nor_invent(repo):
    repo.commit(a=TEN, b=TEN)
    repo.write("a", TEN + "mine\n")
    repo.write("loose", "x\n")
    repo.begin()
    for command in ("stash -u", "stash pop", "checkout -b other", "add -A", "commit -mMine", "gc --prune=now"):
        repo.git(*command.split())
    assert repo.end() == NOTHING
    repo.commit(b=TEN + "agent\n")
    assert summary(repo.end()) == {"b": ("changed", 1, 0)}
    repo.git("checkout", "main")
    assert summary(repo.end()) == {"a": ("changed", 0, 1), "loose": ("deleted", 0, 1)}


def test_renames_and_binary_files(repo):
    repo.commit(old=TEN, picture=b"\0one")
    repo.begin()
    (repo.root / "old").unlink()
    repo.write("新 目录/名 字", TEN + "more\n")
    repo.write("picture", b"\0two")
    changes = repo.end()
    assert changes.files == [
        FileChange("picture", "changed", None, None, binary=True),
        FileChange("新 目录/名 字", "renamed", 1, 0, old_path="old"),
    ]
    assert "rename to 新 目录/名 字\n" in changes.diff


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_awkward_names_are_reported_and_their_diff_applies(repo):
    names = ["a\nb", os.fsdecode(b"caf\xe9"), ":(top)x", "*", "  size: 9\tq\n", "--help"]
    repo.commit(**dict.fromkeys(names, "one\n"))
    before = repo.contents()
    repo.begin()
    for name in names:
        repo.write(name, "one\ntwo\n")
    changes = repo.end(*names)
    assert summary(changes) == dict.fromkeys([names[0], "caf\\xe9", *names[2:]], ("changed", 1, 0))
    repo.git("apply", "-R", feed=changes.diff.encode())
    assert repo.contents() == before


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_match_a_brute_force_comparison_and_the_diff_applies(repo, seed):
    chance = random.Random(seed)
    work = repo.at("sub") if seed % 3 == 0 else repo
    commands = ["add -A", "commit -amWork", "stash", "stash pop", "reset", "reset --hard", "status", "gc"]

    def stir(rounds):
        for _ in range(rounds):
            work.root.mkdir(exist_ok=True)
            work.scramble(chance, 5)
            repo.git(*chance.choice(commands).split(), check=False)
        work.root.mkdir(exist_ok=True)

    work.scramble(chance, 30)
    repo.git("add", "-A")
    repo.git("commit", "--allow-empty", "-mStart")
    if seed % 2:
        repo.settle()
    stir(2)
    before = work.contents()
    replay = repo.at("../replay")
    work.copy_files_to(replay)
    work.begin()
    stir(3)
    changes = work.end()
    assert changes.method == "git"
    assert_matches(changes, before, work.contents())
    replay.git("apply", "--allow-empty", feed=changes.diff.encode())
    assert replay.contents() == work.contents()
