"""File locks, which show that a process is alive. Unlike a process id, a lock is freed however its holder dies."""

from __future__ import annotations

import os
import time

from hermes_codex.base.system import host

PROBE_PATIENCE = 0.5  # `is_held` takes a lock for an instant, so `acquire` waits this long before it gives up


class FileLock:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, patience: float = PROBE_PATIENCE) -> bool:
        """Take the lock, creating its file. Return False if another holder keeps it for `patience` seconds."""
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + patience
        while not host.try_lock(descriptor):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return False
            time.sleep(0.005)
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            host.unlock(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = None


def is_held(path: str | os.PathLike[str]) -> bool:
    try:
        descriptor = os.open(path, os.O_RDWR)
    except FileNotFoundError:
        return False
    try:
        return is_locked(descriptor)
    finally:
        os.close(descriptor)


def is_locked(descriptor: int) -> bool:
    """Return True if someone else holds the lock on this open file."""
    if not host.try_lock(descriptor, shared=True):
        return True
    host.unlock(descriptor)
    return False
