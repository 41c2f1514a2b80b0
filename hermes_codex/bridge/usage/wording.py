"""Puts the usage report into words."""

from __future__ import annotations

import time
from datetime import datetime

from hermes_codex.base.files import Json
from hermes_codex.base.text import count, duration, one_line, parse_time
from hermes_codex.base.words import join, spaced, stacked
from hermes_codex.core.options import AGENTS
from hermes_codex.core.sentences import say

_ROWS, _LABEL = 4, 26  # for a phone


def for_a_phone(report: Json) -> str:
    """Return the answer to `/usage`: one screen of short lines."""
    total, span = report["total"], count(report["days"], "day")
    parts = [] if report["quota"] is None else [quota_lines(report["quota"])]
    if total["tasks"]:
        headline = say("tokens_used", days=span, tokens=_short(total["tokens"]), tasks=count(total["tasks"], "task"))
        days = [(row["day"], row["tokens"]) for row in report["by_day"]]
        models = [(model_name(row), row["tokens"]) for row in report["by_model"]]
        conversations = [(conversation_name(row), row["tokens"]) for row in report["by_conversation"]]
        parts.append([headline, *_rows(days, total["tokens"], say("earlier_days"))])
        parts.append([say("by_model"), *_rows(models, total["tokens"], say("other_rows"))])
        parts.append([say("by_conversation"), *_rows(conversations, total["tokens"], say("other_rows"))])
    else:
        parts.append([say("no_tokens", days=span)])
    return join("\n\n", (stacked(*lines) for lines in parts))


def quota_lines(windows: list[Json]) -> list[str]:
    if not windows:
        return [say("no_quota")]
    age = time.time() - max(parse_time(window["reported_at"]) for window in windows)
    lines = [say("quota_as_of", time=duration(age))]
    for window in windows:
        own_name = one_line(window["limit"], _LABEL) if window["limit"] != "codex" else ""
        name = spaced(own_name, _span(window["window_minutes"])) or say("quota_unnamed")
        used = f"{window['used_percent']:.3g}%"
        lines.append(say("quota_was" if window["has_reset"] else "quota_used", name=name, share=used))
        if window["resets_at"] and not window["has_reset"]:
            reset = datetime.fromtimestamp(parse_time(window["resets_at"])).astimezone()
            lines.append("  " + say("quota_resets", time=f"{reset:%Y-%m-%d %H:%M %z}"))
    return lines


def model_name(row: Json) -> str:
    agent = AGENTS.get(row["agent"], row["agent"])
    return str(row["model"] or say("model_unread" if row["model"] is None else "model_default", agent=agent))


def conversation_name(row: Json) -> str:
    """Return a workstream's name and generation, or else the last task's title, since other ids mean little."""
    name = row["context_id"].removeprefix("ctx-") if row["workstream"] else row["title"] or row["context_id"]
    return f"{row['owner']}: {name}" if row["owner"] else str(name)


def _rows(rows: list[tuple[str, int]], total: int, rest: str) -> list[str]:
    shown = rows[:_ROWS]
    left = total - sum(tokens for _, tokens in shown)
    return [one_line(name, _LABEL) + f": {_short(tokens)}" for name, tokens in [*shown, (rest, left)] if tokens]


def _span(minutes: int | None) -> str:
    units = ((1_440, "day"), (60, "hour"), (1, "minute"))
    if not minutes:
        return ""
    return next(say(f"span_{unit}", span=count(minutes // size, unit)) for size, unit in units if minutes % size == 0)


def _short(number: int) -> str:
    units = ((10**9, "B"), (10**6, "M"), (10**3, "k"))
    return next((f"{number / size:.1f}{unit}" for size, unit in units if number >= size), str(number))
