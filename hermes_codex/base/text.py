"""Small conversions for text and time that people read."""

from __future__ import annotations

import re
from datetime import datetime, timezone

from hermes_codex.base.words import Words, edited, with_notes_of

_GOAL = re.compile(r"【(?:本轮)?目标】[:：\s]*([^\n【]+)")
# Control characters other than tab and newline, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def clip(text: str, limit: int) -> str:
    """Return `text`, or its first `limit` characters and a marker that says how much is missing."""
    if len(text) <= limit:
        return text
    return with_notes_of(text, f"{text[:limit]}\n[cut here: {len(text) - limit:,} more characters]")


def one_line(text: str, limit: int = 120) -> str:
    line = " ".join(text.split(maxsplit=limit)[:limit])
    line = line if len(line) <= limit else line[: limit - 1] + "…"
    return with_notes_of(edited(text, lambda part: re.sub(r"\s+", " ", part)), line) if type(text) is Words else line


def first_line(text: str) -> str:
    return with_notes_of(text, text.partition("\n")[0])


def title(prompt: str) -> str:
    """Return a prompt's goal line if it follows the message convention, else its beginning."""
    goal = _GOAL.search(prompt)
    return one_line(goal[1] if goal else prompt)


def printable(text: str) -> str:
    """Return `text` with anything that could steer a terminal spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{max(seconds, 0):.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def iso_time(moment: float) -> str:
    stamp = datetime.fromtimestamp(round(moment, 3), timezone.utc)
    return stamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def clock_time(moment: float) -> str:
    """Return a moment as this machine's clock shows it, with its date and zone."""
    return datetime.fromtimestamp(moment).astimezone().strftime("%Y-%m-%d %H:%M:%S %z")


def parse_time(stamp: str) -> float:
    """Return an RFC 3339 time as seconds since the epoch. One with no zone is read as UTC. Raises ValueError."""
    # Python 3.10 reads neither "Z" nor fractions of any length.
    padded = re.sub(r"\.(\d+)", lambda digits: f".{digits[1][:6]:0<6}", stamp.replace("Z", "+00:00"))
    moment = datetime.fromisoformat(padded)
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
