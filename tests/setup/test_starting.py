import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.base.errors import Unavailable
from hermes_codex.base.locks import FileLock
from hermes_codex.clients.bridge import background
from hermes_codex.clients.bridge.client import BridgeClient
from tests.support.environment import ROOT
from tests.support.mcp_process import McpProcess
from tests.support.waiting import PATIENCE

# An MCP client's server, in a job that ends its members with it and lets none leave.
IN_A_JOB = """
import ctypes, os, subprocess, sys
from hermes_codex.base.system.windows_trees import WindowsTree
tree = WindowsTree()
tree.start([sys.executable, "-c", sys.argv[1]], os.getcwd(), os.environ, [subprocess.DEVNULL] * 3)
tree.wait(60)
tree.end("")
sys.exit(tree.exit_code)
"""
START = "from hermes_codex.clients.bridge.on_demand import *; ensure_bridge(StateDir.locate(os.environ), os.environ)"
TIME_OUT = """
import os
from tests.support.mcp_process import McpProcess
assert "/wait" in McpProcess(dict(os.environ)).call("@@hold\\n@@say late", context_id="job").text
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


@pytest.fixture
def run_in_a_job():
    if os.name != "nt":
        pytest.skip("Job Objects")

    def run(code, env):
        subprocess.run([sys.executable, "-c", IN_A_JOB, code], cwd=ROOT, env=env, check=True, timeout=3 * PATIENCE)

    with subprocess.Popen([sys.executable, "-c", SHELL], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        assert shell.stdout.readline().strip() == b"True"
        yield run


def test_a_bridge_outlives_the_job_of_the_client_that_started_it(run_in_a_job, computer):
    background.save_launch(computer.state, computer.plan().launch)
    run_in_a_job(START, computer.env)
    assert computer.run("send", "@@say alive").stdout.startswith("alive")


def test_a_timed_out_call_to_hermes_outlives_the_job_of_its_client(run_in_a_job, computer):
    env = computer.env | {"HERMES_A2A_URL": computer.gateway.url}
    run_in_a_job(TIME_OUT, env | {"HERMES_TASK_TIMEOUT": "1"})
    computer.gateway.release()
    with McpProcess(env) as server:
        assert server.call("/wait", context_id="job").text == "late"
