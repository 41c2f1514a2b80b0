"""Decides in which folder each run works, and gets that ready."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.private_files import private_files
from hermes_codex.base.errors import BridgeError, InvalidParams, NotFound
from hermes_codex.bridge.copying import words
from hermes_codex.bridge.copying.custody import Custody, key_of
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.changes.git_places import repositories_in
from hermes_codex.core.options import FULL_ACCESS, READ_ONLY, Options, Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Task
from hermes_codex.core.verbs import RESOLVE
from hermes_codex.executors.base import Executor
from hermes_codex.worktree.paths import inside


class Workplaces:
    """Gives a task its workplace: the workspace itself, or the conversation's private copy."""

    def __init__(self, settings: Settings, executors: Mapping[str, Executor]) -> None:
        self.custody, self.settings, self.executors = Custody(settings.state), settings, executors

    def is_sandboxed(self, task: Task) -> bool:
        """Return True if the system keeps the task's commands from writing outside its workplace."""
        executor = self.executors.get(task.options.agent)
        return bool(executor and executor.confines(task.options))

    def is_held_in(self, task: Task) -> bool:
        return self.is_sandboxed(task) or task.options.sandbox == READ_ONLY

    def placed(self, task: Task, *, refusing: bool = False) -> Task:
        """Return the task with `isolated` set. With `refusing`, an `/isolate on` that cannot be obeyed raises."""
        chosen = "on" if task.verb == RESOLVE else task.options.isolate
        if chosen == "on" and refusing:
            self.custody.copies.repository_of(Path(task.options.workspace))
        is_isolated = chosen == "on" or (not chosen and self.settings.policy.isolate and self.can_copy(task.options))
        return task if task.isolated == is_isolated else replace(task, isolated=is_isolated)

    def can_copy(self, options: Options) -> bool:
        return not self._why_no_copy(options.workspace)

    def ready(self, task: Task) -> Workplace:
        """Get the workplace ready for a task's first attempt."""
        key = key_of(task.owner, task.context_id)
        workplace = self.in_copy(task, refresh=not task.is_aside) if task.isolated else self._in_place(task, key)
        news: list[str] = []
        with contextlib.suppress(BridgeError):  # a damaged record must not stop work in place
            news = [] if self.custody.is_empty else self.custody.copies.news(key)
        return replace(workplace, for_agent=(*words.since_last_turn(news), *workplace.for_agent))

    def in_copy(self, task: Task, *, refresh: bool) -> Workplace:
        key, workspace, options = key_of(task.owner, task.context_id), Path(task.options.workspace), task.options
        is_held_in = self.is_held_in(task)
        place = self.custody.copies.open(
            key, workspace, hidden=self.hidden(options.workspace), sandboxed=is_held_in, refresh=refresh
        )
        for_agent = (words.about_the_copy(place.root, place.checkout), *place.notes)
        for_sender = () if is_held_in else (words.without_a_sandbox(task),)
        return Workplace(str(place.folder), str(place.root), str(place.checkout), for_agent, for_sender)

    def fingerprint(self, key: str, workspace: str, *, in_copy: bool) -> str:
        """Return a digest of a workspace as it is now, or of its private copy, or "" if that cannot be told."""
        return self.custody.copies.fingerprint(key, Path(workspace), isolated=in_copy, hidden=self.hidden(workspace))

    def next_steps_now(self, task: Task) -> str:
        """Return what can be done with a finished task's changes now, which may have been kept or undone since."""
        key, then = key_of(task.owner, task.context_id), task.receipt.next_steps if task.receipt else ""
        try:
            if not task.isolated:
                return then if self.custody.copies.diff(key, isolated=False, limit=0).task == task.id else ""
            found = self.custody.look_at(key)
        except NotFound:
            return ""
        except BridgeError:
            return then
        if not found:
            return say("copy_is_gone")
        return words.next_for_copy(len(found.unkept), found.cautions, self.branch_verbs(task.owner))

    def branch_verbs(self, owner: str) -> str:
        """Return what a receipt offers that owner of /commit and /push."""
        commit = ", /commit MESSAGE" if may_commit(self.settings.policy, owner) else ""
        return f"{commit} and then /push," if may_push(self.settings, owner) else commit

    def hidden(self, folder: str) -> list[Path]:
        """Return what no copy may hold, and no receipt or undo may touch."""
        workspace, state = Path(folder), self.settings.state.root
        return [*private_files(self.settings, workspace), *([] if workspace.is_relative_to(state) else [state])]

    def _why_no_copy(self, workspace: str) -> str:
        try:
            self.custody.copies.repository_of(Path(workspace))
        except InvalidParams as error:
            return str(error)
        except BridgeError:  # a fault that may pass: the task then fails, and does not edit the checkout unasked
            return ""
        return ""

    def _in_place(self, task: Task, key: str) -> Workplace:
        """Return the workspace itself, with a note for a sender or an agent who may have expected a copy."""
        if self.settings.policy.isolate and not task.options.isolate:
            return self._despite_isolate(task)
        has_unkept = not self.custody.is_empty and self.custody.had_unkept(key)
        may_expect_a_copy = has_unkept or task.options.isolate == "off"
        for_agent = (words.not_in_a_copy(task.options.workspace),) if may_expect_a_copy else ()
        return Workplace(for_agent=for_agent, for_sender=(words.COPY_LEFT_ASIDE,) if has_unkept else ())

    def _despite_isolate(self, task: Task) -> Workplace:
        """Place a task that can have no copy. Under `--isolate` it may write only where there is no checkout."""
        workspace = Path(task.options.workspace)
        tops, is_complete = repositories_in(workspace)
        if is_complete and not tops:
            return Workplace(for_sender=(words.ran_in_place(self._why_no_copy(task.options.workspace)),))
        if task.options.sandbox == READ_ONLY:
            return Workplace(is_read_only=True)
        choices = [name for top in tops if (name := inside(workspace, top))]
        for_sender = words.ran_read_only(self._why_no_copy(task.options.workspace), choices)
        return Workplace(for_agent=(words.held_read_only(choices),), for_sender=(for_sender,), is_read_only=True)


def may_commit(policy: Policy, owner: str) -> bool:
    """Return True if `owner` may send /commit. It writes in `.git`, and a guest may do only what its runs could."""
    return owner == OPERATOR or policy.defaults.sandbox == FULL_ACCESS


def may_push(settings: Settings, owner: str) -> bool:
    """Return True if `owner` may send /push, which uses the operator's own credentials."""
    return settings.allow_push and owner == OPERATOR
