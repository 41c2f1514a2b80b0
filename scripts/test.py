#!/usr/bin/env python3
"""Run the tests. If this Python has no pytest, it is installed in .venv first.

python scripts/test.py               all that needs only Python, shared out over a few processes
python scripts/test.py tests/real    the same for some folders or files
python scripts/test.py -k cancel     any other arguments go to a single pytest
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
PROCESSES = 3 if os.name == "nt" else 4  # most tests wait for a process, but on Windows starting one is the work
ALL_DESELECTED = 5  # pytest's exit code


def python_with_pytest() -> str:
    if importlib.util.find_spec("pytest"):
        return sys.executable
    python = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        for link in python.parent.glob("python*"):  # to a Python that is gone: venv would leave them as they are
            link.unlink()
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "pytest>=9"], check=True)
    return str(python)


def test_files(place: Path) -> list[Path]:
    """The folder `real` counts only when it is named."""
    found = sorted(path for path in place.rglob("test_*.py") if "real" not in path.relative_to(place).parts)
    return [place] if place.is_file() else found


def main() -> int:
    pytest = [python_with_pytest(), "-m", "pytest", "-q"]
    places = [ROOT / name for name in sys.argv[1:] or ["tests"]]
    if not all(place.exists() for place in places):
        return subprocess.call([*pytest, *sys.argv[1:]], cwd=ROOT)
    files = [path for place in places for path in test_files(place)]
    shares = min(3 * PROCESSES, len(files))  # so that a process with quick files takes more of them

    def run_share(share: int) -> subprocess.CompletedProcess[str]:
        command = [*pytest, "-rfEs", "-p", "no:cacheprovider", *map(str, files[share::shares])]
        done = subprocess.run(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="ascii", errors="ignore"
        )
        print(done.stdout, flush=True)
        return done

    print(f"Running {len(files)} test files in {min(PROCESSES, shares)} processes.", flush=True)
    with ThreadPoolExecutor(PROCESSES) as pool:
        results = list(pool.map(run_share, range(shares)))
    totals: Counter[str] = Counter()
    for result in results:
        for number, outcome in re.findall(
            r"(\d+) (passed|failed|skipped|error)", result.stdout.strip().split("\n")[-1]
        ):
            totals[outcome] += int(number)
    if died := sum(
        result.returncode not in (0, 1, ALL_DESELECTED) or "Timeout (" in result.stdout for result in results
    ):
        totals["error"] += died  # such a process prints no summary
    print(f"{totals['passed']} passed, {totals['failed'] + totals['error']} failed, {totals['skipped']} skipped")
    return int(not totals["passed"] or any(result.returncode not in (0, ALL_DESELECTED) for result in results))


if __name__ == "__main__":
    sys.exit(main())
