import os
import subprocess
import sys

import pytest

from hermes_codex.base.system.pids import is_running


@pytest.mark.skipif(sys.platform != "linux", reason="only there can nobody be left to reap a process")
def test_a_process_that_has_ended_is_not_running_although_nobody_has_reaped_it():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        assert is_running(process.pid)
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert (os.path.exists(f"/proc/{process.pid}"), is_running(process.pid)) == (True, False)
