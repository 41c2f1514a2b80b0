"""Takes the reports of calls from Codex to Hermes. They have a token of their own, which is checked here."""

from __future__ import annotations

import contextlib

from hermes_codex.a2a.legacy import LEGACY
from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import BridgeError
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.http.messages import Request, Response, json_response
from hermes_codex.web.protocol.bindings import Ask

INBOUND = "inbound/events"


def take_report(bridge: Bridge, auth: Auth, request: Request) -> Response:
    """Take in one event, which comes bare or as a JSON-RPC request."""
    reply_to = None
    try:
        with contextlib.suppress(BridgeError):
            reply_to = jsonrpc.request_id(jsonrpc.decode(request.body))
        if not auth.is_reporter(request):
            where = f"Reports need the inbound token, which is in {bridge.settings.state.inbound_token_file}."
            return json_response(jsonrpc.error(reply_to, -32001, where), 401, {"WWW-Authenticate": "Bearer"})
        body = request.json()
        ingested = bridge.ingest.apply(jsonrpc.read_request(body)[1] if "method" in body else body)
    except BridgeError as error:
        return Ask(INBOUND, {}, LEGACY, reply_to).refusal(error)
    if ingested.duplicate:
        return json_response(jsonrpc.result(reply_to, {"ok": True, "duplicate": True}))
    result = {"ok": True, "task_id": ingested.task_id, "created": ingested.created}
    return json_response(jsonrpc.result(reply_to, result), 202)
