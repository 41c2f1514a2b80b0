"""Works out what a branch lacks of a conversation's changes, in each repository that they touch."""

from __future__ import annotations

import functools
import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.git_freeze import find_repository
from hermes_codex.changes.limits import PROBLEMS
from hermes_codex.copies import _bounds, _in_place, _keeping
from hermes_codex.copies._bounds import Bounds
from hermes_codex.copies._branch import Branch, branch_for
from hermes_codex.copies._edits import Clash, Delta, as_changes, digests, inverse, news, olds
from hermes_codex.copies._folder import Folder
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._opening import live_copy
from hermes_codex.copies._origin import Origin
from hermes_codex.copies._private_copy import PrivateCopy
from hermes_codex.copies._record import Part
from hermes_codex.copies._results import MergeConflict, Outcome, naming
from hermes_codex.core.sentences import say
from hermes_codex.errors import Conflict, InvalidParams, NotFound, StorageError

_MESSAGE_CHARACTERS = 100_000


@dataclass
class _Share:
    """One repository's share of the changes, with paths relative to it."""

    around: Path  # the outermost folder in which the agent worked, or the repository if that holds it
    whole: list[Delta] = field(default_factory=list)
    since: list[Delta] = field(default_factory=list)  # those that lead from the last commit to the same


def commit(holdings: Holdings, name: str, message: str, bounds: Bounds) -> Outcome:
    if not message.strip() or "\0" in message or len(message) > _MESSAGE_CHARACTERS:
        raise InvalidParams(f"A commit needs a message, of up to {_MESSAGE_CHARACTERS:,} characters: /commit MESSAGE.")
    record, private, branch_name = holdings.record, live_copy(holdings), branch_for(name)
    parts, notes = _live_parts(holdings, private, bounds)
    shares, loose = _shares(holdings, parts)
    if not shares:
        why = say("no_repository", paths=naming(loose)) if loose else say("no_changes_to_commit")
        raise NotFound(why + say("only_recent", days=_keeping.SAVED_DAYS))
    planned = []
    for top, share in sorted(shares.items()):
        _bounds.check(bounds, top, top, {path for delta in share.since for path in delta})
        branch = Branch(_origin(holdings, top, share.around, branch_name), branch_name, holdings.job, holdings.blobs)
        start = private.copy.head if private and private.checkout == top else ""
        parent, delta = _plan(branch, share, record.tips.get(str(top), ""), start, branch_name)
        if delta:
            planned.append((top, branch, parent, delta, branch.build(parent, delta, message.strip() + "\n")))
    root = Path(os.path.commonpath(list(shares)))
    changed: Delta = {}
    for top, branch, parent, delta, made in planned:
        try:
            branch.publish(parent, made)
        except PROBLEMS as problem:
            if not changed:
                raise
            raise StorageError(
                f"Only some repositories got the commit on {branch_name}, and {top} did not: {problem}. "
                "Remove the cause, and send /commit again, which adds it where it is missing."
            ) from problem
        record.tips[str(top)] = made
        changed |= {(top / path).relative_to(root).as_posix(): edit for path, edit in delta.items()}
    record.committed, record.has_forgotten = parts, False
    holdings.save()
    notes += [f"Left out, since no repository that git can read holds them: {naming(loose)}."] * bool(loose)
    commits = tuple((top, made) for top, *_, made in planned)
    return Outcome(as_changes(changed), root, "conversation", "", tuple(dict.fromkeys(notes)), branch_name, commits)


def _live_parts(holdings: Holdings, private: PrivateCopy | None, bounds: Bounds) -> tuple[list[Part], list[str]]:
    """All of the conversation's work that is not undone or discarded, and what to say about it."""
    record = holdings.record
    steps = [step for step in record.steps if not step.undone]
    parts = [part for step in steps for part in step.parts]
    fresh = (step for step in steps if step.task and any(part not in record.committed for part in step.parts))
    notes = [note for step in fresh for note in _in_place.notes_on(step)]
    notes += ["Left out: earlier changes, which are no longer stored."] * record.has_forgotten
    if private:
        _keeping.refuse_unresolved(private)
        tree = private.tree()
        work = private.store.delta(private.copy.base, tree)
        _bounds.check(bounds, private.checkout, Path(private.copy.workspace), work)
        private.store.give(holdings.blobs, digests(olds(work), news(work)))
        private.copy.draft = Part(
            os.urandom(8).hex(), private.copy.checkout, holdings.blobs.put_delta(work), time.time()
        )
        parts.append(private.copy.draft)
        notes += _keeping.notes_on(private, tree)
    return parts, notes


