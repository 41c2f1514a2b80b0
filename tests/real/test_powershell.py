"""The .ps1 scripts, under the `pwsh` on PATH or the PowerShell that POWERSHELL_BIN names."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from hermes_codex.clients.bridge.background import stop_bridge
from hermes_codex.setup.autostart import powershell_script
from hermes_codex.setup.command import powershell_function
from tests.support.environment import ROOT
from tests.support.installation import free_port, path_of, stand_in_services
from tests.support.machine import install_program

ECHO = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"
NEWER_THAN_5_1 = """
$found = foreach ($file in Get-ChildItem -LiteralPath $args[0] -Filter *.ps1) {
    $tokens = $errors = $null
    [void][Management.Automation.Language.Parser]::ParseFile($file.FullName, [ref]$tokens, [ref]$errors)
    $errors
    $tokens | Where-Object { "$($_.Kind)" -match '^(Question|AndAnd$|OrOr$|Clean$)' } | ForEach-Object { $_.Text }
}
"found: $found"
"""


@pytest.fixture
def powershell(machine, tmp_path):
    program = shutil.which(os.environ.get("POWERSHELL_BIN", "pwsh"))
    assert program, "Put PowerShell 7 on PATH as pwsh."
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    (basics := tmp_path / "basics").mkdir()
    if os.name != "nt":  # pwsh may be a shell script that needs it
        (basics / "dirname").symlink_to(shutil.which("dirname"))

    def run(script, *arguments, **variables):
        command = [program, "-NoProfile", "-ExecutionPolicy", "Bypass", "-File", script, *map(str, arguments)]
        env = machine.env | quiet | {"PYTHON": sys.executable} | variables
        env["PATH"] = path_of(env["PATH"], basics)
        return subprocess.run(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )

    return run


@pytest.fixture
def scripts(tmp_path):
    """A copy, beside a bridge that prints its arguments."""
    (folder := tmp_path / "我的 bridge").mkdir()
    (folder / "codex_a2a_bridge.py").write_text(ECHO)
    return shutil.copytree(ROOT / "scripts", folder / "scripts")


@pytest.mark.parametrize(
    ("script", "given", "passed"),
    [
        (
            "install.ps1",
            "-Codex|c|-HermesCli|h|-Workspace|工作 $x|-Port|5|-DryRun|-Profile|p|-Claude|-NoAutostart|-NoStart",
            "install|--hermes-cli|h|--dry-run|--codex|c|--workspace|工作 $x|--port|5|--profile|p|--claude|"
            "--no-autostart|--no-start",
        ),
        ("install.ps1", "-Uninstall|-Purge|-Port|5|-StateDir|C:\\a b\\", "uninstall|--state-dir|C:\\a b\\.|--purge"),
        ("install.ps1", "-Profile|a,b|-Workspace|c,d", "install|--workspace|c,d|--profile|a|--profile|b"),
        ("start_a2a_sidecar.ps1", "-PushAllow|loopback,h:1", "sidecar|--push-allow|loopback|--push-allow|h:1"),
        ("start_bridge.example.ps1", "-Port|0|--max-concurrent|2", "--port|0|--max-concurrent|2"),
        (
            "start_a2a_sidecar.ps1",
            "-Port|1|-Host|::1|-Db|d|-GrpcPort|2|-Push|-RequireToken|-SidecarToken|t|-Reasoning|-BridgeUrl|u",
            "sidecar|--port|1|--db|d|--grpc-port|2|--push|--require-token|--sidecar-token|t|--reasoning|"
            "--bridge-url|u|--host|::1",
        ),
    ],
)
def test_parameters_become_flags_and_the_exit_code_comes_back(powershell, scripts, script, given, passed):
    done = powershell(scripts / script, *given.split("|"))
    assert (done.returncode, json.loads(done.stdout or "0")) == (3, passed.split("|")), done.stderr


def test_the_store_stub_is_passed_over_and_no_python_is_a_clear_error(powershell, scripts, tmp_path):
    stub = install_program(tmp_path / "WindowsApps", "python", "no_such_module")
    install = ROOT / "scripts" / "install.ps1"
    path = path_of(stub.parent, os.path.dirname(sys.executable))
    assert powershell(install, "-BridgeDir", scripts.parent, PYTHON="", PATH=path).stdout.strip() == '["install"]'
    refused = powershell(install, "-BridgeDir", scripts.parent, PYTHON="", PATH=str(stub.parent))
    assert (refused.returncode, "winget" in refused.stderr) == (2, True)


@pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")
def test_the_python_in_hermess_own_environment_is_the_last_resort(powershell, scripts, tmp_path):
    own, other = tmp_path / "venv" / "bin", tmp_path / "other"
    for folder in (own, other):
        folder.mkdir(parents=True)
        (folder / "python").write_text(f'#!/bin/sh\ntest "$1" = -c && echo True || echo {folder.name}\n')
        (folder / "python").chmod(0o755)
    (own / "hermes").touch(), (own.parent / "pyvenv.cfg").touch()
    runs = (powershell(scripts / "install.ps1", PYTHON="", PATH=path) for path in (path_of(own, other), str(own)))
    assert [done.stdout.strip() for done in runs] == ["other", "bin"]


def test_the_function_that_install_offers_on_windows_passes_text_on_unharmed(powershell, tmp_path):
    (script := tmp_path / "profile.ps1").write_text(
        f"{powershell_function([sys.executable, '-c', ECHO])}\nhermes-codex-bridge send 'a&b %PATH%'"
    )
    assert json.loads(powershell(script).stdout) == ["send", "a&b %PATH%"]


def test_install_and_uninstall(powershell, machine):
    install_program(stand_in_services(machine.codex.parent), "codex", "tests.support.fake_codex_config")
    machine.codex_home.mkdir()
    server = json.dumps(str(ROOT / "hermes_mcp_server.py"))
    before = f'[mcp_servers.hermes]\ncommand = "py"\nargs = [{server}]\n'
    before += 'env = { HERMES_PROFILE_URLS = \'{"default": "cli:"}\', HERMES_CODEX_STATE_DIR = "elsewhere" }\n'
    (config := machine.codex_home / "config.toml").write_text(before)
    install, path = ROOT / "scripts" / "install.ps1", str(machine.codex.parent)
    try:
        done = powershell(install, "-Workspace", machine.workspace, "-Port", free_port(), PATH=path)
        assert (done.returncode, "ok    Bridge" in done.stdout) == (0, True), done.stdout + done.stderr
        assert "approve" in config.read_text(encoding="utf-8")
        assert powershell(install, "-Uninstall", "-Purge", PATH=path).returncode == 0
        assert (config.read_text(), machine.state.root.exists()) == (before, False)
    finally:
        stop_bridge(machine.state)


def test_the_local_start_script_keeps_awkward_paths_as_text(powershell, tmp_path):
    awkward = "张's ‘$HOME’ `n"
    (script := tmp_path / "start.ps1").write_bytes(powershell_script([sys.executable, "-c", ECHO, awkward]))
    done = powershell(script, "more")
    assert (done.returncode, json.loads(done.stdout)) == (3, [awkward, "more"])


def test_the_scripts_use_no_operator_newer_than_powershell_5_1(powershell, tmp_path):
    (checker := tmp_path / "check.ps1").write_text(NEWER_THAN_5_1)
    assert powershell(checker, ROOT / "scripts").stdout.strip() == "found:"
    (tmp_path / "new.ps1").write_text("$a ?? 1")
    assert "??" in powershell(checker, tmp_path).stdout
