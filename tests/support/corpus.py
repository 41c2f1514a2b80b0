"""Real projects, on which to try what people really do. `.ci/corpus DIR` downloads them, and CORPUS_DIR names DIR.

@pytest.mark.parametrize("project", corpus.params())
def test_it(machine, project):
    project.check_out(machine)  # the workspace is now its repository, installed as its developers have it
    assert project.counts(corpus.in_a_shell(machine, project.command))["passed"]
"""

import collections
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.mock_registries import MockRegistries

_PYTEST = r"(?P<number>\d+) (?P<outcome>passed|failed|skipped|error)(?=.* in [\d.]+s)"
_SDIST = "pip download -q --no-deps --no-binary {0} {0}=={1} && tar xf *.tar.gz && mv */ source"
_WHEELS = " && pip download -q --only-binary :all: -d wheels {}"
_DEBIAN = "apt-get download -qq {} && dpkg-deb -x *.deb files && mv files/usr/share/{} source"
_IGNORED = ".venv __pycache__ .pytest_cache node_modules .nyc_output coverage target"
_TESTING = "pytest==8.3.5 iniconfig==2.0.0 pluggy==1.5.0 packaging==24.2"
_WERKZEUG = "werkzeug==3.1.3 markupsafe==3.0.2"
_FLASK = f"{_TESTING} {_WERKZEUG} asgiref==3.8.1 python-dotenv==1.0.1 click==8.1.8 jinja2==3.1.6 blinker==1.9.0"
_SIGNING = f"{_TESTING} freezegun==1.5.1 python-dateutil==2.9.0.post0 six==1.17.0"
_ELSEWHERE = "colorama==0.4.6 exceptiongroup==1.2.2 tomli==2.0.2"  # uv.lock covers other systems and Pythons too
_SERVING = f"{_TESTING} {_WERKZEUG} requests==2.32.3 urllib3==2.3.0 toml==0.10.2"
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped", "ignored": "skipped"}


@dataclass(frozen=True)
class Project:
    name: str
    download: str  # a script that leaves the folder `source`, and for Python `wheels`
    install: str  # what its developer has run in the checkout, with an index of those wheels
    command: str  # its usual test command
    tally: str = _PYTEST  # finds each `outcome` in that command's output, with its `number` if that is not 1
    toolchain: str = ""  # from conda-forge
    is_in_gate: bool = False

    def counts(self, output):
        """Return the number of tests by outcome: passed, failed, skipped and error."""
        found = collections.Counter()
        for one in re.finditer(self.tally, output, re.MULTILINE):
            outcome = one["outcome"].lower()
            found[_OUTCOMES.get(outcome, outcome)] += int(one.groupdict().get("number", 1))
        return dict(+found)

    def check_out(self, machine):
        """Make the machine's workspace this project's repository, installed and committed, with its tools on PATH."""
        add_tools(machine, self)
        shutil.copytree(folder() / self.name / "source", machine.workspace, symlinks=True, dirs_exist_ok=True)
        (machine.workspace / ".gitignore").write_text("".join(f"{name}\n" for name in _IGNORED.split()))
        (machine.home / ".gitconfig").write_text("[user]\nname = The Person\nemail = person@example.com\n")
        with MockRegistries(folder() / self.name / "wheels") as index:
            (settings := machine.home / ".config" / "uv" / "uv.toml").parent.mkdir(parents=True, exist_ok=True)
            settings.write_text(f'[[index]]\nurl = "{index.url}/simple"\ndefault = true\n')
            in_a_shell(machine, f"{self.install} && git init -q && git add -A && git commit -qm Start", check=True)


