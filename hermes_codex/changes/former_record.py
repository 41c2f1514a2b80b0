"""Reads how a workspace was before a run that release 1.0 or 1.1 began.

Each repository had a record of its uncommitted files, beside a frozen copy of its index for all the others.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.changes.contents import Contents
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.worktree import limits
from hermes_codex.worktree.edits import Version, unread_digest
from hermes_codex.worktree.git_process import GitProcess, find_git, private_variables
from hermes_codex.worktree.limits import Deadline, Unmeasurable
from hermes_codex.worktree.paths import as_feed, dot_git_of, is_under, join, names_in

_INDEXED = re.compile(rb"(1[02]0\d+) (\w+) \d\t([^\0]+)\0(?:  .*\n)*?  size: (\d+)\t.*\n")
_CLOCK_LAG_NS = 20 * 10**6


def state_before(scratch: Path, root: Path, within: str, now: Snapshot, contents: Contents) -> Snapshot:
    """Return `now` with each file that differs as the record has it. What the record lacks is taken as unchanged."""
    top = _Area(scratch, root, within, now, contents)
    inner = (
        _Area(scratch / hashlib.sha256(os.fsencode(path)).hexdigest()[:16], root, join(within, path), now, contents)
        for path in top.head.get("inner", {})
    )
    files = {path: entry for area in (top, *inner) for path, entry in area.differences()}
    return replace(now.with_files(files), taken=top.head["started_ns"] / 1e9)


class _Area:
    """The record of the workspace's own files, or of one repository in it."""

    def __init__(self, scratch: Path, root: Path, folder: str, now: Snapshot, contents: Contents) -> None:
        checksum, _, body = (scratch / "baseline").read_bytes().partition(b"\n")
        if not body or checksum != b"%d" % zlib.crc32(body):
            raise Unmeasurable("the record of its state before the run is damaged")
        line, _, self._saved = body.partition(b"\n")
        self.head: Json = json.loads(line)
        self._scratch, self._root, self._folder, self._now, self._contents = scratch, root, folder, now, contents

    def differences(self) -> Iterator[tuple[str, Version | None]]:
        """Yield the earlier version of each file that has been written, added or deleted."""
        known, start = set(self.head["files"]), 0
        for name, row in self.head["files"].items():
            length = row[-1] if row else None
            content = None if length is None else self._saved[start : (start := start + length)]
            if self._has_changed(name):
                permissions = self.head.get("permissions", {}).get(name, 0)
                yield join(self._folder, name), row and self._entry(row[0], row[1], content, permissions)
        if self.head["repository"]:
            indexed = _INDEXED.findall(self._git("ls-files", "-z", "--stage", "--debug"))
            for mode, digest, path, size in indexed:
                if (name := os.fsdecode(path)) not in known and self._has_changed(name):
                    content = self._as_checked_out(name, digest.decode(), int(size))
                    yield join(self._folder, name), self._entry(int(mode, 8), int(size), content, 0)
            known.update(os.fsdecode(row[2]) for row in indexed)
        names = (
            path.removeprefix(f"{self._folder}/") for path in self._now.paths(self._folder) if not dot_git_of(path)
        )
        new = {name for name in names if name not in known and not is_under(name, self.head["gaps"])}
        if new and self.head["repository"]:
            feed = as_feed(f"./{name}" for name in new)
            new -= {name[2:] for name in names_in(self._git("check-ignore", "--no-index", "-z", "--stdin", feed=feed))}
        yield from ((join(self._folder, name), None) for name in new)

    def _has_changed(self, name: str) -> bool:
        slot = self._now.slot(join(self._folder, name))
        return not slot or slot.written >= self.head["started_ns"] - _CLOCK_LAG_NS

    def _entry(self, mode: int, size: int, content: bytes | None, permissions: int) -> Version:
        digest = unread_digest(size).hex() if content is None else self._contents.large.put(content)
        return Version(mode, digest, permissions, size)

    def _as_checked_out(self, name: str, digest: str, size: int) -> bytes | None:
        """Return a tracked file's bytes on the disk, or None where git may store it in another form."""
        if size > limits.COMPARED_BYTES or names_in(self._git("check-attr", "-z", "filter", "--", name))[2:] != [
            "unspecified"
        ]:
            return None
        blob = self._git("cat-file", "blob", digest)
        with_crlf = blob.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        return next((content for content in (blob, with_crlf) if len(content) == size), None)

    def _git(self, *arguments: str, feed: bytes = b"") -> bytes:
        """Ask through the frozen directory. A command that fails gives nothing."""
        folder = self._root / self._folder
        top = Path(self.head["repository"]["root"])
        top = top if folder.is_relative_to(top) else self._root  # a private copy has moved since
        work, top = (folder, top) if folder.is_dir() else (self._scratch, self._scratch)
        command = [find_git(self._root), "--no-pager", "-C", str(work), *arguments]
        variables = private_variables(self._scratch / "git", top)
        with GitProcess(command, variables, self._scratch, Deadline(limits.GIT_SECONDS), feed=feed) as process:
            return process.output(good=(0, 1, 128))
