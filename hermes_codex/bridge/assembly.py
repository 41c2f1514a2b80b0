"""Puts the parts of a bridge together over one state directory."""

from __future__ import annotations

import contextlib
import time

from hermes_codex.base.errors import StorageError
from hermes_codex.base.system.wakefulness import Vigil, awake_time
from hermes_codex.base.version import PROGRAM
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.discretion import Discretion
from hermes_codex.bridge.failures import Failures
from hermes_codex.bridge.homes import Homes
from hermes_codex.bridge.housekeeping import Chore, Housekeeping
from hermes_codex.bridge.ingest import Ingest
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.service import Service
from hermes_codex.bridge.tracing.tracer import Tracer
from hermes_codex.bridge.usage.old_rows import OldRows
from hermes_codex.bridge.webhooks.pusher import Pusher
from hermes_codex.core.settings import Settings
from hermes_codex.executors.catalog import executors_for
from hermes_codex.outbox import spool
from hermes_codex.store.work_area import WorkArea

HOUR = 3_600


class Bridge:
    """All the parts of one bridge. Its maker holds the state directory's lock, and nothing runs until `start`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.began = time.monotonic()
        executors = self.executors = executors_for(settings)
        self.ledger = Ledger(settings.state)
        self.contexts = Contexts(settings, self.ledger, executors)
        self.dispatcher = Dispatcher(settings, self.ledger, executors, lambda: self.housekeeping.wake())
        self.service = Service(settings, self.ledger, self.contexts, self.dispatcher, executors)
        self.homes = Homes(settings.state, self.ledger)
        self.failures = Failures(settings.state, self.ledger)
        self.ingest = Ingest(settings.state, self.ledger)
        self.discretion = Discretion(settings)
        self.pusher = Pusher(settings, self.ledger, self.discretion)
        self.tracer = Tracer(PROGRAM, settings.environ, on=settings.tracing)
        self.ledger.on_finish += [self.tracer.task_ended, WorkArea(settings.state).clear]
        vigil = self._vigil = Vigil()
        self.housekeeping: Housekeeping = Housekeeping(
            [
                Chore(self.dispatcher.dispatch),
                Chore(self.dispatcher.tidy_runs),
                Chore(self.ledger.file_finished),
                Chore(lambda: vigil.keep(self.dispatcher.has_work())),
                Chore(self.pusher.tend),
                Chore(self.ingest.sweep),
                Chore(lambda: self.ingest.fail_silent_calls(awake_time())),
                Chore(lambda: self.ledger.tidy(settings.max_tasks)),
                Chore(self.failures.save_first_mark),
                Chore(OldRows(self.ledger).complete_a_page),
                Chore(lambda: self.ledger.inboxes.tidy(lambda task_id: bool(self.ledger.find([task_id]))), HOUR),
                Chore(self.dispatcher.tidy_copies, HOUR / 4),
                Chore(self.homes.tidy_soon, 60),
                Chore(self.contexts.clean_up, HOUR),
                Chore(lambda: self.service.attachments.tidy(self.ledger.unfinished), HOUR),
                Chore(lambda: spool.discard_idle_locks(settings.state.outbox), HOUR),
            ]
        )

    def start(self) -> None:
        with contextlib.suppress(StorageError):  # housekeeping goes on trying
            self.ledger.file_finished()
        self.dispatcher.start()
        self.housekeeping.start()

    def close(self) -> None:
        self.housekeeping.close()
        self._vigil.keep(False)
        self.dispatcher.close()
        self.pusher.close()
        self.tracer.close()
