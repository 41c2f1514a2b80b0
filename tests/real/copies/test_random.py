"""Random edits on both sides, against what `git merge` makes of them in an ordinary repository."""

import os
import random
import shutil

import pytest

from hermes_codex.copies.results import MergeConflict
from hermes_codex.worktree.disk import remove

SEEDS = int(os.environ.get("COPIES_SEEDS", "16"))


def lay_out(folder, contents):
    for entry in set(os.listdir(folder.root)) - {".git"}:
        remove(folder.root / entry)
    for path, (kind, content) in contents.items():
        folder.write(path, content)
        if kind == "link":
            (folder.root / path).unlink()
            (folder.root / path).symlink_to(os.fsdecode(content))
        elif kind == "program":
            (folder.root / path).chmod(0o755)


def git_merge(plain, base, ours, theirs, *settings):
    """The merged files, or None for a conflict."""
    shutil.rmtree(plain.root)
    plain.root.mkdir()
    plain.init()
    for start, contents in (([], base), (["-b", "theirs"], theirs), (["-b", "ours", "main"], ours)):
        if start:
            plain.git("checkout", *start)
        lay_out(plain, contents)
        plain.git("add", "-A")
        plain.git("commit", "--allow-empty", f"-m{start}")
    plain.git(*settings, "merge", "-s", "recursive", "-mMerged", "theirs", check=False)
    return None if (plain.root / ".git/MERGE_HEAD").exists() else plain.contents()


def attempt(verb, checkout):
    """The files after `verb`, or None for a conflict, which must touch nothing."""
    before = checkout.contents()
    try:
        verb()
    except MergeConflict as conflict:
        assert conflict.paths and checkout.contents() == before
        return None
    return checkout.contents()


def edit_lines(chance, folder):
    """Edits that often fall in the same files, and sometimes on the same lines."""
    for path, (kind, content) in sorted(folder.contents().items()):
        if kind != "link" and content.count(b"\n") > 20 and chance.random() < 0.5:
            lines = content.splitlines(keepends=True)
            lines[chance.randrange(len(lines))] = b"edit %d\r\n" % chance.randrange(10**6)
            folder.write(path, b"".join(lines))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_keep_and_undo_agree_with_git(code, job, seed):
    chance, plain = random.Random(seed), code.at("../plain")

    def stir(folder, most):
        folder.scramble(chance, chance.randint(0, most))
        edit_lines(chance, folder)
        return folder.contents()

    code.init().scramble(chance, 40)
    code.commit(**{f"long/{name}": "".join(f"{name} {line}\n" for line in range(40)) for name in "xyz"})
    base, copy = stir(code, 4), job.open()
    assert copy.contents() == base
    theirs, ours = stir(copy, 6), stir(code, 4)
    kept = attempt(job.keep, code)
    assert kept == git_merge(plain, base, ours, theirs)
    if kept is None:
        job.open()
        for path, (_, content) in copy.contents().items():
            if "~" in path or b"<<<<<<< " in content:
                (copy.root / path).unlink()
        kept = attempt(job.keep, code)
        assert kept == copy.contents()
    if seed % 2 or kept == ours:
        ours = kept
        with job.task():
            code.write("task", "x")
            kept = stir(code, 6)

    later = stir(code, 2)
    # Undo looks only at the files that it changed, so it does not follow one that was moved afterwards.
    changed = {path for path in ours.keys() | kept.keys() if ours.get(path) != kept.get(path)}
    sides = [{path: side[path] for path in changed & side.keys()} for side in (kept, later, ours)]
    expected = git_merge(plain, *sides, "-c", "merge.directoryRenames=false")
    if expected is not None:
        expected |= {path: later[path] for path in later.keys() - changed}
        if any(other.startswith(f"{path}/") for path in expected for other in expected):
            expected = None
    assert attempt(job.undo, code) == expected
    assert expected is None or attempt(job.restore, code) == later
