#!/usr/bin/env python3
"""Run the tests. If this Python has no pytest, it is installed in .venv first.

With no arguments, the test files are shared out over a few pytest processes. Arguments go to a single pytest.
"""

import importlib.util
import os
import re
import subprocess
import sys
import venv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROCESSES = 4  # most tests wait for a process, so this pays even on two cores


def python_with_pytest() -> str:
    if importlib.util.find_spec("pytest"):
        return sys.executable
    python = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "pytest>=8"], check=True)
    return str(python)


def main() -> int:
    pytest = [python_with_pytest(), "-m", "pytest", "-q"]
    if sys.argv[1:]:
        return subprocess.call([*pytest, *sys.argv[1:]], cwd=ROOT)
    files = sorted(path for path in (ROOT / "tests").rglob("test_*.py") if "real" not in path.relative_to(ROOT).parts)

    def run_share(share: int) -> subprocess.CompletedProcess[str]:
        command = [*pytest, "-rfEs", "-p", "no:cacheprovider", *map(str, files[share::PROCESSES])]
        done = subprocess.run(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="ascii", errors="ignore"
        )
        print(done.stdout, flush=True)
        return done

    print(f"Running {len(files)} test files in {PROCESSES} processes.", flush=True)
    with ThreadPoolExecutor(PROCESSES) as pool:
        results = list(pool.map(run_share, range(PROCESSES)))
    totals: Counter[str] = Counter()
    for result in results:
        for number, outcome in re.findall(
            r"(\d+) (passed|failed|skipped|error)", result.stdout.strip().split("\n")[-1]
        ):
            totals[outcome] += int(number)
    print(f"{totals['passed']} passed, {totals['failed'] + totals['error']} failed, {totals['skipped']} skipped")
    return int(any(result.returncode for result in results))


if __name__ == "__main__":
    sys.exit(main())
