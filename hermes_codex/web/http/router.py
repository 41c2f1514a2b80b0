"""Guards every request, then hands it to its route. A route cannot be declared without saying who may use it."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from hermes_codex.a2a.dialects import classify
from hermes_codex.base.errors import BridgeError
from hermes_codex.core.sentences import say
from hermes_codex.web.http.messages import JSON_TYPE, Refusal, Request, Response, error_response, rpc_refusal

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_HOST = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?")
log = logging.getLogger(__name__)
Access = Callable[[Request], object]  # raises Refusal


def _unsupported_media_type(advice: str) -> Response:
    return rpc_refusal(415, advice, -32005).response


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # each {} is one segment, which the handler gets decoded, after the request
    access: Access
    handler: Callable[..., Response]
    refuse_content: Callable[[str], Response] = _unsupported_media_type


def anyone(request: Request) -> None:
    pass


class Router:
    def __init__(self, routes: Iterable[Route], *, loopback_only: bool = True, public_host: str = "") -> None:
        self._routes = [(re.compile(re.escape(route.path).replace(r"\{\}", "([^/]+)")), route) for route in routes]
        self._loopback_only = loopback_only
        self._names = (*LOOPBACK_NAMES, public_host.lower())

    def __call__(self, request: Request) -> Response:
        try:
            self._check_origin(request)
            route, segments = self._find(request)
            route.access(request)
            _check_content_type(request, route)
            return route.handler(request, *segments)
        except Refusal as refusal:
            return refusal.response
        except BridgeError as error:
            return error_response(classify(error)[2], str(error))
        except ConnectionError:
            raise
        except Exception:
            log.exception("%s %s failed", request.method, request.path[:200])
            return error_response(500, "internal error", say("own_fault"))

    def _check_origin(self, request: Request) -> None:
        """Refuse a foreign Host or Origin. This keeps web pages out, with or without a token."""
        host = _HOST.fullmatch(request.header("Host") or "localhost")
        if host is None or (self._loopback_only and host[1].lower() not in self._names):
            raise Refusal(error_response(400, "bad host", "Address this server as 127.0.0.1 or localhost."))
        if request.header("Origin").lower() not in ("", request.base_url.lower()):
            raise Refusal(error_response(403, "bad origin", "Pages from other sites may not call this server."))

    def _find(self, request: Request) -> tuple[Route, list[str]]:
        path = request.path.rstrip("/") or "/"
        matches = [(route, found) for pattern, route in self._routes if (found := pattern.fullmatch(path))]
        for route, found in matches:
            if route.method == request.method:
                return route, [unquote(segment) for segment in found.groups()]
        if matches:
            allowed = ", ".join(sorted({route.method for route, _ in matches}))
            raise Refusal(error_response(405, "method not allowed", f"This path takes {allowed}.", {"Allow": allowed}))
        raise Refusal(error_response(404, "not found", "There is no such path. A2A requests go to POST /."))


def _check_content_type(request: Request, route: Route) -> None:
    """Refuse a body that is not JSON. A page can post a form or plain text anywhere without asking, but not JSON."""
    media_type = request.header("Content-Type").partition(";")[0].strip().lower()
    if request.body and media_type not in (JSON_TYPE, "application/a2a+json"):
        raise Refusal(route.refuse_content(f"Send the body with the header Content-Type: {JSON_TYPE}."))
