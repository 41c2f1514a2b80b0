"""The dashboard's routes."""

from __future__ import annotations

from hermes_codex.bridge.assembly import Bridge
from hermes_codex.web.auth import Auth
from hermes_codex.web.dashboard.actions import PageActions
from hermes_codex.web.dashboard.changes import ChangeQueries
from hermes_codex.web.dashboard.page import page, static_file
from hermes_codex.web.dashboard.queries import Queries
from hermes_codex.web.http.messages import Response
from hermes_codex.web.http.router import Route, anyone


def dashboard_routes(bridge: Bridge, auth: Auth) -> list[Route]:
    queries, actions, operator = Queries(bridge), PageActions(bridge), auth.operator
    changes = ChangeQueries(bridge)
    return [
        Route("GET", "/", anyone, lambda _: Response(b"", 302, headers={"Location": "/ui"})),
        Route("GET", "/ui", anyone, page),
        Route("GET", "/ui/static/{}", anyone, static_file),
        Route("GET", "/ui/api/changes", operator, queries.changes),
        Route("GET", "/ui/api/overview", operator, queries.overview),
        Route("GET", "/ui/api/needs", operator, queries.needs),
        Route("GET", "/ui/api/usage", operator, queries.usage),
        Route("GET", "/ui/api/situation", operator, changes.situation),
        Route("GET", "/ui/api/diff", operator, changes.diff),
        Route("GET", "/ui/api/discarded", operator, changes.discarded),
        Route("GET", "/ui/api/choices", operator, queries.choices),
        Route("GET", "/ui/api/forecast", operator, queries.forecast),
        Route("GET", "/ui/api/search", operator, queries.search),
        Route("GET", "/ui/api/conversations", operator, queries.conversations),
        Route("GET", "/ui/api/conversations/{}", operator, queries.conversation),
        Route("GET", "/ui/api/conversations/{}/export", operator, queries.export),
        Route("GET", "/ui/api/calls/{}/diff", operator, queries.diff),
        Route("POST", "/ui/api/calls", operator, actions.start),
        Route("POST", "/ui/api/calls/{}/reply", operator, actions.reply),
        Route("POST", "/ui/api/calls/{}/steer", operator, actions.steer),
        Route("POST", "/ui/api/calls/{}/answer", operator, actions.answer),
        Route("POST", "/ui/api/calls/{}/again", operator, actions.run_again),
        Route("POST", "/ui/api/calls/{}/cancel", operator, actions.cancel),
        Route("POST", "/ui/api/calls/{}/release", operator, actions.release),
        Route("POST", "/ui/api/deletion-plan", operator, actions.plan_deletion),
        Route("POST", "/ui/api/deletion", operator, actions.delete),
    ]
