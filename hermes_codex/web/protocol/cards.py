"""Serves the agent card, cacheable and perhaps signed."""

from __future__ import annotations

import functools
import hashlib
import logging
from pathlib import Path

from hermes_codex.a2a.card import agent_card
from hermes_codex.a2a.signing import Signer
from hermes_codex.base.errors import SetupError, Unavailable
from hermes_codex.base.jsonrpc import encode
from hermes_codex.web.http.messages import Request, Response
from hermes_codex.web.http.router import Access, Route

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
MAX_AGE = 300
log = logging.getLogger(__name__)


class Cards:
    def __init__(self, *, needs_token: bool, push: bool, sign_key: Path | None, public_url: str = "") -> None:
        self._card = functools.partial(agent_card, needs_token=needs_token, push=push)
        self._signer = Signer(sign_key) if sign_key else None
        self._public_url = public_url
        self._signed = b""

    def routes(self, access: Access) -> list[Route]:
        return [Route("GET", path, access, self._serve) for path in CARD_PATHS]

    def _serve(self, request: Request) -> Response:
        body = self._body(request)
        tag = f'"{hashlib.sha256(body).hexdigest()[:32]}"'
        headers = {"Cache-Control": f"max-age={MAX_AGE}", "ETag": tag}
        held = {one.strip().removeprefix("W/") for one in request.header("If-None-Match").split(",")}
        return Response(b"", 304, headers=headers) if held & {tag, "*"} else Response(body, headers=headers)

    def _body(self, request: Request) -> bytes:
        if self._signer is None:
            return encode(self._card(self._public_url or request.base_url))
        try:
            # Never the Host header: a caller could have us sign a card that points at a server of their own.
            url = self._public_url or request.server_url
            self._signed = self._signed or encode(self._signer.signed(self._card(url)))
        except SetupError as error:
            log.warning("%s", error)
            raise Unavailable("The card cannot be signed just now. The operator's log says why.") from None
        return self._signed
