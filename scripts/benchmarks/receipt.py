"""What measuring a run's changes costs, in time and in memory."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hermes_codex.base.state_dir import StateDir
from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.measure import Measurement
from hermes_codex.changes.vault import Vault
from hermes_codex.changes.walking import WalkScope
from scripts.benchmarks import timing
from tests.support import real_agents
from tests.support.caller import Caller, answer_of, shown_to_hermes
from tests.support.environment import ROOT
from tests.support.machine import BRIDGE_COMMAND, Machine

EDITS = 5
EDIT = b"edited = True\n"


def measure(files: int = 20_000, rounds: int = 21, package_megabytes: int = 500) -> dict[str, float]:
    """Medians. Each ratio divides a task's two measurements by the `git status` that ran just before them."""
    with tempfile.TemporaryDirectory() as folder:
        repository, plain, state = (Path(folder, name) for name in ("repository", "plain", "state"))
        paths = build_repository(repository, files)
        _add_packages(repository, package_megabytes)
        edited = paths[:: files // EDITS][:EDITS]
        plain.mkdir()
        (plain / "notes.txt").write_text("one\n")
        os.sync()
        first = _receipt_seconds(repository, state, [])
        samples: dict[str, list[float]] = {}
        for _ in range(rounds):
            figures = {"tiny_folder_ms": 1000 * _receipt_seconds(plain, state, [])}
            for name, targets in (("unchanged", []), ("edited", [*edited, repository / "new.py"])):
                status = timing.seconds(lambda: _git(repository, "status", "--porcelain"))
                figures[f"{name}_ratio"] = _receipt_seconds(repository, state, targets) / status
                figures["git_status_ms"] = 1000 * status
            figures["only_lstat_ratio"] = 2 * _lstat_seconds(paths) / status
            for name, figure in figures.items():
                samples.setdefault(name, []).append(figure)
            _undo(repository, edited)
    medians = {name: round(statistics.median(values), 2) for name, values in samples.items()}
    return medians | {"first_task_ratio": round(1000 * first / medians["git_status_ms"], 1)} | measure_memory()


def measure_memory(megabytes: tuple[int, int] = (10, 1_000)) -> dict[str, float]:
    """The bridge's peak memory over a task that changes one file, its undo and its restore, by the file's size."""
    peaks = []
    for size in megabytes:
        with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
            build_repository(machine.workspace, 20)
            with open(machine.workspace / "data", "wb") as file:
                file.writelines(os.urandom(2**20) for _ in range(size))
            bridge = machine.bridge_process()
            bridge.finished(bridge.send("@@run echo x >> data", "job"))
            for verb in ("/diff", "/undo", "/restore"):
                if "- changed data" not in answer_of(bridge.send(verb, "job")):
                    raise RuntimeError(f"{verb} did not act on the file")
            status = Path(f"/proc/{bridge.process.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)
    figures = {f"peak_with_{size}_mb_file_mb": round(peak, 1) for size, peak in zip(megabytes, peaks, strict=True)}
    return figures | {"peak_ratio": round(peaks[1] / peaks[0], 2)}


def measure_folders(codex: str, release: str = "5ef7aeb", rounds: int = 15, files: int = 200) -> dict[str, float]:
    """A task with one edit in a folder of repositories, on real Codex, against the same on an earlier release."""
    figures = {}
    with tempfile.TemporaryDirectory() as folder, real_agents.running_model() as url:
        archive = subprocess.run(["git", "archive", release], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        commands = {"now": BRIDGE_COMMAND, "then": (sys.executable, str(Path(folder, "codex_a2a_bridge.py")))}
        build_repository(model := Path(folder, "model"), files)
        _git(model, "repack", "-adq")
        for count in (20, 200):
            with contextlib.ExitStack() as stack:
                tasks = {}
                for name, command in commands.items():
                    machine = stack.enter_context(Machine(Path(folder, f"{name}-{count}")))
                    real_agents.make_codex_home(machine.home, url)
                    for number in range(count):
                        _git(shutil.copytree(model, machine.workspace / str(number)), "status")
                    bridge = machine.bridge_process("--codex", codex, command=command)
                    tasks[name] = partial(_one_edit, bridge, itertools.count())
                samples = timing.interleave(tasks, rounds, 0.2)
            figures[f"folder_of_{count}_ratio"] = timing.ratio(samples, "now", "then")
            figures[f"folder_of_{count}_ms"] = timing.milliseconds(samples, "now")
    return figures


def _one_edit(bridge: Caller, numbers: Iterator[int]) -> float:
    start = time.perf_counter()
    task = bridge.send("@@run echo x >> 7/package0/module0/file0.py\n@@say done", f"job-{next(numbers)}")
    if "1 file changed" not in shown_to_hermes(task):
        raise RuntimeError(f"the task did not make its one edit: {task}")
    return time.perf_counter() - start


def _add_packages(repository: Path, megabytes: int) -> None:
    (repository / ".git/info/exclude").write_text("node_modules/\n")
    content = os.urandom(2**20 // 40)
    for number in range(40 * megabytes):
        (package := repository / "node_modules" / f"package{number // 20}").mkdir(parents=True, exist_ok=True)
        (package / f"file{number}.js").write_bytes(content)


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


def _lstat_seconds(paths: list[Path]) -> float:
    """Time the least that a look must do in Python: ask for the status of each file."""
    folders = [
        (folder, [os.fsencode(one.name) for one in own]) for folder, own in itertools.groupby(paths, os.path.dirname)
    ]
    start = time.perf_counter()
    for folder, names in folders:
        descriptor = os.open(folder, os.O_RDONLY)
        for name in names:
            os.lstat(name, dir_fd=descriptor)
        os.close(descriptor)
    return time.perf_counter() - start


def _receipt_seconds(workspace: Path, state: Path, targets: list[Path]) -> float:
    """Time both measurements of a task that appends to `targets`."""
    measurement = Measurement(state / "run", Vault.of(StateDir(state), workspace), WalkScope(workspace))
    before = timing.seconds(measurement.begin)
    for path in targets:
        with path.open("ab") as file:
            file.write(EDIT)
    start = time.perf_counter()
    changes = measurement.finish(RunActivity([(0, time.time())]), state / "put-back").changes
    after = time.perf_counter() - start
    if (changes.total, changes.unchecked, changes.diff.count("+edited")) != (len(targets), "", len(targets)):
        raise RuntimeError(f"expected {len(targets)} changes, but got {changes}")
    shutil.rmtree(state / "run")
    return before + after


def _git(repository: Path, *arguments: str) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], cwd=repository, env=environment, check=True, capture_output=True)
