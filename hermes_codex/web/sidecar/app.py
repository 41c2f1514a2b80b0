"""All of the sidecar's routes, and the server that offers them."""

from __future__ import annotations

import contextlib
import ssl
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from hermes_codex.a2a.audience import GUEST_HEADER, write_guest
from hermes_codex.a2a.methods import WAITING
from hermes_codex.base.errors import SetupError
from hermes_codex.bridge.tracing.tracer import Tracer
from hermes_codex.web.http.messages import Request, Response, json_response
from hermes_codex.web.http.router import Route, Router, anyone
from hermes_codex.web.http.server import Server
from hermes_codex.web.protocol.bindings import Ask, standard_routes
from hermes_codex.web.protocol.cards import Cards
from hermes_codex.web.sidecar.config import Config
from hermes_codex.web.sidecar.gate import Gate
from hermes_codex.web.sidecar.limits import CallerLimits
from hermes_codex.web.sidecar.relay import relay

SERVICE = "a2a-sidecar"


class Sidecar:
    def __init__(self, config: Config, tracer: Tracer) -> None:
        self._config, self._tracer = config, tracer
        self._limits = CallerLimits(config.rate)
        self._gate = Gate(config, self._limits)

    def routes(self) -> list[Route]:
        config = self._config
        cards = Cards(
            needs_token=bool(config.tokens),
            push=config.push_allow is not None,
            sign_key=config.sign_key,
            public_url=config.public_url,
        )
        return [
            Route("GET", "/health", anyone, lambda _: json_response({"ok": True, "service": SERVICE})),
            *cards.routes(self._gate.anyone),
            *standard_routes("", self._gate.token_holder, self._answer),
        ]

    def _answer(self, request: Request, ask: Ask) -> Response:
        guest = self._gate.guest(request, ask.params)
        with contextlib.ExitStack() as held:
            span = self._tracer.request(ask.method, ask.dialect.name, guest.owner, request.header("traceparent"))
            traceparent = held.enter_context(span)
            if ask.method in WAITING:  # so a cancel always gets through
                held.enter_context(self._limits.held_open(self._gate.caller(request)))
                held.enter_context(request.caller.seat())
            headers = {GUEST_HEADER: write_guest(guest), "traceparent": traceparent}
            return relay(self._config, request, ask, headers, held)


@contextlib.contextmanager
def serving(config: Config) -> Iterator[Server]:
    with contextlib.closing(Tracer(SERVICE, config.environ, on=config.tracing)) as tracer:
        public = urlsplit(config.public_url)
        public_host = public.netloc.removesuffix(f":{public.port}")
        router = Router(Sidecar(config, tracer).routes(), loopback_only=config.loopback, public_host=public_host)
        with Server(config.host, config.port, router, _tls(*config.tls_files) if config.tls_files else None) as server:
            server.start()
            try:
                yield server
            finally:
                server.stop()


def _tls(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # with no password at all, it would prompt for one
    except OSError as error:
        raise SetupError(
            f"Cannot use {certificate} with {key}: {error}. They must be a PEM certificate and its own key, "
            "with no passphrase."
        ) from None
    return context
