"""Finds a task by the beginning of its id."""

from __future__ import annotations

from hermes_codex.base.errors import InvalidParams, NotFound
from hermes_codex.base.text import one_line
from hermes_codex.bridge.ledger import Ledger

SHORTEST_PREFIX = 4


def full_id(ledger: Ledger, prefix: str) -> str:
    """Return the id of the one task whose id starts with `prefix`."""
    if len(prefix) < SHORTEST_PREFIX:
        raise InvalidParams(f"Give at least the first {SHORTEST_PREFIX} characters of a task's id.")
    found = {task.id for task in ledger.live() if task.id.startswith(prefix)}
    found.update(row["id"] for row in ledger.store.index.select([("id", lambda one: one.startswith(prefix))]))
    if not found:
        raise NotFound(f'No task\'s id starts with "{one_line(prefix)}". `tasks` lists them.')
    if len(found) > 1 and prefix not in found:
        examples = ", ".join(sorted(found)[:3])
        raise InvalidParams(f'{len(found)} ids start with "{one_line(prefix)}", such as {examples}. Give more of it.')
    return prefix if prefix in found else found.pop()
