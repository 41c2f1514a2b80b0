"""The loop that sees one task through. On each tick it observes, asks `core/run_actions`, and acts.

Adopting a run after a restart is the same loop, from its first tick.
"""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.errors import BridgeError, ProgramMissing, StorageError
from hermes_codex.base.system import trees
from hermes_codex.base.workers import Worker
from hermes_codex.bridge.copying.stay import NoCopy, Stay
from hermes_codex.bridge.copying.workplaces import Workplaces
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.conclusion import conclude
from hermes_codex.bridge.running.dependencies import holding_note
from hermes_codex.bridge.running.planner import Planner, run_mark
from hermes_codex.bridge.running.steps.base import Scene, Unwanted
from hermes_codex.bridge.running.steps.order import ORDER, STEPS, next_step
from hermes_codex.bridge.running.watcher import Watcher
from hermes_codex.core.run_actions import Do, Limits, Seen, is_due, next_action
from hermes_codex.core.scheduler import Occupant
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import State, Task
from hermes_codex.core.waiting import LAUNCH_FAILED, Failure, RunState, StepResult, Wait, pause_words
from hermes_codex.executors.base import Executor
from hermes_codex.runs.keepers import Keepers
from hermes_codex.runs.run_files import RUN_VARIABLE
from hermes_codex.store.shelf import storing

FASTEST_POLL = 0.016 if os.name == "nt" else 0.002  # the first is one tick of its timer
SLOWEST_POLL = 0.04
PAUSED_POLL = 0.5
HEARTBEAT = 5.0
LINGER = 10.0  # how long an agent that has answered may take to exit
GRACE = 3.5  # a little more than a keeper gives an agent to stop by itself
SETTLING = 1.0  # the next keeper is started after this long, or after the answer, so as not to slow the agent
RETRY_PAUSE = 0.5
_SHORTAGES = (OSError, StorageError, MemoryError)
_FOLDER_GONE = Failure("lost", say("files_were_gone"))
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedByRuns:
    """What every run needs from the bridge."""

    settings: Settings
    ledger: Ledger
    planner: Planner
    keepers: Keepers
    closing: threading.Event
    room_made: Callable[[], None]
    on_ending: Callable[[Task, Failure | None], None]
    on_files_gone: Callable[[], None]
    workplaces: Workplaces


