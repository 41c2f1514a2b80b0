import os
import subprocess
import sys

import pytest

from tests.support.environment import ROOT, cleared

posix = pytest.mark.skipif(os.name == "nt", reason="sh")


def run(script, *arguments, home, **variables):
    command = ["/bin/sh", ROOT / "scripts" / script, *arguments]
    return subprocess.run(command, env=cleared(home, **variables), cwd=home, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("script", sorted((ROOT / "scripts").glob("*.ps1")), ids=lambda path: path.name)
def test_powershell_scripts_are_ascii(script):
    assert script.read_bytes().isascii()


@posix
@pytest.mark.parametrize(
    ("script", "given", "passed"),
    [
        ("install.sh", ["--workspace", "a b", "--dry-run"], ["install", "--workspace", "a b", "--dry-run"]),
        ("install.sh", ["--purge", "--uninstall"], ["uninstall", "--purge"]),
        ("start_bridge.example.sh", ["--port", "1"], ["--port", "1"]),
        ("start_a2a_sidecar.sh", ["--push"], ["sidecar", "--push"]),
    ],
)
def test_shell_scripts_pass_over_an_old_python_and_keep_each_argument(tmp_path, script, given, passed):
    for name, body in (("python3", "exit 1"), ("python", 'printf "%s\\n" "$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    program, *arguments = run(script, *given, home=tmp_path, PATH=f"{tmp_path}:/usr/bin:/bin").stdout.splitlines()
    assert (os.path.samefile(program, ROOT / "codex_a2a_bridge.py"), arguments) == (True, passed)


@posix
def test_the_python_that_is_named_runs_the_installer_or_is_refused(tmp_path):
    assert "Nothing is installed" in run("install.sh", "--uninstall", "--python", sys.executable, home=tmp_path).stdout
    refused = run("install.sh", "--python=/absent", home=tmp_path)
    assert (refused.returncode, "/absent is not Python 3.10" in refused.stderr) == (2, True)
