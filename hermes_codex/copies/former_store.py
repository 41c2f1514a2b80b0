"""Reads the base of a copy that release 1.1 made, which is a tree in a git directory of the copy's own."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from hermes_codex.changes.contents import Contents
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.copies.record import Copy
from hermes_codex.worktree.blobs import Blobs
from hermes_codex.worktree.edits import digests
from hermes_codex.worktree.git_store import Job, Store


def base_in_former_store(job: Job, home: Path, copy: Copy, contents: Contents | None = None) -> Snapshot:
    """Return the base as a snapshot, and add its contents to `contents` if that is given."""
    store = Store(home / "git", job, Path(copy.checkout))
    files = store.files(copy.base)
    if contents:
        store.give(blobs := Blobs(job.new_path()), digests(files))
        sizes = {digest: blobs.size_of(digest) or 0 for digest in digests(files)}
        for digest, size in sizes.items():
            contents.add(size, blobs.chunks(digest))
        files = {path: replace(entry, size=sizes[entry.digest]) for path, entry in files.items()}
    return Snapshot().with_files(files)
