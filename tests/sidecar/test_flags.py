import re
import subprocess

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.web.sidecar.config import read_tokens_file
from tests.support.caller import Caller
from tests.support.machine import BRIDGE_COMMAND
from tests.support.protocol import sidecar_config

EXPOSED = ("--host", "0.0.0.0", "--require-token")  # only ever read, never listened on


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--grpc-port", "50051"), "HTTP/2"),
        (("--host", "0.0.0.0"), "needs --require-token"),
        (("--host", "0.0.0.0", "--no-auth"), "cannot have --no-auth"),
        (("--public-url", "https://agents.example", "--no-auth"), "cannot have --no-auth"),
        ((*EXPOSED, "--no-auth"), "contradict"),
        ((*EXPOSED, "--token", "same", "--sidecar-token", "same"), "also the bridge's"),
        (("--tls-cert", __file__), "go together"),
        ((*EXPOSED, "--sign-key", __file__), "--public-url"),
    ],
)
def test_an_unsafe_or_impossible_setting_stops_the_start(machine, flags, reason):
    with pytest.raises(SetupError, match=reason):
        sidecar_config(machine, *flags)


def test_a_token_that_only_the_running_bridge_knows_is_recognised(machine):
    machine.bridge("--token", "by-flag")

    with pytest.raises(SetupError, match="also the bridge's"):
        sidecar_config(machine, *EXPOSED, "--sidecar-token", "by-flag")
    [warning] = sidecar_config(machine, *EXPOSED)[1]
    assert "unencrypted" in warning


@pytest.mark.parametrize(
    "flags", [("--push-allow", "hooks.example"), ("--bridge-url", "9998"), ("--no-auth", "--sidecar-token", "x")]
)
def test_a_bad_flag_is_named(machine, flags, capsys):
    with pytest.raises(SystemExit):
        sidecar_config(machine, *flags)
    assert flags[0] in capsys.readouterr().err.splitlines()[-1]


def test_behind_a_proxy_the_card_and_the_host_guard_use_the_public_name(start):
    sidecar = start("--public-url", "https://Agents.example:8443/codex/", "--require-token")
    card = sidecar.http("GET", "/.well-known/agent-card.json", token="", headers={"Host": "agents.example:8443"}).body

    assert card["url"] == "https://Agents.example:8443/codex"
    assert sidecar.http("GET", "/health", headers={"Host": "other.example"}).status == 400


def test_with_no_auth_no_token_is_asked_for(bridge, start):
    sidecar = start("--no-auth")

    assert sidecar.token == "" and sidecar.result("ListTasks", {})["tasks"] == []
    assert "security" not in sidecar.get("/.well-known/agent-card.json")


def test_a_tokens_file_reads_as_people_save_it(tmp_path):
    (tmp_path / "tenants").write_bytes(b"\xef\xbb\xbfred  one \r\n\r\n# retired\r\nblue\tt#wo # new\r\nred three")

    assert read_tokens_file(tmp_path / "tenants") == {"one": "red", "t#wo": "blue", "three": "red"}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"red s3cret\nblue s3cret", "Line 2 .* repeats"),
        (b"\nred=s3cret", "Line 2 .* a space and its token"),
        ("red s3cret密".encode(), "Line 1 .* ASCII"),
        ("red s3cret".encode("utf-16"), "UTF-8"),
        (b"# nobody yet\n", "names no tenant"),
    ],
)
def test_a_faulty_tokens_file_is_refused_without_quoting_a_token(tmp_path, content, reason):
    (tmp_path / "tenants").write_bytes(content)

    with pytest.raises(SetupError, match=reason) as refusal:
        read_tokens_file(tmp_path / "tenants")
    assert "s3cret" not in str(refusal.value).replace(str(tmp_path), "")


def test_the_command_serves_with_its_own_token_and_explains_the_retired_flags(machine, bridge):
    command = [*BRIDGE_COMMAND, "sidecar", "--port", "0", "--db", "tasks.db", "--check-update", "--grpc-port", "0"]
    with subprocess.Popen(command, env=machine.env, cwd=machine.root, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = "".join(process.stdout.readline() for _ in range(5))
            token = (machine.state.root / "sidecar.token").read_text().strip()
            assert Caller(re.search(r"listening on (\S+)", printed)[1], token).result("ListTasks", {})["tasks"] == []
        finally:
            process.kill()

    assert "--db is not needed" in printed and "--check-update is not needed" in printed
    assert bridge.url in printed and token not in printed and token != bridge.token
