"""One run's stay in its workplace: it enters, is watched while it works, and is measured when it leaves."""

from __future__ import annotations

import contextlib
import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.base.errors import BridgeError, NotFound
from hermes_codex.base.files import matching, read_json
from hermes_codex.base.words import stacked
from hermes_codex.base.workers import Worker
from hermes_codex.bridge.copying import words
from hermes_codex.bridge.copying.claims import Claim
from hermes_codex.bridge.copying.custody import key_of, name_of
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.copying.workplaces import Workplaces
from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.joining import joined
from hermes_codex.changes.measure import Measurement
from hermes_codex.changes.measured import Measured, unmeasured
from hermes_codex.changes.vault import Vault, put_back_in
from hermes_codex.changes.walking import WalkScope
from hermes_codex.core import records
from hermes_codex.core.asking import NEVER
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import READ_ONLY
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import codex_home
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import RunState
from hermes_codex.store.work_area import WorkArea
from hermes_codex.worktree.paths import naming, places_in

if TYPE_CHECKING:
    from hermes_codex.copies.results import Joined

_BEFORE = "before"
_FORMER_SPANS = "span-*.json"  # what a run of release 1.1 had changed up to each of its pauses
_LOCK_FILE = re.compile(r"[.-]lock(\.\w+)?$|go\.sum$")  # a test runner brings it up to date as it starts
# The pause between two looks is a multiple of a look's length: the first in a silence, the second once a command has
# ended. Where the first would leave a folder unwatched for so long that its files' authors are in doubt, it gives way.
_IDLE_FACTOR, _EAGER_FACTOR = 20, 3
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 0.5
log = logging.getLogger(__name__)


class NoCopy(BridgeError):
    """A task's private copy cannot be had."""


@dataclass(frozen=True)
class Departure:
    """What a receipt says of a run's workplace."""

    changes: Changes
    caveats: tuple[str, ...]
    next_steps: str
    conflicts: tuple[str, ...] = ()  # the files of a copy that still have markers


