"""The verb /tasks: one screen that says what awaits the person, and then what is under way."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Iterable
from dataclasses import replace

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.text import count, one_line
from hermes_codex.base.words import join, stacked
from hermes_codex.bridge.copying.custody import address_of
from hermes_codex.bridge.verbs.fitting import joined
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.bridge.verbs.turf import Turf
from hermes_codex.bridge.verdicts import as_it_stands, verdict_of
from hermes_codex.core import briefing
from hermes_codex.core.sentences import say
from hermes_codex.core.task import State, Task
from hermes_codex.core.waiting import DEPENDENCY
from hermes_codex.core.workstream import DAY, context_name

AWAITING_LISTED, UNFINISHED_LISTED, RECENT_LISTED = 30, 8, 5
_TROUBLE_DAYS = 3
_CONTEXTS_SEARCHED = 500


@handles("tasks")
def tasks(scope: Scope) -> Reply:
    now = time.time()
    own = sorted(filter(scope.is_own, scope.parts.ledger.unfinished()), key=lambda task: task.state is State.QUEUED)
    stuck, moving = [task for task in own if _is_stuck(task)], [task for task in own if not _is_stuck(task)]
    troubled, unsearched = _troubled(scope, now)
    unkept = _unkept(scope, but={context_name(task.context_id) for task in (*own, *troubled)})
    settled = _settled(scope, [name for name, _ in unkept])
    unkept = [(name, files) for name, files in unkept if name not in settled]
    in_need = sorted((*stuck, *troubled), key=lambda task: not task.request)  # a request expires, so it comes first
    awaiting = [
        *_section((_about_need(task, now) for task in in_need), len(in_need), AWAITING_LISTED),
        *_section((_about_unkept(scope, *one) for one in unkept), len(unkept), AWAITING_LISTED, "more_unkept"),
    ]
    under_way = _section((briefing.listed(task, now) for task in moving), len(moving), UNFINISHED_LISTED, "more_queued")
    recent = [briefing.listed(task, now) for task in _recent(scope, but={task.id for task in troubled})]
    parts = [
        [say("list_needs_you"), *awaiting] if awaiting else [],
        [say("list_under_way"), *under_way] if awaiting and under_way else under_way,
        [] if own else [say("list_empty")],
        [say("list_safe"), *_section(settled.values(), len(settled), UNFINISHED_LISTED)] if settled else [],
        [say("list_recent"), *recent] if recent else [],
        [unsearched] if unsearched else [],
    ]
    return scope.said(join("\n\n", (stacked(*lines) for lines in parts)))


def _is_stuck(task: Task) -> bool:
    return bool(task.request or task.open_remarks or (task.wait and task.wait.reason == DEPENDENCY))


def _about_need(task: Task, now: float) -> str:
    asked = [f"  | {one_line(task.request.subject, 80)}"] if task.request else []
    return stacked(briefing.listed(task, now), *asked)


def _recent(scope: Scope, but: set[str]) -> list[Task]:
    rows = scope.parts.contexts.rows_of(scope.message.owner)
    ids = (row["id"] for row in rows if row["finished"] is not None and row["id"] not in but)
    found = scope.parts.ledger.find(itertools.islice(ids, RECENT_LISTED))
    return [as_it_stands(scope.parts.dispatcher.workplaces, task) for task in found]


def _section(entries: Iterable[str], total: int, most: int, more: str = "more_listed") -> list[str]:
    return [*itertools.islice(entries, most), *([say(more, number=f"{total - most:,}")] if total > most else [])]


def _troubled(scope: Scope, now: float) -> tuple[list[Task], str]:
    """Return the recent tasks that did not end well and were not made up for, and a line on any not looked at."""
    ledger, since, context_ids, unsearched = scope.parts.ledger, now - _TROUBLE_DAYS * DAY, dict[str, None](), ""
    for row in (row for row in scope.parts.contexts.rows_of(scope.message.owner) if row["finished"]):
        if row["finished"] <= since or len(context_ids) == _CONTEXTS_SEARCHED:
            by_age = say("searched_days", number=_TROUBLE_DAYS)
            unsearched = by_age if row["finished"] <= since else say("searched_contexts", number=_CONTEXTS_SEARCHED)
            break
        context_ids[row["context_id"]] = None
    troubles = filter(None, (ledger.trouble(scope.message.owner, one) for one in context_ids))
    found = ledger.find(
        one.task for one in troubles if one.kind != "canceled" and not one.passed_over and one.at > since
    )
    standing = (as_it_stands(scope.parts.dispatcher.workplaces, task) for task in found)
    return [task for task in standing if not _is_taken_back(scope, task)], unsearched


def _is_taken_back(scope: Scope, task: Task) -> bool:
    """Return True if the files that failed a check are gone. In the checkout, other work alone turns it stale."""
    if not (task.receipt and task.receipt.check and task.receipt.check.is_stale):
        return False
    return task.isolated or not scope.parts.dispatcher.workplaces.next_steps_now(task)


def _unkept(scope: Scope, but: set[str]) -> list[tuple[str, int]]:
    """Return the sender's contexts that have unkept work, apart from these names, each with its number of files."""
    copies = ((*address_of(one.key), len(one.unkept)) for one in scope.parts.dispatcher.workplaces.custody.unkept())
    return [(name, files) for owner, name, files in copies if owner == scope.message.owner and name not in but]


def _settled(scope: Scope, names: list[str]) -> dict[str, str]:
    """Return those of these contexts whose unkept work is on their branch or in a later copy, each with a line."""
    steps, settled = joined(scope.parts, scope.message.owner), {}
    for name in names:
        turf = Turf(replace(scope, message=replace(scope.message, context_id=name)))
        with contextlib.suppress(BridgeError):
            if name in steps:
                settled[name] = say("part_of_later", context=one_line(name, 40), later=one_line(steps[name], 40))
            elif turf.copies.is_committed(turf.key, name, turf.bounds()):
                settled[name] = say("on_its_branch", context=one_line(name, 40))
    return settled


def _about_unkept(scope: Scope, name: str, files: int) -> str:
    parts, owner = scope.parts, scope.message.owner
    check = verdict_of(parts.dispatcher.workplaces, parts.ledger, owner, parts.contexts.generations_of(owner, name))
    verdict = check.headline() if check else say("not_checked_briefly")
    heading = say("to_keep_or_discard", context=one_line(name, 40), files=count(files, "changed file"))
    return join("\n  ", [heading, verdict])
