"""Takes a snapshot of the files of a checkout that belong in a copy: those that git tracks or does not ignore."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from hermes_codex.changes.disk import Folder
from hermes_codex.changes.git_dir import git_dir_at
from hermes_codex.changes.limits import EVERYTHING, Unmeasurable
from hermes_codex.changes.paths import is_under, names_in
from hermes_codex.changes.reading import ReadingPlan
from hermes_codex.changes.snapshot import Content, Snapshot
from hermes_codex.changes.vault import Vault
from hermes_codex.changes.walking import walk_named
from hermes_codex.copies.git_at_work import git_state, wait_for_git
from hermes_codex.copies.origin import Origin
from hermes_codex.core.sentences import say
from hermes_codex.errors import Conflict

_LISTED = "listed"  # the name of its last snapshot in the checkout's vault
_TRIES = 5


def snapshot_checkout(
    origin: Origin,
    vault: Vault,
    hidden: Collection[str],
    also: Collection[str],
    plan: ReadingPlan,
    check: Callable[[Snapshot], None] = lambda _: None,
) -> Snapshot:
    """Return the checkout's files, and those of `also`, from a moment at which git was not rewriting them.

    `check` sees their sizes before any is read. The caller holds the vault's lock.
    """
    previous, left_out = vault.last(_LISTED), set(hidden)
    for tries_left in reversed(range(_TRIES)):
        wait_for_git(origin.root, origin.git_dir)
        state, listed = git_state(origin.git_dir), set(_listing(origin))
        paths = listed.union(also)
        walked = walk_named(
            origin.root, (one for one in paths if not is_under(one, left_out)) if hidden else paths, previous
        )
        check(walked.snapshot)
        vault.save_files(origin.root, walked, plan)
        vault.remember(walked.snapshot, previous, _LISTED)
        unread = (row for row in walked.snapshot.rows.values() if Content.UNSAVED in row.contents)
        must_read_again = plan.allowance is EVERYTHING and tries_left and any(unread)  # as after an editor's save
        if git_state(origin.git_dir) == state and not must_read_again:
            walked.snapshot.ignored = sorted(path for path in paths - listed if walked.snapshot.slot(path))
            return walked.snapshot
        previous = walked.snapshot
    raise Conflict(say("git_running", root=origin.root))


def _listing(origin: Origin) -> Iterable[str]:
    """Yield the files of a repository, with those of its submodules and of the repositories nested in it."""
    store, index = origin.reader()
    rows = names_in(
        store.run("ls-files", "-z", "-c", "-o", "-s", "--exclude-standard", "-t", work=origin.root, index=index)
    )
    for row in rows:
        is_untracked = row.startswith("?")
        path = row[2:] if is_untracked else row.partition("\t")[2]
        yield path.removesuffix("/")
        if path.endswith("/") or (not is_untracked and row.startswith("160000", 2)):
            yield from _nested(origin, path.removesuffix("/"))


def _nested(origin: Origin, path: str) -> list[str]:
    top: Path = origin.root / path
    with contextlib.suppress(Unmeasurable):  # a broken one is copied as an empty folder would be
        if Folder(origin.root).is_real(path) and git_dir_at(top):
            return [f"{path}/{name}" for name in _listing(Origin(top, origin.job, origin.untrusted))]
    return []
