"""Readies a conversation's copy for a task."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.changes.disk import inside
from hermes_codex.changes.git_freeze import find_repository
from hermes_codex.changes.git_process import find_git
from hermes_codex.changes.limits import Unmeasurable
from hermes_codex.copies import _provisions
from hermes_codex.copies._edits import Clash
from hermes_codex.copies._folder import Folder, places_in
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._merge import OURS, THEIRS
from hermes_codex.copies._origin import Origin
from hermes_codex.copies._private_copy import PrivateCopy
from hermes_codex.copies._results import NoRepository, Place, naming
from hermes_codex.copies._snapshot import tracked_though_ignored
from hermes_codex.copies._store import as_feed
from hermes_codex.copies.moving import move_out
from hermes_codex.errors import Conflict

_IN_PLACE = "or work in place with /isolate off."


def checkout_of(workspace: Path) -> Path:
    """The top of the repository that holds `workspace`. Raises NoRepository."""
    found = find_repository(workspace)
    if not found:
        raise NoRepository(
            f"{workspace} is not in a git repository, so it cannot have a private copy. "
            f"Choose one repository with /workspace PATH, {_IN_PLACE}"
        )
    try:
        find_git(found[0])
    except Unmeasurable:
        raise NoRepository(f"A private copy needs git, which is not on PATH. Install it, {_IN_PLACE}") from None
    return found[0]


def open_copy(holdings: Holdings, workspace: Path, hidden: Iterable[Path], sandboxed: bool, refresh: bool) -> Place:
    origin = Origin(checkout_of(workspace), holdings.job)
    refuse_ignored(origin, workspace)
    unseen = places_in(origin.root, hidden)
    move_out(holdings)
    private = live_copy(holdings)
    if private and private.checkout != origin.root:
        back = f", or go on there with /workspace {private.copy.workspace}"
        retire(holdings, private, f"so it cannot move to {origin.root}", back)
        private = None
    if private:
        private.copy.workspace, private.copy.hidden = str(workspace), sorted({*private.copy.hidden, *unseen})
        if not sandboxed:
            _provisions.unlink_packages(private.copy, private.root)
        notes = _refresh(private, origin, sandboxed) if refresh else []
        if not os.path.lexists(private.root / ".git"):
            private.write_agents_git(origin)
    else:
        holdings.choose_work_folder()
        private = PrivateCopy.make(holdings, origin, workspace, unseen)
        notes = private.provide(sandboxed=sandboxed)
    copy = holdings.record.copy = private.copy
    copy.used = time.time()
    Folder(private.root).make("/".join(workspace.relative_to(origin.root).parts))
    holdings.save()
    if copy.packages:
        notes.append(
            f"The packages in {naming(copy.packages)} are links to the checkout's. Never write through them, even "
            "with approval: to add or change a package, delete that folder here and install afresh."
        )
    if unresolved := private.unresolved():
        notes.append(
            f"The checkout's changes were merged into this copy, and these conflict: {naming(unresolved)}. Resolve "
            f"each part between `<<<<<<< {OURS}` and `>>>>>>> {THEIRS}`. A file whose name ends in ~{OURS} or "
            f"~{THEIRS} is that side's version: use what is needed, and delete it."
        )
    borrowed = (origin.common / "objects", *(origin.root / path for path in copy.packages))
    return Place(private.workspace, private.root, origin.root, borrowed, tuple(notes))


def live_copy(holdings: Holdings) -> PrivateCopy | None:
    """The conversation's copy. One that somebody deleted by hand is forgotten."""
    private = PrivateCopy(holdings, holdings.record.copy) if holdings.record.copy else None
    if private and not private.exists():
        set_aside(holdings, private)
        return None
    return private


def set_aside(holdings: Holdings, private: PrivateCopy) -> None:
    """Mark the copy as discarded. What a branch has of it stays there."""
    record = holdings.record
    record.copy, private.copy.discarded_at = None, time.time()
    record.committed = [part for part in record.committed if part != private.copy.draft]
    record.discarded += [private.copy] * private.exists()


def retire(holdings: Holdings, private: PrivateCopy, consequence: str, other_way: str = "") -> None:
    """Make way for another copy. Raises Conflict if this one has unkept work."""
    if unkept := private.unkept() or (private.has_own_history() and [".git"]):
        raise Conflict(
            f"This conversation's copy of {private.checkout} has changes that are not kept ({naming(unkept)}), "
            f"{consequence}. Nothing was changed. Send /keep or /discard first{other_way}."
        )
    set_aside(holdings, private)
    private.copy.is_retired = True


def refuse_ignored(origin: Origin, workspace: Path) -> None:
    if workspace != origin.root:
        store, _ = origin.reader()
        feed = as_feed([f"./{inside(origin.root, workspace)}/any new file"])
        with store.start("check-ignore", "-z", "--stdin", work=origin.root, feed=feed) as check:
            if check.output(good=(0, 1)):
                raise NoRepository(
                    f"The repository {origin.root} ignores {workspace}, so a private copy would not hold it. "
                    f"Run `git init` there, {_IN_PLACE}"
                )


def _refresh(private: PrivateCopy, origin: Origin, sandboxed: bool) -> list[str]:
    """Bring in the checkout's changes if nothing is unkept, or if a keep has met a conflict."""
    copy = private.copy
    ours, theirs = private.both_trees(tracked_though_ignored(origin))
    if theirs != copy.base and not copy.has_conflict:
        return []
    before = copy.base, copy.has_conflict, copy.unresolved
    try:
        unmarked = private.catch_up(origin, ours, theirs)
    except Clash as clash:
        copy.base, copy.has_conflict, copy.unresolved = before
        return [f"This copy lacks the checkout's latest changes, because these are in the way: {naming(clash.paths)}."]
    news = ["This copy was brought up to date with the checkout, so read a file again before you edit it."]
    doubt = (
        f"These conflict, though they have no markers: {naming(unmarked)}. The user has deleted, moved or replaced "
        "each, or its folder, and this copy has your version. Delete it unless it is needed, and say which you did."
    )
    return news * (ours != before[0]) + [doubt] * bool(unmarked) + private.provide(sandboxed=sandboxed)
