"""Reads the plan's quota from Codex's transcripts, where it notes what its provider said with each reply."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.files import Json, changed_at, matching, parse_line
from hermes_codex.base.loose import number_at, object_at, text_at
from hermes_codex.base.text import parse_time
from hermes_codex.executors.codex.home import CodexHome

_TRANSCRIPTS_READ, _TAIL = 5, 2**20
_YEAR_3000 = 32_503_680_000  # past this, Windows cannot show a time


@dataclass(frozen=True)
class Window:
    """One span of a plan's quota, such as five hours or a week."""

    limit: str  # Codex's name for the quota; a model may have one of its own
    minutes: int  # 0 if it was not given, like the next
    resets_at: int
    used_percent: float
    reported_at: float


def last_quota(home: CodexHome, thread_ids: Iterable[str]) -> list[Window]:
    """Return each quota as it was last reported, in these threads or in the newest that began on this machine."""
    newest_day = sorted(matching(home.root, "sessions/*/*/*"))[-1:]
    paths = {*filter(None, map(home.transcript, thread_ids))}
    paths.update(path for day in newest_day for path in matching(day, "rollout-*.jsonl"))
    reports = (windows for path in sorted(paths, key=changed_at)[-_TRANSCRIPTS_READ:] for windows in _reports_in(path))
    latest = {windows[0].limit: windows for windows in sorted(reports, key=lambda windows: windows[0].reported_at)}
    return [window for limit in sorted(latest) for window in latest[limit]]


def _reports_in(path: Path) -> Iterator[list[Window]]:
    """Yield the reports near a transcript's end, oldest first."""
    lines: list[bytes] = []
    with contextlib.suppress(OSError), path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
        lines = [line for line in file if b'"token_count"' in line[:200] and b'"used_percent"' in line]
    for record in filter(None, map(parse_line, lines)):
        try:
            reported_at = parse_time(text_at(record, "timestamp"))
        except ValueError:
            reported_at = changed_at(path)
        if windows := list(_windows_in(object_at(record, "payload", "rate_limits"), reported_at)):
            yield windows


def _windows_in(limits: Json, reported_at: float) -> Iterator[Window]:
    name = text_at(limits, "limit_name") or text_at(limits, "limit_id") or "codex"
    for window in (object_at(limits, "primary"), object_at(limits, "secondary")):
        used, resets_at = window.get("used_percent"), number_at(window, "resets_at")
        if isinstance(used, (int, float)) and math.isfinite(used):
            resets_at = resets_at if 0 < resets_at < _YEAR_3000 else 0
            yield Window(name, number_at(window, "window_minutes"), resets_at, used, reported_at)
