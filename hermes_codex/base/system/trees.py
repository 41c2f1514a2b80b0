"""Picks this system's way to end a process with all that it started. The keeper loads this, so it imports little."""

import sys

if sys.platform == "win32":
    from hermes_codex.base.system import windows_trees as _native

    ProcessTree = _native.WindowsTree
else:
    from hermes_codex.base.system import posix_trees as _native

    ProcessTree = _native.PosixTree

end_marked = _native.end_marked
end_kept = _native.end_kept
