"""Finds the contexts that a verb fits, for a person who has left the context out or has misremembered it."""

from __future__ import annotations

import contextlib
import itertools
import time

from hermes_codex.base.errors import BridgeError
from hermes_codex.bridge.copying.custody import address_of, key_of
from hermes_codex.bridge.verbs.scope import Parts
from hermes_codex.core.task import Direction, State
from hermes_codex.core.verbs import Verb, Waits
from hermes_codex.core.workstream import DAY, context_name

_ROWS_SEARCHED = 100


def is_known(parts: Parts, owner: str, name: str) -> bool:
    """Return True if the owner has a context of that name."""
    had_unkept = parts.dispatcher.workplaces.custody.had_unkept(key_of(owner, name))
    return had_unkept or any(parts.contexts.is_used(owner, one) for one in parts.contexts.generations_of(owner, name))


def fitting(parts: Parts, owner: str, verb: Verb) -> list[str]:
    """Return the names of the owner's contexts on which a verb could be meant, the likeliest first."""
    if verb.waits:
        own = (one for one in parts.ledger.unfinished() if one.owner == owner and one.direction is Direction.OUTBOUND)
        busy = (one.context_id for one in own if one.state is State.RUNNING or not verb.is_for_a_run)
        names = list(dict.fromkeys(map(context_name, busy)))
        return names if names or verb.is_for_a_run or verb.waits is Waits.FOR_END else _recent(parts, owner)
    custody = parts.dispatcher.workplaces.custody
    addresses = (address_of(one.key) for one in custody.unkept())
    situations = {name: "unkept" for whose, name in addresses if whose == owner}
    for name in _recent(parts, owner):
        if name not in situations:
            has_copy = not custody.is_empty and custody.copies.has_copy(key_of(owner, name))
            situations[name] = "copy" if has_copy else "in-place"
    steps, where = joined(parts, owner), verb.button.where.split() if verb.button else situations.values()
    return [name for name, situation in situations.items() if situation in where and name not in steps]


def joined(parts: Parts, owner: str) -> dict[str, str]:
    """Return each context whose unkept work another's copy holds too, with the name of that other."""
    custody, ledger, found = parts.dispatcher.workplaces.custody, parts.ledger, dict[str, str]()

    def is_part_of(step: str, name: str) -> bool:
        with contextlib.suppress(BridgeError):
            own = custody.copies.pieces(key_of(owner, step))
            return bool(own) and own <= custody.copies.pieces(key_of(owner, name))
        return False

    for name in (name for whose, name in map(address_of, custody.unkept_counts()) if whose == owner):
        recent = ledger.conversation(owner, parts.contexts.generations_of(owner, name)[0]).recent
        for task in (task for task in ledger.find(recent) if task.state is State.COMPLETED):
            unchanged = (one for one in task.after if ledger.conversation(owner, one).last_used <= (task.started or 0))
            found |= {context_name(step): name for step in unchanged if is_part_of(step, name)}
    return found


def _recent(parts: Parts, owner: str) -> list[str]:
    """Return the contexts that were used within a day of the last one."""
    rows = list(itertools.islice(parts.contexts.rows_of(owner), _ROWS_SEARCHED))
    last = max((row["updated"] for row in rows), default=time.time())
    return list(dict.fromkeys(context_name(row["context_id"]) for row in rows if last - row["updated"] < DAY))
