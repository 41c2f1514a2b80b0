"""Hands each verb to its handler."""

from __future__ import annotations

from hermes_codex.base.errors import NotFound
from hermes_codex.bridge.running.dependencies import named
from hermes_codex.bridge.verbs import branch, changes, files, overview, talking, tasks  # noqa: F401 - they fill HANDLERS
from hermes_codex.bridge.verbs.fitting import fitting, is_known
from hermes_codex.bridge.verbs.scope import HANDLERS, Reply, Scope
from hermes_codex.core.sentences import say


def answer(scope: Scope) -> Reply:
    verb = scope.call.verb
    if verb.button and not scope.message.context_id:
        raise NotFound(say("verb_lacks_context", verb=verb.name))
    try:
        return HANDLERS[verb.name](scope)
    except NotFound:
        _offer_contexts(scope)
        raise


def _offer_contexts(scope: Scope) -> None:
    """Raise NotFound with the contexts that there are, if the message is on one that there is not."""
    parts, verb, owner, name = scope.parts, scope.call.verb, scope.message.owner, scope.message.context_id
    if verb.button and not is_known(parts, owner, name) and (names := fitting(parts, owner, verb)):
        raise NotFound(say("no_such_context", context=named([name]), names=named(names)))
