"""The dashboard's routes."""

from __future__ import annotations

from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.router import Route


def dashboard_routes(bridge: Bridge, auth: Auth) -> list[Route]:
    return []
