"""Works through a workspace's repositories a few at a time, within one limit on their number and time."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable

from hermes_codex.changes import limits
from hermes_codex.changes.limits import PROBLEMS, Deadline
from hermes_codex.changes.survey import TOO_MANY, UNMEASURED, Gaps


class Crowd:
    """A queue of jobs, one for each repository. A job may add more, and one that fails costs only itself."""

    def __init__(self) -> None:
        self.missed: Gaps = {}  # the repositories whose job failed or was never begun
        self._waiting: deque[tuple[str, Callable[[], object]]] = deque()
        self._deadline = Deadline(limits.REPOSITORIES_SECONDS)

    def add(self, path: str, job: Callable[[], object]) -> None:
        self._waiting.append((path, job))

    def finish(self) -> None:
        """Do the jobs, in order. The threads are daemons, unlike a pool's, so they never delay the bridge's exit."""
        room = limits.REPOSITORIES
        while self._waiting:
            jobs, self._waiting = list(self._waiting), deque()
            self.missed |= {path: TOO_MANY for path, _ in jobs[room:]}
            self._share(deque(jobs[:room]))
            room = max(room - len(jobs), 0)

    def _share(self, jobs: deque[tuple[str, Callable[[], object]]]) -> None:
        helpers = []
        with contextlib.suppress(RuntimeError):  # with no thread to be had, this one does it all
            for _ in range(min(len(jobs), limits.SIDE_BY_SIDE) - 1):
                helper = threading.Thread(target=self._work, args=(jobs,), name="receipt", daemon=True)
                helper.start()
                helpers.append(helper)
        self._work(jobs)
        for helper in helpers:
            helper.join()

    def _work(self, jobs: deque[tuple[str, Callable[[], object]]]) -> None:
        while True:
            try:
                path, job = jobs.popleft()
            except IndexError:
                return
            if not self._deadline.left():
                self.missed[path] = TOO_MANY
                continue
            self.missed[path] = UNMEASURED
            with contextlib.suppress(*PROBLEMS):
                job()
                del self.missed[path]
