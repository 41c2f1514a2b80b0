#!/usr/bin/env python3
"""Measure the bridge, as ratios within one run. Needs Linux, git and an otherwise idle machine.

docs/performance.md says what each figure means, and how to get the programs that the flags name.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from scripts.benchmarks import copies, dashboard, mcp, memory, plans, plugin, queue, receipt, scale, tasks, two_way

NEED_CODEX = {
    "task",
    "repository",
    "release",
    "linger",
    "isolated",
    "folders",
    "other-copies",
    "two-way",
    "check",
    "plan",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--codex", metavar="PATH", type=os.path.abspath, help="a real Codex, for the parts that run tasks on one"
    )
    parser.add_argument("--peer", metavar="PATH", type=os.path.abspath, help="codex-a2a, to put beside us in `task`")
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    args = parser.parse_args()
    parts: dict[str, Callable[[], Mapping[str, object]]] = {
        "task": lambda: tasks.measure(args.codex, args.peer),
        "repository": lambda: tasks.measure(args.codex, None, 50, repository_files=500),
        "release": lambda: tasks.measure_against_release(args.codex),
        "linger": lambda: tasks.measure_with_mcp_server(args.codex),
        "two-way": lambda: two_way.measure(args.codex),
        "mcp": mcp.measure,
        "plugin": plugin.measure,
        "history": scale.measure_history,
        "connections": scale.measure_connections,
        "memory": memory.measure,
        "queue": queue.measure,
        "after": queue.measure_after,
        "check": lambda: plans.measure_check(args.codex),
        "plan": lambda: plans.measure_plan(args.codex),
        "dashboard": dashboard.measure,
        "receipt": receipt.measure,
        "folders": lambda: receipt.measure_folders(args.codex),
        "copies": copies.measure,
        "other-copies": lambda: copies.measure_among_others(args.codex),
        "isolated": lambda: copies.measure_side_by_side(args.codex),
    }
    chosen = args.parts or list(parts)
    if unknown := set(chosen) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(parts)}")
    if not args.codex and NEED_CODEX.intersection(chosen):
        parser.error("the parts that run tasks on a real Codex need --codex PATH")
    for name in chosen:
        print(f"{name} (load {os.getloadavg()[0]:.1f})", flush=True)
        for figure, value in parts[name]().items():
            print(f"  {figure:<40}{value}", flush=True)


if __name__ == "__main__":
    main()