class Stay:
    """One run's use of its workplace. All that it knows is in the run's folder, so it outlasts a restart."""

    def __init__(self, workplaces: Workplaces, task: Task, run_folder: Path) -> None:
        self._workplaces, self._task, self._folder = workplaces, task, run_folder
        self._custody, self._settings = workplaces.custody, workplaces.settings
        self._key = key_of(task.owner, task.context_id)
        self._measurement: Measurement | None = None
        self._looking, self._making = threading.Lock(), threading.Lock()
        self._looked, self._look_seconds, self._actions = time.monotonic(), 0.0, 0

    @property
    def has_entered(self) -> bool:
        return (self._folder / _BEFORE).exists()

    def enter(self, state: RunState, should_stop: Callable[[], bool]) -> None:
        """Get ready for an attempt. Raises NoCopy, or another BridgeError for a task in place."""
        task, folder, is_back = self._task, Path(self._task.options.workspace), state.began or state.has_entered
        try:
            if task.options != self._settings.policy.choose(task.options, {}):
                return  # the planner refuses it, and nothing may be copied first
            read = self._custody.copies.repository_of(folder) if task.isolated else folder
            with self._custody.claims.holding(Claim(self._key, [read])):
                workplace = self._resumed() if is_back else self._workplaces.ready(task)
                workplace.save(self._folder)
                self._measurement = self._measurement if is_back and not task.isolated else None
                if not (is_back and (self._folder / _BEFORE).exists()):
                    saving = task.isolated or self._may_write(workplace)
                    self._measured_by().begin(saving=saving, should_stop=should_stop)
                elif not task.isolated:
                    self._measured_by().look()
                self._looked = time.monotonic()
        except BridgeError as error:
            if not task.isolated:
                raise
            raise NoCopy(stacked(str(error), say("nothing_run"))) from error

    def watch(self, actions: int) -> None:
        """Start a look at the folder if one is due. `actions` counts the commands and edits that are over."""
        pause = _EAGER_FACTOR * self._look_seconds
        if actions == self._actions:
            pause = max(pause, _SHORTEST_PAUSE, min(_IDLE_FACTOR * self._look_seconds, _LONGEST_PAUSE))
        if self._task.isolated or time.monotonic() - self._looked < pause or not self._looking.acquire(blocking=False):
            return
        self._actions = actions
        try:
            Worker(self._look)
        except (RuntimeError, MemoryError):  # no thread to be had
            self._looking.release()

    def join(self, others: Sequence[str]) -> Joined:
        """Bring the checkout's changes, and the work of the conversations with these keys, into the private copy."""
        task, copies, workspace = self._task, self._custody.copies, Path(self._task.options.workspace)
        if task.options != self._settings.policy.choose(task.options, {}):
            raise NoCopy(say("no_longer_allowed"))
        try:
            with self._custody.claims.holding(Claim(self._key, [copies.repository_of(workspace)])):
                if not (others or copies.has_copy(self._key)):
                    raise NotFound(say("no_copy", verb=task.verb))
                self._workplaces.in_copy(task, refresh=False)
                named = {other: name_of(other) for other in others}
                return copies.join(self._key, named, sandboxed=self._workplaces.is_held_in(task))
        except BridgeError as error:
            raise NoCopy(stacked(str(error), say("nothing_run"))) from error
        finally:
            self._custody.note_shared([self._key, *others])

    def before_check(self) -> None:
        """Begin a stretch whose changes are nobody's."""
        self._measured_by().before_check()

    def after_check(self) -> bool:
        """End that stretch. Returns True if files were added in it and are still there, and no other was changed."""
        with contextlib.suppress(BridgeError):  # the copy is gone, which the receipt will say
            return self._measured_by().after_check()
        return False

    def rewritten_by_check(self) -> list[str]:
        """Return the conversation's changed files that the last check rewrote in its copy, to no lasting effect."""
        with contextlib.suppress(BridgeError):
            if taken_back := [path for path in self._measured_by().taken_back() if not _LOCK_FILE.search(path)]:
                workspace = Path(self._task.options.workspace)
                changed = self._custody.copies.conversation_changes(self._key, workspace, isolated=True)
                return [path for path in taken_back if path in changed]
        return []

    def so_far(self, activity: RunActivity) -> Measured:
        """Return what a run in place has changed up to now."""
        return self._measured_by().so_far(activity)

    def leave(self, activity: RunActivity) -> Departure:
        """Measure the run, save what it changed, and say what can be done next."""
        task, aside = self._task, put_back_in(self._settings.state) / self._folder.name
        spans = [records.load(Changes, read_json(path)) for path in sorted(matching(self._folder, _FORMER_SPANS))]
        may_write = self._may_write(Workplace.of(self._folder))
        barred = activity.barred if may_write else [task.options.workspace]
        measured = self._finish(replace(activity, barred=barred, is_alone=task.isolated), aside)
        if spans and not (self._folder / _BEFORE).exists():
            measured = Measured(spans.pop(), measured.contents)
        changes, caveats = joined([*spans, measured.changes]), words.caveats_on(measured, aside, in_copy=task.isolated)
        offered = self._workplaces.branch_verbs(task.owner)
        if task.isolated:
            return self._from_copy(changes, caveats, offered)
        if not may_write:
            return Departure(changes, caveats, "")
        if measured.can_be_undone or measured.unsaved or measured.changes.method == "none":
            try:
                self._custody.copies.save(self._key, task.id, Path(task.options.workspace), measured)
            except BridgeError as error:
                log.warning("Task %s cannot be undone. %s", task.id, error)
                return Departure(changes, (*caveats, say("not_saved")), "")
        has_changes = changes.total or measured.can_be_undone
        return Departure(changes, caveats, words.next_in_place(changes, offered) if has_changes else "")

    def _may_write(self, workplace: Workplace) -> bool:
        """Return True unless the run is read-only, with no way to ask for more."""
        options = self._task.options
        can_ask = not self._task.is_aside and (options.approvals or self._settings.approvals) != NEVER
        return not workplace.is_read_only and (options.sandbox != READ_ONLY or can_ask)

    def _resumed(self) -> Workplace:
        """Return the workplace of a run that goes on. A copy that is still in the state directory moves now."""
        workplace = Workplace.of(self._folder)
        if not (workplace.root and Path(workplace.root).is_relative_to(self._settings.state.copies)):
            return workplace
        self._measured_by().take_over()
        return self._workplaces.in_copy(self._task, refresh=False)

    def _measured_by(self) -> Measurement:
        with self._making:
            self._measurement = self._measurement or self._new_measurement()
            return self._measurement

    def _new_measurement(self) -> Measurement:
        scratch, state = self._folder / _BEFORE, self._settings.state
        if self._task.isolated:
            return self._custody.copies.measurement(self._key, scratch)
        root = Path(self._task.options.workspace).resolve()
        ours = [WorkArea(state).root, state.copies, state.runs, codex_home(self._settings.environ)]
        scope = WalkScope(root, places_in(root, [*ours, *self._workplaces.hidden(self._task.options.workspace)]))
        return Measurement(scratch, Vault.of(state, root), scope)

    def _look(self) -> None:
        started = time.monotonic()
        try:
            if (self._folder / _BEFORE).exists():
                self._measured_by().look()
        finally:
            self._looked = time.monotonic()
            self._look_seconds = self._looked - started
            self._looking.release()

    def _finish(self, activity: RunActivity, aside: Path) -> Measured:
        try:
            return self._measured_by().finish(activity, aside)
        except BridgeError as error:  # the copy is gone, or cannot be read
            return unmeasured(error, Vault(self._folder / _BEFORE).contents)

    def _from_copy(self, changes: Changes, caveats: tuple[str, ...], offered: str) -> Departure:
        try:
            found = self._custody.look_at(self._key)
        except BridgeError as error:  # so it is not known that there is nothing to keep
            return Departure(changes, caveats, say("copy_unread", why=error))
        unkept, cautions, conflicts = (found.unkept, found.cautions, found.conflicts) if found else ((), (), ())
        for other, paths in (self._custody.collisions(found) if found and changes.total else {}).items():
            caveats += (say("collides", name=name_of(other), paths=naming(paths)),)
        return Departure(changes, caveats, words.next_for_copy(len(unkept), cautions, offered), conflicts)
