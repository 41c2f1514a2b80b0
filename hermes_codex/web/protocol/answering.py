"""Answers an A2A request of any binding, for the operator or for a guest."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator

from hermes_codex.a2a.audience import GUEST_HEADER, Audience, read_guest
from hermes_codex.base.errors import BridgeError
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.http.messages import EVENT_STREAM, Request, Response, holding
from hermes_codex.web.protocol import push_verbs, streams, verbs
from hermes_codex.web.protocol.bindings import Ask
from hermes_codex.web.protocol.call import A2aCall

QUERY = "QueryTasks"  # the original's; no guest's request is ever read as this
_VERBS: dict[str, Callable[[A2aCall], object]] = {
    "SendMessage": verbs.send,
    "GetTask": verbs.get,
    "ListTasks": verbs.list_lazily,
    "CancelTask": verbs.cancel,
    "CreateTaskPushNotificationConfig": push_verbs.create,
    "GetTaskPushNotificationConfig": push_verbs.get,
    "ListTaskPushNotificationConfigs": push_verbs.list_all,
    "DeleteTaskPushNotificationConfig": push_verbs.delete,
    "GetExtendedAgentCard": verbs.extended_card,
    QUERY: verbs.query_lazily,
}
_STREAMS = {"SendStreamingMessage": streams.send, "SubscribeToTask": streams.subscribe}
log = logging.getLogger(__name__)


def for_operator(bridge: Bridge, request: Request, ask: Ask) -> Response:
    settings = bridge.settings
    return _answer(bridge, request, ask, Audience(reasoning=settings.reasoning, push_allow=settings.push_allow))


def for_guest(bridge: Bridge, request: Request, ask: Ask) -> Response:
    guest = read_guest(request.header(GUEST_HEADER))
    try:
        return _answer(bridge, request, ask, guest)
    except BridgeError as error:
        raise type(error)(bridge.discretion.text(str(error), guest.owner)) from None


def _answer(bridge: Bridge, request: Request, ask: Ask, audience: Audience) -> Response:
    with _own_faults_reported(ask), contextlib.ExitStack() as held:
        span = bridge.tracer.request(ask.method, ask.dialect.name, audience.owner, request.header("traceparent"))
        traceparent = held.enter_context(span)
        call = A2aCall(bridge, request, ask.dialect, ask.params, audience, traceparent, held)
        if ask.method not in _STREAMS:
            return ask.reply(_VERBS[ask.method](call))
        frames = streams.frames(ask, _STREAMS[ask.method](call))
        return Response(holding(held.pop_all(), frames), content_type=EVENT_STREAM, seated=True)


@contextlib.contextmanager
def _own_faults_reported(ask: Ask) -> Iterator[None]:
    """Report a fault of our own as the protocol's internal error, which a client can read, and not as a 500."""
    try:
        yield
    except (BridgeError, ConnectionError):
        raise
    except Exception:
        log.exception("%s failed", ask.method)
        raise BridgeError(
            "The bridge hit a fault of its own, and its log has the details. If this was a message, it may have been "
            "accepted: resend it only with the same messageId."
        ) from None
