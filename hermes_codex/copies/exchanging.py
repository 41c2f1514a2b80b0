"""Puts a file in another's place so that the path is never empty, and nothing that was written to it is lost."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable

from hermes_codex.base.system import host

_AT_FDCWD, _EXCHANGE = -100, 2  # the flag has the same value on Linux and macOS


def replace_keeping(path: str, new: str, old: str) -> None:
    """Move `new` to `path`, and what was there to `old`. If this is interrupted, `new` may hold what was there."""
    if exchange(path, new):
        host.replace(new, old)
        return
    try:
        os.link(path, old, follow_symlinks=False)
    except (OSError, NotImplementedError):
        host.replace(path, old)
    host.replace(new, path)


def add(path: str, new: str) -> None:
    """Move `new` to `path`. Raises FileExistsError if something is there."""
    try:
        os.link(new, path, follow_symlinks=False)
    except (OSError, NotImplementedError):
        if os.path.lexists(path):
            raise FileExistsError(path) from None
        os.rename(new, path)
    else:
        os.unlink(new)


def exchange(one: str, other: str) -> bool:
    """Swap two files in one step. Returns False where the system or the disk cannot."""
    call = _system_call()
    return bool(call and call(os.fsencode(one), os.fsencode(other)) == 0)


@functools.cache
def _system_call() -> Callable[[bytes, bytes], int] | None:
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        if sys.platform == "linux":
            rename = ctypes.CDLL(None).renameat2
            return lambda one, other: int(rename(_AT_FDCWD, one, _AT_FDCWD, other, _EXCHANGE))
        if sys.platform == "darwin":
            rename = ctypes.CDLL(None).renamex_np
            return lambda one, other: int(rename(one, other, _EXCHANGE))
    return None
