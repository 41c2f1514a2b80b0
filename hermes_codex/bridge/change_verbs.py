"""Carries out the verbs on a conversation's changes, for a message, a command or a button."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.base.errors import BridgeError, Conflict, InvalidParams, NotFound
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.copying import words
from hermes_codex.bridge.copying.claims import Claim
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.copying.resends import Resends
from hermes_codex.bridge.copying.workplaces import may_commit
from hermes_codex.bridge.homes import Homes
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.running.run import GRACE, LINGER, Run
from hermes_codex.bridge.verbs import Handler, newest_task
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.option_lines import limits_in
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Task
from hermes_codex.core.verbs import CHANGE_VERBS
from hermes_codex.core.workstream import workstream_name

if TYPE_CHECKING:
    from hermes_codex.copies.bounds import Bounds
    from hermes_codex.copies.results import Outcome

EXIT_PATIENCE = LINGER + GRACE + 1  # by then an agent that has answered has been ended


class ChangeVerbs:
    """Carries out /diff, /keep, /discard, /undo, /restore and /commit."""

    def __init__(self, settings: Settings, ledger: Ledger, contexts: Contexts, dispatcher: Dispatcher) -> None:
        self._policy, self._ledger, self._contexts, self._dispatcher = settings.policy, ledger, contexts, dispatcher
        self._workplaces, self._resends = dispatcher.workplaces, Resends(settings.state)
        self._custody, self._homes = self._workplaces.custody, Homes(settings.state, ledger)

    def handlers(self) -> dict[str, Handler]:
        return {name: functools.partial(self._answer, name) for name, one in CHANGE_VERBS.items() if not one.is_task}

    def act(
        self, verb: str, message: Message, argument: str, *, by: str, still_there: Callable[[], bool] | None = None
    ) -> Outcome:
        """Do `verb` on the message's conversation. `by` is who asks, which for a guest's may be the operator.

        `still_there` says whether the sender will get the reply. Without it, `Verbs.delivered` does.
        """
        if not message.context_id:
            raise NotFound(f"No context id, so /{verb} has nothing to act on. Send it with the task's context id.")
        key, copies = key_of(message.owner, message.context_id), self._custody.copies
        if verb == "diff":
            return self._diff(key, message, argument)
        if verb == "commit" and not may_commit(self._policy, by):
            raise InvalidParams("Only the operator can send /commit, since your runs may not write in .git.")
        # The dashboard's reply box never says whether a reply arrived.
        may_be_resent = still_there or message.sender != PERSON
        newest = newest_task(self._ledger, self._contexts, message)
        request = self._resends.ids_of(message, newest) if may_be_resent else [task_id_for(message)]
        folders = copies.checkouts(key)
        bounds = self._bounds(message, folders)
        name = workstream_name(message.context_id)[0] or message.context_id
        actions = {
            "keep": lambda: copies.keep(key, bounds, request),
            "discard": lambda: copies.discard(key, request),
            "undo": lambda: copies.undo(key, bounds, request),
            "restore": lambda: copies.restore(key, bounds, request),
            "commit": lambda: copies.commit(key, name, argument, bounds, request),
        }
        with self._alone(verb, Claim(key, [] if verb in ("discard", "commit") else folders, writes=True), by):
            outcome = actions[verb]()
            if verb == "discard":
                self._homes.drop(message.owner, message.context_id)
        with contextlib.suppress(BridgeError):
            self._custody.look_at(key)
        if still_there and still_there():
            self._resends.delivered(message)
        return outcome

    def _answer(self, verb: str, message: Message, argument: str) -> str:
        outcome = self.act(verb, message, argument, by=message.owner)
        return "\n\n".join(filter(None, [words.reply(verb, outcome), outcome.changes.diff]))

    def _diff(self, key: str, message: Message, path: str) -> Outcome:
        """Show the copy's changes, unless the conversation has gone on in place and changed something there."""
        copies, path = self._custody.copies, path.strip().strip("\"'`")
        has_copy, last = copies.has_copy(key), self._last_finished(message)
        if has_copy and last and not last.isolated:
            with contextlib.suppress(NotFound):
                shown = copies.diff(key, isolated=False, path=path)
                aside = [words.COPY_NOT_SHOWN] if self._custody.had_unkept(key) else []
                return replace(shown, notes=(*shown.notes, *aside))
        return copies.diff(key, isolated=has_copy or bool(last and last.isolated), path=path)

    def _last_finished(self, message: Message) -> Task | None:
        """Return the conversation's last task that has a receipt, unless all have been deleted."""
        context_ids = self._contexts.generations_of(message.owner, message.context_id)
        recent = (self._ledger.conversation(message.owner, context_id).recent for context_id in context_ids)
        return next((task for ids in recent for task in self._ledger.find(ids[::-1]) if task.receipt), None)

    def _bounds(self, message: Message, folders: list[Path]) -> Bounds:
        """Return where a run could write, under the operator's ceiling and any limit that the message states."""
        from hermes_codex.copies.bounds import Bounds

        stated = (message.options, message.limits, limits_in(message.text))
        sandboxes = {self._policy.defaults.sandbox, *(one["sandbox"] for one in stated if "sandbox" in one)}
        if READ_ONLY in sandboxes:
            return Bounds([])
        if sandboxes == {FULL_ACCESS}:
            return Bounds(folders, sandboxed=False)
        last = self._last_finished(message)
        has_no_sandbox = last and last.options.sandbox != FULL_ACCESS and not self._workplaces.is_sandboxed(last)
        return Bounds(self._policy.roots, sandboxed=not has_no_sandbox)

    @contextlib.contextmanager
    def _alone(self, verb: str, claim: Claim, by: str) -> Iterator[None]:
        """Hold the claim, with no agent alive on either side of it. Raises Conflict if one is at work."""
        self._answered_runs(verb, claim, by)  # so as not to wait for a copy to be made, only to refuse
        with self._custody.claims.holding(claim):
            answered, deadline = self._answered_runs(verb, claim, by), time.monotonic() + EXIT_PATIENCE
            while not all(run.over for run in answered):
                if time.monotonic() > deadline:
                    raise Conflict(f"An agent has yet to exit, so nothing was changed. Send /{verb} again.")
                time.sleep(0.01)
            yield

    def _answered_runs(self, verb: str, claim: Claim, by: str) -> list[Run]:
        """Return the runs in the claim's way that only have to exit. Raises Conflict for any other."""
        answered = []
        for run in self._dispatcher.runs():
            task = run.task
            key, in_place = key_of(task.owner, task.context_id), not (task.isolated or run.pause())
            if not claim.excludes(Claim(key, [Path(task.options.workspace)] if in_place else [])):
                continue
            if not run.is_final:
                if by not in (OPERATOR, task.owner):
                    raise Conflict(say("folder_taken"))
                where = "context_busy" if key == claim.key else "folder_busy"
                cancel = f", or send /cancel {task.id[:8]}" if task.owner == by else ""
                raise Conflict(say(where, task=task.id[:8], cancel=cancel))
            answered.append(run)
        return answered
