"""Brings other conversations' work into a copy, and tells beforehand where two copies would collide."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.base.errors import Conflict
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import journal, landing
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.opening import catch_up, live_copy
from hermes_codex.copies.own_path import work_without_own_path
from hermes_codex.copies.pieces import Combiner, folders_besides, paths_in
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Part, Piece
from hermes_codex.copies.results import Joined
from hermes_codex.copies.staging import is_alike
from hermes_codex.copies.work import CopyWork
from hermes_codex.core.sentences import say
from hermes_codex.worktree.blobs import Blobs
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import Clash, Delta, Edit, Files, between, digests, news, olds
from hermes_codex.worktree.paths import inside, naming


@dataclass
class Offer:
    """One conversation's work in one repository. The taker's blobs have all that it names."""

    name: str
    pieces: list[Piece] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)  # what the checkout has of it
    withdrawn: list[str] = field(default_factory=list)  # the ids of the parts that it has undone
    ignored: Files = field(default_factory=dict)
    unresolved: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    discarded: set[str] | None = None  # if all of its work was discarded, the ids of the pieces that this had


def offer(holdings: Holdings, name: str, checkout: Path, taker: Blobs) -> Offer:
    """Return all of a conversation's work in `checkout`. From now on, a keep of the taker's counts for it too."""
    holdings.load_history()
    record, private, made = holdings.record, live_copy(holdings), Offer(name)
    made.withdrawn = [part.id for step in record.steps if step.undone for part in step.parts]
    made.parts = [one for part in record.live_parts() if (one := _part_in(holdings, part, checkout))]
    if private and private.checkout == checkout:
        work, made.notes = work_without_own_path(holdings, private)
        made.pieces = private.copy.pieces = _pieces_of(holdings, private, work)
        made.ignored, made.unresolved = news(work.of_sort(Sort.IGNORED)), private.unresolved(work)
        taker.take(private.vault.contents, digests(made.ignored))
        holdings.save()
    _give(holdings, [*made.pieces, *made.parts], taker)
    if not (made.parts or made.ignored or any(not piece.is_kept for piece in made.pieces)):
        folders = [Path(one) for one in (*(copy.checkout for copy in record.copies()), *(s.root for s in record.steps))]
        is_elsewhere = folders and not any(one.is_relative_to(checkout) or one in checkout.parents for one in folders)
        discarded = [] if private or is_elsewhere else [copy for copy in record.discarded if not copy.is_retired]
        if discarded:
            made.discarded = {piece.id for copy in discarded for piece in copy.pieces if not piece.is_kept}
        else:
            made.notes.append(say("part_elsewhere" if is_elsewhere else "part_is_empty", name=name))
    return made


def preview(holdings: Holdings, taker: Blobs) -> list[Piece]:
    """Return the pieces that `offer` would, and record nothing. The conversation's agent may be at work."""
    private = live_copy(holdings)
    pieces = _pieces_of(holdings, private, private.work(saving=True)) if private else []
    _give(holdings, pieces, taker)
    return pieces


def join(holdings: Holdings, private: PrivateCopy, offers: Sequence[Offer], *, sandboxed: bool) -> Joined:
    """Bring the checkout's changes and these offers into the copy."""
    copy, record = private.copy, holdings.record
    try:
        # First, so that its base has exactly the work that has been kept.
        copy.to_tell += catch_up(private, private.origin(), private.work(saving=True), sandboxed=sandboxed)
        holdings.save()
        work, known = private.work(saving=True), {piece.id for piece in copy.pieces}
        new = list({piece.id: piece for one in offers for piece in one.pieces if piece.id not in known}.values())
        delta, marked = _merged(holdings, private, work, new)
        offered = {path: version for one in offers for path, version in one.ignored.items()}
        delta |= {path: Edit(None, one) for path, one in offered.items() if not os.path.lexists(private.root / path)}
        delta = journal.checked(private.root, delta)
        holdings.load_history()
        withdrawn, own = {name for one in offers for name in one.withdrawn}, [p for s in record.steps for p in s.parts]
        inherited = (*record.inherited, *(part for one in offers for part in one.parts))
        record.inherited = landing.without_repeats((one for one in inherited if one.id not in withdrawn), own)
        copy.pieces, copy.has_joined = [*copy.pieces, *new], copy.has_joined or bool(offers)
        taken_over = (path for one in offers for path in one.unresolved)
        copy.unresolved = sorted({*private.unresolved(work), *marked, *taken_over})
        holdings.apply(private.root, private.workspace, delta, holdings.blobs)
    except Clash as clash:
        raise Conflict(say("join_blocked", paths=naming(clash.paths))) from None
    notes = (note for one in offers for note in _notes_on(one, private))
    return Joined((*private.unresolved(), *copy.undecided), tuple(notes))


