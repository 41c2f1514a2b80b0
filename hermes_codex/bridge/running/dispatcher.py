"""Starts queued tasks when there is room, and takes over the runs that an earlier bridge left."""

from __future__ import annotations

import contextlib
import errno
import shutil
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.bridge.inheritance import options_at_start
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running import receipts
from hermes_codex.bridge.running.planner import Planner
from hermes_codex.bridge.running.run import Run, SharedByRuns
from hermes_codex.core import scheduler
from hermes_codex.core.task import Direction, State, Task, advance
from hermes_codex.errors import StorageError
from hermes_codex.executors.base import Executor
from hermes_codex.files import KEY_PATTERN, key_for
from hermes_codex.runs.attempt import Attempt, ask_to_stop
from hermes_codex.runs.keepers import Keepers
from hermes_codex.settings import Settings
from hermes_codex.store.shelf import storing

ROOM_TO_RUN = 2 * 2**20  # with less free, an agent would do its work and then fail to write its answer
_FOLDER_GONE = (
    "The bridge restarted and this run's files were gone, so its result is unknown. It was not run again. "
    "Check the workspace, then send a message on the same context to go on."
)


class Dispatcher:
    def __init__(self, settings: Settings, ledger: Ledger, executors: Mapping[str, Executor]) -> None:
        self._settings, self._ledger, self._executors = settings, ledger, executors
        planner = Planner(settings, ledger, executors)
        self._shared = SharedByRuns(
            settings, ledger, planner, Keepers(settings.environ), threading.Event(), self.dispatch
        )
        self._runs: dict[str, Run] = {}

    def start(self) -> None:
        self._settings.state.runs.mkdir(exist_ok=True)
        with self._ledger.lock:
            running = [task for task in self._outbound() if task.state is State.RUNNING]
            for task in running:
                if self._folder(task).is_dir():
                    self._watch(task)
                else:
                    with contextlib.suppress(StorageError):  # then the next start says so
                        self._ledger.move(task.id, State.FAILED, reason="lost", status=_FOLDER_GONE)
            for folder in set(self._settings.state.runs.glob(KEY_PATTERN)) - set(map(self._folder, running)):
                self._adopt_leftover(folder)
            self.dispatch()
        self._shared.keepers.warm_up()

    def close(self) -> None:
        """Stop watching. The agents go on, and the next bridge adopts them."""
        with self._ledger.lock:
            self._shared.closing.set()
            runs = list(self._runs.values())
        for run in runs:
            run.thread.join(2)
        self._shared.keepers.close()

    def admit(self, task: Task) -> Ticket:
        """Save a new task. One that can start at once is saved as running, which spares a wait for the disk."""
        with self._ledger.lock:
            if not self._shared.closing.is_set() and not self.queue() and self._startable([task]):
                with contextlib.suppress(StorageError):  # then it may still be queued
                    return self._begin(task)
            ticket = self._ledger.put(task)
            self.dispatch()
            return ticket

    def dispatch(self) -> None:
        with self._ledger.lock:
            self._runs = {task_id: run for task_id, run in self._runs.items() if not run.over}
            if self._shared.closing.is_set():
                return
            for task in self._startable(self.queue()):
                try:
                    self._begin(task)
                except StorageError as error:
                    self._ledger.note(task.id, status=str(error))  # housekeeping asks again
                    return

    def queue(self) -> list[Task]:
        return [task for task in self._outbound() if task.state is State.QUEUED]

    def would_wait(self, conversation: str) -> bool:
        """For another task. The moment that an agent takes to exit after its answer does not count."""
        queue = [*((False, task.conversation) for task in self.queue()), (True, conversation)]
        working = [occupant for occupant in self._occupants() if occupant.holds_slot]
        return not any(scheduler.startable(queue, working, self._settings.max_concurrent))

    def would_deadlock(self, conversation: str) -> bool:
        return scheduler.would_deadlock(conversation, self._occupants(), self._settings.max_concurrent)

    def catch_up(self) -> None:
        """Read every run's newest output now. Not under the ledger's lock."""
        for run in list(self._runs.values()):
            with contextlib.suppress(OSError):  # its own thread deals with that
                run.catch_up()

    def cancel(self, task_id: str) -> None:
        with self._ledger.lock:
            task = self._ledger.get(task_id)
            if task.state is State.QUEUED:
                status = "Canceled on request, before it started."
                self._ledger.move(task.id, State.CANCELED, reason="canceled", status=status)
            elif not task.is_final and task.id in self._runs:
                self._runs[task.id].stop()

    def _startable(self, queue: list[Task]) -> list[Task]:
        waiting = ((task, task.conversation) for task in queue)
        return scheduler.startable(waiting, self._occupants(), self._settings.max_concurrent)

    def _begin(self, task: Task) -> Ticket:
        with storing(self._settings.state):
            if shutil.disk_usage(self._settings.state.root).free < ROOM_TO_RUN:
                raise OSError(errno.ENOSPC, "no room for a run's output")
            self._folder(task).mkdir(parents=True, exist_ok=True)  # first: a running task without one is taken for lost
        task = options_at_start(self._settings.policy, self._ledger, task)
        ticket = self._ledger.put(advance(task, State.RUNNING, time.time()))
        self._watch(ticket.task)
        return ticket

    def _outbound(self) -> list[Task]:
        return [task for task in self._ledger.unfinished() if task.direction is Direction.OUTBOUND]

    def _occupants(self) -> list[scheduler.Occupant]:
        return [run.occupant() for run in self._runs.values() if not run.over]

    def _folder(self, task: Task) -> Path:
        return self._settings.state.runs / key_for(task.id)

    def _watch(self, task: Task) -> None:
        run = Run(self._shared, task, self._executors[task.options.agent], self._folder(task))
        for other in self._runs.values():
            if not task.is_final and other.occupant().holds_slot and receipts.share_folder(task, other.task):
                receipts.mark_shared(other.folder)
                receipts.mark_shared(run.folder)
        self._runs[task.id] = run
        run.thread.start()

    def _adopt_leftover(self, folder: Path) -> None:
        """A folder with no running task: its agent has answered and not yet exited, or its record is gone."""
        tasks = [*self._ledger.live(), self._ledger.store.task_with_key(folder.name)]
        task = next((task for task in tasks if task and task.is_final and self._folder(task) == folder), None)
        attempt = Attempt.latest(folder)
        if attempt and task:
            self._watch(task)
        elif attempt:
            with contextlib.suppress(OSError):
                ask_to_stop(folder)
            threading.Thread(target=self._clear_away, args=(attempt, folder), name="leftover", daemon=True).start()
        else:
            shutil.rmtree(folder, ignore_errors=True)

    def _clear_away(self, attempt: Attempt, folder: Path) -> None:
        attempt.close_to_keepers()
        while not attempt.check(self._shared.keepers):
            if self._shared.closing.wait(0.1):
                return
        shutil.rmtree(folder, ignore_errors=True)
