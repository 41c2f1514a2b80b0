"""What measuring a run's changes costs, against `git status` and against its repositories one by one.

Run it with: python scripts/benchmarks/receipt.py
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from hermes_codex.changes.measure import measure_changes, record_before
from scripts.benchmarks import timing

EDITS = 5
EDIT = b"edited = True\n"


def measure(files: int = 20_000, rounds: int = 21) -> dict[str, float]:
    """Medians. Each ratio divides a round's two steps by the `git status` that ran just before them."""
    with tempfile.TemporaryDirectory() as folder:
        repository, plain, scratch = (Path(folder, name) for name in ("repository", "plain", "scratch"))
        paths = build_repository(repository, files)
        edited = paths[:: files // EDITS][:EDITS]
        plain.mkdir()
        (plain / "notes.txt").write_text("one\n")
        samples: dict[str, list[float]] = {}
        for _ in range(rounds):
            figures = {"tiny_folder_ms": 1000 * _receipt_seconds(plain, scratch, "listing", [])}
            for name, targets in (("unchanged", []), ("edited", [*edited, repository / "new.py"])):
                status = timing.seconds(lambda: _git(repository, "status", "--porcelain"))
                figures[f"{name}_ratio"] = _receipt_seconds(repository, scratch, "git", targets) / status
                figures["git_status_ms"] = 1000 * status
            for name, figure in figures.items():
                samples.setdefault(name, []).append(figure)
            _undo(repository, edited)
    return {name: round(statistics.median(values), 2) for name, values in samples.items()} | measure_folder(rounds)


def measure_folder(rounds: int, repositories: int = 20, files: int = 500) -> dict[str, float]:
    """A folder of repositories, with one file edited in each, against the sum of measuring each alone."""
    with tempfile.TemporaryDirectory() as folder:
        code, scratch = Path(folder, "code"), Path(folder, "scratch")
        edited = {code / str(n): build_repository(code / str(n), files)[:1] for n in range(repositories)}

        def timed(workspaces: dict[Path, list[Path]]) -> float:
            total = sum(_receipt_seconds(path, scratch, "git", targets) for path, targets in workspaces.items())
            for repository, targets in edited.items():
                _undo(repository, targets)
            return total

        together = {code: [path for targets in edited.values() for path in targets]}
        samples = timing.interleave({"folder": lambda: timed(together), "alone": lambda: timed(edited)}, rounds)
    return {
        f"folder_of_{repositories}_ratio": timing.ratio(samples, "folder", "alone"),
        f"folder_of_{repositories}_ms": timing.milliseconds(samples, "folder"),
    }


def build_repository(repository: Path, files: int) -> list[Path]:
    paths = [repository / f"package{n // 1000}" / f"module{n // 20}" / f"file{n}.py" for n in range(files)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        _write_aged(path, b"value = %d\n" % number * 20)
    _git(repository, "init")
    _git(repository, "add", ".")
    _git(repository, "-c", "gc.auto=0", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-mAll")
    return paths


def _undo(repository: Path, edited: list[Path]) -> None:
    """So that each round edits files that were clean, which is the dearer case."""
    (repository / "new.py").unlink(missing_ok=True)
    for path in edited:
        _write_aged(path, path.read_bytes().removesuffix(EDIT))
    _git(repository, "status")  # refreshes the index, which must not count as part of a timed status


def _write_aged(path: Path, content: bytes) -> None:
    """Git rereads any file that is as new as its index."""
    path.write_bytes(content)
    os.utime(path, (time.time() - 60,) * 2)


def _receipt_seconds(workspace: Path, scratch: Path, method: str, targets: list[Path]) -> float:
    before = timing.seconds(lambda: record_before(workspace, scratch))
    for path in targets:
        with path.open("ab") as file:
            file.write(EDIT)
    start = time.perf_counter()
    changes = measure_changes(workspace, scratch, [str(path) for path in targets])
    after = time.perf_counter() - start
    if (changes.method, changes.total, changes.unchecked) != (method, len(targets), ""):
        raise RuntimeError(f"expected {len(targets)} changes by {method}, but got {changes}")
    shutil.rmtree(scratch)
    return before + after


def _git(repository: Path, *arguments: str) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], cwd=repository, env=environment, check=True, capture_output=True)


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
