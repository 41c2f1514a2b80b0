"""What needs a person: requests, remarks, unkept work, paused tasks, and failures not yet seen."""

from __future__ import annotations

import itertools

from hermes_codex.base.files import Json
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history.conversations import ConversationList
from hermes_codex.bridge.history.shown_text import without_escapes
from hermes_codex.core.verbs import CHANGE_VERBS, Verb
from hermes_codex.web.copy_routes import write_copy
from hermes_codex.web.dashboard.shapes import write_brief, write_row

_PAUSED_LISTED, _FAILURES_LISTED = 5, 20
_TITLE_ROWS = 10  # how far back to look for the call that made a copy's changes


def write_needs(bridge: Bridge) -> Json:
    """Return what needs a person, and the verbs to offer. A copy in which a task works is listed, but not counted."""
    copies = [write_copy(bridge, copy) for copy in bridge.dispatcher.workplaces.custody.unkept()]
    unfinished, unseen = bridge.ledger.unfinished(), bridge.failures.unseen()
    asking, paused = [task for task in unfinished if task.request], [task for task in unfinished if task.is_paused]
    asking.sort(key=lambda task: task.request.since if task.request else 0)  # so that a new one moves no other
    telling = [task for task in unfinished if task.open_remarks]
    failures = bridge.failures.rows(list(itertools.islice(unseen, _FAILURES_LISTED)))
    return {
        "count": len(asking) + len(telling) + sum(not copy["busy"] for copy in copies) + len(paused) + len(unseen),
        "asking": list(map(write_brief, asking)),
        "telling": list(map(write_brief, telling)),
        "copies": [copy | {"title": _title_of(bridge, copy["conversation"])} for copy in copies],
        "paused": list(map(write_brief, paused[:_PAUSED_LISTED])),
        "paused_count": len(paused),
        "failures": list(map(write_row, failures)),
        "unseen": len(unseen),
        "through": max(unseen.values(), default=0),
        "verbs": {name: _write_verb(verb) for name, verb in CHANGE_VERBS.items()},
    }


def revision(bridge: Bridge) -> object:
    """Return a value that differs after a keep, a discard or a mark, none of which changes a task."""
    return bridge.dispatcher.workplaces.custody.unkept_counts(), bridge.failures.saves


def _write_verb(verb: Verb) -> Json:
    assert verb.button
    return {
        "meaning": verb.meaning,
        "placeholder": verb.placeholder,
        "shows_patch": verb.shows_patch,
    } | verb.button._asdict()


def _title_of(bridge: Bridge, conversation: str) -> str:
    rows = itertools.islice(ConversationList(bridge.ledger).rows(conversation), _TITLE_ROWS)
    return next((without_escapes(row["title"]) for row in rows if row["files"]), "")
