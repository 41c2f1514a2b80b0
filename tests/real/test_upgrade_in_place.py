"""Release 1.1's folder is overwritten with this code while its bridge, a keeper and an installation are there."""

import shutil
import subprocess
import sys

import pytest

from tests.setup.conftest import Computer
from tests.support.caller import answer_of
from tests.support.environment import ROOT
from tests.support.fake_gateway import FakeGateway
from tests.support.installation import files_in
from tests.support.mcp_process import McpProcess
from tests.support.waiting import until

pytestmark = pytest.mark.release  # it needs the repository's history
RELEASE_1_1 = "5ef7aeb"


@pytest.fixture
def folder(machine):
    (folder := machine.root / "code").mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE_1_1], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    return folder


def upgrade(folder):
    shutil.rmtree(folder / "hermes_codex")
    shutil.copytree(ROOT / "hermes_codex", folder / "hermes_codex", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("codex_a2a_bridge.py", "hermes_mcp_server.py", "monitor_ui.html"):
        shutil.copyfile(ROOT / name, folder / name)


@pytest.mark.parametrize("approvals", ["never", "ask"])
def test_its_runs_are_adopted_and_none_is_run_again(machine, code, folder, approvals):
    code.at(machine.workspace).init().commit(a="a\n")
    flags, command = ("--isolate", "--approvals", approvals), (sys.executable, folder / "codex_a2a_bridge.py")
    old = machine.bridge_process(*flags, command=command)
    old.send("@@write reviewed x", "other")
    tasks = [old.submit("@@write b x\n@@hold gate\n@@say first", "job"), old.submit("@@say second", "job")]
    tasks.append(old.submit("/review all\n@@hold gate\n@@say third", "other"))
    until(lambda: len(machine.starts("@@hold")) == 2)
    upgrade(folder)
    old.kill()
    new = machine.bridge_process(*flags, command=command)
    machine.open_gate("gate")

    assert [answer_of(new.finished(task)) for task in tasks] == ["first", "second", "third"]
    assert len(machine.starts()) == 4 and "added b" in answer_of(new.send("/keep", "job"))


def test_what_its_install_wrote_goes_on_working(tmp_path, folder):
    with FakeGateway() as gateway, Computer(tmp_path / "computer", gateway) as computer:

        def run(*arguments):
            command = [sys.executable, folder / "codex_a2a_bridge.py", *map(str, arguments)]
            return subprocess.run(command, env=computer.env, cwd=computer.workspace, capture_output=True, text=True)

        try:
            computer.use_hermes("0.20.0")  # the newest on which that release installs
            assert run("install", "--port", computer.port).returncode == 0
            written = files_in(computer.hermes_home), computer.config.read_bytes()
            upgrade(folder)
            assert run("stop").returncode == 0 and run("start").returncode == 0
            checkup = run("doctor")
            assert checkup.returncode == 0 and "FAIL" not in checkup.stdout, checkup.stdout
            assert written[1] == computer.config.read_bytes() and any("plugins" in str(name) for name in written[0])
            entry = computer.entry()
            with McpProcess(computer.env | entry["env"], command=(entry["command"], *entry["args"])) as mcp:
                mcp.initialize()
                assert mcp.call("@@say still here").text == "still here"
        finally:
            run("stop")
