"""Works out how many connections the system's limit on open files leaves room for."""

from __future__ import annotations

import contextlib
import logging
import os
import sys

from hermes_codex.base.system import host

_OTHER_FILES = 64  # kept for the log, the locks and the runs
_log = logging.getLogger(__name__)


def connections_that_fit(wanted: int, refusals: int) -> int:
    """Return `wanted`, or fewer if the limit cannot be raised enough. `refusals` more are open only to be refused."""
    ample = wanted * 3 + refusals + _OTHER_FILES
    with contextlib.suppress(OSError, ValueError):  # macOS may refuse even less than its hard limit
        host.allow_many_files(ample)
    if sys.platform == "win32":
        return wanted
    files = os.sysconf("SC_OPEN_MAX")
    fit = max((files - refusals - _OTHER_FILES) // 2, 2)  # each may have a record open, or a line to the bridge
    if files < 0 or fit >= wanted:
        return wanted
    _log.warning("The system allows %d open files, so only %d connections fit. Try `ulimit -n %d`.", files, fit, ample)
    return fit
