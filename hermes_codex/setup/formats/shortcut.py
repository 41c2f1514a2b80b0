"""Windows shortcuts, through the shell's own interface. Unlike a batch file, one opens no window."""

from __future__ import annotations

import contextlib
import ctypes
import sys
import uuid
from collections.abc import Iterator
from ctypes import byref, c_void_p
from pathlib import Path

assert sys.platform == "win32"

_SHELL_LINK, _I_SHELL_LINK, _I_PERSIST_FILE = "00021401", "000214F9", "0000010B"
_IN_PROCESS, _LONGEST = 1, 32_768
# Places in each interface's table of methods.
_QUERY_INTERFACE, _RELEASE = 0, 2
_GET_PATH, _GET_ARGUMENTS, _SET_ARGUMENTS, _SET_PATH = 3, 10, 11, 20
_LOAD, _SAVE = 5, 6


def write_shortcut(path: Path, program: str, arguments: str) -> None:
    with _shell_link() as (link, file):
        _call(link, _SET_PATH, program)
        _call(link, _SET_ARGUMENTS, arguments)
        _call(file, _SAVE, str(path), 1)


def read_shortcut(path: Path) -> tuple[str, str]:
    """Return a shortcut's program and its arguments. Raises OSError."""
    program, arguments = ctypes.create_unicode_buffer(_LONGEST), ctypes.create_unicode_buffer(_LONGEST)
    with _shell_link() as (link, file):
        _call(file, _LOAD, str(path), 0)
        _call(link, _GET_PATH, program, _LONGEST, None, 0)
        _call(link, _GET_ARGUMENTS, arguments, _LONGEST)
    return program.value, arguments.value


@contextlib.contextmanager
def _shell_link() -> Iterator[tuple[c_void_p, c_void_p]]:
    com, link, file = ctypes.OleDLL("ole32"), c_void_p(), c_void_p()
    with contextlib.ExitStack() as stack:
        com.CoInitialize(None)
        stack.callback(ctypes.WinDLL("ole32").CoUninitialize)
        com.CoCreateInstance(_guid(_SHELL_LINK), None, _IN_PROCESS, _guid(_I_SHELL_LINK), byref(link))
        stack.callback(_call, link, _RELEASE)
        _call(link, _QUERY_INTERFACE, _guid(_I_PERSIST_FILE), byref(file))
        stack.callback(_call, file, _RELEASE)
        yield link, file


def _guid(first: str) -> bytes:
    return uuid.UUID(f"{first}-0000-0000-C000-000000000046").bytes_le


def _call(interface: c_void_p, index: int, *arguments: object) -> None:
    methods = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(c_void_p))).contents
    ctypes.WINFUNCTYPE(ctypes.HRESULT, *[c_void_p] * (len(arguments) + 1))(methods[index])(interface, *arguments)
