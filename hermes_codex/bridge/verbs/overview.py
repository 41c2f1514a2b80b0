"""The verb /tasks: one screen that says what awaits the person, and then what is under way."""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterable, Iterator

from hermes_codex.base.files import Json
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge.copying.custody import address_of
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.verbs.scope import Reply, Scope, handles
from hermes_codex.bridge.verdicts import as_it_stands, verdict_of
from hermes_codex.core import briefing
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, State, Task
from hermes_codex.core.waiting import DEPENDENCY
from hermes_codex.core.workstream import DAY, context_name

AWAITING_LISTED, UNFINISHED_LISTED, RECENT_LISTED = 30, 8, 5
_TROUBLE_DAYS = 3
_CONTEXTS_SEARCHED = 500


@handles("tasks")
def tasks(scope: Scope) -> Reply:
    ledger, now = scope.parts.ledger, time.time()
    own = sorted(filter(scope.is_own, ledger.unfinished()), key=lambda task: task.state is State.QUEUED)
    stuck = [
        task for task in own if task.request or task.open_remarks or (task.wait and task.wait.reason == DEPENDENCY)
    ]
    stuck_ids = {task.id for task in stuck}
    moving = [task for task in own if task.id not in stuck_ids]
    troubled, is_all = _troubled(scope, now)
    unkept = _unkept(scope, but={context_name(task.context_id) for task in (*own, *troubled)})
    awaiting = [
        *_section(
            [briefing.listed(task, now) for task in (*stuck, *troubled)], len(stuck) + len(troubled), AWAITING_LISTED
        ),
        *_section((_about_unkept(scope, *one) for one in unkept), len(unkept), AWAITING_LISTED, " with unkept work"),
        *([] if is_all else [f"Only the last {_CONTEXTS_SEARCHED} contexts were searched for failures."]),
    ]
    under_way = _section((briefing.listed(task, now) for task in moving), len(moving), UNFINISHED_LISTED, " queued")
    ids = (
        row["id"]
        for row in _rows(scope)
        if row["finished"] is not None and row["id"] not in {one.id for one in troubled}
    )
    last = (
        as_it_stands(scope.parts.dispatcher.workplaces, one)
        for one in ledger.find(itertools.islice(ids, RECENT_LISTED))
    )
    recent = [briefing.listed(task, now) for task in last]
    parts = [
        ["Needs you:", *awaiting] if awaiting else [],
        (["Under way:", *under_way] if awaiting else under_way)
        if under_way
        else []
        if stuck
        else ["Nothing is running or queued."],
        ["Recent:", *recent] if recent else [],
    ]
    return scope.said("\n\n".join("\n".join(lines) for lines in parts if lines))


def _section(entries: Iterable[str], total: int, most: int, kind: str = "") -> list[str]:
    return [*itertools.islice(entries, most), *([f"and {total - most:,} more{kind}"] if total > most else [])]


def _rows(scope: Scope) -> Iterator[Json]:
    return iter(Filter({"owner": scope.message.owner, "direction": Direction.OUTBOUND.value}).rows(scope.parts.ledger))


def _troubled(scope: Scope, now: float) -> tuple[list[Task], bool]:
    """Return the recent tasks that did not end well and were not made up for, and whether all were looked at."""
    ledger, since, context_ids = scope.parts.ledger, now - _TROUBLE_DAYS * DAY, dict[str, None]()
    for row in itertools.takewhile(lambda row: (row["finished"] or now) > since, _rows(scope)):
        context_ids |= {row["context_id"]: None} if row["finished"] else {}
        if len(context_ids) > _CONTEXTS_SEARCHED:
            break
    troubles = filter(None, (ledger.trouble(scope.message.owner, one) for one in context_ids))
    found = ledger.find(
        one.task for one in troubles if one.kind != "canceled" and not one.passed_over and one.at > since
    )
    standing = (as_it_stands(scope.parts.dispatcher.workplaces, task) for task in found)
    # Once its files have been discarded, undone or mended by hand, a failed check awaits nobody.
    open_ones = [task for task in standing if not (task.receipt and task.receipt.check and task.receipt.check.is_stale)]
    return open_ones, len(context_ids) <= _CONTEXTS_SEARCHED


def _unkept(scope: Scope, but: set[str]) -> list[tuple[str, int]]:
    """Return the sender's contexts that have unkept work, apart from these names, each with its number of files."""
    copies = ((*address_of(one.key), len(one.unkept)) for one in scope.parts.dispatcher.workplaces.custody.unkept())
    return [(name, files) for owner, name, files in copies if owner == scope.message.owner and name not in but]


def _about_unkept(scope: Scope, name: str, files: int) -> str:
    parts, owner = scope.parts, scope.message.owner
    check = verdict_of(parts.dispatcher.workplaces, parts.ledger, owner, parts.contexts.generations_of(owner, name))
    verdict = check.headline() if check else say("not_checked_briefly")
    return f"{one_line(name, 40)}: {count(files, 'changed file')} to keep or discard\n  {verdict}"
