"""Has git find renames, count lines and write the patch, from two private trees that hold only what changed."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes.compare import Difference
from hermes_codex.changes.disk import shown
from hermes_codex.changes.git_pack import Pack
from hermes_codex.changes.patches import shortened
from hermes_codex.changes.repository import Repository
from hermes_codex.core.changes import FileChange, Kind
from hermes_codex.text import printable

_STATUS = re.compile(rb":[^\0]* (?:R\d+\0([^\0]+)|([A-Z]))\0([^\0]+)\0")
_COUNTS = re.compile(rb"(\d+|-)\t(\d+|-)\t(?:\0[^\0]+\0)?[^\0]+\0")
_KINDS: Mapping[bytes | None, Kind] = {b"A": "added", b"D": "deleted", None: "renamed"}


def diff_with_git(repository: Repository, differences: Sequence[Difference]) -> tuple[list[FileChange], bytes]:
    """Every difference must have its contents."""
    if not differences:
        return [], b""
    # Git is not asked to write these: it would renew the time of each one that the user's repository already has.
    pack = Pack(repository.frozen.algorithm)
    before = pack.add_tree({os.fsencode(path): old for path, old, _ in differences if old}).hex()
    after = pack.add_tree({os.fsencode(path): new for path, _, new in differences if new}).hex()
    arguments = diff_command(before, after, [path for path, _, _ in differences])
    with tempfile.TemporaryDirectory(dir=repository.scratch) as folder:
        pack.write(Path(folder))
        with repository.start(*arguments, limit=limits.GIT_OUTPUT_BYTES, stand_in=Path(folder)) as process:
            return parse_diff(process.output(may_be_cut=True))


def diff_command(before: str, after: str, paths: Collection[str]) -> list[str]:
    """Git's arguments for comparing two trees that differ in `paths`."""
    # Names stay readable, unless one would not survive as UTF-8.
    quoting = f"core.quotepath={any(shown(path) != path for path in paths)}"
    return ["-c", quoting, "diff-tree", "-r", "-z", "-M", "--raw", "--numstat", "-p", before, after]


def finish_patch(patch: bytes, left_out: Sequence[FileChange]) -> str:
    """The patch as text, naming the files that it lacks, and shortened if it is too long."""
    notes = (f"[{file.kind}, not shown: {printable(file.path)}]".replace("\n", "\\n") + "\n" for file in left_out)
    named = shortened("".join(notes).encode(), max(limits.DIFF_BYTES - len(patch), limits.DIFF_BYTES // 10))
    return (shortened(patch.decode("utf-8", "replace").encode(), limits.DIFF_BYTES - len(named)) + named).decode()


def parse_diff(output: bytes) -> tuple[list[FileChange], bytes]:
    """The files and the patch. The output is a status for each file, then counts for each, a NUL and the patch."""
    statuses, files, position = [], [], 0
    while status := _STATUS.match(output, position):
        statuses.append(status)
        position = status.end()
    for status in statuses:
        counts = _COUNTS.match(output, position)
        if not counts:
            raise limits.Unmeasurable("git's line counts could not be read")
        position = counts.end()
        binary = counts[1] == b"-"
        added, removed = (None, None) if binary else (int(counts[1]), int(counts[2]))
        path, old_path = (shown(os.fsdecode(name or b"")) for name in (status[3], status[1]))
        files.append(FileChange(path, _KINDS.get(status[2], "changed"), added, removed, old_path, binary))
    return files, shortened(output[position + 1 :], limits.DIFF_BYTES)
