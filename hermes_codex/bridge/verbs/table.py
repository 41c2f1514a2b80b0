"""Hands each verb to its handler."""

from __future__ import annotations

from hermes_codex.base.errors import NotFound
from hermes_codex.bridge.verbs import branch, changes, overview, talking, tasks  # noqa: F401 - they fill HANDLERS
from hermes_codex.bridge.verbs.scope import HANDLERS, Reply, Scope


def answer(scope: Scope) -> Reply:
    verb = scope.call.verb
    if verb.button and not scope.message.context_id:
        raise NotFound(f"No context id, so /{verb.name} has nothing to act on. Send it with the task's context id.")
    return HANDLERS[verb.name](scope)
