"""Installed from a wheel or from git, both commands work from another folder. This tests what is committed."""

import subprocess
import sys

import pytest

from tests.support.caller import answer_of
from tests.support.environment import ROOT
from tests.support.mcp_process import McpProcess


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_its_page_runs_a_task_and_offers_its_tool(machine, tmp_path, source):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, package)
        [package] = tmp_path.glob("*.whl")
    commands = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", commands.parent)
    run(sys.executable, "-m", "pip", "--python", commands / "python", "install", "-q", package)

    bridge = machine.bridge_process(command=[commands / "hermes-codex-bridge"])
    page = bridge.http("GET", "/ui", token="")
    assert page.status == 200 and page.headers["Content-Type"].startswith("text/html")
    assert answer_of(bridge.send("@@say installed")) == "installed"
    with McpProcess(machine.env, [commands / "hermes-mcp-server"], cwd=machine.root) as mcp:
        mcp.initialize()
        assert [tool["name"] for tool in mcp.request("tools/list")["result"]["tools"]] == ["call_hermes"]
    assert [path.name.partition("-")[0] for path in commands.parent.glob("lib/*/site-packages/*.dist-info")] == [
        "hermes_codex_bridge"
    ]
