"""Says whom a request is answered for: the operator, or a guest for whom the sidecar vouches."""

from __future__ import annotations

import json
from dataclasses import dataclass

from hermes_codex.a2a.targets import check_entry
from hermes_codex.base.errors import InvalidRequest
from hermes_codex.core import records
from hermes_codex.core.task import OPERATOR

# Guests have paths of their own, so that a header that goes missing cannot turn one into the operator.
GUEST_PREFIX = "/guest"
GUEST_HEADER = "Hermes-Codex-Guest"


@dataclass(frozen=True)
class Audience:
    owner: str = OPERATOR
    reasoning: bool = False
    push_allow: tuple[str, ...] | None = None  # None when push notifications are off


def write_guest(guest: Audience) -> str:
    return json.dumps(records.dump(guest))


def read_guest(header: str) -> Audience:
    try:
        guest = records.load(Audience, json.loads(header))
        for entry in guest.push_allow or ():
            check_entry(entry)
        if guest.owner != OPERATOR and guest.owner.isprintable():
            return guest
    except (ValueError, RecursionError):
        pass
    raise InvalidRequest(f"This path is for the sidecar, which names an owner in {GUEST_HEADER}. Use POST /.")
