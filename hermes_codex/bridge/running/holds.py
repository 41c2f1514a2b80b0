"""Holds an agent's queue after a failure that would fail each queued task in the same way."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import read_json, write_json
from hermes_codex.base.text import one_line
from hermes_codex.base.words import edited
from hermes_codex.core import records
from hermes_codex.core.run_actions import LONGEST_PROBE
from hermes_codex.core.settings import Settings
from hermes_codex.core.waiting import LAUNCH_FAILED, SHARED, USAGE_LIMIT, Failure, Wait
from hermes_codex.executors import launcher


@dataclass(frozen=True)
class _Stored:
    by_agent: dict[str, Wait] = field(default_factory=dict)


class Holds:
    """The hold on each agent's queue, if any. The dispatcher's lock guards it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._file = settings, settings.state.holds_file
        self._by_agent: dict[str, Wait] = {}
        self._broken: dict[str, object] = {}  # each agent's program as it was when it failed to start
        with contextlib.suppress(OSError, ValueError):  # then the next task finds out again
            self._by_agent = records.load(_Stored, read_json(self._file)).by_agent

    def after_failure(self, agent: str, failure: Failure, last_arrival: int) -> None:
        if not (failure.is_usage_limit or failure.reason in SHARED):
            return
        now, longest = time.time(), self._settings.limit_wait
        if failure.reason == LAUNCH_FAILED:
            self._broken[agent] = self._program_version(agent)
            if self._broken[agent]:  # it is there, so the mending may not show in it
                longest = min(longest, LONGEST_PROBE)
        reason = USAGE_LIMIT if failure.is_usage_limit else failure.reason
        until = min(failure.resets_at, now + longest) if failure.resets_at > now else now + longest
        cause = one_line(edited(failure.text, _with_full_stops), 600)
        self._keep(self._by_agent | {agent: Wait(reason, now, until, cause, last_arrival, failure.resets_at)})

    def lift(self, agent: str | None = None) -> None:
        """Lift one agent's hold, or every hold."""
        self._keep({name: hold for name, hold in self._by_agent.items() if agent not in (None, name)})

    def current(self, queued_for: Collection[str]) -> dict[str, Wait]:
        """Return the holds that still stand. One ends by itself once nothing is queued for its agent."""
        standing = {name: hold for name, hold in self._by_agent.items() if name in queued_for}
        self._keep({name: hold for name, hold in standing.items() if not self._has_passed(name, hold)})
        return self._by_agent

    def __bool__(self) -> bool:
        return bool(self._by_agent)

    def _has_passed(self, agent: str, hold: Wait) -> bool:
        if hold.reason == LAUNCH_FAILED and self._program_version(agent) not in (None, self._broken.get(agent)):
            return True
        # A restart may have lowered --limit-wait.
        return replace(hold, until=min(hold.until, hold.since + self._settings.limit_wait)).is_over(time.time())

    def _program_version(self, agent: str) -> object:
        """Return a value that changes when the agent's program is installed again, or None if it is missing."""
        try:
            program = launcher.find_program(agent, self._settings.programs.get(agent, ""), self._settings.environ)
            status = program.stat()
        except (SetupError, OSError):
            return None
        return program, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _keep(self, holds: dict[str, Wait]) -> None:
        if holds != self._by_agent:
            self._by_agent = holds
            with contextlib.suppress(OSError):  # at worst, one more task fails after a restart
                write_json(self._file, records.dump(_Stored(holds)), durable=False)


def _with_full_stops(text: str) -> str:
    """Return `text` with a full stop for each line break that follows a word, as an agent's message may end."""
    return re.sub(r"(?<=\w)\n", ". ", text)
