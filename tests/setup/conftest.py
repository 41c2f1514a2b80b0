import contextlib
import ctypes
import io
import json
import os
import subprocess
import sys
from unittest import mock

import pytest

from hermes_codex.base.system import programs
from hermes_codex.cli import main as command_line
from hermes_codex.cli.doctor import plan_for
from hermes_codex.clients.bridge import background
from hermes_codex.setup.agents.codex import InstalledCodex
from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.changes import SetupChanges
from tests.support import fake_codex_config, fake_hermes_config, fake_hermes_yaml
from tests.support.fake_gateway import FakeGateway
from tests.support.installation import free_port, stand_in_services
from tests.support.machine import Machine, install_program


def run_here(main, arguments, env, answers=""):
    """A program's `main` in this process. These tests run hundreds of commands, and a start is slow on Windows."""
    with (
        mock.patch.dict(os.environ, dict(env), clear=True),
        mock.patch.multiple(sys, argv=["program", *map(str, arguments)], stdin=io.StringIO(answers)),
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        try:
            code = main()
        except SystemExit as end:
            code = end.code
    status, said = (1, code) if isinstance(code, str) else (code or 0, "")
    return subprocess.CompletedProcess(arguments, status, output.getvalue(), errors.getvalue() + said)


class Computer(Machine):
    """Its PATH holds only stand-ins. Hermes's gateway port is that of `gateway`."""

    def __init__(self, root, gateway):
        super().__init__(root)
        self.gateway, self.port, self.said = gateway, free_port(), []
        self.bin = stand_in_services(self.codex.parent)
        install_program(self.bin, "codex", "tests.support.fake_codex_config")
        self.hermes_program = install_program(self.bin, "hermes", "tests.support.fake_hermes_config")
        self.env["PATH"] = str(self.bin)
        self.config, self.hermes_home = self.codex_home / "config.toml", self.home / ".hermes"
        self.hermes_config, self.dotenv = self.hermes_home / "config.yaml", self.hermes_home / ".env"
        self.codex_home.mkdir()
        (self.codex_home / "auth.json").touch()
        self.hermes_home.mkdir()
        self.write_hermes()

    def write_hermes(self, **more):
        config = {"model": "mine", "platforms": {"a2a": {"extra": {"port": int(self.gateway.url.split(":")[2])}}}}
        self.hermes_config.write_text("# my comment\n" + json.dumps(config | more))

    def use_hermes(self, version):
        """Until this is called, the stand-in is the newest Hermes."""
        (self.hermes_home / "version").write_text(version)

    def hermes(self, *arguments):
        """A command of Hermes's, as the person would run it."""
        return run_here(fake_hermes_config.main, arguments, self.env)

    def hermes_settings(self):
        return fake_hermes_yaml.parse(self.hermes_config.read_text(encoding="utf-8"))

    def entry(self):
        return fake_codex_config.parse_toml(self.config.read_bytes().decode())["mcp_servers"]["hermes"]

    def run(self, *arguments, env=None, cwd=None, as_programs=False):
        """With `as_programs`, the command and each stand-in that it runs get a process of their own."""
        if as_programs:
            return super().run(*arguments, env=env, cwd=cwd)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(cwd or self.root)
            return run_here(command_line.main, arguments, self.env | (env or {}))

    def install(self, *flags, **options):
        return self.run("install", "--port", self.port, *flags, **{"cwd": self.workspace} | options)

    def doctor(self, *flags):
        """The findings that are not "ok", as text."""
        done = self.run("doctor", "--json", *flags)
        report = json.loads(done.stdout)
        assert done.returncode == (not report["ok"])
        lines = (f"{c['status']} {c['check']}: {c['detail']} {c['fix']}" for c in report["checks"])
        return "\n".join(line for line in lines if not line.startswith("ok") and "required = true" not in line)

    def heed_the_connection_check(self, monkeypatch):
        """Both stand-ins play only scripts, so the check's own words get one."""
        (self.codex_home / "script").write_text("@@say pong")
        monkeypatch.setattr(self.gateway, "_play", lambda *_: ("COMPLETED", "Pong! 🏓"))

    def changes(self):
        return SetupChanges(self.state, self.said.append, dry_run=False)

    def plan(self):
        return plan_for(self.state, background.Launch(("--port", str(self.port)), str(self.workspace)))

    def ask_codex(self):
        return InstalledCodex(self.codex, self.env)

    def ask_hermes(self, profile=""):
        return Hermes(self.hermes_program, profile, self.env)


@pytest.fixture
def stand_ins_in_this_process(monkeypatch):
    as_a_program = programs.run_briefly

    def run_briefly(program, arguments, environ, *timeout_and_answers):
        if program.stem == "codex" and arguments[0] in ("mcp", "login"):
            return run_here(fake_codex_config.main, arguments, environ)
        if program.stem == "hermes":
            return run_here(fake_hermes_config.main, arguments, environ, *timeout_and_answers[1:])
        return as_a_program(program, arguments, environ, *timeout_and_answers)

    def codex_settings(asked):
        asked.entry()  # raises for a file that does not parse
        return fake_codex_config.settings_in(asked.config.parent)

    monkeypatch.setattr(programs, "run_briefly", run_briefly)
    monkeypatch.setattr(InstalledCodex, "_read_settings", codex_settings)


@pytest.fixture
def computer(tmp_path, monkeypatch, stand_ins_in_this_process):
    monkeypatch.delenv("CODEX_HOME", raising=False)
    if os.name == "nt":  # Wine starts its desktop on first use, and that would inherit and hold a command's pipes
        ctypes.WinDLL("user32").GetDesktopWindow()
    with FakeGateway() as gateway, Computer(tmp_path / "我的 pc", gateway) as computer:
        for name in ("HOME", "USERPROFILE"):
            monkeypatch.setitem(os.environ, name, str(computer.home))
        yield computer
        background.stop_bridge(computer.state)


@pytest.fixture(params=fake_hermes_config.VERSIONS)
def each_hermes(request, computer):
    computer.use_hermes(request.param)
    return request.param


@pytest.fixture(params=fake_hermes_config.VERSIONS[1:])
def each_hermes_with_a2a(request, computer):
    computer.use_hermes(request.param)
    return request.param
