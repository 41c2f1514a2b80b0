import contextlib
import json
import os
import shutil
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hermes_codex.base.state_dir import read_token
from hermes_codex.clients.bridge.background import Launch, save_launch, saved_launch
from hermes_codex.clients.bridge.client import BridgeClient
from tests.support.codex_configs import WITHOUT_ENTRY
from tests.support.environment import FIXTURES, ROOT
from tests.support.fake_hermes_host import FakeHermes
from tests.support.installation import files_in, path_of
from tests.support.waiting import PATIENCE


def without_hermes(computer, more):
    """The entry names the gateway, or `doctor` would look for one on the default port."""
    computer.hermes_program.unlink()
    script = json.dumps(str(computer.root / "old" / "hermes_mcp_server.py"))
    env = f'HERMES_PROFILE_URLS = \'{{"default": "{computer.gateway.url}"}}\'\n{more}'
    computer.config.write_text(
        f'[mcp_servers.hermes]\ncommand = "py"\nargs = [{script}]\n[mcp_servers.hermes.env]\n{env}'
    )


def test_from_a_dry_run_to_a_purge(computer, monkeypatch):
    computer.config.write_bytes(WITHOUT_ENTRY["BOM and CRLF"].encode())
    before = files_in(computer.home)
    dry = computer.install("--dry-run")
    assert (dry.returncode, files_in(computer.home), computer.state.root.exists()) == (0, before, False), dry.stdout

    done = computer.install(as_programs=True)
    assert (done.returncode, "FAIL" in done.stdout) == (0, False), done.stdout + done.stderr
    planned = [line.removeprefix("  would ") for line in dry.stdout.splitlines() if line.startswith("  would ")]
    assert planned == [line.removeprefix("  - ") for line in done.stdout.splitlines() if line.startswith("  - ")]
    for told in ("without asking you", "capabilities: [code]", "needs a restart"):
        assert told in done.stdout
    assert "hcb_" not in done.stdout + (computer.hermes_home / "commands.log").read_text(encoding="utf-8")
    settings = computer.hermes_settings()
    auth = {"type": "bearer", "token": "${CODEX_BRIDGE_TOKEN}"}
    assert settings["a2a_agents"]["codex"] == {"url": f"http://127.0.0.1:{computer.port}", "timeout": 400, "auth": auth}
    assert settings["platform_toolsets"] == {"cli": ["a2a", "clarify", "web"], "a2a": ["web"]}
    assert (settings["platforms"]["a2a"]["enabled"], settings["display"]["platforms"]["a2a"]["streaming"]) == (1, 0)
    backups = files_in(computer.state.root / "backups").values()
    assert {before[computer.config], before[computer.hermes_config]} == set(backups)

    installed = files_in(computer.home)
    again = computer.run("install", env={"PATH": path_of(computer.bin, computer.home)})
    assert ("with 0 changes" in again.stdout, files_in(computer.home)) == (True, installed), again.stdout

    computer.gateway.token = computer.ask_hermes().secret("A2A_BEARER_TOKEN")
    found = computer.doctor("--live")
    assert 'fail Live: to Hermes default: It was asked for "pong", and answered: Hermes heard' in found
    assert 'fail Live: to Codex: It was asked for "pong", and answered: ok' in found
    assert "warn Live: to Hermes default: A read-only Codex is refused" in found and "restart the gateway" in found
    computer.heed_the_connection_check(monkeypatch)
    with contextlib.closing(FakeHermes(computer)) as computer.gateway.plugin:
        left = [line.partition(":")[0] for line in computer.doctor("--live").splitlines()]
    assert left == (["warn Windows's elevated sandbox"] if os.name == "nt" else [])
    asked = [message for message in computer.gateway.ran if "connection check" in message]
    assert (len(computer.starts("connection check")), len(asked)) == (2, 2)

    assert computer.run("uninstall").returncode == 0
    assert (computer.state.running_bridge(), bool(computer.files_holding("connection check"))) == (None, True)
    (computer.codex_home / "script").unlink()
    for made_by_the_calls in (computer.codex_home / "starts", computer.codex_home / "sessions"):
        shutil.rmtree(made_by_the_calls)
    outside = {
        path: data
        for path, data in files_in(computer.home).items()
        if not str(path).startswith(str(computer.state.root))
    }
    assert {path: data for path, data in outside.items() if "mcp_inflight" not in path.name} == before
    (computer.state.root / "my notes.txt").touch()
    assert "my notes.txt" in computer.run("uninstall", "--purge").stdout
    assert [path.name for path in computer.state.root.iterdir()] == ["my notes.txt"]


def test_a_bridge_whose_folder_has_moved_is_noticed_and_restarted(computer):
    clone = computer.root / "clone"
    shutil.copytree(ROOT / "hermes_codex", clone / "hermes_codex", copy_function=shutil.copyfile)
    shutil.copyfile(ROOT / "codex_a2a_bridge.py", clone / "codex_a2a_bridge.py")
    assert computer.install("--no-start").returncode == 0
    command = (sys.executable, clone / "codex_a2a_bridge.py")
    no_new_files = {"PYTHONDONTWRITEBYTECODE": "1"}  # they would appear while the folder is removed
    old = computer.bridge_process("--port", computer.port, command=command, env=no_new_files)
    shutil.rmtree(clone)

    assert "clone, which is gone" in computer.doctor()
    assert "restart the bridge" in computer.install().stdout
    assert old.process.wait(PATIENCE) == 0 and BridgeClient(computer.state).get("status")["code_dir"] == str(ROOT)


