"""Locks and files on Windows."""

from __future__ import annotations

import msvcrt
import os
import sys
import time
from collections.abc import Callable
from typing import TypeVar

assert sys.platform == "win32"

T = TypeVar("T")
SHARING_PATIENCE = 2.0  # a reader, an indexer or a virus scanner can hold a file for a moment
# Full control for the owner, the system and administrators, passed on to new files; nothing inherited from above.
_PRIVATE_ACL = "D:P(A;OICI;FA;;;OW)(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"
_PROTECTED_DACL = 0x80000004


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """The C runtime has no shared locks, so two probes at the same instant may see a free lock as held."""
    try:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    except OSError:  # EACCES on Windows, errno 0 under Wine
        return False
    return True


def unlock(descriptor: int) -> None:
    msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)


def sync_directory(path: str | os.PathLike[str]) -> None:
    """NTFS journals its directories, and offers no way to flush one."""


def replace(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    _outlast_sharing(lambda: os.replace(source, target))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    with _outlast_sharing(lambda: open(path, "rb")) as file:
        return file.read()


def make_private_directory(path: str | os.PathLike[str]) -> None:
    import ctypes  # slow to load, and only needed here

    os.makedirs(path, exist_ok=True)
    security = ctypes.WinDLL("advapi32", use_last_error=True)
    descriptor = ctypes.c_void_p()
    convert = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    if not convert(_PRIVATE_ACL, 1, ctypes.byref(descriptor), None):
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        if not security.SetFileSecurityW(os.fspath(path), ctypes.c_uint32(_PROTECTED_DACL), descriptor):
            raise ctypes.WinError(ctypes.get_last_error())
    finally:
        ctypes.WinDLL("kernel32").LocalFree(descriptor)


def allow_many_files(wanted: int) -> None:
    """Sockets count against no such limit here."""


def _outlast_sharing(action: Callable[[], T]) -> T:
    deadline = time.monotonic() + SHARING_PATIENCE
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)
