"""What the bridge gave an attempt of Codex, where its transcript would mislead: the fence, and a home.

It is a file of the attempt's, so a bridge that adopts the run reads the transcript in the same light.
"""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.base.files import read_json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.core import records
from hermes_codex.core.confinement import Need
from hermes_codex.core.sentences import say
from hermes_codex.executors import own_home
from hermes_codex.executors.base import Report, Turn
from hermes_codex.executors.codex.network import Fence
from hermes_codex.executors.codex.sandbox import Sandbox
from hermes_codex.executors.refusals import Surroundings

_FILE = "given.json"
_NAMED = 5


@dataclass(frozen=True)
class Given:
    """The fence and the home of one attempt. With the default, its transcript can be taken at its word."""

    fence: Fence = field(default_factory=Fence)
    own_folder: str = ""
    real_home: str = ""
    at: float = field(default_factory=time.time)

    @classmethod
    def of(cls, turn: Turn, sandbox: Sandbox) -> Given:
        return cls(sandbox.fence, str(sandbox.home.folder) if sandbox.home else "", str(home_in(turn.environ)))

    @classmethod
    def to(cls, attempt: Path) -> Given:
        with contextlib.suppress(OSError, ValueError):
            return records.load(cls, read_json(attempt / _FILE))
        return cls()

    def file_in(self, attempt: Path) -> dict[Path, bytes]:
        return {attempt / _FILE: encode(records.dump(self))}

    def corrected(self, around: Surroundings) -> Surroundings:
        """Return what a turn's commands really ran in."""
        found = around.in_force
        found = replace(found, extra_roots=tuple(root for root in found.extra_roots if root != self.own_folder))
        if self.fence.is_up and found.network:
            found = replace(found, network=False, loopback=self.fence.has_loopback, hosts=self.fence.hosts)
        own = str(Path(self.own_folder, "home")) if self.own_folder else ""
        return replace(around, in_force=found, own_home=own, real_home=self.real_home)

    def complete(self, report: Report) -> None:
        """Add what only the whole turn shows."""
        seen = report.hindsight
        if seen.in_force and any(one.need is Need.FENCE for one in seen.blocked):
            seen.in_force = replace(seen.in_force, network=True, loopback=False, hosts=())
        # A receipt shows one line for each need, so that line names every host.
        hosts = ", ".join([*dict.fromkeys(one.host for one in seen.blocked if one.host)][:_NAMED])
        refused = say("hosts_refused", hosts=hosts)
        seen.blocked = [replace(one, remedy=refused) if one.need is Need.HOST else one for one in seen.blocked]
        if self.own_folder:
            report.notes += own_home.notes_on(Path(self.own_folder), self.at)