def test_the_original_is_taken_over_with_its_history_token_workspace_and_port(computer):
    source = computer.workspace / "tools" / ".codex-a2a"
    shutil.copytree(FIXTURES / "original" / "state", source, copy_function=shutil.copyfile)  # Wine lacks copy2
    (source / "bridge.token").write_bytes(b"\xef\xbb\xbfold-token\r\n")
    (scripts := computer.root / "old" / "scripts").mkdir(parents=True)
    launcher = f'$Workspace = "{computer.workspace}"\n$Port = {computer.port}\n'
    (scripts / "start_bridge.ps1").write_text(launcher, encoding="utf-8-sig")
    (scripts.parent / "inbound_outbox.jsonl").touch()
    without_hermes(computer, more=f'INBOUND_REPORT_URL = "http://127.0.0.1:{computer.port}/inbound/events"\n')
    dry = computer.run("install", "--dry-run")
    assert f"save port {computer.port} and the workspace {computer.workspace}" in dry.stdout
    done = computer.install("--no-autostart", cwd=computer.root)
    assert (done.returncode, "Skipped: not found" in done.stdout) == (0, True), done.stdout + done.stderr
    client = BridgeClient(computer.state)
    assert (client.get("status")["workspace"], len(client.get("tasks")["tasks"])) == (str(computer.workspace), 10)
    assert read_token(computer.state.token_file) == "old-token"
    assert computer.entry()["env"]["INBOUND_OUTBOX_FILE"] == str(scripts.parent / "inbound_outbox.jsonl")


def test_the_original_is_still_found_once_a_config_that_did_not_parse_is_mended(computer):
    source = computer.root / "old" / ".codex-a2a"
    shutil.copytree(FIXTURES / "original" / "state", source, copy_function=shutil.copyfile)
    without_hermes(computer, more="oops")
    assert computer.install("--no-start", "--no-autostart").returncode == 1
    computer.config.write_bytes(computer.config.read_bytes().removesuffix(b"oops"))
    assert f"would import the original's history and tokens from {source}" in computer.install("--dry-run").stdout


def test_the_bridge_learns_where_hermes_is_and_keeps_what_the_user_said_of_it(computer):
    computer.use_hermes("0.19")
    (computer.hermes_home / "profiles" / "web").mkdir(parents=True)
    first = {"default": "cli:default"}  # a bare `cli:` would follow the user to another profile
    for flags, urls in (((), first), (("--profile", "web"), first | {"web": "cli:web"})):
        computer.install("--no-start", "--no-autostart", *flags)
        launch = saved_launch(computer.state)
        assert json.loads(launch.environ["HERMES_PROFILE_URLS"]) == urls
        assert Path(launch.environ["HERMES_CLI_PATH"]) == computer.hermes_program
    save_launch(computer.state, replace(launch, environ=launch.environ | {"HERMES_PROFILE_URLS": '{"mine": "cli:"}'}))
    assert "0 changes to make" in computer.install("--no-start", "--dry-run").stdout


def test_another_codex_home_is_refused_before_the_bridge_is_moved_to_it(computer):
    computer.install("--no-start", "--no-autostart")
    before = files_in(computer.home)
    done = computer.install(env={"CODEX_HOME": str(computer.home / "another")})
    assert (done.returncode, "Unset CODEX_HOME" in done.stderr, files_in(computer.home)) == (2, True, before)


def test_the_flags_that_a_user_added_stay_and_a_failed_part_holds_up_no_other(computer):
    computer.hermes_program.unlink()
    computer.config.write_text("not toml")
    flags = ("--port=1", "--sandbox", "read-only", "--workspace", "work space")
    save_launch(computer.state, Launch(flags, str(computer.root), environ={"MINE": "1"}))
    done = computer.install("--no-start", cwd=computer.home, env={"A2A_BRIDGE_TOKEN": "exported-token"})
    assert (done.returncode, "Not finished: Codex" in done.stdout, "ok    Autostart" in done.stdout) == (1, True, True)
    launch = saved_launch(computer.state)
    assert launch.arguments == ("--port", str(computer.port), *flags[1:], "--codex", str(computer.codex))
    assert (launch.environ["MINE"], launch.environ["CODEX_HOME"]) == ("1", str(computer.codex_home))
    assert (read_token(computer.state.token_file), computer.state.running_bridge()) == ("exported-token", None)


def test_a_bridge_that_was_started_by_hand_keeps_its_limits_and_its_run(computer):
    computer.hermes_program.unlink()
    computer.bridge_process("--sandbox", "read-only", "--port", computer.port)
    client = BridgeClient(computer.state)
    task = client.submit("@@hold gate\n@@say survived")
    computer.await_start("survived")
    computer.config.write_text("not toml")  # so that no entry leads `doctor` to the default gateway port
    assert "restart the bridge" in computer.install("--no-autostart", cwd=computer.root).stdout
    status = client.get("status")
    assert (status["sandbox"], status["workspace"]) == ("read-only", str(computer.workspace))
    computer.open_gate("gate")
    assert (client.follow(task["id"], lambda _: None)["answer"], len(computer.starts())) == ("survived", 1)


@pytest.mark.parametrize("flag", ["--codex", "--hermes-cli", "--python", "--workspace", "--port"])
def test_a_wrong_flag_is_refused_before_any_change(computer, flag):
    before = files_in(computer.home)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        value = taken.getsockname()[1] if flag == "--port" else computer.root / "absent"
        done = computer.install(flag, value)
    assert (done.returncode, str(value) in done.stderr, files_in(computer.home)) == (2, True, before)
