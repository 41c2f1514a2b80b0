"""Reads a ListTasks request, and defines its filters, its order and its cursor."""

from __future__ import annotations

import re
from dataclasses import dataclass

from hermes_codex.a2a import reading
from hermes_codex.a2a.standard import STATE_NAMES, bare_state_name
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line, parse_time
from hermes_codex.core.task import State
from hermes_codex.core.workstream import workstream_name

DEFAULT_PAGE, MAX_PAGE = 50, 100
# In the order of their numbers, from 1, which protobuf's JSON may give in place of the names.
_STATES = ("SUBMITTED", "WORKING", "COMPLETED", "FAILED", "CANCELED", "INPUT_REQUIRED", "REJECTED", "AUTH_REQUIRED")
Place = tuple[int, str]  # in the order: the status timestamp in microseconds, then the id


@dataclass(frozen=True)
class Page:
    task_ids: list[str]
    next_token: str
    total: int


@dataclass(frozen=True)
class Query:
    context_id: str
    state: str
    since: float
    size: int
    cursor: Place | None
    history_length: int
    with_artifacts: bool

    @property
    def workstream(self) -> str:
        return workstream_name(self.context_id)[0]

    def matches(self, row: Json) -> bool:
        return self._has_context(row["context_id"]) and self.has_state(row["state"]) and self.is_recent(place_of(row))

    def has_state(self, state: str) -> bool:
        return not self.state or STATE_NAMES[State(state)] == self.state

    def is_recent(self, place: Place) -> bool:
        return round(place[0] / 1e6, 3) >= self.since  # as precise as the timestamps that callers see

    def is_ahead(self, place: Place) -> bool:
        """Return True if `place` is past the cursor. A cursor is a place, so new or deleted tasks shift nothing."""
        return self.cursor is None or place < self.cursor

    def page(self, ahead: list[Place], total: int) -> Page:
        """Return the next page, given the places that are past the cursor, newest first."""
        shown = ahead[: self.size]
        token = f"{shown[-1][0]}.{shown[-1][1].encode().hex()}" if len(ahead) > self.size else ""
        return Page([task_id for _, task_id in shown], token, total)

    def _has_context(self, context_id: str) -> bool:
        if self.workstream:
            return workstream_name(context_id)[0] == self.workstream
        return self.context_id in ("", context_id)


def place_of(row: Json) -> Place:
    return round(row["updated"] * 1e6), row["id"]


def read_query(params: Json) -> Query:
    size = reading.field(params, int, "pageSize", "page_size")
    if size is not None and not 1 <= size <= MAX_PAGE:
        raise InvalidParams(f'"pageSize" must be from 1 to {MAX_PAGE}.')
    return Query(
        reading.name_field(params, "contextId", "context_id"),
        _state(params.get("status")),
        _moment(reading.name_field(params, "statusTimestampAfter", "status_timestamp_after")),
        size or DEFAULT_PAGE,
        _cursor(reading.field(params, str, "pageToken", "page_token") or ""),
        reading.history_length(params),
        bool(reading.field(params, bool, "includeArtifacts", "include_artifacts")),
    )


def _state(given: object) -> str:
    spelled = bare_state_name(str(given))
    if given in (None, "") or spelled in ("UNSPECIFIED", "0"):
        return ""
    for number, name in enumerate(_STATES, 1):
        if spelled in (name, str(number)):
            return name
    known = ", ".join(f"TASK_STATE_{name}" for name in _STATES)
    raise InvalidParams(f'"{one_line(str(given), 40)}" is not a status. Use one of: {known}.')


def _moment(stamp: str) -> float:
    try:
        return round(parse_time(stamp), 6) if stamp else 0.0
    except (ValueError, OverflowError):
        raise InvalidParams('"statusTimestampAfter" must be a time such as 2026-01-02T03:04:05Z.') from None


def _cursor(token: str) -> Place | None:
    if not token:
        return None
    if found := re.fullmatch(r"([0-9]{1,20})\.((?:[0-9a-f]{2})+)", token):
        return int(found[1]), bytes.fromhex(found[2]).decode(errors="replace")
    raise InvalidParams('"pageToken" must be the "nextPageToken" of an earlier page. Leave it out to start again.')
