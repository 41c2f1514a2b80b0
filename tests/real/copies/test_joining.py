"""One conversation starts from the work of others, and nothing is applied twice or lost."""

import itertools
import os
import random

import pytest

from hermes_codex.base.errors import Conflict
from hermes_codex.copies import landing
from tests.support.checkout import TEN
from tests.support.conversation import Conversation, kinds, texts


@pytest.fixture
def jobs(repo, tmp_path):
    return [Conversation(repo, tmp_path / "state/copies", name) for name in "abcd"]


def join(job, *others):
    job.open(refresh=False)
    job.joined = job.copies.join(job.key, {other.key: other.key for other in others})
    return job.open()


def unkept(job):
    return job.copies.standing(job.key).unkept


@pytest.fixture
def diamond(jobs):
    a, b, c, d = jobs
    a.open().edit("a", "line 5", "by a")
    join(b, a).edit("a", "by a", "by b")
    join(c, a).edit("a", "line 0", "by c")
    return join(d, b, c)


WHOLE = TEN.replace("line 5", "by b").replace("line 0", "by c")


@pytest.mark.parametrize("order", ["dabc", "abcd", "cbad", "acdb", "bdca"])
def test_a_diamond_is_kept_once_in_any_order_and_undone_again(repo, jobs, diamond, order):
    by_name = {job.key: job for job in jobs}
    assert texts(diamond)["a"] == WHOLE and not jobs[3].joined.conflicts
    keepers = [by_name[name] for name in order if by_name[name].keep().changes.total]

    assert texts(repo)["a"] == WHOLE and not any(map(unkept, jobs))
    assert jobs[3].commit().commits and repo.git("show", "codex/d:a").decode() == WHOLE
    for job in reversed(keepers):
        job.undo()
    assert texts(repo)["a"] == TEN and all(map(unkept, jobs))
    assert jobs[0].keep() and texts(repo)["a"] == TEN.replace("line 5", "by a")


def test_a_keep_is_not_restored_once_another_conversation_has_kept_its_work(repo, jobs, diamond):
    a, _, _, d = jobs
    a.keep(), a.undo(), d.keep()

    with pytest.raises(Conflict, match="Another conversation has kept"):
        a.restore()
    assert texts(repo)["a"] == WHOLE


def test_a_kill_between_a_keep_and_its_news_is_mended_at_the_next_start(jobs, diamond, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(landing, "publish", lambda _: None)
        jobs[3].keep()
    jobs[0].copies.upkeep.recover()

    assert not unkept(jobs[0])


def test_joining_again_brings_only_what_is_new_and_outlasts_tidying(jobs, monkeypatch):
    a, b, *_ = jobs
    a.open().edit("a", "line 5", "first"), a.open().write("gone", "x")
    b.open().write("own", "x")
    join(b, a).edit("a", "line 0", "by b")
    b.tidy(monkeypatch, 30)
    a.open().edit("a", "first", "second"), (a.place.root / "gone").unlink()

    for _ in range(2):
        assert texts(join(b, a))["a"] == TEN.replace("line 5", "second").replace("line 0", "by b")
        assert not b.joined.conflicts and unkept(b) == ("a", "own")


@pytest.mark.parametrize("is_committed", [False, True])
def test_work_that_is_kept_or_done_in_place_is_in_the_copy_the_diff_and_the_commit(repo, jobs, is_committed):
    a, b, c, d = jobs
    d.open().write("own", "x")
    a.open().edit("a", "line 5", "kept"), a.keep()
    with b.task():
        repo.write("b", "in place\n")
    c.open().write("c", "x"), c.discard()
    if is_committed:
        repo.commit(b="in place, and reworded\n")
    repo.write("private", "the person's")
    copy = join(d, a, b, c)

    assert d.joined.notes == ('The work of "c" was discarded, so it is not included.',)
    assert (
        kinds(d.diff()).keys() == d.copies.conversation_changes("d", repo.root, isolated=True).keys() == {*"ab", "own"}
    )
    d.commit()
    assert all(repo.git("show", f"codex/d:{path}").decode() == texts(copy)[path] for path in ("a", "b", "own"))
    assert b"private" not in repo.git("ls-tree", "codex/d")


def test_every_kind_of_conflict_is_shown_and_no_version_is_lost(repo, jobs):
    *parts, d = jobs
    for job in parts:
        job.open().edit("a", "line 5", f"by {job.key}"), job.open().write("image", f"\0{job.key}")
    (parts[0].place.root / "b").unlink(), parts[1].open().write("b", "edited\n")
    for job in parts[:2]:
        (job.place.root / "sub/c").rename(job.place.root / f"sub/{job.key}")
    files = texts(join(d, *parts))

    assert all(f"by {job.key}" in files["a"] and f"\0{job.key}" in files.values() for job in parts)
    sides = {"image~one-job", "image~one-job_2", "b~other-job", "sub/a~one-job", "sub/b~other-job"}
    assert set(d.joined.conflicts) == set(d.copies.standing("d").conflicts) == {"a", *sides}
    assert "these conflict: a, b~other-job" in d.place.notes[-1]


def test_an_edit_follows_a_rename_and_a_resolution_is_not_asked_for_twice(repo, jobs):
    a, b, c, d = jobs
    for job in (a, b):
        job.open().write("b", f"{job.key}\n")
    (a.place.root / "a").rename(a.place.root / "moved"), b.open().edit("a", "line 5", "by b")
    join(c, a, b).write("b", "both\n")
    files = texts(join(d, b, a, c))

    assert (files["b"], files["moved"], d.joined.conflicts) == ("both\n", TEN.replace("line 5", "by b"), ())
    assert c.keep() and not any(map(unkept, jobs))


def test_only_the_same_lines_collide_and_shared_work_does_not(jobs, diamond):
    a, b, c, _ = jobs
    assert not any(one.copies.collisions(one.key, [other.key]) for one, other in itertools.permutations(jobs, 2))
    c.open().edit("a", "by a", "otherwise")

    assert c.copies.collisions("c", [a.key, b.key]) == {"b": ["a"]}


@pytest.mark.parametrize("seed", range(int(os.environ.get("JOIN_SEEDS", 2))))
def test_in_any_order_each_jobs_last_edit_reaches_the_checkout_once_and_nothing_conflicts(repo, jobs, seed):
    chance, edits = random.Random(seed), dict.fromkeys("abcd", 0)
    repo.commit(log="".join(f"{name} 0\n\n\n\n" for name in edits))

    def edit(job):
        edits[job.key] += 1
        job.open().edit("log", f"{job.key} {edits[job.key] - 1}\n", f"{job.key} {edits[job.key]}\n")

    for job in jobs:
        edit(job)
    for _ in range(14):
        job, *others = chance.sample(jobs, 3)
        verb = chance.choice(["edit", "join", "join", "keep", "keep and undo", "discard and restore"])
        if verb == "edit":
            edit(job)
        elif verb == "join":
            assert join(job, *others) and not job.joined.conflicts
        elif verb == "discard and restore":
            job.discard(), others[0].keep(), job.restore()
        elif job.keep().changes.total and verb == "keep and undo":
            assert all(one.diff() for one in others) and job.undo()
    whole = "".join(f"{name} {number}\n\n\n\n" for name, number in edits.items())

    assert texts(join(jobs[0], *jobs[1:]))["log"] == whole and jobs[0].commit()
    assert repo.git("show", "codex/a:log").decode() == whole and jobs[0].keep()
    assert texts(repo)["log"] == whole and not any(map(unkept, jobs))
