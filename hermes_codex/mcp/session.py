"""Answers one client's requests from a catalog. Tool calls run side by side; all else is answered at once."""

from __future__ import annotations

import itertools
import threading
import time

from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import BridgeError, InvalidParams, InvalidRequest, MethodNotFound, ParseError
from hermes_codex.base.version import VERSION
from hermes_codex.mcp import framing, revisions
from hermes_codex.mcp.catalog import WITHDRAWN, Call, text_result
from hermes_codex.mcp.log import log_failure
from hermes_codex.mcp.schema import check_arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import TypeVar

    from hermes_codex.base.files import Json
    from hermes_codex.mcp.catalog import Catalog, Tool

    T = TypeVar("T")

MAX_CALLS = 256  # each has a thread and a few descriptors
MAX_BATCH = 1000
_CODES = {
    ParseError: jsonrpc.PARSE_ERROR,
    InvalidRequest: jsonrpc.INVALID_REQUEST,
    MethodNotFound: jsonrpc.METHOD_NOT_FOUND,
    InvalidParams: jsonrpc.INVALID_PARAMS,
    revisions.UnknownRevision: revisions.UNSUPPORTED_REVISION,
}


class _Replies:
    """The replies to one frame. A batch is answered in one piece, when the last of its messages is done."""

    def __init__(self, write: Callable[[bytes], None], headed: bool, batch_size: int = 0) -> None:
        self._write = write
        self._headed = headed
        self._batch_size = batch_size
        self._collected: list[Json | None] = []
        self._lock = threading.Lock()

    def send(self, value: object) -> None:
        if value:
            self._write(framing.wrap(jsonrpc.encode(value), headed=self._headed))

    def done(self, reply: Json | None) -> None:
        with self._lock:
            self._collected.append(reply)
            if len(self._collected) >= self._batch_size:
                self.send([each for each in self._collected if each] if self._batch_size else reply)


class _Running:
    """A tool call under way. Nothing is sent for it once it is answered, or withdrawn by the client."""

    def __init__(self, replies: _Replies, arguments: Json, meta: Json, client: str) -> None:
        self.call = Call(arguments, meta, threading.Event(), self.progress, client)
        self.ended = threading.Event()
        self._replies = replies
        self._token = meta.get("progressToken")
        self._steps = itertools.count(1)
        self.answered = False
        self._lock = threading.Lock()

    def progress(self, message: str) -> None:
        with self._lock:
            if not self.answered and type(self._token) in (str, int):
                params = {"progressToken": self._token, "progress": next(self._steps), "message": message}
                self._replies.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})

    def close(self, reply: Json | None) -> None:
        with self._lock:
            if not self.answered:
                self.answered = True
                self._replies.done(reply)


