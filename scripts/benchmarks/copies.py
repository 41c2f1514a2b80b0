"""What a private copy, a keep and an undo cost, against `git worktree add`, and what saving a task adds to its receipt.

Run it with: python scripts/benchmarks/copies.py
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from hermes_codex.changes.measure import measure_changes, record_before
from hermes_codex.copies import Bounds, Copies, Outcome
from hermes_codex.core.changes import Changes
from scripts.benchmarks import timing
from scripts.benchmarks.receipt import EDIT, EDITS, _git, _write_aged, build_repository

FILE_BYTES = 2_000


def measure(files: int = 20_000, rounds: int = 7) -> dict[str, float]:
    """Medians. The checkout is dirty, and is edited again while the copy is, so that each keep is a true merge."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        repository, bounds = folder / "repository", Bounds([folder / "repository"])
        paths = _build(repository, files)
        edited = paths[:: files // EDITS][:EDITS]
        samples: timing.Samples = {name: [] for name in ("worktree", "copy", "keep", "undo", "next_task")}

        def timed(name: str, action: Callable[[], object]) -> None:
            os.sync()  # or each step would pay for writing out the last one's files
            samples[name].append(timing.seconds(action))

        # Nothing is deleted between rounds: ext4 is many times slower to create files just after that.
        for number in range(rounds):
            copies = Copies(folder / f"copies{number}")
            _append(paths[1], EDIT)
            timed("worktree", partial(_git, repository, "worktree", "add", "--detach", str(folder / f"tree{number}")))
            timed("copy", partial(copies.open, "job", repository))
            timed("next_task", partial(copies.open, "job", repository))
            copy = copies.open("job", repository, refresh=False).root
            for path in (*edited, repository / "new.py"):
                _append(copy / path.relative_to(repository), EDIT)
            edited[0].write_bytes(b"mine = %d\n" % number + edited[0].read_bytes())
            timed("keep", partial(_expect_all, copies.keep, bounds))
            edited[0].write_bytes(b"later = %d\n" % number + edited[0].read_bytes())
            timed("undo", partial(_expect_all, copies.undo, bounds))
    ratios = {f"{name}_ratio": timing.ratio(samples, name, "worktree") for name in samples if name != "worktree"}
    return ratios | {"worktree_add_ms": timing.milliseconds(samples, "worktree")} | measure_saving()


def measure_saving(files: int = 500, rounds: int = 41) -> dict[str, float]:
    """The second half of a receipt, with and without saving the changes for undo."""
    with tempfile.TemporaryDirectory() as name:
        repository, scratch, copies = Path(name, "repository"), Path(name, "scratch"), Copies(Path(name, "copies"))
        paths = _build(repository, files)

        def after(finish: Callable[[Path, Path], Changes], edits: int) -> float:
            record_before(repository, scratch)
            for path in paths[:edits]:
                _append(path, EDIT)
            seconds = timing.seconds(lambda: finish(repository, scratch))
            shutil.rmtree(scratch)
            return seconds

        def saving(workspace: Path, scratch: Path) -> Changes:
            return copies.record("job", os.urandom(4).hex(), workspace, scratch)

        figures = {}
        for label, edits in (("unchanged", 0), ("edited", EDITS)):
            contenders = {"with": partial(after, saving, edits), "without": partial(after, measure_changes, edits)}
            samples = timing.interleave(contenders, rounds)
            added = timing.milliseconds(samples, "with") - timing.milliseconds(samples, "without")
            figures[f"saving_{label}_adds_ms"] = round(added, 1)
    return figures


def _build(repository: Path, files: int) -> list[Path]:
    paths = build_repository(repository, files)
    for number, path in enumerate(paths):
        lines = (b"value_%d = %d\n" % (line, number * line) for line in range(FILE_BYTES // 10))
        _write_aged(path, b"".join(lines)[: FILE_BYTES - 1] + b"\n")
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    _git(repository, *identity, "-c", "gc.auto=0", "commit", "-amMore")
    _git(repository, "repack", "-adq")
    return paths


def _append(path: Path, content: bytes) -> None:
    with path.open("ab") as file:
        file.write(content)


def _expect_all(verb: Callable[[str, Bounds], Outcome], bounds: Bounds) -> None:
    if (outcome := verb("job", bounds)).changes.total != EDITS + 1:
        raise RuntimeError(f"expected {EDITS + 1} changes, but got {outcome}")


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
