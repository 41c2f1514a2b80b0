"""Codex's own transcripts, which we only read."""

from __future__ import annotations

import contextlib
import fnmatch
import itertools
import os
import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path

from hermes_codex.base.files import parse_line
from hermes_codex.base.loose import number_at, text_at
from hermes_codex.executors.base import SessionFacts

THREAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_ENDINGS = (".jsonl", ".jsonl.zst")  # Codex can compress an idle thread, and unpacks it when it is resumed
TAILS = (2**16, 2**23)  # the last token count is nearly always within the first


def token_figures(usage: object) -> dict[str, int]:
    figures = {name: number_at(usage, f"{name}_tokens") for name in ("input", "cached_input", "output")}
    return figures if any(figures.values()) else {}


class CodexHome:
    def __init__(self, root: Path) -> None:
        self.root = root

    def transcript(self, thread_id: str) -> Path | None:
        if not THREAD_ID.fullmatch(thread_id):
            return None
        for place in itertools.chain(_likely_days(thread_id), ["archived_sessions"], self._days_after("")):
            if oldest := self._files(place, thread_id):
                # After a revert the thread goes on in a new file, under the day on which that happened.
                later = [path for day in self._days_after(place) for path in self._files(day, thread_id)]
                return max([*oldest, *later], key=lambda path: (path.name.partition(".")[0], path.suffix == ".jsonl"))
        return None

    def lines_from(self, thread_id: str, offset: int) -> Iterator[bytes]:
        """Yield the transcript's lines after its first `offset` bytes.

        One that is too long to be of use comes in pieces.
        """
        if path := self._readable(thread_id):
            with contextlib.suppress(OSError), path.open("rb") as file:
                file.seek(offset)
                yield from iter(lambda: file.readline(TAILS[-1]), b"")

    def folder_of(self, thread_id: str) -> str | None:
        """Return the folder in which a thread began: "" if it is compressed, and None if there is no such thread."""
        first = next(self.lines_from(thread_id, 0), b"")
        return text_at(parse_line(first), "payload", "cwd") if self.transcript(thread_id) else None

    def thread_ids(self) -> set[str]:
        """Return every thread that still has a transcript."""
        folders = (self.root / "sessions", self.root / "archived_sessions")
        names = (name for folder in folders for _, _, files in os.walk(folder) for name in files)
        return {found[0] for found in map(THREAD_ID.search, names) if found}

    def facts(self, thread_id: str) -> SessionFacts:
        if not (path := self._readable(thread_id)):
            return SessionFacts()
        size = 0
        with contextlib.suppress(OSError), path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            for tail in TAILS:
                file.seek(max(size - tail, 0))
                for line in reversed(file.read().split(b"\n")):
                    payload = (parse_line(line) or {}).get("payload") if b'"token_count"' in line else None
                    if isinstance(payload, dict) and isinstance(info := payload.get("info"), dict):
                        context = number_at(info, "last_token_usage", "total_tokens")
                        return SessionFacts(token_figures(info.get("total_token_usage")), context, size)
        return SessionFacts(transcript_bytes=size)

    def _readable(self, thread_id: str) -> Path | None:
        path = self.transcript(thread_id)
        return path if path and path.suffix == ".jsonl" else None

    def _files(self, place: str, thread_id: str) -> list[Path]:
        names = [name for name in self._names(place) if thread_id in name]  # far quicker than matching every name
        return [
            self.root / place / name
            for name in fnmatch.filter(names, f"rollout-*-{thread_id}*.jsonl*")
            if name.endswith(_ENDINGS)
        ]

    def _days_after(self, day: str) -> Iterator[str]:
        """Return the folders of the days after that one, oldest first."""
        years = (f"sessions/{year}" for year in sorted(self._names("sessions")))
        months = (f"{year}/{month}" for year in years for month in sorted(self._names(year)))
        days = (f"{month}/{name}" for month in months if month >= day[:-3] for name in sorted(self._names(month)))
        return (later for later in days if later > day)

    def _names(self, folder: str) -> list[str]:
        try:
            return os.listdir(os.path.join(self.root, folder))
        except OSError:
            return []


def _likely_days(thread_id: str) -> list[str]:
    """Return the folders of the days around the time in a version 7 UUID, which spares a walk through all days."""
    if thread_id[14] != "7":
        return []
    made = datetime.fromtimestamp(min(int(thread_id[:8] + thread_id[9:13], 16) / 1000, 2**32), timezone.utc)
    return [f"sessions/{made + timedelta(days):%Y/%m/%d}" for days in (0, 1, -1)]
