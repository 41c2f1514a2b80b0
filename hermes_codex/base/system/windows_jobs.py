"""Starts a process outside the Job Object that holds us. An MCP client's job ends its members with the client."""

from __future__ import annotations

import _winapi
import contextlib
import ctypes
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_size_t, c_uint32, c_void_p

from hermes_codex.base.system import windows

assert sys.platform == "win32"

_CREATE_PROCESS, _QUERY_LIMITED = 0x80, 0x1000
_SUSPENDED, _UNICODE_ENVIRONMENT, _EXTENDED_STARTUP = 0x4, 0x400, 0x80000
_PARENT_PROCESS = 0x20000


class _Startup(ctypes.Structure):
    """STARTUPINFOEXW, of which only the size and the attributes matter here."""

    _fields_ = (
        ("size", c_uint32),
        ("names", c_void_p * 3),
        ("window", c_uint32 * 9),
        ("streams", c_void_p * 4),
        ("attributes", c_void_p),
    )


class _Started(ctypes.Structure):
    _fields_ = (("process", c_void_p), ("thread", c_void_p), ("ids", c_uint32 * 2))


def holds_our_children() -> bool:
    """Return True if a child would stay in a job. This starts one, since leaving an inner job may not free it."""
    if not _is_in_job(_winapi.GetCurrentProcess()):
        return False
    flags = _SUSPENDED | subprocess.CREATE_NO_WINDOW | subprocess.CREATE_BREAKAWAY_FROM_JOB
    try:
        with (
            subprocess.Popen([sys.executable, "-c", ""], creationflags=flags) as probe,
            contextlib.ExitStack() as stack,
        ):
            stack.callback(probe.kill)
            handle = _winapi.OpenProcess(_QUERY_LIMITED, False, probe.pid)
            stack.callback(_winapi.CloseHandle, handle)
            return _is_in_job(handle)
    except PermissionError:
        return True


def start_from_desktop(command: Sequence[str], environ: Mapping[str, str], cwd: str) -> Callable[[], bool]:
    """Start a child of Explorer, and return a test of whether it has ended. Raises OSError if there is no desktop."""
    kernel, user = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("user32")
    user.GetShellWindow.restype = c_void_p
    shell_id, size, started = c_uint32(), c_size_t(), _Started()
    user.GetWindowThreadProcessId(c_void_p(user.GetShellWindow()), byref(shell_id))
    with contextlib.ExitStack() as stack:
        shell = c_void_p(_winapi.OpenProcess(_CREATE_PROCESS, False, shell_id.value))
        stack.callback(kernel.CloseHandle, shell)
        kernel.InitializeProcThreadAttributeList(None, 1, 0, byref(size))
        attributes = ctypes.create_string_buffer(size.value)
        windows.checked(kernel.InitializeProcThreadAttributeList(attributes, 1, 0, byref(size)))
        stack.callback(kernel.DeleteProcThreadAttributeList, attributes)
        parent = (c_size_t(_PARENT_PROCESS), byref(shell), c_size_t(ctypes.sizeof(shell)))
        windows.checked(kernel.UpdateProcThreadAttribute(attributes, 0, *parent, None, None))
        startup = _Startup(size=ctypes.sizeof(_Startup), attributes=ctypes.addressof(attributes))
        line = ctypes.create_unicode_buffer(subprocess.list2cmdline(command))
        variables = {name.upper(): value for name, value in environ.items()}
        block = "".join(f"{name}={value}\0" for name, value in sorted(variables.items())) + "\0\0"
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP | _UNICODE_ENVIRONMENT
        how = (flags | _EXTENDED_STARTUP, block.encode("utf-16-le", "surrogatepass"), cwd, byref(startup))
        windows.checked(kernel.CreateProcessW(None, line, None, None, False, *how, byref(started)))
    _winapi.CloseHandle(started.thread)
    return lambda: _winapi.WaitForSingleObject(started.process, 0) == _winapi.WAIT_OBJECT_0


def _is_in_job(process: int) -> bool:
    kernel, answer = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.c_int()
    windows.checked(kernel.IsProcessInJob(c_void_p(process), None, byref(answer)))
    return bool(answer.value)
