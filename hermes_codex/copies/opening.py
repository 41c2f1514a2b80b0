"""Readies a conversation's copy for a task."""

from __future__ import annotations

import time
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.base.errors import Conflict
from hermes_codex.base.words import spaced
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import agents_git, provisions
from hermes_codex.copies.git_merge import SIDE_ENDINGS
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.links import repoint
from hermes_codex.copies.moving import move_out
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.results import NoRepository, Place
from hermes_codex.copies.staging import is_alike
from hermes_codex.copies.work import CopyWork
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import Clash
from hermes_codex.worktree.git_dir import find_repository, git_dir_at
from hermes_codex.worktree.git_process import find_git
from hermes_codex.worktree.ignoring import Repository
from hermes_codex.worktree.limits import Unmeasurable
from hermes_codex.worktree.paths import naming, places_in


def checkout_of(workspace: Path) -> Path:
    """Return the top of the repository that holds `workspace`. Raises NoRepository."""
    found = find_repository(workspace)
    if not found:
        raise NoRepository(spaced(say("not_a_repository", workspace=workspace), say("choose_repository")))
    try:
        find_git(found[0])
    except Unmeasurable:
        raise NoRepository(spaced(say("copy_needs_git"), say("install_git"))) from None
    return found[0]


def open_copy(holdings: Holdings, workspace: Path, hidden: Iterable[Path], sandboxed: bool, refresh: bool) -> Place:
    origin = GitOrigin(checkout_of(workspace), holdings.job)
    refuse_ignored(origin.root, workspace)
    unseen = places_in(origin.root, hidden)
    move_out(holdings)
    private = live_copy(holdings)
    if private and private.checkout != origin.root:
        back = say("or_go_on_there", workspace=private.copy.workspace)
        retire(holdings, private, say("cannot_move", root=origin.root), back)
        private = None
    if private:
        private.copy.workspace, private.copy.hidden = str(workspace), sorted({*private.copy.hidden, *unseen})
        if not sandboxed:
            provisions.unlink_packages(private.copy, private.root)
        private.take_over()
        private.sweep()
        if not agents_git.is_whole(origin, private.root, private.copy.head):
            private.write_agents_git(origin)
            repoint(origin, private.root, private.base.links())
        notes = _refresh(private, origin, sandboxed) if refresh else []
        if refresh and provisions.have_rules_changed(private.copy):  # also with unkept work, which may need a file
            notes += provisions.provide(origin, private.base, private.copy, private.root, sandboxed=sandboxed)
    else:
        holdings.choose_work_folder()
        private = PrivateCopy.make(holdings, origin, workspace, unseen)
        notes = provisions.provide(origin, private.base, private.copy, private.root, sandboxed=sandboxed)
    copy = holdings.record.copy = private.copy
    copy.used = time.time()
    if refresh:
        notes, copy.to_tell, copy.undecided = [*dict.fromkeys([*copy.to_tell, *notes])], [], []
    Folder(private.root).make("/".join(workspace.relative_to(origin.root).parts))
    holdings.save()
    if copy.packages:
        notes.append(
            f"The packages in {naming(copy.packages)} are links to the checkout's. Never write through them: "
            "to add or change a package, delete that folder here and install afresh."
        )
    if unresolved := private.unresolved():
        notes.append(
            f"Other changes were merged into this copy, and these conflict: {naming(unresolved)}. Resolve each part "
            f"between `<<<<<<<` and `>>>>>>>`. A file whose name ends in {SIDE_ENDINGS}, perhaps with a number, is one "
            "side's version of a file that the other side changed, moved or deleted: use what is needed, and delete it."
        )
    return Place(private.workspace, private.root, origin.root, tuple(notes))


def live_copy(holdings: Holdings) -> PrivateCopy | None:
    """Return the conversation's copy. One that somebody deleted by hand is forgotten."""
    private = PrivateCopy(holdings, holdings.record.copy) if holdings.record.copy else None
    if private and not private.exists():
        set_aside(holdings, private)
        return None
    return private


def set_aside(holdings: Holdings, private: PrivateCopy) -> None:
    """Mark the copy as discarded. What a branch has of it stays there."""
    holdings.load_history()
    record = holdings.record
    record.copy, private.copy.discarded_at = None, time.time()
    draft = private.copy.draft
    record.committed = [part for part in record.committed if not (draft and part.id == draft.id)]
    record.discarded += [private.copy] if private.exists() else []


def retire(holdings: Holdings, private: PrivateCopy, consequence: str, other_way: str = "") -> None:
    """Make way for another copy. Raises Conflict if this one has unkept work."""
    work = private.work(saving=False)
    if unkept := [*work.delta, *work.staying, *work.unseen, *([".git"] if private.has_own_history() else [])]:
        root, paths = private.checkout, naming(unkept)
        raise Conflict(say("copy_in_the_way", root=root, paths=paths, consequence=consequence, otherwise=other_way))
    set_aside(holdings, private)
    private.copy.is_retired = True


def refuse_ignored(top: Path, workspace: Path) -> None:
    """Raise NoRepository if the repository at `top` ignores all of `workspace`."""
    if workspace != top and Repository(workspace, top, git_dir_at(top) or top / ".git").ignored([]) is None:
        raise NoRepository(spaced(say("workspace_ignored", root=top, workspace=workspace), say("init_repository")))


def _refresh(private: PrivateCopy, origin: GitOrigin, sandboxed: bool) -> list[str]:
    """Bring in the checkout's changes if nothing is unkept, or if a keep has met a conflict."""
    copy, sample = private.copy, private.copy.sample
    may_stop_early = sample and not copy.has_conflict
    if may_stop_early and not is_alike(Folder(private.root).entry(sample), private.base.entry(sample)):
        return []
    work = private.work(saving=True)
    unkept = work.of_sort(Sort.ORDINARY)
    copy.sample = min(unkept, key=lambda path: new.size if (new := unkept[path].new) else 0, default="")
    if unkept and not copy.has_conflict:
        return []
    before = copy.common, copy.has_conflict, copy.unresolved
    try:
        return catch_up(private, origin, work, sandboxed=sandboxed)
    except Clash as clash:
        copy.common, copy.has_conflict, copy.unresolved = before
        return [f"This copy lacks the checkout's latest changes, because these are in the way: {naming(clash.paths)}."]


def catch_up(private: PrivateCopy, origin: GitOrigin, work: CopyWork, *, sandboxed: bool) -> list[str]:
    """Merge the checkout's changes into the copy, and return what its agent must know of that. Raises Clash."""
    copy, (has_news, unmarked) = private.copy, private.catch_up(origin, work)
    copy.undecided = sorted({*copy.undecided, *unmarked})
    private.write_agents_git(origin)
    notes = []
    if has_news:
        notes.append("This copy was brought up to date with the checkout, so read a file again before you edit it.")
    if unmarked:
        notes.append(
            f"These conflict, though they have no markers: {naming(unmarked)}. The user has deleted, moved or replaced "
            "each, or its folder, and this copy has your version. Delete it unless it is needed, and say which you did."
        )
    return notes + provisions.provide(origin, private.base, copy, private.root, sandboxed=sandboxed)
