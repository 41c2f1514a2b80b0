"""What needs a person: requests, remarks, failed checks, unkept work, held and paused tasks, and failures."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
from typing import TYPE_CHECKING

from hermes_codex.a2a.standard import write_check
from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history.concerns import last_to_change, unmended
from hermes_codex.bridge.history.conversations import ConversationList
from hermes_codex.bridge.history.shown_text import without_escapes
from hermes_codex.bridge.verbs.fitting import joined
from hermes_codex.bridge.verdicts import as_it_stands
from hermes_codex.core.changes import Changes
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.verbs import CHANGE_VERBS, VERBS, Verb
from hermes_codex.core.waiting import DEPENDENCY
from hermes_codex.core.workstream import DAY
from hermes_codex.web.copy_routes import write_copy
from hermes_codex.web.dashboard.shapes import write_brief, write_row

if TYPE_CHECKING:
    from hermes_codex.copies.results import Listed
    from hermes_codex.copies.verbs import Copies

_COPIES_REMEMBERED = 256
_PAUSED_LISTED, _FAILURES_LISTED = 5, 20
_HELD_LISTED, _UNMENDED_LISTED, _UNMENDED_DAYS, _UNSEEN_NAMED = 20, 20, 3, 1_000


def write_needs(bridge: Bridge) -> Json:
    """Return what needs a person, and the verbs to offer. A copy in which a task works is listed, but not counted."""
    copies = [_write_unkept(bridge, copy) for copy in bridge.dispatcher.workplaces.custody.unkept()]
    wholes = {owner: joined(bridge.service.parts, owner) for owner in {copy["owner"] for copy in copies}}
    copies = [copy | {"part_of": wholes[copy["owner"]].get(copy["context"], "")} for copy in copies]
    unfinished, unseen = bridge.ledger.unfinished(), bridge.failures.unseen()
    asking = [task for task in unfinished if task.request]
    held = [task for task in unfinished if task.wait and task.wait.reason == DEPENDENCY]
    paused = [task for task in unfinished if task.wait and task.is_paused and task.wait.reason != DEPENDENCY]
    troubled = _troubled(bridge, but={copy["conversation"] for copy in copies})
    asking.sort(key=lambda task: task.request.since if task.request else 0)  # so that a new one moves no other
    telling = [task for task in unfinished if task.open_remarks]
    failures = bridge.failures.rows(list(itertools.islice(unseen, _FAILURES_LISTED)))
    return {
        "count": len([*asking, *telling, *troubled, *held, *paused, *unseen]) + sum(not one["busy"] for one in copies),
        "troubled": troubled,
        "held": list(map(write_brief, held[:_HELD_LISTED])),
        "held_count": len(held),
        "asking": list(map(write_brief, asking)),
        "telling": list(map(write_brief, telling)),
        "copies": [copy | _about(bridge, copy) for copy in copies],
        "paused": list(map(write_brief, paused[:_PAUSED_LISTED])),
        "paused_count": len(paused),
        "failures": list(map(write_row, failures)),
        "unseen": len(unseen),
        "unseen_ids": list(itertools.islice(unseen, _UNSEEN_NAMED)),
        "through": max(unseen.values(), default=0),
        "verbs": {name: _write_verb(verb) for name, verb in CHANGE_VERBS.items()},
        "commands": [*VERBS, *OPTIONS],
    }


def revision(bridge: Bridge) -> object:
    """Return a value that differs after a verb such as keep, or after a mark, neither of which changes a task."""
    custody = bridge.dispatcher.workplaces.custody
    verbs_done = 0 if custody.is_empty else custody.copies.verbs_done
    return custody.unkept_counts(), custody.in_conflict(), verbs_done, bridge.failures.saves


def _write_unkept(bridge: Bridge, copy: Listed) -> Json:
    written: Json = write_copy(bridge, copy) | {"met_conflict": copy.met_conflict}
    paired = None if written["busy"] else _with_renames(bridge.dispatcher.workplaces.custody.copies, copy)
    if not paired:
        return written
    names = [f"{one.old_path} → {one.path}" if one.old_path else one.path for one in paired.files]
    return written | {"files": names[: len(written["files"])], "file_count": paired.total}


@functools.lru_cache(_COPIES_REMEMBERED)  # each use of a copy gives another `Listed`
def _with_renames(copies: Copies, copy: Listed) -> Changes | None:
    """Return a copy's unkept files as its diff lists them, or None if none is gone, and so none was renamed."""
    if copy.folder and not all(os.path.lexists(copy.folder / path) for path in copy.unkept):
        with contextlib.suppress(BridgeError):
            return copies.situation(copy.key).unkept
    return None


def _troubled(bridge: Bridge, but: set[str]) -> list[Json]:
    """Return the completed tasks that still have a failed check or conflicts, outside these conversations."""
    tasks = (one for one in unmended(bridge.ledger, time.time() - _UNMENDED_DAYS * DAY) if one.conversation not in but)
    found = []
    for task in itertools.islice(tasks, _UNMENDED_LISTED):
        receipt = as_it_stands(bridge.dispatcher.workplaces, task).receipt
        check = receipt.check if receipt else None
        if not (check and check.is_stale):  # its files have been discarded, undone or mended by hand
            found.append(write_brief(task) | {"check": check and write_check(check)})
    return found


def _write_verb(verb: Verb) -> Json:
    assert verb.button
    return {
        "meaning": verb.meaning,
        "placeholder": verb.placeholder,
        "shows_patch": verb.shows_patch,
    } | verb.button._asdict()


def _about(bridge: Bridge, copy: Json) -> Json:
    """Return the title and any warning of the call that made a copy's changes, and whether conflicts are left."""
    made = last_to_change(ConversationList(bridge.ledger).rows(copy["conversation"]))
    trouble = bridge.ledger.trouble(copy["owner"], bridge.contexts.generations_of(copy["owner"], copy["context"])[0])
    flaw = made.get("flaw", "")  # and not its verdict, which a later check may have replaced
    return {
        "title": without_escapes(made.get("title", "")),
        "concern": "" if flaw == "conflicts" else flaw,
        "has_conflicts": bool(trouble and trouble.kind == "conflicts"),
    }
