"""Works out when a usage limit ends, from Codex's message and from the windows that its provider reported."""

from __future__ import annotations

import re
from datetime import datetime

from hermes_codex.base.files import Json
from hermes_codex.base.loose import number_at, object_at

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_STATED = re.compile(rf"(?i:try again at) (?:({'|'.join(_MONTHS)}) (\d\d?)\w\w, (\d{{4}}) )?(\d\d?):(\d\d) ([AP])M")


def reset_time(message: str, limits: Json, said_at: float) -> float:
    """Return the moment of the reset, or 0 if nothing names one. A time in the message wins over the windows."""
    windows = [object_at(limits, name) for name in ("primary", "secondary")]
    if minute := _stated_minute(message, said_at):
        exact = (at for one in windows if minute <= (at := number_at(one, "resets_at")) < minute + 60)
        return next(exact, minute + 59)
    return max((number_at(one, "resets_at") for one in windows if (one.get("used_percent") or 0) >= 100), default=0)


def _stated_minute(message: str, said_at: float) -> float:
    """Return the minute that a message names, or 0. Codex uses this machine's zone, and leaves out today's date."""
    if not (found := _STATED.search(message)):
        return 0.0
    month, day, year, hour, minute, half = found.groups()
    try:
        date = datetime(int(year), _MONTHS.index(month) + 1, int(day)) if month else datetime.fromtimestamp(said_at)
        hours = int(hour) % 12 + (12 if half == "P" else 0)
        return date.replace(hour=hours, minute=int(minute), second=0, microsecond=0).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0.0
