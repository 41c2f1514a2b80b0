"""The verbs that tell a running agent something."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.base.errors import InvalidParams
from hermes_codex.bridge.steering import with_account
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.core.asking import how_to_approve
from hermes_codex.core.sentences import say
from hermes_codex.core.task import OPERATOR
from hermes_codex.core.verbs import Waits


@handles("steer")
def steer(scope: Scope) -> Reply:
    ticket = scope.parts.steering.steer(scope.message, scope.call.argument, scope.about)
    reply = scope.following(ticket, lambda task: with_account(task, scope.call.argument))
    has_become_a_task = not ticket.task.corrections
    return replace(reply, waits=Waits.FOR_NEWS) if has_become_a_task else reply


@handles("deny")
def deny(scope: Scope) -> Reply:
    return scope.following(scope.parts.decisions.deny(scope.about(), scope.message, scope.call.argument))


@handles("approve")
def approve(scope: Scope) -> Reply:
    how = how_to_approve(for_guest=scope.by != OPERATOR)
    raise InvalidParams(say("message_cannot_approve", how=how))
