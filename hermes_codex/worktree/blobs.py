"""A folder of contents, each in a file that is named by its digest."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from hermes_codex.base.files import TEMPORARY_SUFFIX
from hermes_codex.base.system import host
from hermes_codex.worktree.disk import Folder, blob_digest, blob_hash
from hermes_codex.worktree.limits import Unmeasurable


class Source(Protocol):
    """A place from which contents can be read by their digests."""

    def size_of(self, digest: str) -> int | None:
        """Return a content's size, or None if it is not there."""

    def chunks(self, digest: str) -> Iterator[bytes]:
        """Yield a content. Raises Unmeasurable, at the latest after its last chunk, if it is missing or damaged."""

    def file_of(self, digest: str) -> str:
        """Return the file that holds exactly this content, or "" if none does."""


class Blobs:
    """Stores contents as files. Most are not flushed to the disk, so each is checked against its name as it is read."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._folder = Folder(root)

    def put(self, content: bytes, *, durable: bool = False) -> str:
        return self.add(len(content), [content], durable=durable)

    def add(self, size: int, chunks: Iterable[bytes], *, durable: bool = False) -> str:
        """Store a content, and return its digest. Raises Unmeasurable if it turns out to have another size."""
        temporary, digest = os.urandom(8).hex() + TEMPORARY_SUFFIX, blob_hash(size)
        self.root.mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
        try:
            written = self._folder.create(temporary, _hashed(chunks, digest), 0o600, durable=durable)
            if written.st_size != size:
                raise Unmeasurable("a file changed while it was being read")
            if not self._is_whole(digest.hexdigest()):
                host.replace(self._folder.at(temporary), self._folder.at(digest.hexdigest()))
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._folder.at(temporary))
        return digest.hexdigest()

    def link(self, name: str, file: str) -> bool:
        """Store a file that never changes, without copying it. Returns False where the disk cannot do that."""
        try:
            self.root.mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
            os.link(file, self._folder.at(name))
        except OSError as error:
            return isinstance(error, FileExistsError)
        return True

    def take(self, source: Source, digests: Iterable[str]) -> None:
        """Store these contents of `source`. Those that have files of their own there are shared, not copied."""
        for digest in digests:
            size, file = source.size_of(digest), source.file_of(digest)
            is_here = (own := self.size_of(digest)) is not None and size in (own, None)
            if not is_here and not (own is None and file and self.link(digest, file)):
                self.add(size or 0, source.chunks(digest))

    def size_of(self, digest: str) -> int | None:
        found = self._folder.file_status(digest)
        return found.st_size if found else None

    def file_of(self, digest: str) -> str:
        return self._folder.at(digest) if self._folder.file_status(digest) else ""

    def chunks(self, digest: str) -> Iterator[bytes]:
        size = self.size_of(digest)
        found = blob_hash(size or 0)
        if size is not None:
            yield from _hashed(self._folder.chunks(digest), found)
        if size is None or found.hexdigest() != digest:
            raise Unmeasurable(f"a saved version of a file is missing or damaged ({self.root / digest})")

    def _is_whole(self, digest: str) -> bool:
        size = self.size_of(digest)
        return size is not None and blob_digest(size, self._folder.chunks(digest)) == digest


def read(source: Source, digest: str) -> bytes:
    """Return a content that is known to be small."""
    return b"".join(source.chunks(digest))


def _hashed(chunks: Iterable[bytes], digest: hashlib._Hash) -> Iterator[bytes]:
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
