"""Workstreams: named conversations that move to a fresh thread, a generation, when the old one grows heavy."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from hermes_codex.base.words import join
from hermes_codex.core.sentences import say

DAY = 86_400
ARCHIVE_DAYS = 30
# Each measure of health, which is also the code of its sentence: where to warn, and where to rotate.
LIMITS = {
    "context_tokens": (400_000, 500_000),
    "messages": (50, 100),
    "idle_days": (5, 7),
    "transcript_megabytes": (2, 4),
}
_GENERATION = re.compile(r"ctx-(.+)#([0-9]{2,6})", re.DOTALL)


@dataclass(frozen=True)
class Health:
    """How heavy a generation's thread has grown."""

    context_tokens: int = 0
    messages: int = 0
    idle_days: float = 0.0
    transcript_bytes: int = 0

    @property
    def transcript_megabytes(self) -> float:
        return self.transcript_bytes / 2**20

    def warnings(self) -> dict[str, str]:
        figures = {name: getattr(self, name) for name, (warn, _) in LIMITS.items() if getattr(self, name) >= warn}
        return {name: say(name, whole=f"{one:,.0f}", tenths=f"{one:.1f}") for name, one in figures.items()}

    def reason_to_rotate(self) -> str:
        return join(", ", (text for name, text in self.warnings().items() if getattr(self, name) >= LIMITS[name][1]))


@dataclass(frozen=True)
class Generation:
    """One stretch of a workstream, on one thread."""

    number: int
    opened: float
    closed: float | None = None
    reason: str = ""
    hands_over: bool = False  # rotated, not closed: its successor continues the work


@dataclass(frozen=True)
class Workstream:
    """A named conversation, and its generations."""

    name: str
    owner: str
    generations: tuple[Generation, ...] = ()  # oldest first; only the last can be open
    last_number: int = 0  # outlives the archive, so that no number is used twice
    ephemeral: bool = False

    @property
    def current(self) -> Generation | None:
        return self.generations[-1] if self.generations and self.generations[-1].closed is None else None

    @property
    def predecessor(self) -> Generation | None:
        return self.generations[-2] if len(self.generations) > 1 and self.generations[-2].hands_over else None

    def context_id(self, number: int | None = None) -> str:
        return f"ctx-{self.name}#{number or self.last_number:02d}"

    def opened(self, now: float) -> Workstream:
        if self.current:
            return self
        number = self.last_number + 1
        return replace(self, generations=(*self.generations, Generation(number, now)), last_number=number)

    def closed(self, now: float, reason: str, *, hands_over: bool = False) -> Workstream:
        if not self.current:
            return self
        last = replace(self.current, closed=now, reason=reason, hands_over=hands_over)
        return replace(self, generations=(*self.generations[:-1], last))

    def rotated(self, now: float, reason: str) -> Workstream:
        return self.closed(now, reason, hands_over=True).opened(now)

    def pruned(self, now: float) -> Workstream:
        kept = (one for one in self.generations if one.closed is None or now - one.closed < ARCHIVE_DAYS * DAY)
        return replace(self, generations=tuple(kept))


def workstream_name(context_id: str) -> tuple[str, int]:
    """Return the workstream that a context id names ("" for a plain context), and the generation if it gives one."""
    if generation := _GENERATION.fullmatch(context_id):
        return generation[1], int(generation[2])
    return ("" if context_id.startswith("ctx-") else context_id), 0


def context_name(context_id: str) -> str:
    """Return the name by which a person knows a context: its workstream's, or else its id."""
    return workstream_name(context_id)[0] or context_id
