"""OpenTelemetry spans for requests and tasks, in OTLP's JSON form. They hold ids and figures, never a task's text."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from hermes_codex.base.files import Json, key_for
from hermes_codex.bridge.tracing.span_export import SpanExporter
from hermes_codex.core.task import Direction, State, Task

INTERNAL, SERVER = 1, 2  # kinds of span
_ERROR = 2
_TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?")


@dataclass(frozen=True)
class Context:
    """A place in a trace, as W3C Trace Context passes it on."""

    trace_id: str
    span_id: str = ""  # blank above a trace's first span
    sampled: bool = True

    @property
    def traceparent(self) -> str:
        return f"00-{self.trace_id}-{self.span_id}-{self.sampled:02x}"


def read_traceparent(header: str) -> Context | None:
    found = _TRACEPARENT.fullmatch(header)
    if found is None or (found[1] == "00" and found[5]):
        return None
    return Context(found[2], found[3], bool(int(found[4], 16) & 1))


@dataclass
class Span:
    """One timed step of a trace."""

    name: str
    parent: Context
    id: str
    start: float
    kind: int = INTERNAL
    attributes: dict[str, str | int] = field(default_factory=dict)
    error: str = ""

    @property
    def context(self) -> Context:
        return replace(self.parent, span_id=self.id)

    def ended(self, end: float) -> Json:
        return {
            "traceId": self.parent.trace_id,
            "spanId": self.id,
            "parentSpanId": self.parent.span_id,
            "name": self.name,
            "kind": self.kind,
            "startTimeUnixNano": str(round(self.start * 1e9)),
            "endTimeUnixNano": str(round(max(end, self.start) * 1e9)),
            "attributes": [_attribute(name, value) for name, value in self.attributes.items() if value != ""],
            "status": {"code": _ERROR, "message": self.error} if self.error else {},
        }


class Tracer:
    """Makes the spans of requests and tasks. While off, it records nothing and only passes a caller's context on."""

    def __init__(self, service: str, environ: Mapping[str, str], *, on: bool) -> None:
        self._exporter = SpanExporter(service, environ) if on else None
        self._recent: collections.deque[str] = collections.deque(maxlen=100)

    @contextlib.contextmanager
    def request(self, method: str, dialect: str, owner: str, traceparent: str) -> Iterator[str]:
        """Record a span for one A2A request, and yield the `traceparent` for whatever the request causes."""
        parent = read_traceparent(traceparent)
        if self._exporter is None:
            yield parent.traceparent if parent else ""
            return
        span = Span(method, parent or Context(os.urandom(16).hex()), os.urandom(8).hex(), time.time(), SERVER)
        span.attributes = {"rpc.method": method, "a2a.dialect": dialect, "a2a.owner": owner}
        try:
            yield span.context.traceparent
        except Exception as error:
            span.error = type(error).__name__
            raise
        finally:
            if span.parent.sampled:
                self._exporter.export([span.ended(time.time())])

    def task_ended(self, task: Task) -> None:
        """Export a finished task's spans. They come from its record, so a restart does not split them."""
        if self._exporter and task.direction is Direction.OUTBOUND and task.id not in self._recent:
            self._recent.append(task.id)
            parent = read_traceparent(task.traceparent) or Context(key_for("trace", task.id))
            if parent.sampled:
                self._exporter.export(list(_task_spans(task, parent)))

    def close(self) -> None:
        if self._exporter:
            self._exporter.close()


def _task_spans(task: Task, parent: Context) -> Iterator[Json]:
    def span(name: str, under: Context, start: float, serial: int = 0) -> Span:
        return Span(name, under, key_for(task.id, name, str(serial))[:16], start)

    end = task.finished or task.updated
    whole = span("task", parent, task.created)
    whole.attributes = {"a2a.task.id": task.id, "a2a.task.state": task.state.value, "a2a.owner": task.owner}
    whole.error = (task.reason or task.state.value) if task.state in (State.FAILED, State.REJECTED) else ""
    yield whole.ended(end)
    yield span("queued", whole.context, task.created).ended(task.started or end)
    if task.started is None:
        return
    run = span("run", whole.context, task.started)
    run.attributes = {"gen_ai.agent.name": task.options.agent, "gen_ai.request.model": task.options.model}
    if task.receipt:
        run.attributes |= {f"gen_ai.usage.{name}_tokens": number for name, number in task.receipt.tokens.items()}
    yield run.ended(end)
    began: dict[str, float] = {}
    for event in task.events:
        if event.status == "running":
            began.setdefault(event.item, event.at)
        elif event.status:
            step = span(event.kind, run.context, began.pop(event.item, event.at), event.seq)
            step.attributes = {} if event.exit_code is None else {"process.exit.code": event.exit_code}
            step.error = "failed" if event.status == "failed" else ""
            yield step.ended(event.at)


def _attribute(name: str, value: str | int) -> Json:
    return {"key": name, "value": {"stringValue" if isinstance(value, str) else "intValue": str(value)}}
