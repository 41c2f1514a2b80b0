"""The MCP server's start, and what `call_hermes` adds to the stand-in gateway's own time, with a bridge listening."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time

from scripts.benchmarks.timing import interleave, milliseconds, ratio, resident_megabytes, seconds
from tests.support.caller import Caller, answer_of
from tests.support.fake_gateway import FakeGateway
from tests.support.machine import Machine
from tests.support.mcp_process import McpProcess

WORK = 0.3


def measure(rounds: int = 50) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        machine.bridge_process()
        return _start(machine, rounds) | _blocking(machine, rounds) | _working(machine, rounds // 4)


def _start(machine: Machine, rounds: int) -> dict[str, float]:
    def to_tools_list() -> float:
        began = time.perf_counter()
        with McpProcess(machine.env) as mcp:
            mcp.initialize()
            mcp.request("tools/list")
            return time.perf_counter() - began

    def bare() -> float:
        return seconds(lambda: subprocess.run([sys.executable, "-c", "pass"], env=machine.env, check=True))

    samples = interleave({"server": to_tools_list, "python": bare}, rounds, 0.02)
    return {"python_ms": milliseconds(samples, "python"), "start_ratio": ratio(samples, "server", "python")}


def _blocking(machine: Machine, rounds: int) -> dict[str, float]:
    """Also with no overtime, where the server makes the call itself: the difference is the holder's cost."""
    with (
        FakeGateway(rate_limit=10**6) as gateway,
        McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url}) as mcp,
        McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url, "HERMES_OVERTIME": "0"}) as alone,
    ):
        direct = Caller(gateway.url, "")
        contenders = {
            "direct": lambda: seconds(lambda: answer_of(direct.send("@@say done", os.urandom(8).hex()))),
            "tool": lambda: _timed_call(mcp, "@@say done"),
            "alone": lambda: _timed_call(alone, "@@say done"),
        }
        samples = interleave(contenders, rounds, 0.05)
        direct_ms = milliseconds(samples, "direct")
        return {
            "blocking_extra_ms": round(milliseconds(samples, "tool") - direct_ms, 1),
            "blocking_extra_ms_without_holder": round(milliseconds(samples, "alone") - direct_ms, 1),
            "server_mb": resident_megabytes(mcp.process.pid),
            "server_mb_without_holder": resident_megabytes(alone.process.pid),
        }


def _working(machine: Machine, rounds: int) -> dict[str, float]:
    with (
        FakeGateway(blocking=False, rate_limit=10**6) as gateway,
        McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url}) as mcp,
    ):
        contenders = {
            "sleep": lambda: seconds(lambda: time.sleep(WORK)),
            "tool": lambda: _timed_call(mcp, f"@@sleep {WORK}\n@@say done"),
        }
        return {"working_ratio": ratio(interleave(contenders, rounds), "tool", "sleep")}


def _timed_call(mcp: McpProcess, message: str) -> float:
    began = time.perf_counter()
    if (result := mcp.call(message)).text != "done":
        raise RuntimeError(f"call_hermes did not answer: {result}")
    return time.perf_counter() - began
