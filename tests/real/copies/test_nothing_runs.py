"""No hook, filter, driver or monitor is run, whoever configured it."""

import shutil

import pytest

from hermes_codex.base.errors import Conflict
from tests.support.checkout import TEN
from tests.support.conversation import kinds

HOOKS = ("post-index-change", "reference-transaction", "post-checkout", "pre-commit", "post-commit")
PROGRAMS = ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "merge.x.driver", "diff.x.textconv", "gpg.program")


@pytest.fixture
def ran(tmp_path):
    return tmp_path / "ran"


def rig(checkout, ran):
    """Make every program that git could run there leave a mark, and fail."""
    script = f"#!/bin/sh\necho $0 >> {ran}\nexit 1\n"
    for name in HOOKS:
        checkout.write(f".git/hooks/{name}", script)
        (checkout.root / ".git/hooks" / name).chmod(0o755)
    shutil.copy(checkout.root / ".git/hooks/pre-commit", program := ran.with_name("program"))
    settings = dict.fromkeys((*PROGRAMS, "hook.a=b.command"), str(program))
    settings |= {"hook.a=b.event": "reference-transaction", "filter.x.required": "true"}
    for name, value in settings.items():
        checkout.git("config", name, value)


def test_no_verb_runs_a_program_of_the_checkouts_the_copys_or_a_nested_repositorys(repo, job, ran):
    repo.commit(**{".gitattributes": "b filter=x\na merge=x diff=x\n"})
    rig(repo, ran)
    copy = job.open()
    nested = copy.at("nested").init()
    nested.commit(inner="one", **{".gitattributes": "* merge=x\nunused filter=x\n"})
    rig(nested, ran), rig(copy, ran)
    copy.edit("a", "line 9", "theirs")
    repo.edit("a", "line 0", "mine")
    job.diff()
    nested.write("inner", "two")

    assert kinds(job.keep()).keys() == {"a", "nested/inner", "nested/.gitattributes"}
    assert job.commit().commits and job.undo() and job.restore() and job.open() and job.copies.upkeep.listing()
    assert not ran.exists() and not (repo.root / "nested/.git").exists()
    repo.git("branch", "proof", check=False), repo.git("status", check=False)
    assert ran.exists()


def test_a_file_that_needs_a_filter_is_kept_but_not_committed_without_it(repo, job, ran):
    repo.commit(**{".gitattributes": "b filter=x\n"})
    rig(repo, ran)
    job.open().write("b", "would be encrypted")

    with pytest.raises(Conflict, match="stores b through the filter x"):
        job.commit()
    assert kinds(job.keep()) == {"b": "changed"} and not ran.exists()


@pytest.mark.parametrize("place", [".git", ".git/refs/heads"])
def test_a_commit_does_not_follow_an_inner_repository_out_of_the_workspace(code, job, place):
    inner, outside = code.at("api").init(), code.at("../outside")
    inner.commit(a=TEN)
    with job.task():
        inner.write("a", "changed")
    shutil.move(inner.root / place, outside.root / "moved")
    (inner.root / place).symlink_to(outside.root / "moved")
    before = outside.contents()

    with pytest.raises(Conflict, match="leads outside"):
        job.commit()
    assert outside.contents() == before
