"""One step in a task's timeline."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

MAX_EVENTS = 2_000
MAX_CHARACTERS = 4_000_000  # of all of one task's events; the oldest go first
MAX_DETAIL = 20_000  # of one command, tool call or output
PIECES = ("output", "draft")  # the kinds of live output: of the command with the same item, and of the next message
_MAX_PIECES = 200  # earlier ones are joined into one

ROLES = {
    "prompt": "user",
    "message": "assistant",
    "remark": "assistant",
    "reasoning": "assistant",
    "plan": "assistant",
    "command": "tool",
    "file_change": "tool",
    "tool": "tool",
    "correction": "user",
    "request": "system",
    "decision": "system",
    "output": "tool",
    "draft": "assistant",
    "session": "system",
    "warning": "system",
    "notice": "system",
    "error": "system",
}


@dataclass(frozen=True)
class Event:
    """Something that the agent said or did, or that the bridge noted."""

    kind: str
    text: str
    at: float = 0.0
    seq: int = 0  # the prompt is 0
    item: str = ""  # shared by the events of one command or tool call: its start, then its end
    status: str = ""  # "running", "completed" or "failed"
    output: str = ""
    exit_code: int | None = None

    @property
    def role(self) -> str:
        return ROLES.get(self.kind, "system")


def numbered(earlier: tuple[Event, ...], new: Iterable[Event]) -> tuple[Event, ...]:
    first = earlier[-1].seq + 1 if earlier else 1
    return tuple(replace(event, seq=seq) for seq, event in enumerate(new, first))


def within_limits(events: tuple[Event, ...]) -> tuple[Event, ...]:
    events = _without_spent_pieces(events)[-MAX_EVENTS:]
    excess = sum(len(event.text) + len(event.output) for event in events) - MAX_CHARACTERS
    dropped = 0
    while excess > 0:
        excess -= len(events[dropped].text) + len(events[dropped].output)
        dropped += 1
    return events[dropped:]


def _without_spent_pieces(events: tuple[Event, ...]) -> tuple[Event, ...]:
    """Return the events without the live output that a later one has whole, so that it crowds out no step."""
    kept, pieces, whole = list[Event](), 0, set()
    earliest: dict[str, int] = {}  # the place in `kept` of each item's first piece so far
    for event in reversed(events):
        if event.kind in ("message", "correction"):  # a correction makes the agent drop what it was writing
            whole.add("")
        elif event.kind == "command" and event.status != "running":
            whole.add(event.item)
        elif event.kind in PIECES:
            if event.item in whole:
                continue
            if (pieces := pieces + 1) > _MAX_PIECES and event.item in earliest:
                later = kept[earliest[event.item]]
                text = event.text + later.text
                kept[earliest[event.item]] = replace(later, text=text if event.kind == "draft" else text[-MAX_DETAIL:])
                continue
            earliest[event.item] = len(kept)
        kept.append(event)
    return tuple(reversed(kept))
