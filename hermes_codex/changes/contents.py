"""The saved contents of one folder's files, each kept once.

Small contents are appended to one pack, which is far quicker than a file for each. `index` names the pack and says
where each content lies in it. A reader needs no lock. A writer holds its vault's.
"""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from hermes_codex.base.files import matching, write_atomic
from hermes_codex.base.system import host
from hermes_codex.worktree import limits
from hermes_codex.worktree.blobs import Blobs, Source
from hermes_codex.worktree.disk import Folder, blob_digest, remove
from hermes_codex.worktree.edits import Version
from hermes_codex.worktree.limits import Unmeasurable

_PLACE = struct.Struct("<20sQI")  # the digest, the offset and the size
_NAME_BYTES = _PLACE.size  # the index begins with the name of its pack
_FLUSHED_BYTES = 4 * limits.MB  # a smaller file that a power cut emptied is noticed, and saved again
_FEW_LOOKUPS = 64  # up to this many, searching the index is quicker than making a table of it


class _Index:
    """The index as it was when it was read."""

    def __init__(self, path: Path) -> None:
        try:
            data = host.read_bytes(path)
        except FileNotFoundError:
            data = b""
        self.data = data[: len(data) - len(data) % _PLACE.size]  # a crash may have torn the last row
        self.pack = path.with_name(f"{self.data[:_NAME_BYTES].hex()[:16]}.pack")
        self.opened: BinaryIO | None = None  # the pack, while much is read from it
        self._table: dict[bytes, tuple[int, int]] | None = None
        self._lookups = 0

    def table(self) -> dict[bytes, tuple[int, int]]:
        if self._table is None:
            self._table = {name: (at, size) for name, at, size in _PLACE.iter_unpack(self.data[_NAME_BYTES:])}
        return self._table

    def find(self, name: bytes) -> tuple[int, int] | None:
        self._lookups += 1
        if self._lookups > _FEW_LOOKUPS:
            return self.table().get(name)
        at = self.data.rfind(name)
        if at % _PLACE.size and at > 0:  # it fell across two rows
            return self.table().get(name)
        return _PLACE.unpack_from(self.data, at)[1:] if at > 0 else None


