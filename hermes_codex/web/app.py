"""Lists the bridge's routes, each with who may use it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from hermes_codex.a2a.audience import GUEST_PREFIX
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web import metrics
from hermes_codex.web.auth import Auth
from hermes_codex.web.bridge_routes import BridgeRoutes
from hermes_codex.web.chat_routes import ChatRoutes
from hermes_codex.web.copy_routes import CopyRoutes
from hermes_codex.web.dashboard.routes import dashboard_routes
from hermes_codex.web.http.messages import EVENT_STREAM, Response, json_response
from hermes_codex.web.http.router import Route, anyone
from hermes_codex.web.protocol import answering
from hermes_codex.web.protocol.bindings import rest_routes, standard_routes
from hermes_codex.web.protocol.cards import Cards
from hermes_codex.web.protocol.reports import INBOUND, take_report
from hermes_codex.web.protocol.rpc import Rpc
from hermes_codex.web.report_routes import ReportRoutes
from hermes_codex.web.task_routes import TaskRoutes


def all_routes(bridge: Bridge, auth: Auth, shut_down: Callable[[], None]) -> list[Route]:
    return [*_protocol_routes(bridge, auth), *_plain_routes(bridge, auth, shut_down), *dashboard_routes(bridge, auth)]


def _protocol_routes(bridge: Bridge, auth: Auth) -> list[Route]:
    """Return the routes through which another agent talks to the bridge."""
    settings, rpc = bridge.settings, Rpc(bridge, auth)
    cards = Cards(needs_token=bool(settings.token), push=settings.push_allow is not None, sign_key=settings.sign_key)
    return [
        Route("POST", "/", rpc.operator_or_reporter, rpc.serve),
        Route("POST", f"/{INBOUND}", anyone, partial(take_report, bridge, auth)),
        *cards.routes(anyone),
        *rest_routes("", auth.operator, partial(answering.for_operator, bridge)),
        *standard_routes(GUEST_PREFIX, auth.token_holder, partial(answering.for_guest, bridge)),
    ]


def _plain_routes(bridge: Bridge, auth: Auth, shut_down: Callable[[], None]) -> list[Route]:
    tasks, copies, chat, reports = TaskRoutes(bridge), CopyRoutes(bridge), ChatRoutes(bridge), ReportRoutes(bridge)
    whole, operator, token_holder = BridgeRoutes(bridge, shut_down), auth.operator, auth.token_holder
    return [
        Route("GET", "/tasks", operator, tasks.listing),
        Route("GET", "/tasks/{}", operator, tasks.show),
        Route("DELETE", "/tasks/{}", operator, tasks.delete),
        Route("GET", "/tasks/{}/events", operator, tasks.events),
        Route("GET", "/tasks/{}/conversation", operator, tasks.conversation),
        Route("GET", "/tasks/{}/diff", operator, tasks.diff),
        Route("POST", "/tasks/{}/decision", operator, tasks.decide),
        Route("POST", "/uploads", operator, tasks.upload),
        Route("GET", "/internal/tasks/{}", operator, tasks.internal),
        Route("GET", "/copies", operator, copies.listing),
        Route("POST", "/changes/{}", operator, copies.act),
        Route("GET", "/health", anyone, lambda _: json_response({"ok": True, "service": metrics.SERVICE})),
        Route("GET", "/metrics", operator, partial(metrics.response, bridge)),
        Route("GET", "/status", operator, whole.status),
        Route("POST", "/retry", operator, whole.retry),
        Route("POST", "/shutdown", token_holder, whole.shutdown),
        Route("GET", "/workstreams", operator, whole.workstreams),
        Route("POST", "/workstreams/{}/rotate", operator, partial(whole.end_generation, rotate=True)),
        Route("POST", "/workstreams/{}/close", operator, partial(whole.end_generation, rotate=False)),
        Route("GET", "/monitor-token", token_holder, lambda _: json_response({"token": bridge.settings.token})),
        Route("POST", "/ui/ticket", token_holder, lambda _: json_response({"ticket": auth.new_ticket()})),
        Route("POST", "/ui/key", auth.ticket_holder, lambda _: json_response({"key": auth.new_key()})),
        Route("GET", "/chat/changes", operator, lambda _: Response(chat.changes(), content_type=EVENT_STREAM)),
        Route("GET", "/chat/news/{}", operator, chat.news),
        Route("POST", "/chat/send", operator, chat.send),
        Route("POST", "/chat/find", operator, chat.find),
        Route("GET", "/chat/teaching", operator, chat.teaching),
        Route("GET", "/usage", operator, reports.usage),
        Route("GET", "/failures", operator, reports.failures),
        Route("POST", "/failures/seen", operator, reports.mark_seen),
    ]
