"""Locks and files on Windows."""

from __future__ import annotations

import ctypes
import functools
import msvcrt
import os
import sys
import time
from collections.abc import Callable
from typing import TypeVar

assert sys.platform == "win32"

T = TypeVar("T")
SHARING_PATIENCE = 2.0  # a reader, an indexer or a virus scanner can hold a file for a moment
# Full control for the user, the system and administrators, passed on to new files; nothing inherited from above.
# The user is named, since the owner of what an elevated terminal makes is the group of administrators.
_PRIVATE_ACL = "D:P(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)"
_PROTECTED_DACL = 0x80000004
_FAIL_AT_ONCE, _EXCLUSIVE, _LOCK_VIOLATION = 1, 2, 33
_THIS_PROCESS, _TOKEN_QUERY, _TOKEN_USER = -1, 8, 1


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Take the lock if it is free. `msvcrt.locking` has no shared locks, so two probes could see a free one as held."""
    flags = _FAIL_AT_ONCE | (0 if shared else _EXCLUSIVE)
    if _library("kernel32").LockFileEx(_handle(descriptor), flags, 0, 1, 0, _from_the_start()):
        return True
    if ctypes.get_last_error() != _LOCK_VIOLATION:
        raise ctypes.WinError(ctypes.get_last_error())
    return False


def is_console(descriptor: int) -> bool:
    """Return True if the descriptor is a console. `isatty` cannot tell, since it is true of NUL too."""
    return bool(_library("kernel32").GetConsoleMode(_handle(descriptor), ctypes.byref(ctypes.c_uint32())))


def unlock(descriptor: int) -> None:
    """Release the lock now. Closing the file would release it too, but only after a while."""
    _library("kernel32").UnlockFileEx(_handle(descriptor), 0, 1, 0, _from_the_start())


def sync_file(descriptor: int) -> None:
    os.fsync(descriptor)


def sync_directory(path: str | os.PathLike[str]) -> None:
    """Do nothing: NTFS journals its directories, and offers no way to flush one."""


def replace(source: str | os.PathLike[str], target: str | os.PathLike[str]) -> None:
    _outlast_sharing(lambda: os.replace(source, target))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    with _outlast_sharing(lambda: open(path, "rb")) as file:
        return file.read()


def make_private_directory(path: str | os.PathLike[str]) -> None:
    os.makedirs(path, exist_ok=True)
    security = _library("advapi32")
    descriptor = ctypes.c_void_p()
    convert = security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    checked(convert(_PRIVATE_ACL.format(user=user_sid()), 1, ctypes.byref(descriptor), None))
    try:
        checked(security.SetFileSecurityW(os.fspath(path), ctypes.c_uint32(_PROTECTED_DACL), descriptor))
    finally:
        _library("kernel32").LocalFree(descriptor)


@functools.cache
def user_sid() -> str:
    """Return the id of this process's account, such as S-1-5-21-...-1001. Elevation does not change it."""
    security, kernel = _library("advapi32"), _library("kernel32")
    token, text, size = ctypes.c_void_p(), ctypes.c_wchar_p(), ctypes.c_uint32()
    user = (ctypes.c_void_p * 32)()  # a TOKEN_USER, which opens with a pointer to the SID, and room for that SID
    checked(security.OpenProcessToken(ctypes.c_void_p(_THIS_PROCESS), _TOKEN_QUERY, ctypes.byref(token)))
    try:
        checked(security.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), ctypes.byref(size)))
        checked(security.ConvertSidToStringSidW(ctypes.c_void_p(user[0]), ctypes.byref(text)))
        return str(text.value)
    finally:
        kernel.LocalFree(text)
        kernel.CloseHandle(token)


def allow_many_files(wanted: int) -> None:
    """Do nothing: on Windows, sockets do not count against a limit on open files."""


def checked(result: int | None) -> int:
    """Return the result of a Windows call, or raise its error if it failed."""
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


@functools.cache
def _library(name: str) -> ctypes.WinDLL:
    return ctypes.WinDLL(name, use_last_error=True)


def _handle(descriptor: int) -> ctypes.c_void_p:
    return ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))


def _from_the_start() -> ctypes.Array[ctypes.c_uint64]:
    """Return an OVERLAPPED structure of zeros, which names offset 0."""
    return (ctypes.c_uint64 * 4)()


def _outlast_sharing(action: Callable[[], T]) -> T:
    deadline = time.monotonic() + SHARING_PATIENCE
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)
