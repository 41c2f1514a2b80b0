import os
import socket
import stat
import sys
from pathlib import Path

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.base.version import VERSION
from tests.support.caller import answer_of
from tests.support.environment import ROOT
from tests.support.machine import BRIDGE_COMMAND
from tests.support.waiting import PATIENCE, until


def banner(bridge):
    return until(lambda: "Dashboard" in bridge.output() and bridge.output())


def test_run_from_its_clone_it_announces_itself_and_works_elsewhere(machine):
    bridge = machine.bridge_process("--port", 0, "--verbose", cwd=ROOT, defaults=False)
    bridge.token = machine.state.token_file.read_text().strip()
    bridge.send("a private prompt\n@@write f.txt x")
    bridge.http("GET", f"/ui?token={bridge.token}")

    fallback = machine.home / "codex-workspace"
    for fact in (bridge.url, str(fallback), "workspace-write", "0.177.3", " ui)", "Warning: The current folder"):
        assert fact in banner(bridge)
    assert (fallback / "f.txt").exists()
    written = bridge.output() + machine.state.log_file.read_text(encoding="utf-8")
    assert "GET /ui 200" in written and bridge.token not in written and "private" not in written


def test_a_named_workspace_that_defeats_the_sandbox_gets_a_warning(machine):
    warnings = machine.bridge("--workspace", machine.home).get("/status")["warnings"]

    assert len(warnings) == 1 and "holds the bridge's state" in warnings[0]


def test_the_workspace_is_the_flag_then_the_variables_then_the_current_folder(machine):
    one, two = machine.root / "one", machine.root / "two"
    one.mkdir(), two.mkdir()
    for env, expected in (({"HERMES_A2A_WORKSPACE": one, "A2A_WORKSPACE": two}, one), ({"A2A_WORKSPACE": two}, two)):
        bridge = machine.bridge("--workspace", "", env={name: str(value) for name, value in env.items()})
        assert bridge.get("/status")["workspace"] == str(expected)
        bridge.stop()
    assert machine.bridge_process("--port", 0, cwd=one, defaults=False).get("/status")["workspace"] == str(one)


def test_the_token_is_the_flag_then_the_variable_then_the_file_as_people_save_it(machine):
    saved = machine.root / "my.token"
    saved.write_bytes(b"\xef\xbb\xbf\r\n from-file \r\n\r\n")
    variable = {"A2A_BRIDGE_TOKEN": "from-variable"}
    for flags, env, expected in (
        (["--token", "from-flag"], variable, "from-flag"),
        ([], variable, "from-variable"),
        ([], {}, "from-file"),
    ):
        bridge = machine.bridge("--token-file", saved, *flags, env=env)
        tokens = ("from-flag", "from-variable", "from-file")
        assert [token for token in tokens if bridge.http("GET", "/tasks", token=token).status == 200] == [expected]
        bridge.stop()
    saved.write_text("from-file", encoding="utf-16")
    with pytest.raises(SetupError, match="Save it as UTF-8"):
        machine.bridge("--token-file", saved)


@pytest.mark.skipif(os.name == "nt", reason="Windows has ACLs, which Wine does not enforce")
def test_the_state_directory_is_private(machine):
    machine.state.root.mkdir(0o755)
    machine.bridge()

    assert [stat.S_IMODE(path.stat().st_mode) for path in (machine.state.root, machine.state.token_file)] == [
        0o700,
        0o600,
    ]


def test_a_second_bridge_on_the_directory_or_the_port_is_refused_and_a_restart_works_at_once(machine):
    bridge = machine.bridge_process()
    port = bridge.address[1]
    bridge.send("hi")
    same_directory = machine.run("--port", 0)
    same_port = machine.run("--port", port, "--state-dir", machine.root / "other", "--workspace", machine.workspace)

    assert (
        same_directory.returncode == 2
        and f"already using {machine.state.root}, at {bridge.url}" in same_directory.stderr
    )
    assert same_port.returncode == 2 and "choose another --port" in same_port.stderr
    bridge.process.terminate()
    assert bridge.process.wait(PATIENCE) == 0 or os.name == "nt"
    assert answer_of(machine.bridge_process("--port", port).send("hi")) == "ok"


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--host", "0.0.0.0"], {}, "127.0.0.1"),
        (["--sync-wait", "nan"], {}, "is not a number"),
        (["--workspace", "没有"], {}, "没有 is not a folder"),
        ([], {"WS_AUTO_ROTATE": "maybe"}, "Set it to 1 or 0"),
    ],
)
def test_a_bad_setting_is_named(machine, flags, env, words):
    done = machine.run("--port", 0, *flags, env=env)

    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


def test_it_serves_with_no_standard_streams_and_a_bare_path(machine):
    if os.name == "nt":
        command = (str(Path(sys.executable).with_name("pythonw.exe")), BRIDGE_COMMAND[1])
    else:
        command = ("/bin/sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *BRIDGE_COMMAND)
    bridge = machine.bridge_process(
        "--codex", machine.codex, command=command, env={"PATH": ""}, cwd=machine.root.anchor
    )

    assert answer_of(bridge.send("@@say 中文")) == "中文"
    until(lambda: f"{VERSION} is listening" in machine.state.log_file.read_text(encoding="utf-8"))


def has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def test_ipv6_loopback_is_served_or_refused_with_the_reason(machine):
    if has_ipv6_loopback():
        assert machine.bridge("--host", "::1").get("/status")["url"].startswith("http://[::1]:")
    else:
        with pytest.raises(SetupError, match="Cannot listen on ::1"):
            machine.bridge("--host", "::1")