class McpSession:
    def __init__(self, catalog: Catalog, write: Callable[[bytes], None]) -> None:
        """Begin a session. `write` sends one whole frame, and is called from many threads."""
        self._catalog = catalog
        self._write = write
        self._server_info = {"name": catalog.name, "version": VERSION}
        self._running: dict[object, _Running] = {}
        self._client = ""

    def receive(self, frame: framing.Frame) -> None:
        try:
            messages, batch_size = _unpack(frame)
        except BridgeError as error:
            _Replies(self._write, frame.headed).done(_refusal(None, error))
            return
        replies = _Replies(self._write, frame.headed, batch_size)
        for message in messages:
            request_id = jsonrpc.request_id(message)
            try:
                self._dispatch(message, request_id, replies)
            except BridgeError as error:
                replies.done(None if _is_notification(message) else _refusal(request_id, error))
            except Exception:
                replies.done(_bug(request_id))

    def close(self, patience: float) -> None:
        """Cancel the running calls, and give them `patience` seconds to stop their work."""
        deadline = time.monotonic() + patience
        calls = list(self._running.values())
        for running in calls:
            running.call.cancel()
        for running in calls:
            running.ended.wait(deadline - time.monotonic())

    def _dispatch(self, message: object, request_id: object, replies: _Replies) -> None:
        if isinstance(message, dict) and "method" not in message and ("result" in message or "error" in message):
            replies.done(None)  # a response; answering it could start an endless exchange
            return
        method, params = jsonrpc.read_request(message)
        if _is_notification(message):
            if method == "notifications/cancelled":
                self._withdraw(jsonrpc.request_id({"id": params.get("requestId")}))
            replies.done(None)
            return
        if request_id is None:
            raise InvalidRequest('"id" must be a string or a number. Leave it out for a notification.')
        fields = revisions.result_fields(method, _object(params, "_meta"), self._server_info)
        if method == "tools/call":
            self._start_call(request_id, params, fields, replies)
        else:
            replies.done(jsonrpc.result(request_id, self._answer(method, params) | fields))

    def _answer(self, method: str, params: Json) -> Json:
        catalog = self._catalog
        if method == "initialize":
            self._client = revisions.client_name(params)
            revision = revisions.agree(params.get("protocolVersion"))
            return {"protocolVersion": revision, "serverInfo": self._server_info, **self._introduction()}
        if method == "server/discover":
            return {"supportedVersions": revisions.REVISIONS, **self._introduction()}
        if method == "ping":
            return {}
        if method == "tools/list":
            return {"tools": [tool.listing for tool in catalog.tools.values()]}
        if method == "prompts/list" and catalog.prompts:
            return {"prompts": [prompt.listing for prompt in catalog.prompts.values()]}
        if method == "prompts/get" and catalog.prompts:
            prompt = _named(catalog.prompts, params, "prompt")
            text = prompt.render(check_arguments(prompt.schema, _object(params, "arguments")))
            message = {"role": "user", "content": {"type": "text", "text": text}}
            return {"description": prompt.description, "messages": [message]}
        raise MethodNotFound(f"This server has no method {method[:80]!r}. tools/list shows what it offers.")

    def _introduction(self) -> Json:
        offered = ("tools", "prompts") if self._catalog.prompts else ("tools",)
        capabilities = {kind: {"listChanged": False} for kind in offered}
        return {"capabilities": capabilities, "instructions": self._catalog.instructions}

    def _start_call(self, request_id: object, params: Json, fields: Json, replies: _Replies) -> None:
        tool = _named(self._catalog.tools, params, "tool")
        arguments, meta = _object(params, "arguments"), _object(params, "_meta")
        self._running = {key: call for key, call in self._running.items() if not call.ended.is_set()}
        if request_id in self._running and not self._running[request_id].answered:
            raise InvalidRequest("A call with this id is still running. Give each request an id of its own.")
        if len(self._running) >= MAX_CALLS:
            raise InvalidRequest(f"{MAX_CALLS} calls are running already. Call again when one has ended.")
        client = revisions.client_name(meta) or self._client
        running = self._running[request_id] = _Running(replies, arguments, meta, client)

        def work() -> None:
            try:
                reply = jsonrpc.result(request_id, _run(tool, running.call) | fields)
            except Exception:
                reply = _bug(request_id)
            running.close(reply)
            running.ended.set()

        threading.Thread(target=work, name=f"call {tool.name}", daemon=True).start()

    def _withdraw(self, request_id: object) -> None:
        if running := self._running.get(request_id):
            running.close(None)
            running.call.cancel(WITHDRAWN)


def _run(tool: Tool, call: Call) -> Json:
    try:
        call.arguments = check_arguments(tool.schema, call.arguments)
        return tool.run(call)
    except BridgeError as error:
        return text_result(str(error), failed=True)


def _unpack(frame: framing.Frame) -> tuple[list[object], int]:
    """Return a frame's messages, and their number if they came as a batch."""
    if frame.fault:
        raise InvalidRequest(frame.fault)
    value = jsonrpc.decode(frame.body)
    if not isinstance(value, list):
        return [value], 0
    if not 0 < len(value) <= MAX_BATCH:
        raise InvalidRequest(f"A batch must hold 1 to {MAX_BATCH:,} messages.")
    return value, len(value)


def _is_notification(message: object) -> bool:
    return isinstance(message, dict) and "id" not in message and isinstance(message.get("method"), str)


def _object(params: Json, name: str) -> Json:
    value = params.get(name)
    if value is not None and not isinstance(value, dict):
        raise InvalidParams(f'"{name}" must be an object.')
    return value or {}


def _named(offered: Mapping[str, T], params: Json, kind: str) -> T:
    name = params.get("name")
    if not isinstance(name, str) or name not in offered:
        raise InvalidParams(f'"name" names no {kind} of this server. Use one of: {", ".join(offered)}.')
    return offered[name]


def _refusal(request_id: object, error: BridgeError) -> Json:
    code = _CODES.get(type(error), jsonrpc.INTERNAL_ERROR)
    return jsonrpc.error(request_id, code, str(error), getattr(error, "data", None))


def _bug(request_id: object) -> Json:
    log_failure("A request")
    text = "The MCP server hit a bug; its log has the details. The work may have begun: check before you call again."
    return jsonrpc.error(request_id, jsonrpc.INTERNAL_ERROR, text)
