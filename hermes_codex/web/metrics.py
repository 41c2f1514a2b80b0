"""The bridge's figures, as JSON or in Prometheus's text format."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from hermes_codex.base.text import iso_time
from hermes_codex.base.version import VERSION
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history import overview
from hermes_codex.core.task import Direction, State
from hermes_codex.store.shelf import damaged_files
from hermes_codex.web.http.messages import JSON_TYPE, Request, Response, json_response

SERVICE = "codex-a2a-bridge"
PROMETHEUS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class _Figures:
    tasks: Counter[tuple[str, ...]]  # by direction and state
    timed_tasks: int
    run_seconds: float
    uptime: float
    damaged: int


def response(bridge: Bridge, request: Request) -> Response:
    uptime, damaged = round(time.monotonic() - bridge.began, 2), len(damaged_files(bridge.settings.state))
    figures = _Figures(overview.tally(bridge.ledger), *overview.run_time(bridge.ledger), uptime, damaged)
    return _as_prometheus(figures) if _wants_prometheus(request) else _as_json(figures)


def _as_json(figures: _Figures) -> Response:
    by_state = {state.value: sum(figures.tasks[way.value, state.value] for way in Direction) for state in State}
    return json_response(
        {
            "service": SERVICE,
            "tasks": {"total": figures.tasks.total(), "active": by_state["queued"] + by_state["running"]} | by_state,
            "avgDurationSeconds": round(figures.run_seconds / max(figures.timed_tasks, 1), 3),
            "uptimeSeconds": figures.uptime,
            "damagedRecords": figures.damaged,
            "timestamp": iso_time(time.time()),
        }
    )


def _wants_prometheus(request: Request) -> bool:
    """Return True if the caller asks for Prometheus's format. One that accepts JSON as well gets JSON."""
    accepted = request.header("Accept").lower()
    by_header = ("text/plain" in accepted or "openmetrics" in accepted) and JSON_TYPE not in accepted
    return request.query.get("format", "prometheus" if by_header else "") == "prometheus"


def _as_prometheus(figures: _Figures) -> Response:
    """Return the figures in Prometheus's format. All are gauges, since deletion brings the totals down."""
    tasks = {
        f'{{direction="{direction.value}",state="{state.value}"}}': figures.tasks[direction.value, state.value]
        for direction in Direction
        for state in State
    }
    families = [
        _gauge("build_info", "The running release.", {f'{{version="{VERSION}"}}': 1}),
        _gauge("tasks", "Tasks that are kept, by direction and state.", tasks),
        _gauge("timed_tasks", "Kept tasks that ran to an end.", {"": figures.timed_tasks}),
        _gauge("run_seconds", "The time for which those tasks ran, added up.", {"": round(figures.run_seconds, 3)}),
        _gauge("uptime_seconds", "Time since the bridge started.", {"": figures.uptime}),
        _gauge("damaged_records", "Records that were set aside as unreadable.", {"": figures.damaged}),
    ]
    return Response("".join(families).encode(), content_type=PROMETHEUS_TYPE)


def _gauge(short_name: str, meaning: str, by_labels: Mapping[str, float]) -> str:
    name = f"hermes_codex_{short_name}"
    samples = "".join(f"{name}{labels} {value}\n" for labels, value in by_labels.items())
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{samples}"