def _shares(holdings: Holdings, parts: list[Part]) -> tuple[dict[Path, _Share], set[str]]:
    """The changes by repository, and the paths that belong to none."""
    committed, shares, loose = holdings.record.committed, dict[Path, _Share](), set()
    top_of = functools.cache(_top_of)
    for part in [*(one for one in reversed(committed) if one not in parts), *parts]:
        root, unowned, by_top = Path(part.root), set(part.loose), dict[Path, Delta]()
        for path, edit in holdings.blobs.delta(part.delta).items():
            if path not in unowned and (top := top_of((root / path).parent)):
                by_top.setdefault(top, {})[(root / path).relative_to(top).as_posix()] = edit
            elif part in parts:
                loose.add(path)
        for top, delta in by_top.items():
            share = shares.setdefault(top, _Share(top))
            share.around = root if share.around.is_relative_to(root) else share.around
            share.whole += [delta] * (part in parts)
            if part not in parts or part not in committed:
                share.since.append(delta if part in parts else inverse(delta))
    return shares, loose


def _top_of(folder: Path) -> Path | None:
    """The innermost repository around `folder` that is not reached through a link."""
    found = find_repository(folder)
    if found and found[0].resolve() != found[0]:
        return _top_of(found[0].parent)
    return found[0] if found else None


def _origin(holdings: Holdings, top: Path, around: Path, branch: str) -> Origin:
    """The repository at `top`. Raises Conflict if its git directory leads outside `around`.

    A sandbox guards only the `.git` at the top of a workspace, so the agent may have redirected one further in.
    """
    origin = Origin(top, holdings.job, around)
    if top != around:
        outer = find_repository(around)
        homes = [around, *([outer[1].resolve()] if outer else [])]
        own = Folder(origin.common)
        written = [path for name in ("objects", "refs", "logs", "lfs", "reftable") for path in _links_in(own, name)]
        storage = (origin.common / origin.settings.get("lfs.storage", "")).resolve()
        if written or not all(any(map(place.is_relative_to, homes)) for place in (origin.common, storage)):
            raise Conflict(
                f"The git directory of {top} leads outside {around}, so {branch} was not written there. "
                "Nothing was committed. Commit in that repository yourself, or make it the workspace."
            )
    return origin


def _links_in(folder: Folder, name: str) -> list[str]:
    if not folder.is_real(name):
        return [name] * bool(folder.status(name))
    return [path for path, entry in folder.walk(name) if not entry.is_file(follow_symlinks=False)]


def _plan(branch: Branch, share: _Share, last: str, start: str, name: str) -> tuple[str, Delta]:
    """The commit's parent and its changes.

    A new branch starts from HEAD, or failing that from where the copy did. If the last commit is not in the parent's
    history, it was either thrown away or squashed, so everything is tried first and then only what is new.
    """
    origin, clashes = branch.origin, []
    heads = [origin.commit_at("HEAD"), *filter(None, [start and origin.commit_at(start)])]
    for parent in dict.fromkeys([branch.tip] if branch.tip else heads):
        is_continued = bool(last and parent and branch.contains(parent, last))
        for deltas in [share.whole] * (not is_continued) + [share.since] * bool(last):
            try:
                return parent, branch.changes_on(parent, deltas)
            except Clash as clash:
                clashes.append(clash.paths)
    onto, remedy = (name, f"Bring those edits to {name}, or delete it,") if branch.tip else ("HEAD", "Commit yours,")
    raise MergeConflict(
        f"In {origin.root}, the changes to {naming(clashes[0])} build on or collide with edits that are not this "
        f"conversation's, so they do not apply to {onto} alone. Nothing was committed. "
        f"{remedy} and send /commit again.",
        clashes[0],
    )
