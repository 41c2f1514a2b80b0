"""The running system's way to start a process that outlives us, and to end one with all that it started."""

import sys

if sys.platform == "win32":
    from hermes_codex.system import windows_processes as _native
else:
    from hermes_codex.system import posix_processes as _native

NO_WINDOW = _native.NO_WINDOW  # `creationflags` for any helper program
ProcessTree = _native.ProcessTree
start_detached = _native.start_detached
end_marked = _native.end_marked
