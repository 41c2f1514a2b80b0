"""The verbs on a conversation's changes, whether they come as a message, a command or a button."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

from hermes_codex.base.errors import NotFound
from hermes_codex.base.text import one_line
from hermes_codex.base.words import stacked
from hermes_codex.bridge.homes import Homes
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.bridge.verbs.turf import Turf
from hermes_codex.core.checks import Check
from hermes_codex.core.receipt import file_lines
from hermes_codex.core.sentences import say

if TYPE_CHECKING:
    from hermes_codex.copies.results import Outcome


@handles("diff")
def diff(scope: Scope) -> Reply:
    outcome = _shown_changes(Turf(scope), scope.call.argument.strip().strip("\"'`"))
    if outcome.changes.total:
        outcome = with_verdict(outcome, scope.verdict())
        return reply_on(scope, outcome, "diff_of_task" if outcome.task else "diff_of_copy")
    if outcome.path:
        return reply_on(scope, outcome, "no_diff_at", path=one_line(outcome.path, 80))
    return reply_on(scope, outcome, "no_diff_of_task" if outcome.task else "no_diff_of_copy")


@handles("keep")
def keep(scope: Scope) -> Reply:
    from hermes_codex.copies.results import MergeConflict  # not at once: the idle bridge's memory counts

    turf = Turf(scope)
    try:
        with turf.alone(edits_checkout=True) as request_ids:
            outcome = turf.copies.keep(turf.key, turf.bounds(), request_ids)
    except MergeConflict:
        turf.custody.look_at_all_with(turf.key)  # so that the list of copies has the conflict
        raise
    if not outcome.changes.total:
        return reply_on(scope, outcome, "nothing_to_keep")
    outcome = with_verdict(outcome, scope.verdict(in_checkout=True))
    advice = say("after_keep")
    return reply_on(scope, outcome, "kept", last=advice)


@handles("discard")
def discard(scope: Scope) -> Reply:
    turf, message = Turf(scope), scope.message
    with turf.alone(edits_checkout=False) as request_ids:
        outcome = turf.copies.discard(turf.key, request_ids)
        Homes(scope.parts.settings.state, scope.parts.ledger).drop(message.owner, message.context_id)
    return reply_on(scope, outcome, "discarded", before_files="copy_had")


@handles("undo")
def undo(scope: Scope) -> Reply:
    turf = Turf(scope)
    with turf.alone(edits_checkout=True) as request_ids:
        outcome = turf.copies.undo(turf.key, turf.bounds(), request_ids)
    return reply_on(scope, outcome, "task_undone" if outcome.task else "keep_undone")


@handles("restore")
def restore(scope: Scope) -> Reply:
    turf = Turf(scope)
    with turf.alone(edits_checkout=True) as request_ids:
        outcome = turf.copies.restore(turf.key, turf.bounds(), request_ids)
    if outcome.of == "copy":
        return reply_on(scope, outcome, "copy_restored", before_files="copy_has")
    return reply_on(scope, outcome, "task_restored" if outcome.task else "keep_restored")


def _shown_changes(turf: Turf, path: str) -> Outcome:
    """Return the copy's changes, unless the conversation has gone on in place and changed something there."""
    has_copy, last = turf.copies.has_copy(turf.key), turf.last_finished()
    if has_copy and last and not last.isolated:
        with contextlib.suppress(NotFound):
            shown = turf.copies.diff(turf.key, isolated=False, path=path)
            aside = [say("copy_not_shown")] if turf.custody.had_unkept(turf.key) else []
            return replace(shown, notes=(*shown.notes, *aside))
    return turf.copies.diff(turf.key, isolated=has_copy or bool(last and last.isolated), path=path)


def with_verdict(outcome: Outcome, check: Check | None) -> Outcome:
    """Return the outcome with a first note on how its files were checked."""
    return replace(outcome, notes=(check.headline() if check else say("not_checked"), *outcome.notes))


def reply_on(
    scope: Scope, outcome: Outcome, code: str, *, before_files: str = "", last: str = "", **values: str
) -> Reply:
    """Return a reply that opens with the sentence `code`, and lists the outcome's files and notes."""
    heading = say(code, task=outcome.task[:8], root=outcome.root, **values)
    files = file_lines(outcome.changes) if outcome.changes.total else []
    heading += say(before_files) if files and before_files else ""
    return replace(scope.said(stacked(heading, *files, *outcome.notes, last), outcome), heading=heading)
