"""Limits what one caller may ask for: so many requests a minute, and so many held open."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator

from hermes_codex.web.http.messages import Refusal, error_response

# Well below what the bridge can hold, so that guests cannot crowd out the operator.
MAX_OPEN, MAX_OPEN_PER_CALLER = 500, 100
MINUTE = 60.0


class CallerLimits:
    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        # Each request moves its caller's time on by its share of a minute. That time may be up to a minute ahead.
        self._paid_until: dict[str, float] = {}
        self._next_sweep = 0.0
        self._open: Counter[str] = Counter()
        self._lock = threading.Lock()

    def count_request(self, caller: str) -> None:
        if not self._per_minute:
            return
        with self._lock:
            now = time.monotonic()
            if now >= self._next_sweep:
                self._paid_until = {one: until for one, until in self._paid_until.items() if until > now}
                self._next_sweep = now + MINUTE
            until = max(self._paid_until.get(caller, now), now) + MINUTE / self._per_minute
            if (wait := round(until - now - MINUTE, 3)) > 0:
                raise _too_many(f"The limit is {self._per_minute:,} requests a minute.", math.ceil(wait))
            self._paid_until[caller] = until

    @contextlib.contextmanager
    def held_open(self, caller: str) -> Iterator[None]:
        with self._lock:
            if self._open[caller] >= MAX_OPEN_PER_CALLER or self._open.total() >= MAX_OPEN:
                raise _too_many("Too many sends and streams are open at once.", 5)
            self._open[caller] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open -= Counter([caller])


def _too_many(why: str, seconds: int) -> Refusal:
    advice = f"{why} Nothing was done. Try again in {seconds} s."
    return Refusal(error_response(429, "too many requests", advice, {"Retry-After": str(seconds)}))
