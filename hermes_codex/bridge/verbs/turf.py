"""Gives a verb one conversation's changes to act on, with no agent in the way."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.base.errors import Conflict
from hermes_codex.bridge.copying.claims import Claim
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.running.run import GRACE, LINGER, Run
from hermes_codex.bridge.verbs.scope import Scope
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY
from hermes_codex.core.sentences import say
from hermes_codex.core.task import OPERATOR, Task

if TYPE_CHECKING:
    from hermes_codex.copies.bounds import Bounds

SHOWN = "shown"  # beside a verb: the mark of the situation that its sender saw, and to which alone it applies
EXIT_PATIENCE = LINGER + GRACE + 1  # by then an agent that has answered has been ended


class Turf:
    """The stored changes of the conversation that a verb was sent on."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._workplaces = scope, scope.parts.dispatcher.workplaces
        self.custody = self._workplaces.custody
        self.copies, self.key = self.custody.copies, key_of(scope.message.owner, scope.message.context_id)

    def last_finished(self) -> Task | None:
        """Return the conversation's last task that has a receipt, unless all have been deleted."""
        return next((task for task in self._scope.finished_on(self._scope.message.context_id) if task.receipt), None)

    def bounds(self) -> Bounds:
        """Return where a run could write, under the operator's ceiling and any limit that the message states."""
        from hermes_codex.copies.bounds import Bounds  # not at once: the idle bridge's memory counts

        policy = self._scope.parts.settings.policy
        sandboxes = {policy.defaults.sandbox, *self._scope.message.sandboxes}
        if READ_ONLY in sandboxes:
            return Bounds([])
        if sandboxes == {FULL_ACCESS}:
            return Bounds(self._checkouts, sandboxed=False)
        last = self.last_finished()
        has_no_sandbox = last and last.options.sandbox != FULL_ACCESS and not self._workplaces.is_sandboxed(last)
        return Bounds(policy.roots, sandboxed=not has_no_sandbox)

    @contextlib.contextmanager
    def alone(self, *, edits_checkout: bool) -> Iterator[list[str]]:
        """Keep agents out for the block, and give the ids by which a repeated request acts once.

        Raises Conflict if an agent is at work in the conversation, or with `edits_checkout` in its checkout.
        It also does if the message names a situation that has passed.
        """
        request_ids = self._scope.request_ids()
        claim = Claim(self.key, self._checkouts if edits_checkout else [], writes=True)
        self._answered_runs(claim)  # so as not to wait for a copy to be made, only to refuse
        with self.custody.claims.holding(claim):
            answered, deadline = self._answered_runs(claim), time.monotonic() + EXIT_PATIENCE
            while not all(run.over for run in answered):
                if time.monotonic() > deadline:
                    raise Conflict(say("yet_to_exit", verb=self._scope.call.verb.name))
                time.sleep(0.01)
            if mark := self._scope.message.options.get(SHOWN):
                self.copies.require(self.key, mark, request_ids)
            yield request_ids
        self.custody.look_at_all_with(self.key)

    @functools.cached_property
    def _checkouts(self) -> list[Path]:
        return self.copies.checkouts(self.key)

    def _answered_runs(self, claim: Claim) -> list[Run]:
        """Return the runs in the claim's way that only have to exit. Raises Conflict for any other."""
        answered, by = [], self._scope.by
        for run in self._scope.parts.dispatcher.runs():
            task = run.task
            key, in_place = key_of(task.owner, task.context_id), not (task.isolated or run.pause())
            if not claim.excludes(Claim(key, [Path(task.options.workspace)] if in_place else [])):
                continue
            if not run.is_final:
                if by not in (OPERATOR, task.owner):
                    raise Conflict(say("folder_taken"))
                where = "context_busy" if key == claim.key else "folder_busy"
                cancel = say("or_cancel", task=task.id[:8]) if task.owner == by else ""
                raise Conflict(say(where, task=task.id[:8], cancel=cancel))
            answered.append(run)
        return answered
