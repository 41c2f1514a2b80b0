import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.clients.bridge import background
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.errors import Unavailable
from hermes_codex.locks import FileLock
from tests.support.environment import ROOT
from tests.support.waiting import PATIENCE

# An MCP client's server, in a job that ends its members with it and lets none leave.
IN_A_JOB = """
import ctypes, os, subprocess, sys
from hermes_codex.system.windows_trees import ProcessTree
start = "from hermes_codex.clients.bridge.on_demand import *; ensure_bridge(StateDir.locate(os.environ), os.environ)"
tree = ProcessTree()
tree.start([sys.executable, "-c", start], os.getcwd(), os.environ, [subprocess.DEVNULL] * 3)
tree.wait(60)
tree.end("")
sys.exit(tree.exit_code)
"""
# Wine's desktop has no Explorer window, so this process stands in for it.
SHELL = """
import ctypes, sys
user = ctypes.windll.user32
if not user.GetShellWindow():
    unseen = ctypes.c_void_p(-3)  # HWND_MESSAGE, which needs no display
    user.SetShellWindow(user.CreateWindowExW(0, "STATIC", "", 0, 0, 0, 0, 0, unseen, None, None, None))
print(bool(user.GetShellWindow()), flush=True)
sys.stdin.read()
"""


def test_a_start_waits_for_another_and_gives_way_to_a_stop_meanwhile(computer, monkeypatch):
    computer.state.create()
    other, waiting, acquire = FileLock(computer.state.root / "starting.lock"), threading.Event(), FileLock.acquire
    assert other.acquire()
    monkeypatch.setattr(FileLock, "acquire", lambda *arguments: waiting.set() or acquire(*arguments))
    with ThreadPoolExecutor() as pool:
        start = pool.submit(background.start_bridge, computer.state, computer.plan().launch, computer.env)
        assert waiting.wait(PATIENCE)
        computer.state.stopped_file.touch()
        other.release()
        with pytest.raises(Unavailable, match="stopped the bridge just now"):
            start.result(PATIENCE)
    assert not computer.state.log_file.exists()


def test_of_two_starts_with_different_flags_the_loser_saves_none_and_is_told(computer, monkeypatch):
    acquire, flags = FileLock.acquire, ("start", "--port", computer.port, "--workspace", computer.workspace)

    def after_the_rival(*arguments):
        assert computer.run(*flags, "--sandbox", "read-only", as_programs=True).returncode == 0
        return acquire(*arguments)

    monkeypatch.setattr(FileLock, "acquire", after_the_rival)
    loser = computer.run(*flags, "--sandbox", "danger-full-access")
    assert (loser.returncode, "Run `stop` first" in loser.stderr) == (2, True)
    saved = computer.plan().with_launch(background.saved_launch(computer.state)).flags.sandbox
    assert saved == BridgeClient(computer.state).get("status")["sandbox"] == "read-only"


@pytest.mark.skipif(os.name != "nt", reason="Job Objects")
def test_a_bridge_outlives_the_job_of_the_client_that_started_it(computer):
    background.save_launch(computer.state, computer.plan().launch)
    with subprocess.Popen([sys.executable, "-c", SHELL], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        assert shell.stdout.readline().strip() == b"True"
        subprocess.run([sys.executable, "-c", IN_A_JOB], cwd=ROOT, env=computer.env, check=True, timeout=3 * PATIENCE)
    assert computer.run("send", "@@say alive").stdout.startswith("alive")
