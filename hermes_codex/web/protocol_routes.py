"""Everything through which another agent talks to the bridge."""

from __future__ import annotations

from hermes_codex.a2a.card import agent_card
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.messages import Request, Response, json_response
from hermes_codex.web.router import Route, anyone
from hermes_codex.web.rpc import Rpc

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")


def protocol_routes(bridge: Bridge, auth: Auth) -> list[Route]:
    def card(request: Request) -> Response:
        return json_response(agent_card(request.base_url, needs_token=bool(bridge.settings.token)))

    return [*Rpc(bridge, auth).routes(), *(Route("GET", path, anyone, card) for path in CARD_PATHS)]
