"""What a private copy, a keep and an undo cost, and how well isolated jobs run side by side."""

from __future__ import annotations

import contextlib
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from hermes_codex.base.state_dir import StateDir
from hermes_codex.bridge.copying.custody import copies_in, key_of
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.results import Outcome
from hermes_codex.copies.verbs import Copies
from hermes_codex.core.task import OPERATOR
from scripts.benchmarks import timing
from scripts.benchmarks.receipt import EDIT, EDITS, _git, _write_aged, build_repository
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.machine import Machine

FILE_BYTES = 2_000


def measure(files: int = 20_000, rounds: int = 7) -> dict[str, float]:
    """Medians. The checkout is dirty, and is edited again while the copy is, so that each keep is a true merge."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        repository, bounds = folder / "repository", Bounds([folder / "repository"])
        paths = _build(repository, files)
        edited = paths[:: files // EDITS][:EDITS]
        samples: timing.Samples = {
            name: [] for name in ("worktree", "copy", "second_copy", "keep", "undo", "next_task")
        }

        def timed(name: str, action: Callable[[], object]) -> None:
            os.sync()  # or each step would pay for writing out the last one's files
            samples[name].append(timing.seconds(action))

        # Nothing is deleted between rounds: ext4 is many times slower to create files just after that.
        for number in range(rounds):
            copies = _copies_in(folder / f"state{number}")
            _append(paths[1], EDIT)
            timed("worktree", partial(_git, repository, "worktree", "add", "--detach", str(folder / f"tree{number}")))
            timed("copy", partial(copies.open, "job", repository))
            timed("second_copy", partial(copies.open, "another job", repository))
            timed("next_task", partial(copies.open, "job", repository))
            copy = copies.open("job", repository, refresh=False).root
            for path in (*edited, repository / "new.py"):
                _append(copy / path.relative_to(repository), EDIT)
            edited[0].write_bytes(b"mine = %d\n" % number + edited[0].read_bytes())
            timed("keep", partial(_expect_all, copies.keep, bounds))
            edited[0].write_bytes(b"later = %d\n" % number + edited[0].read_bytes())
            timed("undo", partial(_expect_all, copies.undo, bounds))
    ratios = {f"{name}_ratio": timing.ratio(samples, name, "worktree") for name in samples if name != "worktree"}
    return ratios | {"worktree_add_ms": timing.milliseconds(samples, "worktree")} | measure_growth()


def measure_growth(rounds: int = 21, unkept: int = 2_000, earlier: int = 500) -> dict[str, float]:
    """A task that edits one file, on the stand-in Codex, beside much unkept work and after many tasks."""
    with tempfile.TemporaryDirectory() as folder, Machine(folder) as machine:
        build_repository(machine.workspace, 500)
        bridge, numbers = machine.bridge_process(), itertools.count()

        def task(context: str, isolate: str) -> float:
            text = f"/isolate {isolate}\n@@write {context}.txt {next(numbers)}"
            return timing.seconds(lambda: answer_of(bridge.send(text, context)))

        task("much", "on")
        copy = Path(machine.starts()[-1]["cwd"])
        for number in range(unkept):
            (copy / f"unkept{number // 20}").mkdir(exist_ok=True)
            _write_aged(copy / f"unkept{number // 20}" / str(number), os.urandom(50_000))
        for _ in range(earlier):
            task("many", "off")
        kinds = {"little": "on", "much": "on", "few": "off", "many": "off"}
        samples = timing.interleave({name: partial(task, name, kind) for name, kind in kinds.items()}, rounds, 0.1)
    return {
        f"{unkept}_unkept_files_ratio": timing.ratio(samples, "much", "little"),
        f"{earlier}_earlier_tasks_ratio": timing.ratio(samples, "many", "few"),
    }


def measure_side_by_side(codex: str, files: int = 500, job_seconds: int = 6, rounds: int = 5) -> dict[str, float]:
    """Three isolated jobs at once against one, on real Codex. Each is a new conversation, so it makes a copy."""
    with tempfile.TemporaryDirectory() as folder, real_agents.running_model() as url, Machine(folder) as machine:
        real_agents.make_codex_home(machine.home, url)
        build_repository(machine.workspace, files)
        bridge, numbers = machine.bridge_process("--codex", codex), itertools.count()

        def job(isolate: str) -> None:
            name = f"job-{next(numbers)}"
            task = bridge.send(f"/isolate {isolate}\n@@run sleep {job_seconds}; echo x > {name}\n@@say done", name)
            if f"1 file changed:\n- added {name}" not in shown_to_hermes(task):
                raise RuntimeError(f"the job did not make its one file: {task}")

        def at_once(*jobs: str) -> float:
            with ThreadPoolExecutor(len(jobs)) as pool:
                return timing.seconds(lambda: list(pool.map(job, jobs)))

        kinds = {"in_place": ["off"], "one": ["on"], "three": ["on"] * 3}
        samples = timing.interleave({name: partial(at_once, *jobs) for name, jobs in kinds.items()}, rounds, 0.2)
    return {
        "one_ms": timing.milliseconds(samples, "one"),
        "three_ratio": timing.ratio(samples, "three", "one"),
        "three_against_one_in_place_ratio": timing.ratio(samples, "three", "in_place"),
    }


def measure_among_others(codex: str, few: int = 10, many: int = 1_000, rounds: int = 21) -> dict[str, float]:
    """A task in a copy on real Codex, on a bridge that has `many` other copies against one that has `few`."""
    with tempfile.TemporaryDirectory() as folder, real_agents.running_model() as url, contextlib.ExitStack() as stack:
        numbers, bridges = itertools.count(), {}
        for others in (few, many):
            machine = stack.enter_context(Machine(Path(folder, str(others))))
            real_agents.make_codex_home(machine.home, url)
            build_repository(machine.workspace, 20)
            copies = copies_in(machine.state)
            for number in range(others):
                place = copies.open(key_of(OPERATOR, f"other-{number}"), machine.workspace)
                (place.root / "unkept").write_text("work\n")
            bridges[others] = bridge = machine.bridge_process("--codex", codex, "--isolate")
            while len(bridge.get("/copies")["copies"]) < others:
                time.sleep(1)

        def task(others: int, sandbox: str) -> float:
            text = f"/sandbox {sandbox}\n@@run true\n@@say done"
            return timing.seconds(lambda: answer_of(bridges[others].send(text, f"job-{next(numbers)}")))

        modes = ("workspace-write", "read-only")
        contenders = {f"{mode} {others}": partial(task, others, mode) for mode in modes for others in (few, many)}
        samples = timing.interleave(contenders, rounds, 0.2)
    return {
        f"{mode.replace('-', '_')}_{many}_against_{few}_ratio": timing.ratio(samples, f"{mode} {many}", f"{mode} {few}")
        for mode in modes
    }


def _copies_in(state: Path) -> Copies:
    return Copies(StateDir(state), lambda key: OPERATOR)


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
