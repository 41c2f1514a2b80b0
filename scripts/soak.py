#!/usr/bin/env python3
"""Kill the bridge and its MCP servers at random moments under load, and audit the result. Needs no agent."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.machine import Machine
from tests.support.soak import Soak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tasks", type=int, default=1_000, help="at least this many")
    parser.add_argument("--kills", type=int, default=100, help="of the bridge, at least")
    parser.add_argument("--servers", type=int, default=8, help="MCP servers at a time")
    parser.add_argument("--life", type=float, default=3, help="the most seconds for which a bridge serves")
    parser.add_argument(
        "--disk", type=Path, help="an empty, small file system to keep the state on, and to fill at times"
    )
    args = parser.parse_args()
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        if args.disk:
            machine.state.root.symlink_to(tempfile.mkdtemp(dir=args.disk))
        figures = Soak(machine, args.seed, args.tasks, args.kills, args.servers, args.life, args.disk).run()
    for name, number in sorted(figures.items()):
        print(f"{number:>7,}  {name}")
    print(f"The audit passed, after {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
