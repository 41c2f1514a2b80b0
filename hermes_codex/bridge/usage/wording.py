"""Puts the usage report into words."""

from __future__ import annotations

import time
from datetime import datetime

from hermes_codex.base.files import Json
from hermes_codex.base.text import count, duration, one_line, parse_time
from hermes_codex.core.options import AGENTS

_ROWS, _LABEL = 4, 26  # for a phone


def for_a_phone(report: Json) -> str:
    """Return the answer to `/usage`: one screen of short lines."""
    total, span = report["total"], count(report["days"], "day")
    parts = [] if report["quota"] is None else [quota_lines(report["quota"])]
    if total["tasks"]:
        headline = f"Tokens in {span}: {_short(total['tokens'])}, {count(total['tasks'], 'task')}"
        days = [(row["day"], row["tokens"]) for row in report["by_day"]]
        models = [(model_name(row), row["tokens"]) for row in report["by_model"]]
        conversations = [(conversation_name(row), row["tokens"]) for row in report["by_conversation"]]
        parts.append([headline, *_rows(days, total["tokens"], "earlier")])
        parts.append(["By model", *_rows(models, total["tokens"], "others")])
        parts.append(["By conversation", *_rows(conversations, total["tokens"], "others")])
    else:
        parts.append([f"No tokens in the last {span}."])
    return "\n\n".join(map("\n".join, parts))


def quota_lines(windows: list[Json]) -> list[str]:
    if not windows:
        return ["Codex has reported no plan quota."]
    age = time.time() - max(parse_time(window["reported_at"]) for window in windows)
    lines = [f"Codex's plan, as of {duration(age)} ago"]
    for window in windows:
        own_name = one_line(window["limit"], _LABEL) if window["limit"] != "codex" else ""
        name = " ".join(filter(None, [own_name, _span(window["window_minutes"])])) or "quota"
        used = f"{window['used_percent']:.3g}%"
        if window["has_reset"]:
            lines.append(f"{name}: was {used}, has reset since")
        elif window["resets_at"]:
            reset = datetime.fromtimestamp(parse_time(window["resets_at"])).astimezone()
            lines += [f"{name}: {used} used", f"  resets {reset:%Y-%m-%d %H:%M %z}"]
        else:
            lines.append(f"{name}: {used} used")
    return lines


def model_name(row: Json) -> str:
    agent = AGENTS.get(row["agent"], row["agent"])
    return str(row["model"] or (f"{agent}, not read yet" if row["model"] is None else f"{agent}'s default"))


def conversation_name(row: Json) -> str:
    """Return a workstream's name and generation, or else the last task's title, since other ids mean little."""
    name = row["context_id"].removeprefix("ctx-") if row["workstream"] else row["title"] or row["context_id"]
    return f"{row['owner']}: {name}" if row["owner"] else str(name)


def _rows(rows: list[tuple[str, int]], total: int, rest: str) -> list[str]:
    shown = rows[:_ROWS]
    left = total - sum(tokens for _, tokens in shown)
    return [f"{one_line(name, _LABEL)}: {_short(tokens)}" for name, tokens in [*shown, (rest, left)] if tokens]


def _span(minutes: int | None) -> str:
    units = ((1_440, "day"), (60, "hour"), (1, "minute"))
    return next(count(minutes // size, unit) for size, unit in units if minutes % size == 0) if minutes else ""


def _short(number: int) -> str:
    units = ((10**9, "B"), (10**6, "M"), (10**3, "k"))
    return next((f"{number / size:.1f}{unit}" for size, unit in units if number >= size), str(number))
