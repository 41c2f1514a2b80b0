"""What the page is told as it happens, as server-sent events."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator, Iterator

from hermes_codex.base.files import Json
from hermes_codex.base.words import with_parts
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.feed import Change
from hermes_codex.bridge.history.search import Examined
from hermes_codex.core.task import State
from hermes_codex.web.dashboard import needs
from hermes_codex.web.dashboard.shapes import write_brief, write_call, write_event, write_row
from hermes_codex.web.http.messages import event_frame

HEARTBEAT = 2.0  # the page takes a few missed ones for a lost connection
PROGRESS = 0.1  # between reports from a search, each of which also finds out whether the page still listens
MAX_HITS = 50


def changes(bridge: Bridge) -> Generator[bytes, None, None]:
    """Yield the unfinished tasks, then each change. It ends if the page falls behind, and the page starts again."""
    subscription, active = bridge.ledger.watch()
    with contextlib.closing(subscription):
        states, told = {task.id: task.state for task in active}, needs.revision(bridge)
        yield event_frame(with_parts({"type": "hello", "active": list(map(write_brief, active))}))
        while not subscription.dropped:
            change = subscription.next(HEARTBEAT)
            yield event_frame(with_parts(_message(change, states))) if change else b":\n\n"
            if (latest := needs.revision(bridge)) != told:
                told = latest
                yield event_frame({"type": "needs"})


def results(examined: Iterator[Examined], newest: int = -1) -> Generator[bytes, None, None]:
    """Yield a search's hits and progress. A stopped search goes on from `next`, and `newest` is for a later `after`."""
    place: Json = {"scanned": 0, "next": None, "newest": newest, "unfinished": 0}
    hits, due = 0, time.monotonic() + PROGRESS
    for one in examined:
        if hits >= MAX_HITS and place["next"] is not None:
            yield event_frame({"type": "paused"} | place)
            return
        place |= {"scanned": place["scanned"] + 1, "next": one.row.get("n")}
        place["unfinished"] += "n" not in one.row
        if one.excerpt is not None:
            hits += 1
            yield event_frame(with_parts({"type": "hit", "row": write_row(one.row), "excerpt": one.excerpt} | place))
        elif time.monotonic() >= due:
            due = time.monotonic() + PROGRESS
            yield event_frame({"type": "progress"} | place)
    yield event_frame({"type": "done"} | place)


def _message(change: Change, states: dict[str, State]) -> Json:
    """Return the message for a change: the whole call if it has moved, and otherwise only what is new."""
    task, before = change.task, states.pop(change.task_id, None)
    if task is None:
        return {"type": "deleted", "id": change.task_id}
    if not task.is_final:
        states[task.id] = task.state
    if task.state is not before or task.call:
        return {"type": "moved", "call": write_call(task)}
    return {"type": "progress", "call": write_brief(task), "events": list(map(write_event, change.events))}
