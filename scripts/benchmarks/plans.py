"""What a check adds to its own time, and a plan against its longest chain: real Codex with an instant model."""

from __future__ import annotations

import itertools
import statistics
import subprocess

from scripts.benchmarks.receipt import build_repository
from scripts.benchmarks.tasks import machine_with_model
from scripts.benchmarks.timing import interleave, milliseconds, ratio, ratio_with_interval, seconds
from tests.support.caller import Caller, shown_to_hermes
from tests.support.shop import check_of


def measure_check(codex: str, files: int = 500, rounds: int = 15) -> dict[str, object]:
    """A task with a check of one second, less the same task without one, against that command in `codex sandbox`."""
    with machine_with_model() as machine:
        build_repository(machine.workspace, files)
        bridge, numbers = machine.bridge_process("--codex", codex), itertools.count()

        def task(check: str) -> None:
            done = bridge.send(f"/check {check}\n@@write edited {next(numbers)}", "job")
            if bool(check_of(done)) == (check == "off"):
                raise RuntimeError(shown_to_hermes(done))

        def alone() -> None:
            command = [codex, "sandbox", "--", "sleep", "1"]
            subprocess.run(command, cwd=machine.workspace, env=machine.env, check=True, capture_output=True)

        contenders = {"with": lambda: task("sleep 1"), "without": lambda: task("off"), "alone": alone}
        samples = interleave({name: lambda one=one: seconds(one) for name, one in contenders.items()}, rounds, 0.15)
    samples["check"] = [one - other for one, other in zip(samples["with"], samples["without"], strict=True)]
    added = statistics.median(one - other for one, other in zip(samples["check"], samples["alone"], strict=True))
    figures = {
        "alone_ms": milliseconds(samples, "alone"),
        "check_ratio": ratio_with_interval(samples, "check", "alone"),
    }
    return figures | {"check_adds_ms": round(1000 * added)}


def measure_plan(codex: str, files: int = 500, job_seconds: int = 4, rounds: int = 3) -> dict[str, float]:
    """Five checked jobs and a join, against the longest chain of that plan alone: two jobs and the join."""
    with machine_with_model() as machine:
        build_repository(machine.workspace, files)
        bridge, numbers = machine.bridge_process("--codex", codex, "--isolate"), itertools.count()
        plans = {"whole": {"a": "", "b": "", "c": "", "d": "a", "e": ""}, "chain": {"a": "", "d": "a"}}
        contenders = {
            name: lambda jobs=jobs: seconds(lambda: _run_plan(bridge, jobs, next(numbers), job_seconds))
            for name, jobs in plans.items()
        }
        samples = interleave(contenders, rounds, 0.2)
    return {"chain_ms": milliseconds(samples, "chain"), "plan_ratio": ratio(samples, "whole", "chain")}


def _run_plan(bridge: Caller, jobs: dict[str, str], number: int, job_seconds: int) -> None:
    """Send each job, which may come after another, and wait for the join of all."""
    for name, after in jobs.items():
        opening = f"/after {after}{number}\n" if after else ""
        bridge.submit(f"{opening}/check sleep 1\n@@run sleep {job_seconds}; echo x > {name}", f"{name}{number}")
    joined = bridge.send(f"/after {' '.join(f'{name}{number}' for name in jobs)}", f"all{number}")
    if check_of(joined)["verdict"] != "passed" or f"{len(jobs)} changed files" not in shown_to_hermes(joined):
        raise RuntimeError(shown_to_hermes(joined))
