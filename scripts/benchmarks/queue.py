"""A bridge with a full queue against one with a single task, and an agent that prints one huge line."""

from __future__ import annotations

import tempfile
from concurrent.futures import ThreadPoolExecutor

from scripts.benchmarks.memory import growth
from scripts.benchmarks.timing import interleave, milliseconds, ratio, seconds
from tests.support.caller import Caller, answer_of, state_of
from tests.support.machine import Machine


def measure(size: int = 1_000, rounds: int = 150, at_once: int = 100) -> dict[str, float]:
    """A held task takes the one slot, so every task after it is queued."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        with Machine(one) as short, Machine(other) as long:
            bridges = {"short": short.bridge_process(), "long": long.bridge_process("--max-queue", 2 * size)}
            for bridge in bridges.values():
                bridge.submit("@@hold never")
            queued = [bridges["long"].submit("later", f"job-{number % 50}") for number in range(size)]
            sends = interleave(
                {name: lambda b=one: _send_and_take_back(b) for name, one in bridges.items()}, rounds, 0.02
            )

            def cancel(task: object) -> float:
                return seconds(lambda: _expect("canceled", state_of(bridges["long"].cancel(task))))

            with ThreadPoolExecutor(at_once) as pool:
                slowest_cancel = max(pool.map(cancel, queued))
        with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
            huge_line = growth(machine.bridge_process(), lambda bridge: answer_of(bridge.send("@@big 300000000")))
    figures = {"send_ms": milliseconds(sends, "short"), "send_ratio": ratio(sends, "long", "short")}
    return figures | {"slowest_cancel_in_a_burst_s": round(slowest_cancel, 2), "line_of_300_mb_costs_mb": huge_line}


def measure_after(size: int = 1_000, rounds: int = 100) -> dict[str, float]:
    """A send with that many tasks waiting on /after, each on a context of its own, against one with none."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        with Machine(one) as none, Machine(other) as many:
            flags = ("--max-queue", 2 * size, "--max-concurrent", 2)
            bridges = {"none": none.bridge_process(*flags), "many": many.bridge_process(*flags)}
            for bridge in bridges.values():
                bridge.submit("@@hold never", "first")
            for number in range(size):
                bridges["many"].submit("/after first\nlater", f"waiting-{number}")
            contenders = {
                name: lambda bridge=bridge: _send_and_take_back(bridge, "/after first\none more")
                for name, bridge in bridges.items()
            }
            sends = interleave(contenders, rounds, 0.02)
        return {"send_ms": milliseconds(sends, "none"), "send_ratio": ratio(sends, "many", "none")}


def _send_and_take_back(bridge: Caller, text: str = "one more") -> float:
    sent = []
    taken = seconds(lambda: sent.append(bridge.submit(text, "job-0")))
    bridge.cancel(sent[0])
    return taken


def _expect(wanted: str, found: str) -> None:
    if found != wanted:
        raise RuntimeError(f"A task is {found}, not {wanted}.")
