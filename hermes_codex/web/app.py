"""All of the bridge's routes."""

from __future__ import annotations

from collections.abc import Callable

from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.bridge_routes import BridgeRoutes
from hermes_codex.web.chat_routes import ChatRoutes
from hermes_codex.web.copy_routes import CopyRoutes
from hermes_codex.web.dashboard.routes import dashboard_routes
from hermes_codex.web.http.router import Route
from hermes_codex.web.protocol.routes import protocol_routes
from hermes_codex.web.report_routes import ReportRoutes
from hermes_codex.web.task_routes import TaskRoutes


def all_routes(bridge: Bridge, auth: Auth, shut_down: Callable[[], None]) -> list[Route]:
    return [
        *protocol_routes(bridge, auth),
        *TaskRoutes(bridge, auth).routes(),
        *CopyRoutes(bridge, auth).routes(),
        *BridgeRoutes(bridge, auth, shut_down).routes(),
        *ChatRoutes(bridge, auth).routes(),
        *ReportRoutes(bridge, auth).routes(),
        *dashboard_routes(bridge, auth),
    ]
