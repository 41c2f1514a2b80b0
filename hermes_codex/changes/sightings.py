"""The versions of each file that were seen during a run, and when each was written.

They are appended to a file as they are seen, so that a restarted bridge knows what the last one saw.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from hermes_codex.changes.gaps import gap_over
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.worktree.disk import Folder, is_folder, written_at
from hermes_codex.worktree.edits import Version
from hermes_codex.worktree.paths import parents

_SLACK = 0.05
_COARSE_SECONDS = 2.0  # by which a disk that keeps whole seconds may be early


@dataclass(frozen=True)
class Sighting:
    """One version of a file, or its absence, and the time in which it came about."""

    entry: Version | None
    since: float  # the look before this one
    earliest: float
    latest: float
    folder: str | None = None  # if the file has no time of its own, the folder whose time is `latest`
    is_checks: bool = False  # a check was running between the two looks, and no agent


class Sightings:
    """One run's sightings, by path, oldest first."""

    def __init__(self, file: Path, before: Snapshot) -> None:
        self.by_path: dict[str, list[Sighting]] = {}
        self._file, self._before, self._looked = file, before, before.taken
        with contextlib.suppress(FileNotFoundError):
            for line in file.read_bytes().splitlines():
                with contextlib.suppress(ValueError, TypeError):  # a crash tore it
                    for path, (entry, *rest) in json.loads(line).items():
                        self._add(path, Sighting(entry and Version(*entry), *rest))
            self._looked = max(self._looked, min(file.stat().st_mtime, time.time()))

    def note(self, root: Path, now: Snapshot, *, is_checking: bool) -> None:
        """Add what `now` shows that the last look did not."""
        delta, folder, seen = self._before.delta_to(now), Folder(root), {}
        for path in delta.keys() | {one for one in self.by_path if not gap_over(one, now.gaps)}:
            last = self.by_path[path][-1].entry if path in self.by_path else delta[path].old
            if (entry := now.entry(path)) != last:
                timed = self._timed(folder, path, now, was_there=bool(last))
                seen[path] = replace(timed, entry=entry, is_checks=is_checking)
                self._add(path, seen[path])
        if seen:
            line = json.dumps({path: astuple(one) for path, one in seen.items()})
            with contextlib.suppress(OSError), open(self._file, "a") as file:  # without it, a restart only knows less
                file.write(f"\n{line}")
        self.note_no_change(now.taken)

    def note_no_change(self, moment: float) -> None:
        self._looked = moment
        with contextlib.suppress(OSError):
            os.utime(self._file, (moment, moment))

    def _add(self, path: str, sighting: Sighting) -> None:
        versions = self.by_path.setdefault(path, [])
        last = versions[-1] if versions else None
        if last and last.entry and not last.entry.is_read and sighting.entry and sighting.latest <= last.latest:
            versions[-1] = replace(last, entry=sighting.entry)  # the same version, which has now been read
        else:
            versions.append(sighting)

    def _timed(self, folder: Folder, path: str, now: Snapshot, *, was_there: bool) -> Sighting:
        since, until = self._looked, time.time()
        recent = since - _SLACK if was_there else since  # what was moved here may have been written just before
        if slot := now.slot(path):
            earliest, latest = _window_of(slot.written)
            is_read_late = any(one.entry and not one.entry.is_read for one in self.by_path.get(path, [])[-1:])
            if (latest >= recent or is_read_late) and earliest <= until + _SLACK:
                return Sighting(None, since, earliest, latest)
        # It was deleted, or it came with a folder that was moved. Either changes the time of a folder above it.
        for above in reversed(list(parents(path))):
            with contextlib.suppress(OSError):
                found = folder.status(above)
                if found and is_folder(found) and (latest := _window_of(written_at(found))[1]) >= recent:
                    return Sighting(None, since, min(since, latest), min(latest, until), above)
        return Sighting(None, since, since, until)


def _window_of(nanoseconds: int) -> tuple[float, float]:
    return nanoseconds / 1e9, nanoseconds / 1e9 + (0 if nanoseconds % 10**9 else _COARSE_SECONDS)
