"""The dashboard's routes."""

from __future__ import annotations

from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.dashboard.page import page, static_file
from hermes_codex.web.router import Route, anyone


def dashboard_routes(bridge: Bridge, auth: Auth) -> list[Route]:
    return [Route("GET", "/ui", anyone, page), Route("GET", "/ui/static/{}", anyone, static_file)]