class Contents:
    """Stores and reads contents. What it lacks, it reads from its `fallbacks`."""

    def __init__(self, folder: Path, fallbacks: Sequence[Source] = ()) -> None:
        self.large = Blobs(folder / "large")
        self._folder, self._fallbacks = folder, fallbacks
        self._index: _Index | None = None
        self._pack: BinaryIO | None = None
        self._added: dict[bytes, tuple[int, int]] = {}

    def size_of(self, digest: str) -> int | None:
        if place := self._current().find(bytes.fromhex(digest)):
            return place[1]
        return next((size for one in self._others() if (size := one.size_of(digest)) is not None), None)

    def has(self, digest: str) -> bool:
        """Return True if a content is here, and not only in a fallback."""
        return bool(self._current().find(bytes.fromhex(digest))) or self.large.size_of(digest) is not None

    def file_of(self, digest: str) -> str:
        return next(filter(None, (one.file_of(digest) for one in self._others())), "")

    def chunks(self, digest: str) -> Iterator[bytes]:
        try:
            content = self._packed(digest)
        except FileNotFoundError:  # the pack has been rewritten since the index was read
            self.forget_index()
            content = self._packed(digest)
        if content is not None and blob_digest(len(content), [content]) == digest:
            return iter([content])
        return next((one for one in self._others() if one.size_of(digest) is not None), self.large).chunks(digest)

    def by_digest(self, entry: Version) -> Version:
        """Return `entry` with its true digest. One of git's objects is at first saved unread, under another name."""
        found = Folder(self.large.root).entry(entry.digest)
        if not found or found.digest == entry.digest:
            return entry
        self.large.link(found.digest, self.large.file_of(entry.digest))
        return replace(entry, digest=found.digest)

    def forget_index(self) -> None:
        """Free its memory. It is read again when it is needed."""
        self._index = None

    @contextlib.contextmanager
    def kept_open(self) -> Iterator[None]:
        """Keep the pack open in the block, for one thread that reads many contents."""
        index = self._current()
        with contextlib.ExitStack() as stack:
            stack.callback(self.forget_index)
            with contextlib.suppress(FileNotFoundError):
                index.opened = stack.enter_context(open(index.pack, "rb", buffering=0))
            yield

    @contextlib.contextmanager
    def adding(self) -> Iterator[None]:
        """Allow `add` in the block. What was added can be read once the block has ended."""
        self.forget_index()
        try:
            yield
            self._flush()
        finally:
            pack, self._pack, self._added = self._pack, None, {}
            self.forget_index()
            if pack:
                with contextlib.suppress(OSError):
                    pack.close()

    def add(self, size: int, chunks: Iterable[bytes]) -> str:
        """Store a content, and return its digest. Raises Unmeasurable if it turns out to have another size."""
        if size > limits.PACKED_BYTES:
            return self.large.add(size, chunks, durable=size > _FLUSHED_BYTES)
        content = b"".join(chunks)
        if len(content) != size:
            raise Unmeasurable("a file changed while it was being read")
        name = bytes.fromhex(digest := blob_digest(size, [content]))
        if name not in self._added and not self._current().find(name):
            pack = self._pack or self._open_pack()
            offset = pack.tell()
            pack.write(content)
            self._added[name] = offset, size
        return digest

    def bytes_used(self) -> int:
        return sum(
            path.lstat().st_size for path in (*matching(self._folder, "*.pack"), *matching(self.large.root, "*"))
        )

    def sweep(self, needed: Collection[bytes], *, thorough: bool) -> None:
        """Remove all but these contents. Unless it is `thorough`, the pack stays until a quarter of it is of no use."""
        for path in matching(self.large.root, "*"):
            if path.suffix or bytes.fromhex(path.name) not in needed:
                remove(path)
        self.forget_index()
        index = self._current()
        live = {name: place for name, place in index.table().items() if name in needed}
        worthwhile = (1 if thorough else 0.75) * index.pack.stat().st_size if index.pack.exists() else 0
        if sum(size for _, size in live.values()) < worthwhile:
            try:
                self._rewrite(index, live)
            finally:
                self.forget_index()
                for path in set(matching(self._folder, "*.pack")) - {self._current().pack}:
                    remove(path)

    def _others(self) -> tuple[Source, ...]:
        return self.large, *self._fallbacks

    def _current(self) -> _Index:
        index = self._index = self._index or _Index(self._folder / "index")
        return index

    def _packed(self, digest: str) -> bytes | None:
        index = self._current()
        if not (place := index.find(bytes.fromhex(digest))):
            return None
        with contextlib.nullcontext(index.opened) if index.opened else open(index.pack, "rb", buffering=0) as pack:
            pack.seek(place[0])
            return pack.read(place[1])

    def _open_pack(self) -> BinaryIO:
        if not self._current().data or not self._current().pack.exists():
            write_atomic(self._folder / "index", os.urandom(_NAME_BYTES), durable=False)
            self.forget_index()
        self._pack = open(self._current().pack, "ab")  # noqa: SIM115
        return self._pack

    def _flush(self) -> None:
        if self._pack:
            self._pack.flush()
            host.sync_file(self._pack.fileno())
            with open(self._folder / "index", "r+b") as index:
                index.seek(len(self._current().data))
                index.write(b"".join(_PLACE.pack(name, *place) for name, place in self._added.items()))

    def _rewrite(self, index: _Index, live: dict[bytes, tuple[int, int]]) -> None:
        rows = [os.urandom(_NAME_BYTES)]
        with open(index.pack, "rb") as old, open(self._folder / f"{rows[0].hex()[:16]}.pack", "wb") as new:
            for name, (offset, size) in live.items():
                old.seek(offset)
                rows.append(_PLACE.pack(name, new.tell(), size))
                new.write(old.read(size))
            new.flush()
            host.sync_file(new.fileno())
        write_atomic(self._folder / "index", b"".join(rows))
