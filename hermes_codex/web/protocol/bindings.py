"""Reads a JSON-RPC or an HTTP+JSON request into one form, and writes replies back in its own.

It knows nothing of tasks, so the bridge and the sidecar share it.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hermes_codex.a2a import dialects
from hermes_codex.a2a.dialects import Dialect
from hermes_codex.a2a.methods import METHODS, REST_PREFIX, STANDARD_NAMES, STREAMING
from hermes_codex.a2a.standard import V03, V1
from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import BridgeError, MethodNotFound, UnsupportedContent, UnsupportedVersion
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.web.http.messages import EVENT_STREAM, Request, Response, event_frame, json_response
from hermes_codex.web.http.router import Access, Route

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_NUMBERS = ("historyLength", "history_length", "pageSize", "page_size")
_SWITCHES = ("includeArtifacts", "include_artifacts")


@dataclass(frozen=True)
class Ask:
    """One A2A request in either binding, and how to write its reply."""

    method: str  # its 1.0 name
    params: Json
    dialect: Dialect
    reply_to: object = None
    rest: bool = False

    def reply(self, result: object) -> Response:
        return json_response(self._wrapped(result))

    def frame(self, result: object) -> bytes:
        return event_frame(self._wrapped(result))

    def refusal(self, error: BridgeError) -> Response:
        if self.dialect is V03 and self.method in STREAMING:  # its clients take nothing but a stream here
            return Response(self.error_frame(error), content_type=EVENT_STREAM)
        status, body = self.write_error(error)
        return json_response(body, status)

    def error_frame(self, error: BridgeError) -> bytes:
        # With no envelope, only the event's name tells an error from a payload.
        return (b"event: error\n" if self.rest else b"") + event_frame(self.write_error(error)[1])

    def write_error(self, error: BridgeError) -> tuple[int, Json]:
        if self.rest:
            return dialects.write_rest_error(error)
        return dialects.write_error(self.dialect, self.reply_to, error)

    def _wrapped(self, result: object) -> object:
        return result if self.rest else jsonrpc.result(self.reply_to, result)


Answer = Callable[[Request, Ask], Response]
_UNREAD_REST = Ask("", {}, V1, rest=True)  # an HTTP+JSON error says nothing of its request


def a2a_version_of(request: Request) -> str:
    return request.header("A2A-Version") or request.query.get("A2A-Version", "").strip()


def standard_routes(prefix: str, access: Access, answer: Answer) -> list[Route]:
    """Return the routes of both bindings, with nothing of the original's dialect."""
    rpc = Route("POST", prefix or "/", access, functools.partial(answer_rpc, answer))
    return [rpc, *rest_routes(prefix, access, answer)]


def rest_routes(prefix: str, access: Access, answer: Answer) -> list[Route]:
    routes = []
    for tenant in ("", "/{tenant}"):
        for method, (_, spellings) in METHODS.items():
            for verb, path in map(str.split, spellings):
                handler = functools.partial(_answer_rest, answer, method, _PLACEHOLDER.findall(tenant + path))
                pattern = prefix + REST_PREFIX + _PLACEHOLDER.sub("{}", tenant + path)
                routes.append(Route(verb, pattern, access, handler, _refuse_rest_content))
    return routes


def answer_rpc(
    answer: Answer,
    request: Request,
    names: Mapping[str, str] = STANDARD_NAMES,
    guess_dialect: Callable[[str, Json], Dialect] = lambda method, _: dialects.by_spelling(method),
) -> Response:
    """Answer a JSON-RPC request, guessing its version if need be. `names` gives each method's name in 1.0."""
    version = a2a_version_of(request)
    ask = Ask("", {}, V1 if version else guess_dialect("", {}))
    try:
        envelope = jsonrpc.decode(request.body)
        ask = Ask("", {}, ask.dialect, jsonrpc.request_id(envelope))
        method, params = jsonrpc.read_request(envelope)
        dialect = dialects.by_version(version) or guess_dialect(method, params)
        ask = Ask(names.get(method, ""), params, dialect, ask.reply_to)
        jsonrpc.check_values(envelope)
        if not ask.method:
            raise MethodNotFound(f'There is no method "{one_line(method)}". Use one of: {", ".join(STANDARD_NAMES)}.')
        return answer(request, ask)
    except BridgeError as error:
        return ask.refusal(error)


def _answer_rest(answer: Answer, method: str, names: list[str], request: Request, *segments: str) -> Response:
    try:
        if dialects.by_version(a2a_version_of(request)) is V03:
            raise UnsupportedVersion("HTTP+JSON is served in A2A 1.0 only. For 0.3, use JSON-RPC on POST /.")
        params = {name: _typed(name, text) for name, text in request.query.items()} | request.json()
        return answer(request, Ask(method, params | dict(zip(names, segments, strict=True)), V1, rest=True))
    except BridgeError as error:
        return _UNREAD_REST.refusal(error)


def _typed(name: str, text: str) -> object:
    """Convert a query's text to its parameter's type. What does not convert stays text, for its reader to refuse."""
    if name in _NUMBERS and re.fullmatch(r"-?[0-9]{1,10}", text):
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text) if name in _SWITCHES else text


def _refuse_rest_content(advice: str) -> Response:
    return _UNREAD_REST.refusal(UnsupportedContent(advice))
