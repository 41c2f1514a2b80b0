"""The verbs that put a conversation's changes on a branch, and that branch on the remote."""

from __future__ import annotations

import re
from dataclasses import replace

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.words import stacked
from hermes_codex.bridge.copying.workplaces import may_commit, may_push
from hermes_codex.bridge.verbs.changes import reply_on
from hermes_codex.bridge.verbs.hook_runs import HookRuns
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.bridge.verbs.turf import Turf
from hermes_codex.core.checks import Check
from hermes_codex.core.sentences import say
from hermes_codex.core.task import JOIN, OPERATOR, Task
from hermes_codex.core.workstream import context_name

_FLAG = re.compile(r"(?i)\s*[-–—]{1,2}(no-verify|with-edits)(?:\s+|$)")  # a phone makes one long dash of two


@handles("commit")
def commit(scope: Scope) -> Reply:
    from hermes_codex.copies.committing import CommitRequest  # not at once: the idle bridge's memory counts

    settings, workplaces = scope.parts.settings, scope.parts.dispatcher.workplaces
    if not may_commit(settings.policy, scope.by):
        raise InvalidParams("Only the operator can send /commit, since your runs may not write in .git.")
    turf, name, (flags, message) = Turf(scope), context_name(scope.message.context_id), _flags_in(scope.call.argument)
    runs = HookRuns(workplaces, scope.parts.ledger, scope.message.owner, scope.context_ids[0])
    hidden = [path for folder in settings.policy.roots for path in workplaces.hidden(str(folder))]
    hooks = None if "no-verify" in flags else runs.run
    request = CommitRequest(name, message or _title(scope) or name, settings.environ, hooks, "with-edits" in flags)
    with turf.alone(edits_checkout=False) as request_ids:
        request = replace(request, hidden=hidden, is_checked=bool(check := scope.verdict()))
        outcome = turf.copies.commit(turf.key, request, turf.bounds(), request_ids)
    made = ", ".join(f"{commit_id[:10]} in {top}" for top, commit_id in outcome.commits)
    outcome = replace(outcome, notes=(_headline(check), *outcome.notes)) if made else outcome
    code, last = "committed" if made else "nothing_to_commit", say("next_push") if may_push(settings, scope.by) else ""
    return reply_on(scope, outcome, code, last=last, branch=outcome.branch or "HEAD", commits=made)


@handles("push")
def push(scope: Scope) -> Reply:
    from hermes_codex.copies.pushing import PushRequest

    settings = scope.parts.settings
    if not may_push(settings, scope.by):
        raise InvalidParams(say("push_is_off" if scope.by == OPERATOR else "push_by_guest"))
    turf, work = Turf(scope), _last_work(scope)
    with turf.alone(edits_checkout=False):
        check, carried = (
            scope.verdict(),
            scope.parts.ledger.conversation(scope.message.owner, scope.context_ids[0]).carried,
        )
        verdict = "\n".join([_headline(check), *carried])
        request = PushRequest(
            context_name(scope.message.context_id), settings.environ, work.answer if work else "", verdict
        )
        outcome = turf.copies.push(turf.key, request, turf.bounds())
    reply = scope.said(stacked(*outcome.notes), replace(outcome, notes=outcome.notes[1:]))
    return replace(reply, heading=outcome.notes[0])


def _headline(check: Check | None) -> str:
    return check.headline() if check else say("not_checked")


def _flags_in(argument: str) -> tuple[set[str], str]:
    """Return the flags that open the argument of /commit, and the message after them."""
    flags = set()
    while found := _FLAG.match(argument):
        flags.add(found[1].lower())
        argument = argument[found.end() :]
    return flags, argument.strip()


def _last_work(scope: Scope) -> Task | None:
    """Return the conversation's last task that was asked for work, and of those the last that changed files."""
    ledger, owner = scope.parts.ledger, scope.message.owner
    recent = (task for one in scope.context_ids for task in ledger.find(ledger.conversation(owner, one).recent[::-1]))
    worked = [task for task in recent if task.verb in ("", JOIN) and task.receipt]
    return max(worked, key=lambda task: bool(task.receipt and task.receipt.changes.total), default=None)


def _title(scope: Scope) -> str:
    if not (task := _last_work(scope)):
        return ""
    return f"Join the work of {', '.join(map(context_name, task.after))}" if task.verb == JOIN else task.title
