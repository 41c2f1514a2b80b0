"""Sends spans to an OTLP/HTTP collector, or to the log. A slow or absent collector costs spans and nothing else."""

from __future__ import annotations

import contextlib
import logging
import queue
import threading
from collections.abc import Mapping
from urllib.parse import unquote

from hermes_codex.base.errors import BridgeError, SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.version import VERSION
from hermes_codex.clients.http import is_http_url, request_json

BACKLOG, BATCH = 10_000, 500  # spans
TIMEOUT, LAST_WAIT = 10.0, 2.0
log = logging.getLogger(__name__)


class SpanExporter:
    """Queues spans, and sends them in batches from a thread of its own."""

    def __init__(self, service: str, environ: Mapping[str, str]) -> None:
        self._service = environ.get("OTEL_SERVICE_NAME") or service
        self._url, self._headers = _endpoint(environ), _headers(environ)
        self._spans: queue.Queue[Json | None] = queue.Queue()  # None is the end
        self._problem = ""
        self._thread = threading.Thread(target=self._main, name="tracing", daemon=True)
        self._thread.start()

    def export(self, spans: list[Json]) -> None:
        if self._spans.qsize() < BACKLOG:
            for span in spans:
                self._spans.put(span)

    def close(self) -> None:
        self._spans.put(None)
        self._thread.join(LAST_WAIT)

    def _main(self) -> None:
        while True:
            batch = [self._spans.get()]
            with contextlib.suppress(queue.Empty):
                while len(batch) < BATCH:
                    batch.append(self._spans.get_nowait())
            if spans := [span for span in batch if span]:
                self._send(spans)
            if None in batch:
                return

    def _send(self, spans: list[Json]) -> None:
        resource = {"attributes": [{"key": "service.name", "value": {"stringValue": self._service}}]}
        scoped = {"scope": {"name": "hermes_codex", "version": VERSION}, "spans": spans}
        body = {"resourceSpans": [{"resource": resource, "scopeSpans": [scoped]}]}
        if not self._url:
            log.info("Spans: %s", encode(body).decode())
            return
        try:
            status = request_json("POST", self._url, body, timeout=TIMEOUT, headers=self._headers).status
            problem = "" if 200 <= status < 300 else f"HTTP {status}"
        except BridgeError as error:
            problem = str(error)
        if problem and problem != self._problem:  # once, not for every batch
            log.warning("Spans are being dropped: the collector at %s did not take them (%s).", self._url, problem)
        self._problem = problem


def _endpoint(environ: Mapping[str, str]) -> str:
    for name, path in (("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", ""), ("OTEL_EXPORTER_OTLP_ENDPOINT", "/v1/traces")):
        if url := environ.get(name, "").strip():
            if not is_http_url(url):
                raise SetupError(f"{name} must be the URL of an OTLP/HTTP collector, such as http://127.0.0.1:4318.")
            return url.rstrip("/") + path if path else url
    return ""


def _headers(environ: Mapping[str, str]) -> dict[str, str]:
    headers = {}
    for pair in filter(str.strip, environ.get("OTEL_EXPORTER_OTLP_HEADERS", "").split(",")):
        name, equals, value = (unquote(part).strip() for part in pair.partition("="))
        if not (name and equals and (name + value).isascii() and (name + value).isprintable()):
            raise SetupError("OTEL_EXPORTER_OTLP_HEADERS must look like name=value,name=value, in ASCII.")
        headers[name] = value
    return headers
