"""Interleaved timing: every contender runs once in each round, so that a busy moment hits them all alike."""

from __future__ import annotations

import random
import re
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

Samples = dict[str, list[float]]
WARM_UP_ROUNDS = 2


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def interleave(contenders: Mapping[str, Callable[[], float]], rounds: int, pause: float = 0.0) -> Samples:
    """Each contender returns its own time. `pause` lets the last one's background work end first."""
    samples: Samples = {name: [] for name in contenders}
    chance = random.Random(0)  # so that none always follows the same other
    for _ in range(WARM_UP_ROUNDS + rounds):
        for name in chance.sample(list(contenders), len(contenders)):
            time.sleep(pause)
            samples[name].append(contenders[name]())
    return {name: values[WARM_UP_ROUNDS:] for name, values in samples.items()}


def ratio(samples: Samples, name: str, baseline: str) -> float:
    return round(statistics.median(one / other for one, other in zip(samples[name], samples[baseline], strict=True)), 2)


def ratio_with_interval(samples: Samples, name: str, baseline: str) -> str:
    """With the range that holds the true median 19 times in 20, for contenders whose own times vary widely."""
    ratios = sorted(one / other for one, other in zip(samples[name], samples[baseline], strict=True))
    margin = max(int(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5), 1)
    return f"{ratio(samples, name, baseline):.2f} ({ratios[margin - 1]:.2f} to {ratios[-margin]:.2f})"


def milliseconds(samples: Samples, name: str) -> float:
    return round(1000 * statistics.median(samples[name]), 1)


def family(pid: int) -> list[int]:
    """A process and its descendants. This and what follows read /proc, so they need Linux."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(member for path in lists for child in path.read_text().split() for member in family(int(child)))]


def own_megabytes(pid: int) -> float:
    return sum(map(int, re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))) * 1024 / 1e6


def resident_megabytes(pid: int) -> float:
    """Of the whole family, with shared pages counted once for each member."""
    return round(sum(map(own_megabytes, family(pid))), 1)


def cpu_seconds(pid: int) -> float:
    threads = (path for member in family(pid) for path in Path(f"/proc/{member}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
