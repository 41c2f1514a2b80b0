"""JSON-RPC on `POST /`: finds the dialect and the method, and wraps the result or the error."""

from __future__ import annotations

import contextlib

from hermes_codex import jsonrpc
from hermes_codex.a2a import dialects, reading
from hermes_codex.a2a.dialects import Dialect
from hermes_codex.a2a.legacy import LEGACY
from hermes_codex.a2a.methods import STANDARD_NAMES
from hermes_codex.a2a.standard import V1
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.core.message import Message
from hermes_codex.core.task import State
from hermes_codex.errors import BridgeError, NotCancelable, NotFound
from hermes_codex.files import Json
from hermes_codex.web import answering
from hermes_codex.web.auth import Auth
from hermes_codex.web.bindings import Ask, no_such_method, version_of
from hermes_codex.web.messages import Request, Response, json_response, rpc_refusal
from hermes_codex.web.router import Route, anyone

INBOUND = "inbound/events"
METHODS = STANDARD_NAMES | dict.fromkeys(("QueryTasks", "tasks/query"), answering.QUERY)


class Rpc:
    def __init__(self, bridge: Bridge, auth: Auth) -> None:
        self._bridge, self._auth = bridge, auth

    def routes(self) -> list[Route]:
        return [
            Route("POST", "/", self._operator_or_reporter, self._answer),
            Route("POST", f"/{INBOUND}", anyone, self._report),  # which checks the inbound token itself
        ]

    def _operator_or_reporter(self, request: Request) -> None:
        """A report is let through to have its own token checked."""
        if b"inbound" in request.body:
            with contextlib.suppress(BridgeError):
                if jsonrpc.read_request(jsonrpc.decode(request.body))[0] == INBOUND:
                    return
        self._auth.operator(request)

    def _answer(self, request: Request) -> Response:
        if not request.body:
            raise rpc_refusal(413, "The body is empty. Send a JSON-RPC request.")
        version = version_of(request)
        ask = Ask("", {}, V1 if version else LEGACY)
        try:
            envelope = jsonrpc.decode(request.body)
            ask = Ask("", {}, ask.dialect, jsonrpc.request_id(envelope))
            method, params = jsonrpc.read_request(envelope)
            if method == INBOUND:
                return self._report(request)
            self._auth.operator(request)
            dialect = dialects.by_version(version) or self._guess_dialect(method, params)
            ask = Ask(METHODS.get(method, ""), params, dialect, ask.reply_to)
            jsonrpc.check_values(envelope)
            if method in _BARE_METHODS:
                return _BARE_METHODS[method](self._bridge, params)
            if not ask.method:
                raise no_such_method(method)
            return answering.for_operator(self._bridge, request, ask)
        except BridgeError as error:
            return ask.refusal(error)

    def _guess_dialect(self, method: str, params: Json) -> Dialect:
        if method not in METHODS and method not in _BARE_METHODS:
            return LEGACY  # the original's callers expect a 400
        if method in dialects.AMBIGUOUS_METHODS:
            with contextlib.suppress(NotFound):
                if self._bridge.ledger.get(reading.task_id(params)).dialect == LEGACY.name:
                    return LEGACY
        return dialects.by_shape(method, params)

    def _report(self, request: Request) -> Response:
        """An event, bare or as a JSON-RPC request."""
        reply_to = None
        try:
            with contextlib.suppress(BridgeError):
                reply_to = jsonrpc.request_id(jsonrpc.decode(request.body))
            if not self._auth.is_reporter(request):
                where = f"Reports need the inbound token, which is in {self._bridge.settings.state.inbound_token_file}."
                return json_response(jsonrpc.error(reply_to, -32001, where), 401, {"WWW-Authenticate": "Bearer"})
            body = request.json()
            ingested = self._bridge.ingest.apply(jsonrpc.read_request(body)[1] if "method" in body else body)
        except BridgeError as error:
            status, reply = dialects.write_error(LEGACY, reply_to, error)
            return json_response(reply, status)
        if ingested.duplicate:
            return json_response(jsonrpc.result(reply_to, {"ok": True, "duplicate": True}))
        result = {"ok": True, "task_id": ingested.task_id, "created": ingested.created}
        return json_response(jsonrpc.result(reply_to, result), 202)


def _internal_submit(bridge: Bridge, params: Json) -> Response:
    text, context_id = reading.field(params, str, "prompt"), reading.name_field(params, "context_id", "contextId")
    with bridge.service.send(Message(text or "", context_id, blocking=False), lambda: False) as (ticket, _):
        task = ticket.task
    refused = {"ok": False, "error": task.status} if task.state is State.REJECTED else {"ok": True}
    return json_response(refused | {"task_id": task.id, "context_id": task.context_id})


def _internal_cancel(bridge: Bridge, params: Json) -> Response:
    try:
        task = bridge.service.cancel(reading.task_id(params))
    except (NotFound, NotCancelable) as error:
        return json_response({"ok": False, "message": str(error)})
    stopped = task.state is State.CANCELED or not task.is_final
    return json_response({"ok": stopped, "message": f"Task {task.id} is {task.state.value}."})


# The original answers these two with no envelope.
_BARE_METHODS = {"internal/submit": _internal_submit, "internal/cancel": _internal_cancel}
