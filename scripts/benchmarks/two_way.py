"""A two-way task against a plain one, and how soon output and a decision arrive: real Codex with an instant model."""

from __future__ import annotations

import statistics
import time

from scripts.benchmarks.tasks import PAUSE, machine_with_model, timed_send
from scripts.benchmarks.timing import interleave, milliseconds, ratio_with_interval, seconds
from tests.support.caller import Caller
from tests.support.protocol import stream

CLOCK = "@@run for _ in $(seq 40); do sleep 0.$((RANDOM % 20 + 10)); date +%s.%N; done\n@@say done"


def measure(codex: str, rounds: int = 50) -> dict[str, object]:
    with machine_with_model() as machine:
        bridge = machine.bridge_process("--codex", codex, "--approvals", "ask")
        contenders = {
            f"{way}_{kind}": timed_send(bridge, context and f"ctx-{way}", opening)
            for way, opening in (("plain", "/approvals never\n"), ("two_way", ""))
            for kind, context in (("new", None), ("follow_up", "named"))
        }
        samples = interleave(contenders, rounds, PAUSE)
        delays = {"output": _output_delays(bridge), "decision": [_decision_delay(bridge) for _ in range(20)]}
    figures: dict[str, object] = {"plain_new_ms": milliseconds(samples, "plain_new")}
    for kind in ("new", "follow_up"):
        figures[f"two_way_{kind}_ratio"] = ratio_with_interval(samples, f"two_way_{kind}", f"plain_{kind}")
    for name, values in delays.items():
        figures[f"{name}_ms"] = f"{1000 * statistics.median(values):.0f}, at most {1000 * max(values):.0f}"
    return figures


def _output_delays(bridge: Caller) -> list[float]:
    """From a command printing the time, to that line arriving on an A2A stream."""
    updates = (frame["result"].get("statusUpdate", {}) for frame in stream(bridge, CLOCK))
    pieces = (one["status"]["message"] for one in updates if one.get("metadata", {}).get("event") == "output")
    return [time.time() - float(piece["parts"][0]["text"].split()[0]) for piece in pieces]


def _decision_delay(bridge: Caller) -> float:
    """From the request to approve, to its reply, which comes once the keeper has given Codex the decision."""
    task = bridge.send("@@escalate true\n@@say done")
    time.sleep(1)  # so that the bridge and the keeper are at rest
    taken = seconds(lambda: bridge.decide(task, "approve").body["request"])
    bridge.finished(task)
    return taken
