"""Notes when a run's commands and edits began and ended, so that a file's time can say who wrote it."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from hermes_codex.base.files import Json
from hermes_codex.changes.activity import Deed, RunActivity, Stretch
from hermes_codex.core.asking import APPROVED
from hermes_codex.core.events import Event
from hermes_codex.core.options import FULL_ACCESS
from hermes_codex.executors.base import Report
from hermes_codex.runs.run_files import NOTE

_LAG = 0.15  # an agent acts as it prints, and its keeper notes the time of output only every 50 ms
_FAILURES_KEPT = 10
# Tools that write no file themselves. A subagent's own tools are reported one by one.
_HARMLESS = re.compile(
    r"(Read|Glob|Grep|Web(Fetch|Search)|Agent|Task\w*|TodoWrite|AskUserQuestion|ToolSearch"
    r"|collab_tool_call|web_search)( |$)"
)
_DETACHES = re.compile(
    r"(?<![&>|<])&(?=[\s)'\"]|$)(?!.*\bwait\b)|\b(nohup|setsid|disown|tmux|Start-(Process|Job))\b", re.DOTALL
)


@dataclass
class _Action:
    start: float
    end: float | None = None
    command: str = ""


@dataclass
class _Request:
    asked: float
    decided: float | None = None
    is_approved: bool = False  # by a person


@dataclass
class Actions:
    """One attempt's commands, edits and requests, as its output shows them."""

    ended: int = 0
    _actions: dict[str, _Action] = field(default_factory=dict)
    _failures: list[str] = field(default_factory=list)  # the output of the last few commands that failed
    _has_reviewer: bool = False
    _harmless: set[str] = field(default_factory=set)
    _requests: dict[str, _Request] = field(default_factory=dict)

    def take(self, line: Json, events: Sequence[Event], earliest: float, latest: float) -> None:
        """Note a line that was printed between these two times, with its events."""
        if line.get(NOTE) == "asked":
            self._requests[str(line.get("id"))] = _Request(latest)
        elif line.get(NOTE) == "decided":
            is_a_persons = "seconds" in line  # Codex's reviewer decides without a request ever standing open
            self._has_reviewer |= not is_a_persons
            if request := self._requests.get(str(line.get("id"))):
                request.decided, request.is_approved = earliest - _LAG, is_a_persons and line.get("verdict") == APPROVED
        for event in (one for one in events if one.kind in ("command", "file_change", "tool")):
            if event.kind == "tool" and _HARMLESS.match(event.text):
                self._harmless.add(event.item)
            if event.item not in self._harmless:
                action = self._actions.setdefault(event.item, _Action(earliest - _LAG))
                action.command = event.text if event.kind == "command" else ""
                if event.status != "running":
                    action.end, self.ended = latest, self.ended + 1
                if event.kind == "command" and event.exit_code:
                    self._failures = [*self._failures[-_FAILURES_KEPT:], event.output]

    def activity(self, report: Report, agent: str, ended: float) -> RunActivity:
        """Return when the attempt could have been writing. `ended` is when the agent exited, or now."""
        recorded = [(start, min(end, ended)) for start, end in report.hindsight.busy]
        # The agent's own records are exact, but they lack a command that was cut off.
        shown = [(one.start, one.end or ended) for one in self._actions.values() if not _is_among(one, recorded)]
        approved = []
        for request in self._requests.values():
            for stretches in (recorded, shown):
                if (rest := _without_wait(stretches, request.asked, request.decided or ended)) and request.is_approved:
                    approved.append(rest)
        busy, own = [*recorded, *shown], [one.command for one in self._actions.values() if one.command]
        commands = [*own, *(one.command for one in report.commands.values())]
        barred = [] if self._has_reviewer else report.hindsight.barred  # which may have let a command out
        unsure = self._unsure(report, agent, busy, ended)
        deeds = [Deed(one.start, one.end or ended, one.command) for one in self._actions.values()]
        return RunActivity(busy, unsure, approved, report.patched, commands, barred, self._failures, deeds)

    def _unsure(self, report: Report, agent: str, busy: Sequence[Stretch], ended: float) -> list[Stretch]:
        """Return the time from the first command that may have left a process behind."""
        in_force, was_asked = report.hindsight.in_force, self._requests or self._has_reviewer
        is_confined = agent == "codex" and in_force and in_force.sandbox != FULL_ACCESS and not was_asked
        if sys.platform == "linux" and is_confined:  # there, Codex's sandbox ends all that a command started
            return []
        starts = [one.start for one in self._actions.values() if _DETACHES.search(one.command)]
        if report.has_subagents and any(_DETACHES.search(one.command) for one in report.commands.values()):
            starts += [start for start, _ in busy]
        return [(min(starts), ended)] if starts else []


def together(attempts: Sequence[RunActivity]) -> RunActivity:
    """Return the activity of a run, from that of its attempts."""
    return RunActivity(
        [stretch for one in attempts for stretch in one.busy],
        [stretch for one in attempts for stretch in one.unsure],
        [stretch for one in attempts for stretch in one.approved],
        {path for one in attempts for path in one.patched},
        [command for one in attempts for command in one.commands],
        set.intersection(*barred) if (barred := [set(one.barred) for one in attempts if one.busy]) else (),
        [output for one in attempts for output in one.failures],
        [deed for one in attempts for deed in one.deeds],
    )


def _is_among(action: _Action, recorded: Sequence[Stretch]) -> bool:
    """Return True if the action has ended, and a record ended with it."""
    return action.end is not None and any(action.start <= last <= action.end + _LAG for _, last in recorded)


def _without_wait(stretches: list[Stretch], asked: float, decided: float) -> Stretch | None:
    """Cut a wait for a decision out of the last stretch that began before it, and return the part after the wait."""
    asking = max((one for one in stretches if one[0] <= asked and one[1] >= decided), default=None)
    if not asking:
        return None
    stretches.remove(asking)
    stretches += [(asking[0], asked), (decided, asking[1])]
    return stretches[-1]
