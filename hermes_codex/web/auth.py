"""Checks the tokens, keys and tickets of requests. It uses no cookie, since that reaches every port on localhost."""

from __future__ import annotations

import hmac
import secrets
import threading
import time
from collections.abc import Iterable

from hermes_codex.core.settings import Settings
from hermes_codex.web.http.messages import Refusal, Request, error_response

TICKET_SECONDS = 60
KEY_SECONDS = 30 * 86_400


def is_one_of(given: str, accepted: Iterable[str]) -> bool:
    """Return True if `given` is one of the accepted tokens. Each comparison takes constant time."""
    matches = [hmac.compare_digest(given.encode("utf-8", "replace"), token.encode()) for token in accepted if token]
    return any(matches)


class Auth:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # Our own commands read this from the state directory, so they work however the token was given.
        self.local_key = secrets.token_hex(24)
        self._tickets: dict[str, float] = {}
        self._lock = threading.Lock()

    def token_holder(self, request: Request) -> None:
        if self._settings.token and not is_one_of(request.bearer, [self._settings.token, self.local_key]):
            where = f"Send the header Authorization: Bearer TOKEN. The token is {self._settings.token_origin}."
            raise Refusal(error_response(401, "unauthorized", f"The token is missing or wrong. {where}"))

    def operator(self, request: Request) -> None:
        """Refuse a request that has neither the token nor a dashboard's key."""
        expiry = request.bearer.partition(".")[0]
        current = expiry.isascii() and expiry.isdecimal() and len(expiry) < 12 and int(expiry) > time.time()
        if not (current and is_one_of(request.bearer, [self._key(int(expiry))])):
            self.token_holder(request)

    def is_reporter(self, request: Request) -> bool:
        return not self._settings.token or is_one_of(request.bearer, self._settings.inbound_tokens)

    def ticket_holder(self, request: Request) -> None:
        """Use up the request's ticket. Without one, refuse it unless `operator` takes it."""
        with self._lock:
            ticket = next((ticket for ticket in self._tickets if is_one_of(request.bearer, [ticket])), "")
            expiry = self._tickets.pop(ticket, 0)
        if expiry < time.monotonic():
            self.operator(request)

    def new_ticket(self) -> str:
        ticket, now = secrets.token_hex(16), time.monotonic()
        with self._lock:
            self._tickets = {old: expiry for old, expiry in self._tickets.items() if expiry > now}
            self._tickets[ticket] = now + TICKET_SECONDS
        return ticket

    def new_key(self) -> str:
        """Return what a browser keeps in place of the token. It outlives a restart, but not a change of token."""
        return self._key(int(time.time()) + KEY_SECONDS)

    def _key(self, expiry: int) -> str:
        return f"{expiry}.{hmac.new(self._settings.token.encode(), b'dashboard %d' % expiry, 'sha256').hexdigest()}"
