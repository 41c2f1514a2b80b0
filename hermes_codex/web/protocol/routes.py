"""Everything through which another agent talks to the bridge."""

from __future__ import annotations

from functools import partial

from hermes_codex.a2a.audience import GUEST_PREFIX
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.http.router import Route, anyone
from hermes_codex.web.protocol import answering
from hermes_codex.web.protocol.bindings import rest_routes, standard_routes
from hermes_codex.web.protocol.cards import Cards
from hermes_codex.web.protocol.rpc import Rpc


def protocol_routes(bridge: Bridge, auth: Auth) -> list[Route]:
    settings = bridge.settings
    cards = Cards(needs_token=bool(settings.token), push=settings.push_allow is not None, sign_key=settings.sign_key)
    return [
        *Rpc(bridge, auth).routes(),
        *cards.routes(anyone),
        *rest_routes("", auth.operator, partial(answering.for_operator, bridge)),
        *standard_routes(GUEST_PREFIX, auth.token_holder, partial(answering.for_guest, bridge)),
    ]
