"""How soon the plugin wakes a chat after its task's end, with many waits open. Hermes and Codex are stand-ins."""

from __future__ import annotations

import contextlib
import os
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

from hermes_codex.plugin import sender
from tests.support.fake_hermes_host import TOPIC, FakeHermes
from tests.support.machine import Machine
from tests.support.waiting import PATIENCE

WAITS = 100


def measure(rounds: int = 20) -> dict[str, float]:
    sender.SHORT_WAIT = 0  # so that opening the waits takes no time
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        bridge = machine.bridge_process("--sync-wait", 0.01, "--max-queue", WAITS + rounds)
        with contextlib.closing(FakeHermes(machine)) as hermes:
            for number in range(WAITS + rounds):
                hermes.ask(f"@@hold {number}\n@@say done", f"job-{number}", f"{TOPIC}{number}")
            time.sleep(1)
            connections, delays = _open_sockets(), []
            for number in range(rounds):
                machine.open_gate(str(number))
                chat, notice, woken = hermes.wakes.get(timeout=PATIENCE)
                [task] = bridge.listed(f"context=job-{number}")
                if chat != f"{TOPIC}{number}" or "\ndone\n" not in hermes.turn(chat, notice)[-1]:
                    raise RuntimeError(f"The chat of task {number} was not the next to be told.")
                ended = datetime.fromisoformat(task["finished_at"].replace("Z", "+00:00"))
                delays.append(1000 * (woken - ended.timestamp()))
    return {
        "end_to_wake_ms": round(statistics.median(delays), 1),
        "slowest_ms": round(max(delays), 1),
        "connections": connections,
    }


def _open_sockets() -> int:
    links = (path for path in list(Path("/proc/self/fd").iterdir()) if int(path.name) > 2 and path.exists())
    return sum(os.readlink(path).startswith("socket:") for path in links)
