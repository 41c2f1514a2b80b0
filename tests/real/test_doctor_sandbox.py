"""What `doctor` and `install` say of each sandbox. Codex is a stand-in here; test_secrets.py tries the real one."""

import json
import os
import shutil
import subprocess

import pytest

from hermes_codex.access.passphrase import Passphrase
from hermes_codex.base.system import programs
from hermes_codex.clients.bridge.background import save_launch, saved_launch
from hermes_codex.executors import exposure
from hermes_codex.executors.codex import config as codex_config
from hermes_codex.executors.codex import executor as codex
from hermes_codex.executors.codex import sandbox as codex_sandbox
from hermes_codex.executors.codex.config import UserConfig
from hermes_codex.setup.doctor import check_sandbox
from tests.setup import conftest as installing
from tests.support import real_agents

pytestmark = pytest.mark.release
computer, stand_ins_in_this_process = installing.computer, installing.stand_ins_in_this_process

QUIETLY = ("--no-start", "--no-autostart")


@pytest.fixture
def windows(monkeypatch):
    """Gives a function that says whether the elevated sandbox is ready."""
    for module in (exposure, check_sandbox):
        monkeypatch.setattr(module, "ON_WINDOWS", True)
    monkeypatch.setattr(
        codex, "sandbox_for", lambda *given, on_windows: codex_sandbox.sandbox_for(*given, on_windows=True)
    )
    return lambda ready: monkeypatch.setattr(codex_config, "_ask", lambda *_: UserConfig(is_elevated=ready))


def with_flags(computer, *flags):
    save_launch(computer.state, saved_launch(computer.state).with_flags(flags))


def test_install_and_doctor_lead_to_the_elevated_sandbox_and_until_then_to_a_passphrase(computer, windows):
    windows(ready=False)
    steps = computer.install(*QUIETLY).stdout.partition("Left to do:")[2]
    assert f"as administrator, and run this once: & '{computer.codex}' sandbox setup --elevated --current-user" in steps
    found = computer.doctor()
    assert ("nothing keeps a run off the network" in found, "Passphrase" in found) == (True, False)
    with_flags(computer, "--approvals", "ask")
    assert "warn Passphrase: Approving needs a passphrase here" in computer.doctor()

    windows(ready=True)
    assert not any(word in computer.doctor() for word in ("elevated", "Passphrase"))


def test_the_operators_own_flags_are_checked(computer, windows, monkeypatch):
    def leaky(program, arguments, *rest):
        """A sandbox that hides the token alone."""
        if arguments[0] != "sandbox":
            return run_briefly(program, arguments, *rest)
        os.mkdir(os.path.join(arguments[arguments.index("-C") + 1], "written"))
        is_tried = "credentials" in " ".join(arguments[arguments.index("--") :])
        return subprocess.CompletedProcess(arguments, 0, "started readable-1" if is_tried else "started", "")

    windows(ready=True)
    computer.install(*QUIETLY)
    (computer.home / ".aws").mkdir()
    (computer.home / ".aws" / "credentials").write_text("a key")
    run_briefly = programs.run_briefly
    monkeypatch.setattr(programs, "run_briefly", leaky)
    assert f"fail Sandbox: A command could read {computer.home / '.aws' / 'credentials'}" in computer.doctor()
    with_flags(computer, "--reveal", "aws")
    said = computer.run("doctor").stdout
    assert ("--reveal gives runs aws" in said, "A command could read" in said) == (True, False)

    managed = UserConfig(requirements={"allowedPermissionProfiles": {":workspace": True}}, is_elevated=True)
    monkeypatch.setattr(codex_config, "_ask", lambda *_: managed)
    assert "fail Sandbox: Codex's administrator" in computer.doctor()
    with_flags(computer, "--allow-unconfined", "codex", "--approvals", "ask")
    found = computer.doctor()
    assert ("warn Sandbox: Codex's administrator" in found, "warn Passphrase" in found) == (True, True)
    Passphrase(computer.state).set("four words and more")
    assert "Passphrase" not in computer.doctor()


def test_claude_codes_sandbox_is_checked_where_it_is_set_up(computer):
    def verdicts():
        checks = json.loads(computer.run("doctor", "--json").stdout)["checks"]
        return [f"{one['status']} {one['detail']}" for one in checks if one["check"] == "Claude Code's sandbox"]

    computer.install(*QUIETLY)
    (computer.bin / "claude").symlink_to(os.path.realpath(real_agents.claude_path()))
    assert verdicts() == []
    (computer.home / ".claude").mkdir()
    with_flags(computer, "--agent", "claude")
    [lacking] = verdicts()  # with neither bwrap nor socat on PATH
    assert (lacking[:4], "socat" in lacking) == ("fail", True)
    with_flags(computer, "--allow-unconfined", "claude")
    assert verdicts()[0].startswith("warn")
    for name in ("bwrap", "socat"):
        (computer.bin / name).symlink_to(shutil.which(name))
    assert verdicts()[0].startswith("ok")
