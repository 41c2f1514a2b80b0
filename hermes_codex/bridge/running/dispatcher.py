"""Starts queued tasks when there is room, and takes over the runs that an earlier bridge left."""

from __future__ import annotations

import contextlib
import errno
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.errors import StorageError
from hermes_codex.base.files import KEY_PATTERN, key_for
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.copying.workplaces import Workplaces
from hermes_codex.bridge.inheritance import options_at_start
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running import receipts
from hermes_codex.bridge.running.dependencies import Parked, Round, read_by
from hermes_codex.bridge.running.holds import Holds
from hermes_codex.bridge.running.planner import Planner
from hermes_codex.bridge.running.run import Run, SharedByRuns
from hermes_codex.core import scheduler
from hermes_codex.core.message import PERSON
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Direction, IllegalMove, State, Task, advance
from hermes_codex.core.waiting import DEPENDENCY, Failure, Wait, hold_words
from hermes_codex.executors.base import Executor
from hermes_codex.runs.keepers import Keepers
from hermes_codex.store.shelf import storing
from hermes_codex.worktree.disk import remove

ROOM_TO_RUN = 2 * 2**20  # with less free, an agent would do its work and then fail to write its answer


class Dispatcher:
    """Decides who runs. `on_files_gone` is called when a run finds that the state directory has been removed."""

    def __init__(
        self, settings: Settings, ledger: Ledger, executors: Mapping[str, Executor], on_files_gone: Callable[[], None]
    ) -> None:
        self._settings, self._ledger, self._executors = settings, ledger, executors
        planner, keepers = Planner(settings, ledger, executors), Keepers(settings.environ)
        self.workplaces = Workplaces(settings, executors)
        self._shared = SharedByRuns(
            settings,
            ledger,
            planner,
            keepers,
            threading.Event(),
            self.dispatch,
            self._note_ending,
            on_files_gone,
            workplaces=self.workplaces,
        )
        self._lock = threading.RLock()
        self._runs: dict[str, Run] = {}
        self._ended_folders: set[Path] = set()  # of runs that are over, until each is seen to be gone
        self._holds = Holds(settings)
        self._parked: dict[str, Parked] = {}  # by task id, as of the last round
        self._was_holding = True  # so that the first round clears any hold that was saved with a task

    def start(self) -> None:
        self._settings.state.runs.mkdir(exist_ok=True)
        self.workplaces.custody.recover()
        with self._lock:
            running = [task for task in self._outbound() if task.state is State.RUNNING]
            lost = [self._ledger.ticket(task.id) for task in running if not self._folder(task).is_dir()]
            for task in running:
                self._watch(self._ledger.ticket(task.id), self._folder(task))
            self.catch_up()  # so that an open request can be decided from the first moment
            for folder in set(self._settings.state.runs.glob(KEY_PATTERN)) - set(map(self._folder, running)):
                self._adopt_leftover(folder)
            self.dispatch()
        for ticket in lost:  # so that nobody is told that it is working
            ticket.done.wait(5)
        self._shared.keepers.warm_up()

    def close(self) -> None:
        """Stop watching. The agents go on, and the next bridge adopts them."""
        with self._lock:
            self._shared.closing.set()
        for run in self._all_runs():
            run.wake()
        for run in self._all_runs():
            if run.thread:
                run.thread.join(3)
        self._shared.keepers.close()

    def admit(self, task: Task) -> Ticket:
        """Save a new task. One that can start at once is saved as running, which spares a wait for the disk."""
        with self._lock:
            is_next = not (self._shared.closing.is_set() or self._ledger.queue_length() or task.after)
            if is_next and self._startable([task], self._holding([])) and not self._round().parked(task):
                with contextlib.suppress(StorageError):  # then it may still be queued
                    return self._begin(task)
        ticket = self._ledger.put(task)
        with self._lock:
            # A round reads the whole queue. With no slot to give and nothing to show, it would change nothing.
            if not self._was_holding and self._ledger.queue_length() == len(self._parked) + 1:
                own = self._ledger.unfinished(task.conversation)
                self._start_from([one for one in own if one.state is State.QUEUED])
            elif self._was_holding or task.after or self._free_slots(task.isolated) > 0:
                self.dispatch()
        return ticket

    def dispatch(self) -> None:
        """Give free slots to paused runs that are due, then to queued tasks. Housekeeping also calls it each second."""
        with self._lock:
            for run in [run for run in self._runs.values() if run.over]:
                self._ended_folders.add(self._runs.pop(run.task.id).folder)
            if self._shared.closing.is_set():
                return
            for run in self._runs.values():
                if run.wants_slot() and self._free_slots(run.task.isolated) > 0:
                    self._note_sharing(run)
                    run.take_slot()
                run.keep_going()
            queue = self.queue()
            self._parked = {task.id: parked for task in queue if (parked := self._parked.get(task.id))}
            self._start_from(queue)

    def has_work(self) -> bool:
        """Return True while any task is running, or waiting for something other than a person."""
        return bool(self._all_runs() or self._ledger.queue_length() > len(self._parked))

    def queue(self) -> list[Task]:
        return self._ledger.queued()

    def would_wait(self, conversation: str, agent: str = "", *, isolated: bool = False) -> bool:
        """Return True if a new task would have to queue. The moment that an agent takes to exit does not count."""
        with self._lock:
            queue = [task for task in self.queue() if task.id not in self._parked]
            holds = self._holding(queue)
            working = [run.occupant() for run in self._all_runs() if not run.is_final]
            waiting = [((False, one.isolated), one.conversation) for one in queue if one.options.agent not in holds]
            slots, new = (self._slots(False), self._slots(True)), (True, isolated)
            chosen = scheduler.startable([*waiting, (new, conversation)], working, *slots, lambda one: one[1])
            return agent in holds or new not in chosen

    def would_deadlock(self, conversation: str, *, isolated: bool = False) -> bool:
        return scheduler.would_deadlock(conversation, self._occupants(), self._slots(isolated), isolated=isolated)

    def runs(self) -> list[Run]:
        """Return the runs whose agents may be alive, or are yet to go on."""
        with self._lock:  # so that one that is being started is among them
            return self._all_runs()

    def tidy_runs(self) -> None:
        """Remove what ended runs could not. Windows removes no file while anything has it open."""
        for folder in list(self._ended_folders):
            if remove(folder):
                self._ended_folders.discard(folder)

    def tidy_copies(self) -> None:
        def is_in_use(key: str) -> bool:
            is_running = any(key_of(run.task.owner, run.task.context_id) == key for run in self._all_runs())
            return is_running or any(key_of(task.owner, one) == key for task in self._outbound() for one in task.after)

        self.workplaces.custody.tidy_soon(is_in_use)

    def in_the_way_of(self, queued: Task) -> list[Task]:
        """Return the running tasks that keep a queued one waiting: its conversation's, or else those with a slot."""
        running = [task for task in self._ledger.running() if task.direction is Direction.OUTBOUND]
        if queued.id in self._parked:
            return [task for task in running if task.conversation in read_by(queued)]
        own = [task for task in running if task.conversation == queued.conversation]
        return own or [task for task in running if task.isolated == queued.isolated]

    def catch_up(self) -> None:
        """Read every run's newest output now."""
        for run in self._all_runs():
            with contextlib.suppress(OSError):  # its own thread deals with that
                run.watcher.catch_up()

    def cancel(self, task_id: str) -> None:
        self._ledger.cancel(task_id)
        task = self._ledger.get(task_id)
        if task.is_final:
            self._parked.pop(task.id, None)  # so that `admit` still knows that all the queue is parked
        self.wake(task.id)

    def wake(self, task_id: str) -> None:
        if run := self.run_of(task_id):
            run.wake()

    def run_of(self, task_id: str) -> Run | None:
        return self._runs.get(task_id)

    def try_now(self) -> list[Task]:
        """End every wait for a time, and every hold on an agent's queue. Returns the tasks that were waiting."""
        with self._lock:
            waiting = [task for task in self._outbound() if task.wait and task.id not in self._parked]
            self._holds.lift()
            for run in self._all_runs():
                run.try_now()
            self.dispatch()
            return waiting

    def release(self, owner: str, context_ids: Collection[str]) -> list[Task]:
        """Let the tasks go on that are held on these contexts or because of them. Returns those."""
        released: dict[str, Task] = {}
        with self._lock:
            while held := [pair for pair in self._held(owner, context_ids) if pair[1] not in pair[0].overlooks]:
                for task, trouble in held:  # one may be held by several
                    released[task.id] = self._ledger.amend(task.id, overlooks=(*task.overlooks, trouble))
        return list(released.values())

    def runs_without_files(self) -> int:
        """Return how many runs no later bridge could collect, since their files were removed."""
        return sum(run.watcher.has_lost_its_files for run in self._all_runs() if not run.is_final)

    def _held(self, owner: str, context_ids: Collection[str]) -> Iterator[tuple[Task, str]]:
        """Yield each of the owner's held tasks that `release` means, and the id of the task that holds it."""
        self.dispatch()
        for task in self.queue():
            parked = self._parked.get(task.id)
            if not (parked and parked.trouble and task.owner == owner):
                continue
            if task.context_id in context_ids or parked.context_id in context_ids:
                yield task, parked.trouble.task

    def _round(self) -> Round:
        runs = self._all_runs()
        being_read = [key for run in runs if not run.has_taken_over for key in read_by(run.task)]
        return Round(self._ledger, {run.task.conversation for run in runs}, being_read)

    def _start_from(self, queue: list[Task]) -> None:
        """Start those of these queued tasks that can start, and show on the others what they wait for."""
        this_round, ready = self._round(), []
        for task in queue:
            before, parked = self._parked.pop(task.id, None), this_round.parked(task)
            if parked:
                self._parked[task.id] = parked
            else:
                ready.append(task)
            if parked != before or (not parked and task.wait and task.wait.reason == DEPENDENCY):
                self._ledger.note(task.id, wait=parked and parked.wait, status=parked.words if parked else "")
        holds = self._holding(ready)
        self._show_holds(ready, holds)
        for task in self._startable(ready, holds):
            try:
                self._begin(task)
            except StorageError as error:
                self._ledger.note(task.id, status=str(error))
                return

    def _note_ending(self, task: Task, failure: Failure | None) -> None:
        """Hold or release the agent's queue, before the run frees its slot. `failure` is None if it completed."""
        with self._lock:
            if failure is None:
                self._holds.lift(task.options.agent)
            elif queue := self.queue():
                self._holds.after_failure(task.options.agent, failure, queue[-1].arrival)

    def _holding(self, queue: list[Task]) -> dict[str, Wait]:
        """Return why each agent's queue holds, for those that do."""
        paused = {run.task.options.agent: wait for run in self._all_runs() if (wait := run.pause())}
        return (self._holds.current({task.options.agent for task in queue}) if self._holds else {}) | paused

    def _show_holds(self, queue: list[Task], holds: Mapping[str, Wait]) -> None:
        if holds or self._was_holding:
            for task, hold in _with_holds(queue, holds):
                if task.wait != hold:
                    self._ledger.note(task.id, wait=hold, status=_held_status(task, hold) if hold else "")
        self._was_holding = bool(holds)

    def _startable(self, queue: list[Task], holds: Mapping[str, Wait]) -> list[Task]:
        free = ((task, task.conversation) for task, hold in _with_holds(queue, holds) if not hold)
        # Without room for a kind that nobody is waiting for, the scheduler need not read a long queue to its end.
        isolated_slots = self._slots(True) if any(task.isolated for task in queue) else 0
        return scheduler.startable(
            free, self._occupants(), self._slots(False), isolated_slots, lambda one: one.isolated
        )

    def _begin(self, task: Task) -> Ticket:
        """Start a task, unless it turns out to need the other kind of slot. It then stays queued, for that kind."""
        forecast, task = task, options_at_start(self._settings.policy, self._ledger, task)
        if task.arrival or task.options != forecast.options:
            task = self.workplaces.placed(task)
        if task.isolated != forecast.isolated:
            if not task.arrival:
                return self._ledger.put(task)
            self._ledger.note(task.id, isolated=task.isolated)
            return self._ledger.ticket(task.id)
        with storing(self._settings.state):
            if shutil.disk_usage(self._settings.state.root).free < ROOM_TO_RUN:
                raise OSError(errno.ENOSPC, "no room for a run's output")
            self._folder(task).mkdir(parents=True, exist_ok=True)  # first: a running task without one is taken for lost
        try:
            if task.arrival:  # it has been queued
                self._ledger.move(task.id, State.RUNNING, options=task.options)
            else:
                self._ledger.put(advance(task, State.RUNNING, time.time()))
        except IllegalMove:  # it was canceled just now
            shutil.rmtree(self._folder(task), ignore_errors=True)
            return self._ledger.ticket(task.id)
        ticket = self._ledger.ticket(task.id)
        self._watch(ticket, self._folder(task))
        return ticket

    def _outbound(self) -> list[Task]:
        return [task for task in self._ledger.unfinished() if task.direction is Direction.OUTBOUND]

    def _all_runs(self) -> list[Run]:
        return [run for run in list(self._runs.values()) if not run.over]

    def _occupants(self) -> list[scheduler.Occupant]:
        return [run.occupant() for run in self._all_runs()]

    def _slots(self, isolated: bool) -> int:
        return self._settings.max_isolated if isolated else self._settings.max_concurrent

    def _free_slots(self, isolated: bool) -> int:
        return scheduler.free_slots(self._occupants(), self._slots(isolated), isolated=isolated)

    def _folder(self, task: Task) -> Path:
        return self._settings.state.runs / key_for(task.id)

    def _watch(self, ticket: Ticket, folder: Path) -> None:
        executor = self._executors.get(ticket.task.options.agent) or self._executors["codex"]
        run = Run(self._shared, ticket, executor, folder)
        if run.occupant().holds_slot:
            self._note_sharing(run)
        self._runs[run.task.id] = run
        run.keep_going()

    def _note_sharing(self, run: Run) -> None:
        for other in self._all_runs():
            if other is not run and other.occupant().holds_slot and receipts.share_folder(run.task, other.task):
                receipts.mark_shared(other.folder)
                receipts.mark_shared(run.folder)

    def _adopt_leftover(self, folder: Path) -> None:
        """Take over a folder with no running task: its agent has answered and not exited, or its record is gone."""
        tasks = [*self._ledger.live(), self._ledger.store.task_with_key(folder.name)]
        task = next((task for task in tasks if task and self._folder(task) == folder), None)
        if task and not task.is_final:  # the last bridge died as it was about to start this one
            shutil.rmtree(folder, ignore_errors=True)
            return
        stand_in = task or Task(folder.name, Direction.OUTBOUND, State.CANCELED, folder.name, "", 0, 0)
        self._watch(Ticket(stand_in, cancel_asked=task is None), folder)


def _with_holds(queue: list[Task], holds: Mapping[str, Wait]) -> Iterator[tuple[Task, Wait | None]]:
    """Yield each queued task, and the hold that keeps it or an earlier task of its conversation from starting."""
    by_conversation: dict[str, Wait] = {}
    for task in queue:
        hold = by_conversation.get(task.conversation) or holds.get(task.options.agent)
        if hold and task.conversation not in by_conversation and _tests_the_hold(task, hold):
            hold = None
        if hold:
            by_conversation[task.conversation] = hold
        yield task, hold


def _held_status(task: Task, hold: Wait) -> str:
    """Return the words for a hold. A guest is not given its cause, which may be the failure of another's task."""
    return hold_words(hold if task.owner == OPERATOR else replace(hold, cause=""), task.agent_name)


def _tests_the_hold(task: Task, hold: Wait) -> bool:
    """Return True if a task may start despite a failure, since its later sender will see the result."""
    return not hold.is_pause and task.arrival > hold.after and (task.blocking or task.sender == PERSON)
