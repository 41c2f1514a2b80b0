import os
import plistlib
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hermes_codex.clients.bridge.background import save_launch, stop_bridge
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.setup import autostart
from hermes_codex.setup.doctor import check_bridge
from hermes_codex.setup.record import InstallRecord
from tests.support.waiting import PATIENCE, until

posix = pytest.mark.skipif(os.name == "nt", reason="systemd, launchd and sh")
windows = pytest.mark.skipif(os.name != "nt", reason="the Startup folder")


@pytest.fixture
def plan(computer):
    plan = computer.plan().with_flag("codex", computer.codex)
    plan = plan.with_launch(replace(plan.launch, environ={"CODEX_HOME": str(computer.codex_home), "SAVED": "yes"}))
    save_launch(computer.state, plan.launch)
    return plan


def assert_runs_tasks_as_saved(computer):
    until(computer.state.running_bridge, "the bridge to start")
    client = BridgeClient(computer.state)
    assert client.follow(client.submit("@@say hello")["id"], lambda _: None)["answer"] == "hello"
    (start,) = computer.starts()
    assert (Path(start["cwd"]), start["env"]["SAVED"]) == (computer.workspace, "yes")


@posix
def test_the_systemd_unit_becomes_the_bridge_from_a_bare_environment(computer, plan):
    entry, changes = autostart.Systemd(plan, computer.env), computer.changes()
    entry.set_up(changes)
    unit = dict(line.split("=", 1) for line in entry.path.read_text(encoding="utf-8").splitlines() if "=" in line)
    assert (unit["KillMode"], entry.is_set_up()) == ("process", True)
    command, options = shlex.split(unit["ExecStart"]), {"cwd": unit["WorkingDirectory"], "env": {"HOME": computer.home}}
    with subprocess.Popen(command, **options) as service:
        try:
            assert_runs_tasks_as_saved(computer)
            assert computer.state.running_bridge()["pid"] == service.pid
            assert subprocess.run(command, timeout=PATIENCE, **options).returncode == 0  # or it would be restarted
            stop_bridge(computer.state)
            assert service.wait(PATIENCE) == 0
        finally:
            service.kill()
    entry.take_down(changes)
    assert (entry.path.exists(), (computer.bin / "systemctl.enabled").exists()) == (False, False)


@posix
def test_the_launchd_agent_lets_runs_outlive_the_bridge_and_go_unthrottled(computer, plan):
    entry, changes = autostart.Launchd(plan, computer.env), computer.changes()
    entry.set_up(changes)
    agent = plistlib.loads(entry.path.read_bytes())
    assert (agent["AbandonProcessGroup"], agent["RunAtLoad"], entry.is_set_up()) == (True, True, True)
    assert agent["ProcessType"] == "Interactive"
    assert agent["ProgramArguments"] == [sys.executable, "-m", "hermes_codex.setup.supervised", str(plan.state.root)]
    entry.take_down(changes)
    assert not entry.path.exists()


@posix
def test_doctor_names_a_folder_that_macos_denies_to_launchd(computer, plan, monkeypatch):
    denied = computer.home / "Documents" / "code"
    monkeypatch.setattr(check_bridge, "autostart_for", autostart.Launchd)
    autostart.Launchd(plan, computer.env).set_up(computer.changes())
    assert len(list(check_bridge.autostart(plan, InstallRecord(), computer.env))) == 1
    _, found = check_bridge.autostart(plan.with_flag("workspace", denied), InstallRecord(), computer.env)
    assert (found.status, str(denied) in found.detail, "Full Disk Access" in found.fix) == ("warn", True, True)


@posix
def test_the_start_script_starts_the_bridge_as_saved(computer, plan):
    path, text = autostart.start_script(plan)
    path.write_bytes(text)
    subprocess.run(["/bin/sh", path], cwd="/", env={"HOME": computer.home}, check=True, timeout=PATIENCE)
    assert_runs_tasks_as_saved(computer)


def test_the_entry_is_taken_down_even_if_the_record_of_it_was_lost(computer, plan):
    entry = autostart.autostart_for(plan, computer.env)
    entry.set_up(computer.changes())
    (computer.state.root / "install.json").unlink()
    entry.take_down(computer.changes())
    assert not entry.path.exists()


@windows
def test_the_startup_shortcut_runs_pythonw_and_replaces_the_originals_entry(computer, plan):
    from hermes_codex.setup.formats.shortcut import read_shortcut

    entry, changes = autostart.Startup(plan, computer.env), computer.changes()
    entry.path.parent.mkdir(parents=True)
    old, other = entry.path.with_name("bridge.vbs"), entry.path.with_name("other.vbs")
    old.write_text('shell.Run "powershell C:\\hermes\\start_bridge.ps1", 0', encoding="utf-16")
    other.write_text("' not ours")
    entry.set_up(changes)
    assert (set(entry.path.parent.iterdir()), entry.is_set_up()) == ({entry.path, other}, True)
    assert Path(read_shortcut(entry.path)[0]).name == "pythonw.exe"
    opener = [sys.executable, "-c", "import os, sys; os.startfile(sys.argv[1])", entry.path]
    subprocess.run(opener, env=computer.env, check=True, timeout=PATIENCE)
    assert_runs_tasks_as_saved(computer)
    entry.take_down(changes)
    assert set(entry.path.parent.iterdir()) == {old, other}
