"""How an install ends, what it still finds after a reboot, and an uninstall while there is work."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_codex.base.system import programs
from hermes_codex.clients.bridge.background import saved_launch, stop_bridge
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.setup import planning, uninstaller
from hermes_codex.setup.doctor import check_bridge
from tests.support.installation import files_in, free_port, path_of
from tests.support.machine import install_program
from tests.support.waiting import PATIENCE

posix = pytest.mark.skipif(os.name == "nt", reason="sh and links")


def steps_left(done):
    """Without the last step on Windows, where the stand-in has no elevated sandbox."""
    steps = done.stdout.partition("Left to do:\n")[2].splitlines()
    if os.name == "nt":
        assert "sandbox setup --elevated" in steps.pop()
    return steps


def test_a_first_install_ends_on_the_one_step_that_is_left(computer):
    computer.write_hermes(platforms={"a2a": {"extra": {"port": free_port()}}})
    done = computer.install()
    assert (done.returncode, "FAIL" in done.stdout, "todo  Hermes profile default" in done.stdout) == (0, False, True)
    assert steps_left(done) == [
        "  1. Start Hermes's gateway: `hermes gateway run`. If it is running, it needs a restart: "
        "`hermes gateway restart`."
    ]
    assert "fail Hermes profile default" in computer.doctor()


def test_the_fix_for_any_other_failure_is_a_step_too(computer):
    (computer.codex_home / "auth.json").unlink()
    assert steps_left(computer.install("--no-start"))[1:] == [
        "  2. Start the bridge: `hermes-codex-bridge start`.",
        "  3. Codex's login: Run `codex login`.",
    ]


@posix
def test_the_command_works_after_the_line_that_install_ends_on(computer):
    line = computer.install("--no-start").stdout.partition("shell's profile:\n")[2].splitlines()[0]
    typed = subprocess.run(f"{line}; hermes-codex-bridge status", shell=True, env=computer.env, capture_output=True)
    assert b"Start one with `hermes-codex-bridge start`" in typed.stdout
    folder = computer.home / ".local" / "bin"
    again = computer.install("--no-start", env={"PATH": path_of(computer.bin, folder)}).stdout
    assert ("To have the command" in again, "with 0 changes" in again) == (False, True)
    computer.run("uninstall")
    assert list(folder.iterdir()) == []


@posix
def test_someone_elses_command_is_not_replaced(computer):
    theirs = install_program(computer.home / ".local" / "bin", "hermes-codex-bridge", "another")
    before = theirs.read_bytes()
    assert "alias hermes-codex-bridge=" in computer.install("--no-start").stdout
    computer.run("uninstall")
    assert theirs.read_bytes() == before


@pytest.mark.skipif(os.name != "nt", reason="elsewhere a script is written")
def test_windows_is_told_how_to_have_the_command(computer):
    assert f"function hermes-codex-bridge {{ & '{sys.executable}'" in computer.install("--no-start").stdout


@posix
def test_tasks_run_after_a_reboot_has_taken_the_link_that_codex_was_found_through(computer):
    (link := computer.root / "fnm_multishells" / "41_1700000000").parent.mkdir()
    link.symlink_to(computer.root)
    assert computer.install("--no-start", env={"PATH": str(link / computer.bin.name)}).returncode == 0
    link.unlink()
    start = ["/bin/sh", computer.state.root / "start_bridge.sh"]
    subprocess.run(start, env={"HOME": computer.home}, check=True, timeout=PATIENCE)
    assert computer.run("send", "@@say after the reboot").stdout.startswith("after the reboot")
    assert computer.starts()[0]["env"]["PATH"] == str(computer.bin)  # where node would be
    assert computer.changes().record.hermes_program == str(computer.hermes_program)


@posix
def test_a_link_that_survives_an_upgrade_is_kept(monkeypatch):
    monkeypatch.setattr(Path, "resolve", lambda _: Path("/versions/22"))
    kept = ("/opt/homebrew/opt/node/bin/codex", "/home/me/.nix-profile/bin/codex")
    passing = ("/run/user/1/shell/bin/codex", "/Users/me/.local/state/fnm_multishells/1_2/bin/codex")
    found = [str(programs.lasting(Path(name), {})) for name in (*kept, *passing)]
    assert found == [*kept, *["/versions/22/codex"] * 2]


def test_the_python_in_hermess_own_environment_is_passed_over_unless_it_is_named(computer, monkeypatch):
    theirs = install_program(computer.root / "venv" / "bin", "python", "never_run")
    install_program(theirs.parent, "hermes", "never_run")
    (computer.root / "venv" / "pyvenv.cfg").write_text(f"home = {computer.root / 'base'}\r\n", "utf-8")
    on_path, base = (install_program(computer.root / name, "python", "never_run") for name in ("on path", "base"))
    monkeypatch.setattr(programs, "version_of", lambda *_: "3.12.1")
    for folder, chosen in ((on_path.parent, on_path), (computer.bin, base)):
        assert planning.choose_python("", str(theirs), {"PATH": path_of(theirs.parent, folder)}) == str(chosen)
    computer.install("--no-start", "--python", theirs)
    plan = computer.plan().with_launch(saved_launch(computer.state))
    assert [found.status for found in check_bridge.python(plan, computer.env)] == ["ok", "warn"]


def test_an_uninstall_is_refused_while_a_task_runs_with_or_without_its_bridge(computer, monkeypatch):
    computer.install()
    client = BridgeClient(computer.state)
    task = client.submit("@@hold gate\n@@say survived")
    computer.await_start("survived")
    settings = (computer.config, computer.hermes_home)
    before, refusals = files_in(*settings), [computer.run("uninstall", "--purge")]
    stop_bridge(computer.state)
    with monkeypatch.context() as patch:
        patch.setattr(uninstaller, "_EXIT_PATIENCE", 0)
        refusals.append(computer.run("uninstall"))
    assert [(done.returncode, "1 task still running" in done.stderr) for done in refusals] == [(2, True)] * 2
    assert files_in(*settings) == before
    computer.open_gate("gate")
    computer.run("start")
    assert client.follow(task["id"], lambda _: None)["answer"] == "survived"
    assert computer.run("uninstall").returncode == 0
