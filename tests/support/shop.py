"""A small repository with a check of its own, for tests of checks and plans with the stand-in Codex."""

import sys

from tests.support.caller import shown_to_hermes

PYTHON = f'{"& " if sys.platform == "win32" else ""}"{sys.executable}" -S'
CHECK = f"{PYTHON} run_checks.py"
_RUNNER = """\
import os, pathlib, sys, time
log = pathlib.Path({log!r})
with log.open("a") as file:
    print(os.getcwd(), file=file)
while os.path.exists("slow") and not log.with_name("go").exists():
    time.sleep(0.01)
pathlib.Path("left-behind").write_text("x")
for path in sorted(pathlib.Path("tests").glob("*.py")):
    exec(path.read_text())
print("all good")
"""
_TEST = 'assert open("rate").read().split()[-1] == "1", "the rate is wrong"\n'


def make_shop(machine, code):
    """The workspace as a repository. Its check passes while `rate` ends in 1, and waits if `slow` exists."""
    shop = code.at(machine.workspace).init()
    shop.git("config", "user.name", "The Person")
    shop.git("config", "user.email", "person@example.com")
    runner = _RUNNER.format(log=str(machine.root / "checks.log"))
    shop.commit(rate="1\n", CHANGES="# Changes\n", **{"run_checks.py": runner, "tests/test_rate.py": _TEST})
    return shop


def checks_run(machine):
    """The folder of each run of the check."""
    log = machine.root / "checks.log"
    return log.read_text().splitlines() if log.exists() else []


def repair_with(machine, *scripts):
    """Have the stand-in Codex follow these scripts in its next repair turns."""
    machine.codex_home.mkdir(parents=True, exist_ok=True)
    for number, script in enumerate(scripts):
        (machine.codex_home / f"repair-{number}").write_text(script)


def check_of(task):
    assert "receipt" in task["metadata"], shown_to_hermes(task)
    return task["metadata"]["receipt"]["check"]


def files_of(task):
    return [file["path"] for file in task["metadata"]["receipt"]["files"]]
