"""Checks what the page asks for."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable

from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, State
from hermes_codex.web.http.messages import Request

OUTDATED = "outdated"  # the `error` of a request that was meant for something that has changed since
_KEY = re.compile(r"[0-9a-f]{32}")


def read_filter(request: Request, thread_ids: Callable[[], Iterable[str]]) -> Filter:
    query, until = request.query, request.optional_number("until")
    for name, kind in (("state", State), ("direction", Direction)):
        if name in query and query[name] not in list(kind):
            raise InvalidParams(f'"{name}" must be one of: {", ".join(kind)}.')
    return Filter(
        {name: query[name] for name in ("state", "workspace", "direction") if name in query},
        request.optional_number("since") or 0,
        math.inf if until is None else until,
        threads_on_disk=frozenset(thread.encode() for thread in thread_ids()) if "gone" in query else None,
    )


def checked_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise NotFound(say("no_conversation", key=one_line(key)))
    return key


def read_text(body: Json, name: str) -> str:
    value = body.get(name, "")
    if not isinstance(value, str):
        raise InvalidParams(f'"{name}" must be a string.')
    return value


def read_texts(body: Json, name: str, most: int) -> list[str]:
    """Return a field's list of strings, without repeats."""
    values = body.get(name, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values) or len(values) > most:
        raise InvalidParams(f'"{name}" must be a list of at most {most:,} strings.')
    return list(dict.fromkeys(values))
