"""Opens a conversation's holdings under its lock, with what a crash left settled and each failure explained."""

from __future__ import annotations

import contextlib
import errno
import logging
import shutil
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

from hermes_codex.base.errors import StorageError
from hermes_codex.base.files import KEY_PATTERN, key_for, matching
from hermes_codex.base.system import host
from hermes_codex.copies import committing, landing
from hermes_codex.copies.holdings import SAVED, Holdings, Storage
from hermes_codex.copies.record import RECORD
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import remove
from hermes_codex.worktree.limits import MB, PROBLEMS

_LOOK_AGAIN_SECONDS = 0.05
log = logging.getLogger(__name__)


class Opener:
    """The conversations' folders and their locks."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._folder = storage, storage.state.copies
        self._guard = threading.Lock()
        self._locks: weakref.WeakValueDictionary[Path, threading.Condition] = weakref.WeakValueDictionary()
        self._shared: set[Path] = set()

    def homes(self) -> list[Path]:
        return sorted(matching(self._folder / SAVED, KEY_PATTERN))

    def home_of(self, key: str) -> Path:
        return self._folder / SAVED / key_for(key)

    def lock(self, home: Path) -> threading.Condition:
        with self._guard:
            return self._locks.setdefault(home, threading.Condition())  # a lock that can be taken twice

    def holdings(self, key: str, aim: str, *, create: bool = False) -> contextlib.AbstractContextManager[Holdings]:
        return self.opened(self.home_of(key), key, aim, create=create)

    def reading(self, key: str, aim: str) -> contextlib.AbstractContextManager[Holdings]:
        return self.opened_to_read(self.home_of(key), key, aim)

    @contextlib.contextmanager
    def opened(
        self, home: Path, key: str, aim: str, *, create: bool = False, recover: bool = True
    ) -> Iterator[Holdings]:
        with self.lock(home), self._loaded(home, key, aim, create=create, recover=recover) as holdings:
            yield holdings

    @contextlib.contextmanager
    def opened_to_read(self, home: Path, key: str, aim: str, *, recover: bool = True) -> Iterator[Holdings]:
        """Open holdings for a look that saves no record, and so need not wait for a verb that is `sharing`."""
        lock, is_locked = self.lock(home), False
        while not (is_locked or home in self._shared):
            is_locked = lock.acquire(timeout=_LOOK_AGAIN_SECONDS)
        try:
            with self._loaded(home, key, aim, create=False, recover=recover and is_locked) as holdings:
                yield holdings
        finally:
            if is_locked:
                lock.release()

    @contextlib.contextmanager
    def sharing(self, key: str) -> Iterator[None]:
        """Hold the lock for a verb that leaves the files as they are and may take minutes, but let others look."""
        with self.lock(home := self.home_of(key)):
            self._shared.add(home)
            try:
                yield
            finally:
                self._shared.discard(home)

    def is_shared(self, key: str) -> bool:
        return self.home_of(key) in self._shared

    @contextlib.contextmanager
    def _loaded(self, home: Path, key: str, aim: str, *, create: bool, recover: bool) -> Iterator[Holdings]:
        with explained(aim, home):
            if create and not (home / RECORD).exists():
                host.make_private_directory(self._folder)
                home.parent.mkdir(host.PRIVATE_MODE, exist_ok=True)
                home.mkdir(host.PRIVATE_MODE, exist_ok=True)
            holdings = Holdings(self._storage, home, key)
            try:
                for said in recover_one(holdings) if recover else []:
                    log.warning("%s", said)
                yield holdings
            finally:
                remove(holdings.job.scratch)


def recover_one(holdings: Holdings) -> list[str]:
    said = [holdings.settle(after_crash=True), committing.settle(holdings)]
    landing.publish(holdings)
    landing.follow(holdings)
    return list(filter(None, said))


@contextlib.contextmanager
def explained(aim: str, home: Path) -> Iterator[None]:
    """Turn a failure of the disk or of git into an error that says what to do."""
    try:
        yield
    except PROBLEMS as problem:
        is_full = getattr(problem, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(problem)
        with contextlib.suppress(OSError):  # git cannot even say so, since what it prints goes to that disk
            is_full = is_full or shutil.disk_usage(home).free < MB
        if is_full:
            raise StorageError(say("disk_full_for", aim=aim, folder=home)) from problem
        raise StorageError(say("could_not", aim=aim, cause=str(problem).removesuffix("."))) from problem
