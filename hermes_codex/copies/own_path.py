"""Takes a copy's own path out of its work, since that path means nothing once the copy has gone."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hermes_codex.changes.rebuildable import is_litter
from hermes_codex.copies import journal, limits
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.redirecting import redirected
from hermes_codex.copies.results import MergeConflict
from hermes_codex.copies.work import CopyWork
from hermes_codex.core.sentences import say
from hermes_codex.worktree.blobs import read
from hermes_codex.worktree.edits import LINK, Clash, Delta, Edit, Version, news
from hermes_codex.worktree.paths import naming


def work_without_own_path(holdings: Holdings, private: PrivateCopy) -> tuple[CopyWork, list[str]]:
    """Return the copy's work, less the files in which its path cannot be replaced, and sentences on both kinds.

    The path is replaced in the copy itself, so that the copy and the checkout agree after a keep.
    """
    work, delta, litter, held = private.work(saving=True), Delta(), Delta(), []
    marks = [private.around.name.encode(encoding) for encoding in ("utf-8", "utf-16-le")]  # every spelling has this
    for path, entry in news(work.delta).items():
        if entry.is_read and _has_any(private.vault.contents.chunks(entry.digest), marks):
            if is_litter(path) and not work.delta[path].old:  # such as byte code, which is made again when needed
                litter[path] = Edit(entry, None)
                continue
            content = _replaced(holdings, private, path, entry) if entry.size <= limits.MERGED_BYTES else None
            if content is None or _has_any([content], marks):
                held.append(path)
            else:
                delta[path] = Edit(entry, replace(entry, digest=holdings.blobs.put(content), size=len(content)))
    if delta or litter:
        try:
            checked = journal.checked(private.root, delta | litter)
            holdings.apply(private.root, private.workspace, checked, holdings.blobs)
        except Clash as clash:
            blocked = say("keep_blocked", root=private.root, paths=naming(clash.paths))
            raise MergeConflict(blocked, clash.paths) from None
        work = private.work(saving=True)
    named = {"own_path_replaced": list(delta), "own_path_stays": held}
    return work.without(held), [say(code, paths=naming(paths)) for code, paths in named.items() if paths]


def _replaced(holdings: Holdings, private: PrivateCopy, path: str, entry: Version) -> bytes:
    """Return a file with the checkout's path for the copy's, or a link's target made relative."""
    content = read(private.vault.contents, entry.digest)
    if entry.mode == LINK and (target := Path(os.fsdecode(content))).is_relative_to(private.root):
        return os.fsencode(os.path.relpath(target, (private.root / path).parent).replace(os.sep, "/"))
    for root in (private.root, holdings.former_folder(private.copy.number) / private.root.name):
        content = redirected(content, root, private.checkout)
    return content


def _has_any(chunks: Iterable[bytes], marks: list[bytes]) -> bool:
    window, overlap = b"", max(map(len, marks))
    for chunk in chunks:
        window = window[-overlap:] + chunk
        if any(mark in window for mark in marks):
            return True
    return False
