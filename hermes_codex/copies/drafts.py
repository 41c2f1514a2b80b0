"""Keeps a copy's draft true when its base moves. The draft is the unkept work that the branch has.

A commit takes back whatever the draft has and the unkept work has not. Work that the person has merged is no longer
unkept, so it must leave the draft too.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.merging import Merger
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.record import Copy
from hermes_codex.worktree.blobs import Source
from hermes_codex.worktree.edits import Clash, Delta, Edit, Files, Version, digests, news, olds


def drop_merged(holdings: Holdings, copy: Copy, origin: GitOrigin, moved: Delta, contents: Source) -> None:
    """Take out of the draft what the base has gained of it by `moved`, as of the record's next save."""
    if not copy.draft:
        return
    draft = holdings.delta(copy.draft.delta)
    if not (moved := {path: edit for path, edit in moved.items() if path in draft}):
        return
    holdings.blobs.take(contents, digests(olds(moved), news(moved)))
    merger = Merger(holdings.blobs, holdings.blobs, holdings.job, Path(copy.checkout))
    is_merged = origin.has_in_history(origin.commit_at("HEAD"), holdings.record.tips.get(copy.checkout, ""))
    for path, (before, after) in moved.items():
        old, committed = draft[path]
        try:
            # Seen from the new base, both sides lack the person's own edits, and only the old base lacks the work.
            left = merger.merge(*(_alone(path, one) for one in (after, committed, before))).get(path)
        except Clash:
            left = old if is_merged else committed
        draft[path] = Edit(old, left)
    holdings.load_history()
    name = holdings.put_delta({path: edit for path, edit in draft.items() if edit.old != edit.new})
    copy.draft = part = replace(copy.draft, delta=name)
    holdings.record.committed = [part if one.id == part.id else one for one in holdings.record.committed]


def _alone(path: str, version: Version | None) -> Files:
    return {path: version} if version else {}
