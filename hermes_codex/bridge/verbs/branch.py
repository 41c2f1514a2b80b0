"""The verbs that put a conversation's changes on a branch, and that branch on the remote."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.redact import redact
from hermes_codex.base.text import one_line, title
from hermes_codex.base.words import Note, parts_of, stacked
from hermes_codex.bridge.copying.workplaces import may_commit, may_push
from hermes_codex.bridge.verbs.changes import reply_on, with_verdict
from hermes_codex.bridge.verbs.commit_argument import read_commit_argument
from hermes_codex.bridge.verbs.hook_runs import HookRuns
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.bridge.verbs.turf import Turf
from hermes_codex.core.sentences import say
from hermes_codex.core.task import JOIN, OPERATOR, Task
from hermes_codex.core.workstream import context_name
from hermes_codex.worktree.git_dir import find_repository


@handles("commit")
def commit(scope: Scope) -> Reply:
    from hermes_codex.copies.committing import CommitRequest  # not at once: the idle bridge's memory counts

    settings, workplaces = scope.parts.settings, scope.parts.dispatcher.workplaces
    if not may_commit(settings.policy, scope.by):
        raise InvalidParams("Only the operator can send /commit, since your runs may not write in .git.")
    turf, name = Turf(scope), context_name(scope.message.context_id)
    flags, message = read_commit_argument(scope.call.argument)
    runs = HookRuns(workplaces, scope.parts.ledger, scope.message.owner, scope.context_ids[0])
    hooks = None if "no-verify" in flags else runs.run
    request = CommitRequest(name, message or _title(scope) or name, settings.environ, hooks, "with-edits" in flags)
    with turf.alone(edits_checkout=False) as request_ids:
        request = replace(request, hidden=_hidden(scope), check=(check := scope.verdict()))
        outcome = turf.copies.commit(turf.key, request, turf.bounds(), request_ids)
    made = ", ".join(f"{commit_id[:10]} in {top}" for top, commit_id in outcome.commits)
    outcome = with_verdict(outcome, check) if made else outcome
    code, last = "committed" if made else "nothing_to_commit", say("next_push") if may_push(settings, scope.by) else ""
    return reply_on(scope, outcome, code, last=last, branch=outcome.branch or "HEAD", commits=made)


@handles("push")
def push(scope: Scope) -> Reply:
    from hermes_codex.copies.pushing import PushRequest

    settings = scope.parts.settings
    if not may_push(settings, scope.by):
        raise InvalidParams(say("push_is_off" if scope.by == OPERATOR else "push_by_guest"))
    turf, message = Turf(scope), scope.message
    with turf.alone(edits_checkout=False):
        warnings = scope.parts.ledger.conversation(message.owner, scope.context_ids[0]).carried
        name, check = context_name(message.context_id), scope.verdict()
        request = PushRequest(name, settings.environ, _answers(scope), check, warnings, _hidden(scope))
        outcome = turf.copies.push(turf.key, request, turf.bounds())
    reply = scope.said(stacked(*outcome.notes), replace(outcome, notes=outcome.notes[1:]))
    return replace(reply, heading=outcome.notes[0])


def _hidden(scope: Scope) -> list[Path]:
    workplaces = scope.parts.dispatcher.workplaces
    return [path for folder in scope.parts.settings.policy.roots for path in workplaces.hidden(str(folder))]


def _work_on(scope: Scope, context_id: str) -> list[Task]:
    """Return a conversation's recent tasks that were asked for work: those that changed files first, and the last."""
    worked = [task for task in scope.finished_on(context_id) if task.verb in ("", JOIN) and task.receipt]
    return sorted(worked, key=lambda task: not _has_changed_files(task))


def _has_changed_files(task: Task) -> bool:
    return bool(task.receipt and task.receipt.changes.total)


def _answers(scope: Scope) -> str:
    """Return the answer of the conversation's work, and those of the jobs that it has joined in the same repository."""
    tasks, sections = _work_on(scope, scope.message.context_id)[:1], []
    seen = {context_name(scope.message.context_id)}
    for task in tasks:  # which grow
        for context_id in task.after:
            name = context_name(context_id)
            for job in [] if name in seen or _was_discarded(task, name) else _work_on(scope, context_id)[:1]:
                seen.add(name)
                if _has_changed_files(job) and _repository_of(job) == _repository_of(task):
                    tasks.append(job)
                    sections += [] if job.verb == JOIN else [f"### {one_line(name)}\n\n{job.answer}"]
    return "\n\n".join([*(task.answer for task in tasks[:1]), *sections])


def _was_discarded(task: Task, name: str) -> bool:
    """Return True if a task left out the work of the context with that name, because it had been discarded."""
    notes = (part for notice in task.notices for part in parts_of(notice) if isinstance(part, Note))
    return any(note.code == "part_discarded" and note.fields["name"] == one_line(name, 40) for note in notes)


def _repository_of(task: Task) -> tuple[Path, Path] | None:
    return find_repository(Path(task.options.workspace))


def _title(scope: Scope) -> str:
    for task in _work_on(scope, scope.message.context_id):
        joined = f"Join the work of {', '.join(map(context_name, task.after))}"
        return joined if task.verb == JOIN else title(redact(task.prompt))
    return ""
