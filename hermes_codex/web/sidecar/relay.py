"""Passes one request to the bridge, once, and its reply back as it comes. Details of a failure go only to the log."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Generator, Iterator, Mapping
from urllib.parse import quote, urlencode

from hermes_codex.a2a.audience import GUEST_PREFIX
from hermes_codex.base.errors import BridgeError, InvalidAgentResponse, Unavailable
from hermes_codex.base.files import parse_line
from hermes_codex.base.invocation import typed_command
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import read_token
from hermes_codex.clients.http import NoAnswer, NotSent, OpenReply, open_request
from hermes_codex.web.http.messages import EVENT_STREAM, JSON_TYPE, Refusal, Request, Response, error_response, holding
from hermes_codex.web.protocol.bindings import Ask
from hermes_codex.web.sidecar.config import Config

SILENCE = 60.0  # the bridge says something every few seconds, however long a task takes
GRACE = 0.25  # a message that came whole is passed on, even if its sender has left at once
_HELD_BACK = 2**22  # bytes of a body; a longer one is passed on as it comes
_BUSY = "The bridge behind this sidecar is busy, so nothing was done. Try again shortly."
_DOWN = "The bridge behind this sidecar is down, so nothing was done. Try again once its operator has started it."
_REFUSED = "The bridge turned this sidecar away, so nothing was done. Its operator will find why in the sidecar's log."
_BROKE_OFF = (
    "The line to the bridge broke before its answer was complete. The request may have arrived, and a task goes on "
    "regardless. Do not send it as a new message: send /wait on the same context, or resend it with the same messageId."
)
log = logging.getLogger(__name__)


def locate_bridge(config: Config) -> tuple[str, str]:
    """Return the bridge's URL and credential. Each request asks anew, so a restart on another port is followed."""
    running = config.state.running_bridge()
    url = config.bridge_url or text_at(running, "url")
    if not url:
        raise NotSent(f"none is running on {config.state.root}")
    key = text_at(running, "key") if url == text_at(running, "url") else ""
    return url, config.bridge_token or key or read_token(config.state.token_file)


def relay(
    config: Config, request: Request, ask: Ask, headers: Mapping[str, str], held: contextlib.ExitStack
) -> Response:
    """Pass a request to the bridge and return its reply. A streamed reply takes `held` over, and closes it."""
    try:
        reply = held.enter_context(contextlib.closing(_forward(config, request, ask, headers)))
        if reply.is_stream and reply.status == 200 and reply.content_type in (JSON_TYPE, EVENT_STREAM):
            return Response(holding(held.pop_all(), _passed_on(reply, ask)), 200, reply.content_type, seated=True)
        body = reply.read_all()
    except NoAnswer as error:
        raise _broke_off(error) from None
    except BridgeError as error:
        log.warning("Cannot reach the bridge: %s. Start it with `%s start`.", error, typed_command())
        raise Unavailable(_DOWN) from None
    _check_is_a2a(reply, body)
    return Response(body, reply.status, reply.content_type)


def _forward(config: Config, request: Request, ask: Ask, headers: Mapping[str, str]) -> OpenReply:
    """Send the request to the bridge, with none of the caller's own headers."""
    url, token = locate_bridge(config)
    target = GUEST_PREFIX + quote(request.path, safe="/:%") + (f"?{urlencode(request.query)}" if ask.rest else "")
    fields = {"Content-Type": JSON_TYPE, "A2A-Version": ask.dialect.name, "Authorization": f"Bearer {token}", **headers}
    caller, not_before = request.caller, time.monotonic() + GRACE

    def given_up() -> bool:
        """Return True once the caller has left. Hanging up then lets the bridge see a retry as the same task."""
        return time.monotonic() > not_before and (caller.server_is_closing() or not caller.still_there())

    body = request.body or None
    return open_request(request.method, url + target, body, fields, timeout=SILENCE, each_read=True, given_up=given_up)


def _check_is_a2a(reply: OpenReply, body: bytes) -> None:
    """Raise unless the reply is A2A. The bridge's own refusals are written for the operator, and may name files."""
    if reply.status == 200 and reply.content_type in (JSON_TYPE, EVENT_STREAM):
        return
    said = parse_line(body)
    if text_at(said, "error", "status"):  # an HTTP+JSON error
        return
    detail = text_at(said, "message") or "Check --bridge-url, and that both are of one release."
    log.warning("The bridge answered with HTTP %d. %s", reply.status, detail)
    if reply.status == 503 and text_at(said, "error") == "busy":
        raise Refusal(error_response(503, "busy", _BUSY))
    if reply.status in (401, 503):
        raise Unavailable(_REFUSED)
    raise InvalidAgentResponse(
        "The bridge's answer was not A2A, so it is unknown whether the request was acted on. Tell its operator."
    )


def _passed_on(reply: OpenReply, ask: Ask) -> Generator[bytes, None, None]:
    """Yield the reply in whole frames, or as a whole body unless it is long, so that an error can follow a break."""
    is_events = reply.content_type == EVENT_STREAM
    try:
        yield from (_whole_frames if is_events else _blanks_then_body)(reply.pieces())
    except NoAnswer as error:
        problem = _broke_off(error)
        yield ask.error_frame(problem) if is_events else encode(ask.write_error(problem)[1])


def _whole_frames(pieces: Iterator[bytes]) -> Iterator[bytes]:
    pending = b""
    for piece in pieces:
        whole, end, pending = (pending + piece).rpartition(b"\n\n")
        yield whole + end


def _blanks_then_body(pieces: Iterator[bytes]) -> Iterator[bytes]:
    body = bytearray()
    for piece in pieces:
        if not (body or piece.strip()):
            yield piece
            continue
        body += piece
        if len(body) > _HELD_BACK:
            yield bytes(body)
            try:
                yield from pieces
            except NoAnswer as error:  # too late for an error: the caller learns it from the missing last chunk
                raise ConnectionAbortedError(str(_broke_off(error))) from None
            return
    yield bytes(body)


def _broke_off(error: NoAnswer) -> Unavailable:
    log.info("A request ended before the bridge's answer did: %s.", error)
    return Unavailable(_BROKE_OFF)
