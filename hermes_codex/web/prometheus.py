"""The bridge's figures in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Mapping

from hermes_codex.bridge.history.lookup import Totals
from hermes_codex.core.task import Direction, State
from hermes_codex.version import VERSION
from hermes_codex.web.http.messages import JSON_TYPE, Request, Response

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def is_wanted(request: Request) -> bool:
    """Some JSON clients accept plain text as well, and they must go on getting JSON."""
    accepted = request.header("Accept").lower()
    by_header = ("text/plain" in accepted or "openmetrics" in accepted) and JSON_TYPE not in accepted
    return request.query.get("format", "prometheus" if by_header else "") == "prometheus"


def response(totals: Totals, uptime: float, damaged: int) -> Response:
    """All are gauges: deleting tasks, and retention, bring the totals down."""
    tasks = {
        f'{{direction="{direction.value}",state="{state.value}"}}': totals.tasks[direction.value, state.value]
        for direction in Direction
        for state in State
    }
    families = [
        _gauge("build_info", "The running release.", {f'{{version="{VERSION}"}}': 1}),
        _gauge("tasks", "Tasks that are kept, by direction and state.", tasks),
        _gauge("timed_tasks", "Kept tasks that ran to an end.", {"": totals.timed}),
        _gauge("run_seconds", "The time for which those tasks ran, added up.", {"": round(totals.seconds, 3)}),
        _gauge("uptime_seconds", "Time since the bridge started.", {"": uptime}),
        _gauge("damaged_records", "Records that were set aside as unreadable.", {"": damaged}),
    ]
    return Response("".join(families).encode(), content_type=CONTENT_TYPE)


def _gauge(short_name: str, meaning: str, by_labels: Mapping[str, float]) -> str:
    name = f"hermes_codex_{short_name}"
    samples = "".join(f"{name}{labels} {value}\n" for labels, value in by_labels.items())
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{samples}"
