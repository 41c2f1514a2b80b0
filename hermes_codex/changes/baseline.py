"""What was there before a run, kept in the scratch folder so that another process can finish the job."""

from __future__ import annotations

import contextlib
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.disk import Disk, Version
from hermes_codex.changes.limits import Allowance, Budget, Deadline, Unmeasurable
from hermes_codex.changes.survey import UNREADABLE, Gaps, Survey
from hermes_codex.files import Json, write_atomic
from hermes_codex.system import host

_FILE = "baseline"  # a checksum line, a line of JSON, then the saved contents end to end


@dataclass(frozen=True)
class Baseline:
    started_ns: int
    files: dict[str, Version | None]  # None: known to be absent
    gaps: Gaps
    repository: Json | None = None
    inner: dict[str, int] = field(default_factory=dict)  # repositories with records of their own, and their inodes


def capture(disk: Disk, survey: Survey, allowance: Allowance, deadline: Deadline) -> dict[str, Version | None]:
    """Every surveyed file, with the contents of those likeliest to be edited. Adds to the survey's gaps."""
    files: dict[str, Version | None] = {}
    for path in survey.paths:
        deadline.check()
        try:
            files[path] = disk.look(path)
        except OSError:
            survey.gaps[path] = UNREADABLE
    present = [(path, version) for path, version in files.items() if version]
    present.sort(key=lambda item: (item[0] not in survey.indexed, -item[1].modified))
    budget = Budget(allowance)
    for path, version in present:
        if deadline.left() and budget.take(version.size):
            files[path] = disk.read(path, version)
    return files


def forget(scratch: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        (scratch / _FILE).unlink()


def save(scratch: Path, baseline: Baseline) -> None:
    rows = {
        path: version and [*version[:6], None if version.content is None else len(version.content)]
        for path, version in baseline.files.items()
    }
    permissions = {path: version.permissions for path, version in baseline.files.items() if version}
    # Escaping to ASCII carries the names that are not UTF-8.
    head = json.dumps(vars(baseline) | {"files": rows, "permissions": permissions}).encode("ascii")
    body = b"".join([head, b"\n", *(version.content or b"" for version in baseline.files.values() if version)])
    write_atomic(scratch / _FILE, b"%d\n%s" % (zlib.crc32(body), body), durable=False)


def load(scratch: Path) -> Baseline:
    try:
        checksum, _, body = host.read_bytes(scratch / _FILE).partition(b"\n")
    except FileNotFoundError:
        raise Unmeasurable("its state before the run could not be recorded") from None
    if not body or checksum != b"%d" % zlib.crc32(body):
        raise Unmeasurable("the record of its state before the run is damaged")
    start = body.index(b"\n") + 1
    head = json.loads(body[:start])
    files: dict[str, Version | None] = dict.fromkeys(head["files"])
    permissions = head.get("permissions", {})
    for path, row in head["files"].items():
        if row:
            length = row.pop()
            content = None if length is None else body[start : start + length]
            files[path] = Version(*row)._replace(content=content, permissions=permissions.get(path, 0))
            start += length or 0
    return Baseline(head["started_ns"], files, head["gaps"], head["repository"], head.get("inner", {}))
