"""Plain routes for an operator who comes back after a while: what was used, and what failed meanwhile."""

from __future__ import annotations

import itertools

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.text import iso_time
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.usage import report
from hermes_codex.web.dashboard.reading import read_texts
from hermes_codex.web.http.messages import Request, Response, json_response

_MOST_DAYS, _MOST_ROWS, _FAILURES = 3_660, 100, 20
_FAILURE_FIELDS = ("id", "conversation", "context_id", "direction", "owner", "agent", "title", "reason")


class ReportRoutes:
    """The routes for usage and for unseen failures."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge

    def usage(self, request: Request) -> Response:
        days = request.number("days", report.DAYS, 1, _MOST_DAYS)
        limit = request.number("limit", report.CONVERSATIONS, 0, _MOST_ROWS)
        return json_response(report.usage_report(self._bridge.settings, self._bridge.ledger, days=days, limit=limit))

    def failures(self, request: Request) -> Response:
        limit, unseen = request.number("limit", _FAILURES, 0, _MOST_ROWS), self._bridge.failures.unseen()
        rows = self._bridge.failures.rows(list(itertools.islice(unseen, limit)))
        through = max(unseen.values(), default=0)
        return json_response({"unseen": len(unseen), "through": through, "failures": list(map(_write_failure, rows))})

    def mark_seen(self, request: Request) -> Response:
        body = request.json()
        through = body.get("through", 0)
        if not body.keys() & {"ids", "through"} or type(through) not in (int, float):
            raise InvalidParams('Give "ids", a list of task ids, or "through", the number that GET /failures gave.')
        marked = self._bridge.failures.mark_seen(read_texts(body, "ids", _MOST_ROWS), through)
        return json_response({"ok": True, "marked": marked})


def _write_failure(row: Json) -> Json:
    fields = {name: row[name] for name in _FAILURE_FIELDS}
    return fields | {"status": row["reply"], "finished_at": iso_time(row["finished"] or row["updated"])}
