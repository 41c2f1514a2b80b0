"""How far the peak memory of a bridge or a sidecar rises under large requests and large lists."""

from __future__ import annotations

import contextlib
import re
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.support.caller import Caller
from tests.support.machine import BRIDGE_COMMAND, Machine
from tests.support.past_calls import past_call
from tests.support.waiting import until

MEGABYTE = 1_000_000
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
LONGEST_TRICKLE = 40


def measure(connections: int = 30, tasks: int = 100) -> dict[str, float]:
    """Megabytes over the process's peak before, each on a new process. Every task has 1 MB of prompt and of answer."""
    whole = {"pageSize": 100, "includeArtifacts": True, "historyLength": 2}
    long_head = HEALTH + (b"X-Long: " + b"a" * 65_000 + b"\r\n") * 98
    unfinished_body = b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (MEGABYTE + 1) + b"x" * MEGABYTE
    loads: dict[str, Callable[[Any], object]] = {
        "long_headers": lambda caller: _hold(caller, long_head, connections),
        "unfinished_bodies": lambda caller: _hold(caller, unfinished_body, 10 * connections),
        "list_tasks": lambda caller: _expect(tasks, caller.result("ListTasks", {"pageSize": 100})),
        "list_tasks_whole": lambda caller: _expect(tasks, caller.result("ListTasks", whole)),
    }
    figures = {}
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        filling = machine.bridge()
        for _ in range(tasks):
            past_call(filling, "p" * MEGABYTE, owner="sidecar", answer="a" * MEGABYTE)
        filling.stop()
        for name, server in (("bridge", _bridge), ("sidecar", _sidecar)):
            for what, load in loads.items():
                with server(machine) as caller:
                    figures[f"{name}_{what}_mb"] = growth(caller, load)
            with server(machine) as caller:
                figures[f"{name}_trickle_cut_after_s"] = _trickle(caller)
        with _bridge(machine) as caller:
            figures["bridge_tasks_query_mb"] = growth(
                caller, lambda one: _expect(tasks, one.result("tasks/query", {}, None))
            )
    return figures


@contextlib.contextmanager
def _bridge(machine: Machine) -> Iterator[Any]:
    bridge = machine.bridge_process()
    yield bridge
    bridge.kill()


@contextlib.contextmanager
def _sidecar(machine: Machine) -> Iterator[Any]:
    printed, command = machine.root / "sidecar.txt", [*BRIDGE_COMMAND, "sidecar", "--port", "0"]
    env = machine.env | {"PYTHONUNBUFFERED": "1"}
    with _bridge(machine), printed.open("wb") as file, subprocess.Popen(command, env=env, stdout=file) as process:
        try:
            url = until(lambda: re.search(r"listening on (\S+)\n", printed.read_text()))[1]
            caller: Any = Caller(url, (machine.state.root / "sidecar.token").read_text().strip())
            caller.process = process
            yield caller
        finally:
            process.kill()


def growth(caller: Any, load: Callable[[Any], object]) -> float:
    def peak() -> float:
        status = Path(f"/proc/{caller.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / MEGABYTE

    caller.get("/health")
    before = peak()
    load(caller)
    return round(peak() - before, 1)


def _hold(caller: Any, data: bytes, connections: int) -> None:
    """Send `data` on each of many connections, with no token, and keep them all open for a moment."""

    def send(connection: Any) -> None:
        with contextlib.suppress(OSError):  # it may be refused before it is all sent
            connection.sendall(data)

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(connections) as pool:
        list(pool.map(send, [stack.enter_context(caller.connect()) for _ in range(connections)]))
        time.sleep(2)


def _trickle(caller: Any) -> float:
    """The seconds for which a caller can send its headers at a byte a second, up to LONGEST_TRICKLE."""
    with caller.connect(HEALTH + b"X-Slow: ") as connection:
        began = time.monotonic()
        while time.monotonic() - began < LONGEST_TRICKLE and not select.select([connection], [], [], 1)[0]:
            connection.sendall(b"a")
    return round(time.monotonic() - began, 1)


def _expect(tasks: int, result: dict[str, Any]) -> None:
    assert len(result["tasks"]) == tasks