class Run:
    """One task's attempts, from the first until its agent has exited and its files are gone."""

    def __init__(self, shared: SharedByRuns, ticket: Ticket, executor: Executor, folder: Path) -> None:
        task, settings = ticket.task, shared.settings
        self.task, self.folder = task, folder
        self.over = False
        self.thread: Worker | None = None
        self._shared, self._ledger, self._ticket = shared, shared.ledger, ticket
        self._stay = Stay(shared.workplaces, task, folder)
        self.watcher = Watcher(shared.ledger, ticket, executor, folder)
        self._limits = Limits(
            settings.run_timeout,
            settings.limit_wait,
            settings.retry_pauses,
            settings.thread_wait,
            RETRY_PAUSE,
            LINGER,
            GRACE,
        )
        self._has_slot = not task.is_paused or (folder / str(task.run.settled + 1)).exists()
        # Without its folder, nobody knows whether the prompt has run.
        self._setback = None if folder.is_dir() else _FOLDER_GONE
        self._found: StepResult | None = None  # of a step that needed no attempt
        self._preparing = self._try_now = False
        self._stop_asked: float | None = None
        self._news = self._beat_due = time.monotonic()
        self._woken = threading.Event()

    @property
    def is_final(self) -> bool:
        return self._ticket.task.is_final

    @property
    def has_taken_over(self) -> bool:
        """Return True once it no longer reads the work of the contexts that it comes after."""
        return self.is_final or bool(STEPS["join"].results_in(self._ticket.task))

    def occupant(self) -> Occupant:
        return Occupant(
            self.task.conversation,
            self._has_slot and not self.is_final,
            self.watcher.waits_on_hermes,
            self.task.isolated,
            asks=bool(self._ticket.task.request),
        )

    def pause(self) -> Wait | None:
        """Return the wait at a usage limit for which this run has given up its slot, if it has."""
        return None if self._has_slot or self.is_final else self._ticket.task.wait

    def wants_slot(self) -> bool:
        return bool(self.pause()) and is_due(self._ticket.task.run, time.time(), try_now=self._try_now)

    def take_slot(self) -> None:
        self._has_slot = True
        self.wake()

    def try_now(self) -> None:
        self._try_now = bool(self._ticket.task.wait)
        self.wake()

    def wake(self) -> None:
        """Have the next tick come at once, and the next few soon."""
        self._news = time.monotonic()
        self._woken.set()

    def keep_going(self) -> None:
        """Start the loop's thread unless it runs. If no thread can be had, the next call tries again."""
        if not self.over and not (self.thread and self.thread.is_alive()):
            try:
                self.thread = Worker(self._loop)
            except (RuntimeError, MemoryError) as error:
                self._ledger.note(self.task.id, status=say("short_of_threads", error=error))

    def _loop(self) -> None:
        while not self.over and not self._shared.closing.is_set():
            self._woken.clear()
            try:
                with storing(self._shared.settings.state):
                    rest = self._tick()
            except _SHORTAGES as error:
                self.watcher.show_status(str(error) or say("short_of_memory"))
                rest = RETRY_PAUSE
            except Exception as error:
                log.exception("The bridge lost track of task %s", self.task.id)
                self._give_up(error)
                rest = RETRY_PAUSE
            self._woken.wait(rest)
        if self.watcher.has_lost_its_files:  # no later bridge could find it
            self.watcher.kill("lost")
        self.watcher.close()

    def _tick(self) -> float:
        """Observe, decide and act once. Returns how long to rest."""
        action = next_action(self._ticket.task.run, self._observe(), self._limits)
        match action.do:
            case Do.WATCH:
                return self._rest()
            case Do.PREPARE:
                self._prepare()
            case Do.LAUNCH:
                self.watcher.launch(self._shared.keepers)
            case Do.CORRECT:
                self.watcher.correct()
            case Do.STOP:
                self._stop_asked = time.monotonic()
                self.watcher.stop()
            case Do.KILL:
                self.watcher.kill(action.cause)
            case Do.SETTLE:
                assert action.state
                self._settle(action.state)
            case Do.FINISH:
                self._finish(action.cause)
            case Do.RELEASE:
                self._release()
        self._news = time.monotonic()
        return 0.0

    def _observe(self) -> Seen:
        preparing = self._preparing  # first: by the time that it is False, the attempt or the setback is there
        attempt = self.watcher.look()
        if self.watcher.has_news:
            self._news = time.monotonic()
        stopping_for = None if self._stop_asked is None else time.monotonic() - self._stop_asked
        canceled, setback = self._ticket.cancel_asked, self._setback
        return Seen(
            time.time(),
            attempt,
            self.is_final,
            canceled,
            stopping_for,
            preparing,
            setback,
            self._found is not None,
            self._has_slot,
            self._try_now,
        )

    def _rest(self) -> float:
        """Do what is not urgent, and return how long to sleep: little while things happen, more in a silence."""
        now = time.monotonic()
        if self.watcher.age > SETTLING:
            self._shared.keepers.warm_up()
        if now >= self._beat_due and (heartbeat := self.watcher.heartbeat()):
            self._beat_due = now + HEARTBEAT
            self._ledger.note(self.task.id, heartbeat=heartbeat)
        if self.watcher.has_lost_its_files and not self._shared.settings.state.root.exists():
            self._shared.on_files_gone()
        if self.wants_slot():
            self._shared.room_made()
        if self._has_slot and self.watcher.has_begun and not (self._preparing or self.is_final):
            self._stay.watch(self.watcher.actions_ended)
        slowest = SLOWEST_POLL if self._has_slot else PAUSED_POLL
        return 0.0 if self.watcher.has_more else min(max((now - self._news) / 50, FASTEST_POLL), slowest)

    def _prepare(self) -> None:
        """Write the next attempt in another thread: a large workspace is slow, and the loop must hear a cancel."""
        self._preparing = True
        try:
            Worker(self._write_attempt)
        except (RuntimeError, MemoryError):  # no thread to be had
            self._write_attempt()

    def _write_attempt(self) -> None:
        scene = self._scene()
        try:
            with storing(self._shared.settings.state):
                made = step.prepare(scene) if (step := next_step(scene.task)) else StepResult("")
                if isinstance(made, StepResult):
                    self._found = made
                else:
                    self.watcher.follow(made)
                self._try_now = False
        except Unwanted:
            pass
        except _SHORTAGES as error:
            self.watcher.show_status(str(error))
            self._shared.closing.wait(RETRY_PAUSE)
        except ProgramMissing as error:
            self._setback = Failure(LAUNCH_FAILED, str(error))
        except BridgeError as error:
            self._setback = Failure("no_copy" if isinstance(error, NoCopy) else "refused", str(error))
        except Exception as error:
            log.exception("Task %s could not be prepared", self.task.id)
            self._setback = _internal_error(error)
        finally:
            self._preparing = False
            self.wake()

    def _scene(self) -> Scene:
        latest, shared = self._ticket.task, self._shared
        task = replace(self.task, corrections=latest.corrections, heard=latest.heard, run=latest.run)
        return Scene(task, self._ledger, self.watcher, shared.planner, shared.workplaces, self._stay, self._is_unwanted)

    def _is_unwanted(self) -> bool:
        return self._ticket.cancel_asked or self._shared.closing.is_set()

    def _settle(self, state: RunState) -> None:
        before = self._ticket.task.run
        wait = state.waits[-1] if len(state.waits) > len(before.waits) else None
        words = pause_words(wait, self.task.agent_name) if wait else ""
        if wait and state.began:
            self._stay.watch(self.watcher.actions_ended + 1)  # one more look, before a person comes to the folder
        self._ledger.amend(self.task.id, run=state, wait=wait, status=words)
        self._setback, self._try_now = None, False
        if wait:
            self.watcher.note_wait(wait)
        if wait and wait.is_pause:
            self._has_slot = False
            self._shared.room_made()

    def _finish(self, cause: str) -> None:
        shared, task, scene = self._shared, self._ticket.task, self._scene()
        state, setback = self._after_step(scene, cause)
        scene = replace(scene, task=replace(scene.task, run=state))
        if cause != "cancel" and next_step(scene.task):
            self._ledger.amend(task.id, run=state, wait=None, status="")
            self._setback = self._found = None
            shared.room_made()
            return
        if self._setback is _FOLDER_GONE:  # its agent may still be at work
            trees.end_marked(f"{RUN_VARIABLE}={run_mark(task)}")
        ending = conclude(shared.settings, task, self.watcher, cause, setback, self._stay)
        for step in ORDER:
            ending = step.conclude(scene, ending)
        ending = ending.noting(*holding_note(self._ledger, replace(task, state=ending.state, receipt=ending.receipt)))
        if ending.state is not State.CANCELED:
            shared.on_ending(task, ending.failure)
        self._ledger.move(task.id, ending.state, concluded=time.time(), **ending.fields())
        shared.room_made()
        shared.keepers.warm_up()

    def _after_step(self, scene: Scene, cause: str) -> tuple[RunState, Failure | None]:
        """Return the run's state with the result of the step that is over, and any failure that was no turn's own."""
        state = scene.task.run
        reading = self.watcher.newest_after(state.settled)
        step = STEPS.get(reading.attempt.spec.step) if reading else next_step(scene.task)
        if self._setback is _FOLDER_GONE or not step:
            return state.after(StepResult("", failure=self._setback), state.settled, ""), self._setback
        is_turn, failure = bool(reading and reading.is_turn), self._setback or (Failure(cause, "") if cause else None)
        if reading and is_turn:
            failure = None if reading.report.succeeded else reading.failure or failure or Failure("lost", "")
        result = self._found or step.result(scene, reading, failure)
        number = reading.attempt.number if reading else state.settled
        session_id = reading.report.session_id if reading and is_turn else ""
        return state.after(result, number, session_id), None if is_turn else result.failure

    def _release(self) -> None:
        self.watcher.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.over = True
        self._shared.room_made()

    def _give_up(self, error: Exception) -> None:
        """End the agent, fail the task and free its place after a fault of our own, with as little code as can be."""
        with contextlib.suppress(Exception):
            self.watcher.kill("lost")
            if not self.is_final:
                failure = _internal_error(error)
                self._ledger.move(self.task.id, State.FAILED, reason=failure.reason, status=failure.text)
            self._release()


def _internal_error(error: Exception) -> Failure:
    return Failure("internal_error", say("lost_track", error=repr(error)))
