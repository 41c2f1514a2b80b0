"""Tasks and conversations as the page reads them. Times are seconds since the epoch."""

from __future__ import annotations

import itertools
from collections.abc import Collection

from hermes_codex.a2a.standard import write_receipt, write_remarks
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.base.words import Note, join, parts_of
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history.concerns import STALE, concern_of, last_concern
from hermes_codex.bridge.history.conversations import ConversationList, Group
from hermes_codex.bridge.history.page_facts import Activity
from hermes_codex.bridge.history.shown_text import without_escapes, without_markup
from hermes_codex.bridge.running.steps.order import STEPS
from hermes_codex.core.events import PIECES, Event
from hermes_codex.core.message import PERSON
from hermes_codex.core.options import AGENTS
from hermes_codex.core.task import DELIVERY, Direction, State, Task, conversation_key
from hermes_codex.core.workstream import context_name, workstream_name
from hermes_codex.store.index import row_of


def write_row(row: Json) -> Json:
    """Return a row with who talked to whom. `from` is blank for the user, whom the page names itself."""
    reply = join("", (part if isinstance(part, Note) else without_markup(part) for part in parts_of(row["reply"])))
    row = row | {
        "title": without_escapes(row["title"]),
        "reply": reply,
        "concern": concern_of(row),
    }
    if row["direction"] == Direction.INBOUND and row["source"] != DELIVERY:
        return row | {"from": "Codex", "to": "Hermes"}
    sender = row["sender"] or row["owner"] or "Hermes"
    return row | {"from": "" if sender == PERSON else sender, "to": AGENTS.get(row["agent"], "Codex")}


def write_brief(task: Task) -> Json:
    """Return the row, and what changes while the task runs."""
    last = next((event for event in reversed(task.events) if event.kind not in ("session", *PIECES)), None)
    wait = task.wait and {name: getattr(task.wait, name) for name in ("reason", "since", "until")}
    row, check = write_row(row_of(task)), task.receipt and task.receipt.check
    return row | {
        "concern": row["concern"] or (STALE if check and check.is_stale and task.state is State.COMPLETED else ""),
        "final": task.is_final,
        "open_command": task.open_command,
        "arrival": task.arrival,
        "heartbeat": task.heartbeat,
        "last_activity": task.last_activity,
        "status": without_escapes(task.status),
        "wait": wait and wait | {"paused": task.is_paused},
        "after": [{"name": context_name(one), "conversation": conversation_key(task.owner, one)} for one in task.after],
        "context": context_name(task.context_id),
        "is_checking": bool(task.own_command),
        "request": task.request and vars(task.request),
        "remarks": [one | {"text": without_escapes(one["text"])} for one in write_remarks(task)],
        "unheard": [{"id": one.id, "text": one_line(without_escapes(one.text))} for one in task.unheard],
        "doing": last and {"kind": last.kind, "text": one_line(without_escapes(last.text)), "status": last.status},
    }


def write_call(task: Task) -> Json:
    return write_brief(task) | {
        "prompt": without_escapes(task.prompt),
        "answer": task.answer,
        "events": list(map(write_event, task.timeline()[1:])),
        "replies": list(map(without_escapes, task.replies.values())),
        "images": len(task.images),
        "attachments": [one.name.partition("-")[2] for one in task.attachments],
        **vars(task.options),
        "model": (task.receipt and task.receipt.model) or task.options.model,
        "isolated": task.isolated,
        "has_agent": _has_agent(task),
        "profile": task.call.profile if task.call else "",
        "receipt": task.receipt and write_receipt(task.receipt),
    }


def _has_agent(task: Task) -> bool:
    """Return False for a check or a join in which no agent has had a turn."""
    has_begun = task.run.has_had_a_turn or any(event.kind == "session" for event in task.events)
    return has_begun or task.is_aside or not task.verb


def write_event(event: Event) -> Json:
    step = event.item.rpartition(".")[0]  # the item of a command that the bridge itself ran is STEP.ATTEMPT
    return vars(event) | {
        "role": event.role,
        "own": step if step in STEPS else "",
        "text": without_escapes(event.text),
        "output": without_escapes(event.output),
    }


def write_activity(activity: Activity) -> list[Json]:
    return [
        {"at": slot, "calls": calls, "failed": activity.failed[slot], "tokens": activity.tokens[slot]}
        for slot, calls in activity.calls.items()
    ]


def write_group(bridge: Bridge, group: Group, threads: Collection[str]) -> Json:
    """Return a conversation as the list shows it. `threads` are those that still have a transcript."""
    latest = group.latest
    name, generation = workstream_name(latest["context_id"]) if latest["direction"] == Direction.OUTBOUND else ("", 0)
    gone = latest["agent"] == "codex" and bool(latest["session_id"]) and latest["session_id"] not in threads
    standing = bridge.contexts.standing_of(latest["owner"], latest["context_id"]) if generation and not gone else None
    archived = bool(standing and standing.generation.closed is not None)
    warnings = standing.health.warnings() if standing and not archived else {}
    return {
        "key": latest["conversation"],
        "title": without_escapes(group.opening["title"]),
        "calls": group.calls,
        "latest": write_row(latest) | {"concern": _concern_in(bridge, group)},
        "workstream": name if generation else "",
        "generation": generation,
        "archived": archived,
        "warnings": {measure: getattr(standing.health, measure) for measure in warnings if standing},
        "gone": gone,
    }


def _concern_in(bridge: Bridge, group: Group) -> str:
    """Return the concern of a conversation's latest call, or else one that an earlier call has left standing."""
    latest = group.latest
    if (concern := concern_of(latest)) or latest["state"] != State.COMPLETED:
        return concern
    earlier = ConversationList(bridge.ledger).rows(latest["conversation"], latest.get("n"))
    return last_concern(itertools.islice(itertools.chain([latest], earlier), group.calls))
