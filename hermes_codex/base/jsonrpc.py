"""JSON from outside, and the JSON-RPC 2.0 envelope. The MCP handshake loads this, so it imports little."""

from __future__ import annotations

import json

from hermes_codex.base.errors import InvalidParams, InvalidRequest, ParseError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
MAX_DEPTH = 64  # far beyond real messages, far below the recursion limit of whatever handles them next


def decode(data: bytes) -> Any:
    try:
        return json.loads(data.decode("utf-8-sig"), parse_constant=_refuse_constant)
    except RecursionError:
        raise ParseError(f"The JSON is nested too deeply. Keep it within {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise ParseError(f"The request is not valid JSON ({error}). Send one JSON value, in UTF-8.") from None


def encode(value: object) -> bytes:
    """Return one line of compact UTF-8 JSON. A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "backslashreplace")


def check_values(value: object, depth: int = 0) -> None:
    """Refuse what JSON can spell but files, agents and consoles cannot take."""
    if depth > MAX_DEPTH:
        raise InvalidParams(f"The JSON is nested too deeply. Keep it within {MAX_DEPTH} levels.")
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise InvalidParams(
                f"A text holds the lone surrogate \\u{ord(value[error.start]):x} at position {error.start}, "
                "which is half of a character. Remove it and send again."
            ) from None
    elif isinstance(value, (dict, list)):
        for inner in [*value, *value.values()] if isinstance(value, dict) else value:
            check_values(inner, depth + 1)


def request_id(message: object) -> str | int | float | None:
    """Return the id to answer with, which is null unless the message has a usable one."""
    found = message.get("id") if isinstance(message, dict) else None
    if isinstance(found, bool) or not isinstance(found, (str, int, float)) or found in (float("inf"), float("-inf")):
        return None
    return found


def read_request(message: object) -> tuple[str, dict[str, Any]]:
    """Return the method and the params of a request. Absent or null params count as empty."""
    if not isinstance(message, dict):
        raise InvalidRequest('A request must be a JSON object with "method" and "params".')
    if message.get("jsonrpc", "2.0") != "2.0":
        raise InvalidRequest('"jsonrpc" must be "2.0".')
    if message.get("id") is not None and request_id(message) is None:
        raise InvalidRequest('"id" must be a string or a number.')
    method, params = message.get("method"), message.get("params")
    if not isinstance(method, str) or not method:
        raise InvalidRequest('"method" must be the name of a method, as a string.')
    if params is not None and not isinstance(params, dict):
        raise InvalidParams('"params" must be an object.')
    return method, params or {}


def result(reply_to: object, value: object) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": reply_to, "result": value}


def error(reply_to: object, code: int, message: str, data: object = None) -> dict[str, Any]:
    detail = {"code": code, "message": message} | ({} if data is None else {"data": data})
    return {"jsonrpc": "2.0", "id": reply_to, "error": detail}


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")
