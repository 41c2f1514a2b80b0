"""Tells which dialect a JSON-RPC request speaks, and writes errors in it."""

from __future__ import annotations

from hermes_codex.a2a.legacy import LEGACY, Legacy
from hermes_codex.a2a.standard import V03, V1, Standard
from hermes_codex.base import errors, jsonrpc
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line

Dialect = Standard | Legacy

# A versionless 0.3 client and an old script send the very same request for these.
AMBIGUOUS_METHODS = ("tasks/get", "tasks/cancel")
_ORIGINAL_METHODS = {"message/send", "SendMessage", "GetTask", "CancelTask", "tasks/query", "QueryTasks"}
_ORIGINAL_METHODS |= {"inbound/events", "internal/submit", "internal/cancel"}

# The JSON-RPC code, 1.0's name for it, and the HTTP status wherever errors have one.
ERRORS: dict[type[Exception], tuple[int, str, int]] = {
    errors.ParseError: (jsonrpc.PARSE_ERROR, "", 400),
    errors.InvalidRequest: (jsonrpc.INVALID_REQUEST, "", 400),
    errors.MethodNotFound: (jsonrpc.METHOD_NOT_FOUND, "", 400),
    errors.InvalidParams: (jsonrpc.INVALID_PARAMS, "", 400),
    errors.NotFound: (-32001, "TASK_NOT_FOUND", 404),
    errors.NotCancelable: (-32002, "TASK_NOT_CANCELABLE", 400),
    errors.PushNotSupported: (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED", 400),
    errors.UnsupportedOperation: (-32004, "UNSUPPORTED_OPERATION", 400),
    errors.Conflict: (-32004, "UNSUPPORTED_OPERATION", 409),
    errors.UnsupportedContent: (-32005, "CONTENT_TYPE_NOT_SUPPORTED", 400),
    errors.InvalidAgentResponse: (-32006, "INVALID_AGENT_RESPONSE", 500),
    errors.NoExtendedCard: (-32007, "EXTENDED_AGENT_CARD_NOT_CONFIGURED", 400),
    errors.UnsupportedVersion: (-32009, "VERSION_NOT_SUPPORTED", 400),
    errors.Unavailable: (jsonrpc.INTERNAL_ERROR, "", 503),
    Exception: (jsonrpc.INTERNAL_ERROR, "", 500),
}
_PLAIN_REASONS = {jsonrpc.INVALID_PARAMS: "INVALID_PARAMS", jsonrpc.INTERNAL_ERROR: "INTERNAL_ERROR"}
_RPC_STATUSES = {400: "FAILED_PRECONDITION", 404: "NOT_FOUND", 409: "ABORTED", 500: "INTERNAL", 503: "UNAVAILABLE"}


def by_version(version: str) -> Standard | None:
    """Return the dialect that an `A2A-Version` header names, or None if the header is blank."""
    wanted = ".".join(version.strip().split(".")[:2])
    found = next((dialect for dialect in (V1, V03) if dialect.name == wanted), None)
    if wanted and not found:
        raise errors.UnsupportedVersion(f'A2A version "{one_line(version, 20)}" is not supported. Use 1.0 or 0.3.')
    return found


def by_spelling(method: str) -> Standard:
    return V03 if "/" in method else V1


def by_shape(method: str, params: Json) -> Dialect:
    """Return the dialect of a request that names no version."""
    if method not in _ORIGINAL_METHODS:
        return by_spelling(method)
    message = params.get("message")
    is_tagged = isinstance(message, dict) and message.get("kind") == "message"
    return V03 if method == "message/send" and is_tagged else LEGACY


def classify(error: Exception) -> tuple[int, str, int]:
    return next(ERRORS[kind] for kind in type(error).__mro__ if kind in ERRORS)


def error_details(reason: str) -> list[Json]:
    return [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}]


def write_rest_error(error: errors.BridgeError) -> tuple[int, Json]:
    """Return the HTTP status for an error, and its body as a google.rpc.Status."""
    code, reason, status = classify(error)
    is_malformed = status == 400 and (not reason or isinstance(error, errors.UnsupportedContent))
    name = "INVALID_ARGUMENT" if is_malformed else _RPC_STATUSES[status]
    reason = reason or _PLAIN_REASONS.get(code, "INVALID_REQUEST")
    return status, {"error": {"code": status, "status": name, "message": str(error), "details": error_details(reason)}}


def write_error(dialect: Dialect, reply_to: object, error: errors.BridgeError) -> tuple[int, Json]:
    """Return an error's HTTP status and body. The standard dialects get a 200, as Hermes discards any other body."""
    code, reason, status = classify(error)
    data = error_details(reason) if reason and dialect is V1 else None
    return status if dialect is LEGACY else 200, jsonrpc.error(reply_to, code, str(error), data)
