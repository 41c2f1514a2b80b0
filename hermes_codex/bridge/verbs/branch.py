"""The verbs that put a conversation's changes on a branch, and that branch on the remote."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hermes_codex.base.errors import InvalidParams
from hermes_codex.bridge.copying.workplaces import may_commit
from hermes_codex.bridge.verbs.changes import reply_on, with_verdict
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.bridge.verbs.turf import Turf
from hermes_codex.core.workstream import context_name

if TYPE_CHECKING:
    pass


@handles("commit")
def commit(scope: Scope) -> Reply:
    if not may_commit(scope.parts.settings.policy, scope.by):
        raise InvalidParams("Only the operator can send /commit, since your runs may not write in .git.")
    turf, context_id = Turf(scope), scope.message.context_id
    name = context_name(context_id)
    with turf.alone(edits_checkout=False) as request_ids:
        outcome = turf.copies.commit(turf.key, name, scope.call.argument, turf.bounds(), request_ids)
    made = ", ".join(f"{commit_id[:10]} in {top}" for top, commit_id in outcome.commits)
    outcome = with_verdict(scope, outcome) if made else outcome
    return reply_on(scope, outcome, "committed" if made else "nothing_to_commit", branch=outcome.branch, commits=made)
