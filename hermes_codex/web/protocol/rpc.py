"""JSON-RPC on `POST /`: finds the dialect and the method, and wraps the result or the error."""

from __future__ import annotations

import contextlib
from functools import partial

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
from hermes_codex.web.auth import Auth
from hermes_codex.web.http.messages import Request, Response, json_response, rpc_refusal
from hermes_codex.web.http.router import Route, anyone
from hermes_codex.web.protocol import answering
from hermes_codex.web.protocol.bindings import Ask, no_such_method, version_of
from hermes_codex.web.protocol.reports import INBOUND, take_report

METHODS = STANDARD_NAMES | dict.fromkeys(("QueryTasks", "tasks/query"), answering.QUERY)


class Rpc:
    def __init__(self, bridge: Bridge, auth: Auth) -> None:
        self._bridge, self._auth = bridge, auth

    def routes(self) -> list[Route]:
        return [
            Route("POST", "/", self._operator_or_reporter, self._answer),
            Route("POST", f"/{INBOUND}", anyone, partial(take_report, self._bridge, self._auth)),
        ]

    def _operator_or_reporter(self, request: Request) -> None:
        """A report is let through to have its own token checked."""
        if b"inbound" in request.body:
            with contextlib.suppress(BridgeError):
                if jsonrpc.read_request(jsonrpc.decode(request.body))[0] == INBOUND:
                    return
        self._auth.operator(request)

    def _answer(self, request: Request) -> Response:
        version = version_of(request)
        if not request.body and not version:  # as the original answers; the standard has a parse error for it
            raise rpc_refusal(413, "The body is empty. Send a JSON-RPC request.")
        ask = Ask("", {}, V1 if version else LEGACY)
        try:
            envelope = jsonrpc.decode(request.body)
            ask = Ask("", {}, ask.dialect, jsonrpc.request_id(envelope))
            method, params = jsonrpc.read_request(envelope)
            if method == INBOUND:
                return take_report(self._bridge, self._auth, request)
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
