"""Turns deltas into a list of changed files and a patch. Git finds renames, counts lines and writes the patch."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.text import printable
from hermes_codex.changes.joining import joined_file
from hermes_codex.changes.sorting import Sort
from hermes_codex.core.changes import Changes, FileChange, Kind, fair_share
from hermes_codex.worktree import git_dir, limits, patches
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.edits import Delta, Edit, Version, as_file_change, news, olds
from hermes_codex.worktree.git_pack import write_trees
from hermes_codex.worktree.git_process import GitProcess, find_git, private_variables
from hermes_codex.worktree.limits import PROBLEMS, Deadline, Unmeasurable
from hermes_codex.worktree.paths import shown

_STATUS = re.compile(rb":[^\0]* (?:R\d+\0([^\0]+)|([A-Z]))\0([^\0]+)\0")
_COUNTS = re.compile(rb"(\d+|-)\t(\d+|-)\t(?:\0[^\0]+\0)?[^\0]+\0")
_KINDS: Mapping[bytes | None, Kind] = {b"A": "added", b"D": "deleted", None: "renamed"}
_SNIFFED_BYTES = 8000  # as in git: a NUL this early means binary


@dataclass(frozen=True)
class Describer:
    """Describes changes whose contents are in `source`."""

    source: Source
    sort_of: Callable[[str], Sort]
    scratch: Path  # a private folder
    untrusted: Path  # no git is run from here

    def describe(
        self, layers: Iterable[Delta], *, with_patch: bool, room: int = limits.DIFF_BYTES, mark: bytes = patches.CUT
    ) -> Changes:
        """Return the layers' files, and a patch of at most `room` bytes. A file in two layers has a patch for each."""
        files: dict[str, FileChange] = {}
        patch, unshown = b"", list[FileChange]()
        for delta in filter(None, layers):
            comparable = self._comparable(delta)
            public = {path: delta[path] for path in comparable if with_patch and self.sort_of(path).may_show(path)}
            listed: list[FileChange] = []
            try:
                listed, more = self._with_git(public)
                patch += patches.shortened(more, room, mark)
            except PROBLEMS:
                public = {}
            rest = self._without_git({path: edit for path, edit in delta.items() if path not in public}, comparable)
            unshown += rest
            files |= {file.path: joined_file(files.get(file.path), file) for file in listed + rest}
        diff = _finish_patch(patch, unshown, room, mark) if with_patch else ""
        listed = fair_share(files.values(), limits.REPORTED_FILES)
        return Changes("git" if with_patch else "listing", listed, len(files), diff)

    def _comparable(self, delta: Delta) -> set[str]:
        """Return the files whose lines can be compared, the smallest first, so that a huge change hides no other."""
        sizes = []
        for path, edit in delta.items():
            if self.sort_of(path) is not Sort.IGNORED:
                sides = [self.source.size_of(entry.digest) for entry in edit if entry]
                if all(size is not None and size <= limits.COMPARED_FILE_BYTES for size in sides):
                    sizes.append((max(size or 0 for size in sides), path))
        room = limits.COMPARED_BYTES
        return {path for size, path in sorted(sizes)[: limits.COMPARED_FILES] if (room := room - size) >= 0}

    def _with_git(self, delta: Delta) -> tuple[list[FileChange], bytes]:
        if not delta:
            return [], b""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            private = Path(folder)
            git_dir.write_git_dir(private, git_dir.git_config("sha1", {}), {})
            trees = write_trees(private / "objects", [olds(delta), news(delta)], functools.partial(read, self.source))
            # Names stay readable, unless one would not survive as UTF-8.
            quoting = f"core.quotepath={any(shown(path) != path for path in delta)}"
            command = [find_git(self.untrusted), "--no-pager", "-c", quoting, "diff-tree", "-r", "-z", "-M"]
            command += ["--raw", "--numstat", "-p", *trees]
            with GitProcess(command, private_variables(private, private), private, Deadline(limits.GIT_SECONDS)) as git:
                return _parse(git.output(may_be_cut=True))

    def _without_git(self, delta: Delta, comparable: set[str]) -> list[FileChange]:
        """Describe files that get no patch. Only one that moved unedited is seen as renamed."""
        gone: dict[str, list[str]] = {}
        for path, (old, new) in delta.items():
            if old and old.size and not new:
                gone.setdefault(old.digest, []).append(path)
        files, deadline = {}, Deadline(limits.COUNTING_SECONDS)
        sources = {
            path: gone[new.digest].pop(0)
            for path, (old, new) in delta.items()
            if new and not old and gone.get(new.digest)
        }
        for path in delta.keys() - set(sources.values()):
            file = as_file_change(path, delta[path], ignored=self.sort_of(path) is Sort.IGNORED)
            if path in sources:
                file = replace(file, kind="renamed", added=0, removed=0, old_path=shown(sources[path]))
            elif path in comparable and deadline.left():
                with contextlib.suppress(*PROBLEMS):
                    file = self._counted(file, delta[path])
            files[path] = file
        return [files[path] for path in sorted(files)]

    def _counted(self, file: FileChange, edit: Edit) -> FileChange:
        old, new = map(self._content, edit)
        if b"\0" in old[:_SNIFFED_BYTES] + new[:_SNIFFED_BYTES]:
            return replace(file, binary=True)
        added, removed = _count_lines(io.BytesIO(old).readlines(), io.BytesIO(new).readlines())
        return replace(file, added=added, removed=removed)

    def _content(self, entry: Version | None) -> bytes:
        return read(self.source, entry.digest) if entry else b""


def _parse(output: bytes) -> tuple[list[FileChange], bytes]:
    """Split git's output, which is a status for each file, then counts for each, a NUL and the patch."""
    statuses, files, position = [], [], 0
    while status := _STATUS.match(output, position):
        statuses.append(status)
        position = status.end()
    for status in statuses:
        counts = _COUNTS.match(output, position)
        if not counts:
            raise Unmeasurable("git's line counts could not be read")
        position = counts.end()
        binary = counts[1] == b"-"
        added, removed = (None, None) if binary else (int(counts[1]), int(counts[2]))
        path, old_path = (shown(os.fsdecode(name or b"")) for name in (status[3], status[1]))
        files.append(FileChange(path, _KINDS.get(status[2], "changed"), added, removed, old_path, binary))
    return files, output[position + 1 :]


def _finish_patch(patch: bytes, left_out: Sequence[FileChange], room: int, mark: bytes) -> str:
    """Return the patch as text, naming the files that it lacks, and shortened if it is too long."""
    notes = (patches.left_out_line(file.kind, printable(file.path)) for file in left_out)
    named = patches.shortened("".join(notes).encode(), max(room - len(patch), room // 10), mark)
    return (patches.shortened(patch.decode("utf-8", "replace").encode(), room - len(named), mark) + named).decode()


def _count_lines(old: list[bytes], new: list[bytes]) -> tuple[int | None, int | None]:
    """Return the numbers of lines added and removed."""
    for _ in ("the common end", "the common start"):
        while old and new and old[-1] == new[-1]:
            old.pop()
            new.pop()
        old.reverse()
        new.reverse()
    if min(len(old), len(new)) > limits.COUNTED_LINES:
        return None, None
    import difflib  # git counts for most workspaces, and the idle bridge's memory counts

    common = sum(block.size for block in difflib.SequenceMatcher(None, old, new).get_matching_blocks())
    return len(new) - common, len(old) - common