def collisions(holdings: Holdings, private: PrivateCopy, work: CopyWork, theirs: Sequence[Piece]) -> list[str]:
    """Return the files of `work` that would conflict if these pieces were joined to it."""
    known = {piece.id for piece in private.copy.pieces}
    _, marked = _merged(holdings, private, work, [piece for piece in theirs if piece.id not in known])
    return sorted({name for path in marked for name in (path, path.rpartition("~")[0]) if name in work.delta})


def _notes_on(offer: Offer, private: PrivateCopy) -> list[str]:
    """Return what the sender should know of an offer, now that the copy has had all of them."""
    notes, folder = list(offer.notes), Folder(private.root)
    if offer.discarded is not None:
        has_come = any(piece.id in offer.discarded for piece in private.copy.pieces)
        notes.append(say("part_discarded_yet_here" if has_come else "part_discarded", name=offer.name))
    if others := [path for path, version in offer.ignored.items() if not is_alike(folder.entry(path), version)]:
        notes.append(say("part_ignored_differs", name=offer.name, paths=naming(others)))
    return notes


def _merged(holdings: Holdings, private: PrivateCopy, work: CopyWork, new: list[Piece]) -> tuple[Delta, list[str]]:
    """Return what the copy must change to have the unkept ones of these pieces, and the paths that conflict."""
    lacking = [piece for piece in new if not piece.is_kept]
    if not lacking:
        return {}, []
    paths = paths_in(holdings, lacking).union(work.of_sort(Sort.ORDINARY))
    base = private.base.files(paths)
    ours = {path: one for path, one in base.items() if path not in work.delta}
    ours |= {path: one for path, one in news(work.delta).items() if path in paths}
    holdings.blobs.take(private.vault.contents, digests(base, ours))
    folders = folders_besides(paths, work.snapshot.paths())
    combiner = Combiner(holdings, private.checkout, [*private.copy.pieces, *new], folders)
    merged, marked = combiner.added_to(ours, [piece.id for piece in lacking], base)
    return work.from_disk(between(ours, merged)), marked


def _pieces_of(holdings: Holdings, private: PrivateCopy, work: CopyWork) -> list[Piece]:
    """Return the copy's pieces, with a new one if the last is not all of its unkept work."""
    pieces, changed = private.copy.pieces, work.of_sort(Sort.ORDINARY)
    unkept = [piece for piece in pieces if not piece.is_kept]
    if not (changed or unkept):
        return pieces
    base = private.base.files(taken_back := paths_in(holdings, unkept) - changed.keys())
    delta = dict(sorted(({path: Edit(base.get(path), base.get(path)) for path in taken_back} | changed).items()))
    private.save_contents(delta)
    name, ids = holdings.put_delta(delta), [piece.id for piece in unkept]
    if unkept and (unkept[-1].delta, unkept[-1].holds) == (name, ids[:-1]):
        return pieces
    return [*pieces, Piece(os.urandom(8).hex(), name, ids)]


def _part_in(holdings: Holdings, part: Part, checkout: Path) -> Part | None:
    """Return what a part has of the files that git sees in `checkout`, with paths relative to that."""
    delta = {
        name: edit
        for path, edit in holdings.delta(part.delta).items()
        if part.sort_of(path) is Sort.ORDINARY and (name := inside(checkout, Path(part.root, path)))
    }
    return replace(part, root=str(checkout), delta=holdings.put_delta(delta), loose=[]) if delta else None


def _give(holdings: Holdings, named: Collection[Piece | Part], taker: Blobs) -> None:
    for one in named:
        delta = holdings.delta(one.delta)
        taker.take(holdings.blobs, {one.delta, *digests(olds(delta), news(delta))})
