"""The original's outbox: one file of events, and one of the ids that were delivered."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.files import Json, read_lines


@dataclass(frozen=True)
class LegacyOutbox:
    events: Path
    acknowledged: Path

    @classmethod
    def locate(cls, environ: Mapping[str, str]) -> LegacyOutbox | None:
        events = Path(environ.get("INBOUND_OUTBOX_FILE") or CODE_ROOT / "inbound_outbox.jsonl").expanduser()
        acknowledged = Path(environ.get("INBOUND_ACK_FILE") or CODE_ROOT / "inbound_outbox.ack").expanduser()
        return cls(events, acknowledged) if events.is_file() else None

    def unacknowledged(self) -> list[Json]:
        try:
            done = set(self.acknowledged.read_text(encoding="utf-8-sig", errors="replace").split())
        except FileNotFoundError:
            done = set()
        return [event for event in read_lines(self.events) if str(event.get("event_id")) not in done]

    def acknowledge(self, event: Json) -> None:
        """Record that an event was delivered. If this fails the event is sent again later, which does no harm."""
        with contextlib.suppress(OSError), self.acknowledged.open("ab") as file:
            file.write(f"\n{event.get('event_id')}\n".encode(errors="replace"))  # the last line may lack its end
