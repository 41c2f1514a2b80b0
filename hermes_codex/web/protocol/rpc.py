"""The bridge's `POST /`: the standard's JSON-RPC, plus the dialect and the methods of the original."""

from __future__ import annotations

import contextlib

from hermes_codex.a2a import dialects, reading
from hermes_codex.a2a.dialects import Dialect
from hermes_codex.a2a.legacy import LEGACY
from hermes_codex.a2a.methods import STANDARD_NAMES
from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import BridgeError, NotCancelable, NotFound
from hermes_codex.base.files import Json
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.core.message import Message
from hermes_codex.core.task import State
from hermes_codex.web.auth import Auth
from hermes_codex.web.http.messages import Request, Response, json_response, rpc_refusal
from hermes_codex.web.protocol import answering
from hermes_codex.web.protocol.bindings import Ask, a2a_version_of, answer_rpc
from hermes_codex.web.protocol.reports import INBOUND, take_report

SUBMIT, CANCEL = "internal/submit", "internal/cancel"  # the original answers these two with no envelope
METHODS = STANDARD_NAMES | {
    "QueryTasks": answering.QUERY,
    "tasks/query": answering.QUERY,
    SUBMIT: SUBMIT,
    CANCEL: CANCEL,
}


class Rpc:
    def __init__(self, bridge: Bridge, auth: Auth) -> None:
        self._bridge, self._auth = bridge, auth

    def operator_or_reporter(self, request: Request) -> None:
        """Refuse all but the operator. A report is let through, to have its own token checked."""
        if not _is_report(request):
            self._auth.operator(request)

    def serve(self, request: Request) -> Response:
        if _is_report(request):
            return take_report(self._bridge, self._auth, request)
        if not request.body and not a2a_version_of(request):  # as the original answers; the standard has a parse error
            raise rpc_refusal(413, "The body is empty. Send a JSON-RPC request.")
        return answer_rpc(self._answer, request, METHODS, self._guess_dialect)

    def _answer(self, request: Request, ask: Ask) -> Response:
        if ask.method in (SUBMIT, CANCEL):
            return (_internal_submit if ask.method == SUBMIT else _internal_cancel)(self._bridge, ask.params)
        return answering.for_operator(self._bridge, request, ask)

    def _guess_dialect(self, method: str, params: Json) -> Dialect:
        if method not in METHODS:
            return LEGACY  # the original's callers expect a 400
        if method in dialects.AMBIGUOUS_METHODS:
            with contextlib.suppress(NotFound):
                if self._bridge.ledger.get(reading.task_id(params)).dialect == LEGACY.name:
                    return LEGACY
        return dialects.by_shape(method, params)


def _is_report(request: Request) -> bool:
    with contextlib.suppress(BridgeError):
        return b"inbound" in request.body and jsonrpc.read_request(jsonrpc.decode(request.body))[0] == INBOUND
    return False


def _internal_submit(bridge: Bridge, params: Json) -> Response:
    text, context_id = reading.field(params, str, "prompt"), reading.name_field(params, "context_id", "contextId")
    with bridge.service.send(Message.read(text or "", context_id=context_id, blocking=False), lambda: False) as sent:
        task = sent.ticket.task
    refused = {"ok": False, "error": task.status} if task.state is State.REJECTED else {"ok": True}
    return json_response(refused | {"task_id": task.id, "context_id": task.context_id})


def _internal_cancel(bridge: Bridge, params: Json) -> Response:
    try:
        task = bridge.service.cancel(reading.task_id(params))
    except (NotFound, NotCancelable) as error:
        return json_response({"ok": False, "message": str(error)})
    stopped = task.state is State.CANCELED or not task.is_final
    return json_response({"ok": stopped, "message": f"Task {task.id} is {task.state.value}."})
