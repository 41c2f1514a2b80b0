"""Takes a snapshot of the files of a checkout that belong in a copy: those that git tracks or does not ignore."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Collection

from hermes_codex.base.errors import Conflict
from hermes_codex.changes.reading import ReadingPlan
from hermes_codex.changes.snapshot import Content, Snapshot
from hermes_codex.changes.vault import Vault
from hermes_codex.changes.walking import walk_named
from hermes_codex.copies.git_at_work import git_state, wait_for_git
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.git_dir import copy_indexes, git_dir_at, small_file
from hermes_codex.worktree.limits import EVERYTHING, INDEX_BYTES, Unmeasurable
from hermes_codex.worktree.paths import is_under, names_in

LISTED = "listed"  # the name of its last snapshot in the checkout's vault
_TRIES = 5
_SUBMODULE_MODE = re.compile(rb"\xe0\0(?<=\0\0\xe0\0)")  # 0o160000, sought from its rare byte for speed
_SUBMODULE = re.compile(rb"\x00160000 \w+ \d\t([^\0]+)")


def snapshot_checkout(
    origin: GitOrigin,
    vault: Vault,
    hidden: Collection[str],
    also: Collection[str],
    plan: ReadingPlan,
    check: Callable[[Snapshot], None] = lambda _: None,
) -> Snapshot:
    """Return the checkout's files, and those of `also`, from a moment at which git was not rewriting them.

    `check` sees their sizes before any is read. The caller holds the vault's lock.
    """
    previous, left_out = vault.last(LISTED), set(hidden)
    for tries_left in reversed(range(_TRIES)):
        wait_for_git(origin.root, origin.git_dir)
        state, listed = git_state(origin.git_dir), set(_listing(origin))
        paths = listed.union(also)
        walked = walk_named(
            origin.root, (one for one in paths if not is_under(one, left_out)) if hidden else paths, previous
        )
        check(walked.snapshot)
        vault.save_files(origin.root, walked, plan)
        vault.remember(walked.snapshot, previous, LISTED)
        unread = (row for row in walked.snapshot.rows.values() if Content.UNSAVED in row.contents)
        must_read_again = plan.allowance is EVERYTHING and tries_left and any(unread)  # as after an editor's save
        if git_state(origin.git_dir) == state and not must_read_again:
            walked.snapshot.ignored = sorted(path for path in paths - listed if walked.snapshot.slot(path))
            return walked.snapshot
        previous = walked.snapshot
    raise Conflict(say("git_running", root=origin.root))


def _listing(origin: GitOrigin) -> list[str]:
    """Return the files of a repository, with those of its submodules and of the repositories nested in it."""
    store = origin.new_store().create(origin.switches, files=origin.history() | {"info/exclude": origin.ignore_rules()})
    copy_indexes(origin.git_dir, store.git_dir)
    index = store.git_dir / "index"
    paths = names_in(store.run("ls-files", "-z", "-c", "-o", "--exclude-standard", work=origin.root, index=index))
    inner = [path[:-1] for path in paths if path[-1] == "/"]
    if any(_SUBMODULE_MODE.search(small_file(file, INDEX_BYTES)) for file in index.parent.glob("*index*")):
        entries = store.run("ls-files", "-z", "--stage", work=origin.root, index=index)
        inner += map(os.fsdecode, _SUBMODULE.findall(b"\0" + entries))
    return [path for path in paths if path[-1] != "/"] + [name for path in inner for name in _nested(origin, path)]


def _nested(origin: GitOrigin, path: str) -> list[str]:
    top = origin.root / path
    with contextlib.suppress(Unmeasurable):  # a broken one is copied as an empty folder would be
        if Folder(origin.root).is_real(path) and git_dir_at(top):
            return [f"{path}/{name}" for name in _listing(GitOrigin(top, origin.job, origin.untrusted))]
    return []
