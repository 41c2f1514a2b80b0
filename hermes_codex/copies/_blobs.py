"""The contents and the deltas that undo and commit need, each in a file named by its digest."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from pathlib import Path

from hermes_codex.changes.limits import Unmeasurable
from hermes_codex.copies._edits import Delta, Edit, Entry
from hermes_codex.copies._folder import Folder, blob_digest
from hermes_codex.files import TEMPORARY_SUFFIX
from hermes_codex.system import host


class Blobs:
    """A folder of contents. They are not flushed to the disk, so each is checked against its name before use."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folder = Folder(root)

    def put(self, content: bytes) -> str:
        digest = blob_digest(len(content), [content])
        self.put_as(digest, [content])
        return digest

    def put_as(self, digest: str, chunks: Iterable[bytes]) -> None:
        temporary = os.urandom(8).hex() + TEMPORARY_SUFFIX
        self.root.mkdir(exist_ok=True)
        self._folder.create(temporary, chunks, 0o600)
        host.replace(self._folder.at(temporary), self._folder.at(digest))

    def has(self, digest: str) -> bool:
        found = self._folder.entry(digest)
        return bool(found and found.digest == digest)

    def chunks(self, digest: str) -> Iterator[bytes]:
        if not self.has(digest):
            raise Unmeasurable(f"a saved version of a file is missing or damaged ({self.root / digest})")
        return self._folder.chunks(digest)

    def put_delta(self, delta: Delta) -> str:
        rows = {path: [entry and astuple(entry) for entry in edit] for path, edit in delta.items()}
        return self.put(json.dumps(rows).encode())

    def delta(self, digest: str) -> Delta:
        rows = json.loads(b"".join(self.chunks(digest)))
        return {path: Edit(old and Entry(*old), new and Entry(*new)) for path, (old, new) in rows.items()}