PROJECTS = {
    project.name: project
    for project in (
        Project(
            "flask",
            _SDIST.format("flask", "3.1.0") + _WHEELS.format(f"{_FLASK} itsdangerous==2.2.0 flit_core==3.12.0"),
            f"uv venv -q && uv pip install -q -e . {_FLASK}",
            ".venv/bin/pytest -q",
        ),
        Project(
            "itsdangerous",
            _SDIST.format("itsdangerous", "2.2.0") + _WHEELS.format(f"{_SIGNING} flit_core==3.12.0 {_ELSEWHERE}"),
            f"uv add -q --dev {_SIGNING}",
            "uv run pytest -q",
            is_in_gate=True,
        ),
        Project(
            "minimist",
            "npm pack --silent minimist@1.2.8 && tar xf *.tgz && mv package source && cd source && "
            "npm pkg delete devDependencies && npm install --silent --ignore-scripts --before 2025-06-01 "
            "-D -E nyc@10.3.2 tape@5.6.3",
            "true",
            "npm run tests-only",
            r"^# (?P<outcome>pass|fail) +(?P<number>\d+)",
            is_in_gate=True,
        ),
        Project(
            "pytest-httpserver",  # its tests start servers
            _SDIST.format("pytest-httpserver", "1.1.3") + _WHEELS.format(f"{_SERVING} poetry-core==2.1.3"),
            f"uv venv -q && uv pip install -q -e . {_SERVING}",
            ".venv/bin/pytest -q tests",
        ),
        Project(
            "mux",
            _DEBIAN.format("golang-github-gorilla-mux-dev=1.8.0-1", "gocode/src/*/gorilla/mux"),
            "true",
            "go test -v ./... | grep -e '^--- '",
            r"^--- (?P<outcome>PASS|FAIL|SKIP)",
            toolchain="go-nocgo=1.26.3",
        ),
        Project(
            "strsim",
            _DEBIAN.format("librust-strsim-dev=0.10.0-1", "cargo/registry/strsim-0.10.0"),
            "cargo generate-lockfile -q",
            "cargo test -q",
            r"(?P<number>\d+) (?P<outcome>passed|failed|ignored);",
            toolchain="rust=1.95.0",
        ),
    )
}


def params():
    """Return every project for `parametrize`, with those that the gate leaves out marked `release`."""
    marks = {True: (), False: pytest.mark.release}
    return [pytest.param(one, id=name, marks=marks[one.is_in_gate]) for name, one in PROJECTS.items()]


def folder():
    assert os.environ.get("CORPUS_DIR"), "Run `.ci/corpus DIR`, and set CORPUS_DIR to that folder."
    return Path(os.environ["CORPUS_DIR"]).resolve()


def add_tools(machine, *projects):
    """Put uv and the toolchains of these projects on the machine's PATH."""
    tools = [folder() / "uv" / "bin", *(folder() / one.name / "tools" / "bin" for one in projects if one.toolchain)]
    assert all(map(Path.is_dir, tools)), f"Run `.ci/corpus {folder()} --all`."
    machine.env["PATH"] = os.pathsep.join([*map(str, tools), machine.env["PATH"]])


def in_a_shell(machine, command, *, check=False):
    """Run a command in the workspace as the person would, and return all that it printed."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, "timeout": 280}
    done = subprocess.run(["bash", "-c", command], cwd=machine.workspace, env=machine.env, text=True, **options)
    assert not (check and done.returncode), done.stdout
    return done.stdout


def download(into, *, everything):
    """Download the gate's projects or all of them, with their tools. What is already there is kept."""
    scripts = {"uv": "pip install -q --target . uv==0.14.0"}
    for one in PROJECTS.values():
        tools = f' && micromamba create -q -y -c conda-forge -p "$PWD/tools" {one.toolchain}' if one.toolchain else ""
        scripts |= {one.name: one.download + tools} if everything or one.is_in_gate else {}
    for name, script in scripts.items():
        if not (into / name / "complete").exists():
            shutil.rmtree(into / name, ignore_errors=True)
            (into / name).mkdir(parents=True)
            subprocess.run(["bash", "-c", script], cwd=into / name, check=True)
            (into / name / "complete").touch()
