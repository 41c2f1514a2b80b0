"""The bridge with a full history against an empty one, under many connections, and at rest. Codex is the stand-in."""

from __future__ import annotations

import contextlib
import json
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from scripts.benchmarks.history import fill
from scripts.benchmarks.timing import (
    cpu_seconds,
    interleave,
    milliseconds,
    own_megabytes,
    ratio,
    resident_megabytes,
    seconds,
)
from tests.support.caller import answer_of, envelope, state_of
from tests.support.machine import Machine
from tests.support.waiting import until

IDLE_SECONDS = 20


def measure_history(size: int = 100_000, rounds: int = 60) -> dict[str, float]:
    """The full bridge is at its limit, so each task also makes an old one leave."""
    with _machine() as empty, _machine() as full:
        fill(full.state, size)
        machines = {"empty": empty, "full": full}

        def start_and_kill(machine: Machine) -> float:
            began = time.perf_counter()
            bridge = machine.bridge_process("--max-tasks", size)
            bridge.get("/health")
            taken = time.perf_counter() - began
            bridge.kill()
            return taken

        starts = interleave({name: lambda m=one: start_and_kill(m) for name, one in machines.items()}, 20, 0.2)
        bridges = {name: machine.bridge_process("--max-tasks", size) for name, machine in machines.items()}
        sends = {name: lambda b=one: seconds(lambda: answer_of(b.send("hi"))) for name, one in bridges.items()}
        tasks = interleave(sends, rounds, 0.1)
        time.sleep(2)
        idle_mb = resident_megabytes(bridges["empty"].process.pid)
        memory = {name: own_megabytes(bridge.process.pid) for name, bridge in bridges.items()}
        idle = {f"idle_{name}_cpu_percent": _idle_cpu(bridge.process.pid) for name, bridge in bridges.items()}
        for bridge in bridges.values():
            for path in ("/ui/api/overview", "/ui/api/conversations", "/metrics", "/usage", "/failures"):
                bridge.get(path)
        browsed = {name: own_megabytes(bridge.process.pid) for name, bridge in bridges.items()}
    return {
        "task_ms": milliseconds(tasks, "empty"),
        "task_ratio": ratio(tasks, "full", "empty"),
        "start_ms": milliseconds(starts, "empty"),
        "start_ratio": ratio(starts, "full", "empty"),
        "idle_mb": idle_mb,
        "memory_ratio": round(memory["full"] / memory["empty"], 2),
        "memory_ratio_after_dashboard": round(browsed["full"] / browsed["empty"], 2),
    } | idle


def measure_connections(callers: int = 200, streams: int = 50) -> dict[str, float]:
    """Every caller connects at the same moment and waits for a task, while the streams stay open on it too."""
    with _machine() as machine, contextlib.ExitStack() as stack, ThreadPoolExecutor(callers) as pool:
        bridge = machine.bridge_process()
        task = bridge.submit("@@hold never", "job")
        body = json.dumps(envelope("SubscribeToTask", {"id": task["id"]})).encode()
        request = bridge.head("A2A-Version: 1.0", f"Content-Length: {len(body)}") + body
        opened = [
            stack.enter_context(stack.enter_context(bridge.connect(request)).makefile("rb")) for _ in range(streams)
        ]
        for stream in opened:
            stream.readline()
        before, together = _threads(bridge.process.pid), threading.Barrier(callers)

        def wait() -> str:
            together.wait()
            return str(state_of(bridge.send("/wait", "job")))

        waits = [pool.submit(wait) for _ in range(callers)]
        until(lambda: _threads(bridge.process.pid) >= before + callers, "every caller to be waiting")
        health, cancel = seconds(lambda: bridge.get("/health")), seconds(lambda: bridge.cancel(task))
        failed = sum(bool(waited.exception()) or waited.result() != "canceled" for waited in waits)
        failed += sum(b"TASK_STATE_CANCELED" not in stream.read() for stream in opened)
    return {"errors": failed, "health_ms": round(1000 * health, 1), "cancel_ms": round(1000 * cancel, 1)}


@contextlib.contextmanager
def _machine() -> Iterator[Machine]:
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        yield machine


def _idle_cpu(pid: int) -> float:
    before = cpu_seconds(pid)
    time.sleep(IDLE_SECONDS)
    return round(100 * (cpu_seconds(pid) - before) / IDLE_SECONDS, 2)


def _threads(pid: int) -> int:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[17])
