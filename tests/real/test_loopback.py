"""A command of real Codex has a loopback of its own, and reaches nothing else, whatever Codex's settings say."""

import json
import socket

import pytest

from hermes_codex.executors.codex import network as codex_network
from tests.support.caller import shown_to_hermes
from tests.support.mock_registries import MockRegistries
from tests.support.real_agents import add_to_config, printed_in, to_its_end
from tests.support.waiting import until

release = pytest.mark.release
BOTH_WAYS = pytest.mark.parametrize("flags", [(), ("--approvals", "ask")], ids=["plain", "two-way"])
SERVE = """\
import asyncio, http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
asyncio.run(asyncio.to_thread(urllib.request.urlopen, f"http://127.0.0.1:{server.server_port}"))
print("served")
"""


@pytest.fixture
def service(machine):
    """Another service of this machine. As the person's proxy, it also stands for all that is outside."""
    (machine.workspace / "serve.py").write_text(SERVE)
    with MockRegistries() as service:
        machine.env |= service.variables
        service.probe = f'python3 serve.py 2>/dev/null; curl -sS {service.url}; curl -sS --noproxy "" {service.url}'
        yield service


def receipt_of(task):
    return task["metadata"]["receipt"]


@BOTH_WAYS
def test_a_command_serves_itself_and_reaches_no_other_service_in_a_new_thread_or_a_resumed(
    machine, codex, service, flags
):
    bridge = machine.bridge("--codex", codex, "--allow-network", *flags)
    lines = ("", "/network on", "/network default\n/sandbox read-only", "/network off")
    tasks = [bridge.send(f"{line}\n@@run {service.probe}", "job") for line in lines]

    found = [("served" in printed_in(one), "reached" in printed_in(one)) for one in tasks]
    assert found == [(True, False), (True, True), (True, False), (False, False)] and len(service.requests) == 2
    assert [receipt_of(one)["inForce"]["reach"] for one in tasks] == ["loopback", "on", "loopback", "off"]
    assert [receipt_of(one)["inForce"]["network"] for one in tasks] == [False, True, False, False]
    assert not any(receipt_of(one)["added"] or "This ran" in shown_to_hermes(one) for one in tasks)
    assert "To allow it: /network on." in receipt_of(tasks[0])["summary"].splitlines()[0]
    assert "/network default is enough for a server" in receipt_of(tasks[3])["summary"]
    assert "Each command has a loopback of its own" in (machine.root / "model.jsonl").read_text().splitlines()[0]
    assert bridge.get("/status")["sandbox_network"] == "loopback"


@pytest.mark.parametrize("shell", ["bash", pytest.param("zsh", marks=release)])
def test_an_update_check_does_not_end_its_command_and_a_server_that_is_down_is_no_block(machine, codex, service, shell):
    (machine.home / ".bashrc").write_text(f"export HTTPS_PROXY={service.url} MY_PROXY=mine\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        command = f"curl -s http://updates.test; curl -sS http://127.0.0.1:{unused.getsockname()[1]} 2>&1; "
        command += "env | grep -i '_proxy=' | grep -vi no_proxy"
        task = machine.bridge("--codex", codex).send(to_its_end(command, shell=f"/bin/{shell}"))

    assert printed_in(task).splitlines()[1:] == ["MY_PROXY=mine"] and not receipt_of(task)["blocked"]
    assert not service.requests


def test_a_datagram_socket_of_the_machine_is_out_of_reach(machine, codex, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "log"
    sending = f"import socket as s; s.socketpair(s.AF_UNIX, s.SOCK_DGRAM)[0].sendto(b'NAME', '{path}')"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(path)), log.setblocking(False)
        bridge = machine.bridge("--codex", codex, "--allow-network")
        for network in ("default", "on"):
            bridge.send(f'/network {network}\n@@run python3 -c "{sending.replace("NAME", network)}"')

        assert log.recv(100) == b"on"


def under_an_administrator(machine, codex, name, text):
    """Return a Codex that finds this file in /etc/codex, which only it can see."""
    layer = machine.root / "etc"
    (layer / "codex").mkdir(parents=True)
    (layer / "codex" / name).write_text(text)
    mounting = f'mount -t overlay none -o lowerdir={layer}:/etc /etc && exec "$0" "$@"'
    (program := machine.root / "managed-codex").write_text(
        f"#!/bin/sh\nexec unshare -m sh -c '{mounting}' {codex} \"$@\"\n"
    )
    program.chmod(0o755)
    return program


ALLOWING = '[features.network_proxy.domains]\n"outside.test" = "allow"\n'
OPENINGS = {
    "table": ("home/.codex/config.toml", ALLOWING),
    "rule": ("home/.codex/rules/a.rules", 'network_rule(host="outside.test", protocol="http", decision="allow")'),
    "project": ("work space/.codex/config.toml", ALLOWING),
    "sockets": ("home/.codex/config.toml", "[features.network_proxy]\ndangerously_allow_all_unix_sockets = true\n"),
    "required": ("requirements.toml", "[features]\nnetwork_proxy = false\n"),
    "managed": ("managed_config.toml", "[features]\nnetwork_proxy = false\n"),
    "disabled": ("requirements.toml", "[experimental_network]\nenabled = false\n"),
    "domains": ("requirements.toml", '[experimental_network]\nenabled = true\nallowed_domains = ["outside.test"]\n'),
}


@pytest.mark.parametrize("flags", [(), pytest.param(("--approvals", "ask"), marks=release)], ids=["plain", "two-way"])
@pytest.mark.parametrize(
    "name", [pytest.param(one, marks=() if one in ("rule", "table") else release) for one in OPENINGS]
)
def test_a_setting_that_could_open_the_network_closes_it_and_the_reply_says_so(machine, codex, service, name, flags):
    path, text = OPENINGS[name]
    add_to_config(machine, f'[projects."{machine.workspace}"]\ntrust_level = "trusted"\n')
    program = codex if "/" in path else under_an_administrator(machine, codex, path, text)
    bridge = machine.bridge("--codex", program, *flags)
    if "/" in path:  # it comes between two turns
        assert receipt_of(bridge.send("@@say hi", "job"))["inForce"]["reach"] == "loopback"
        (machine.root / path).parent.mkdir(exist_ok=True)
        with (machine.root / path).open("a") as file:
            file.write(text)
    task = bridge.send(to_its_end(f"{service.probe}; curl -s http://outside.test", shell="/bin/sh"), "job")

    assert not service.requests and receipt_of(task)["inForce"]["reach"] == "off"
    assert "Commands had no loopback" in shown_to_hermes(task)
    assert "Commands had no loopback" in bridge.get("/status")["sandbox_notes"][0]


@release
@pytest.mark.parametrize("name", ["table", "rule", "required", "managed", "disabled"])
def test_unchecked_those_settings_do_open_it_and_a_shell_stops_if_the_proxy_is_off(
    machine, codex, service, name, monkeypatch
):
    path, text = OPENINGS[name]
    if "/" in path:
        (machine.root / path).parent.mkdir(exist_ok=True)
        with (machine.root / path).open("a") as file:
            file.write(text)
    monkeypatch.setattr(codex_network, "_doubt", lambda *_: "")
    bridge = machine.bridge("--codex", codex if "/" in path else under_an_administrator(machine, codex, path, text))
    in_bash = bridge.send("@@run curl -s http://outside.test")
    assert not service.requests
    bridge.send(to_its_end("curl -s http://outside.test", shell="/bin/sh"))

    assert service.requests == [("GET", "outside.test")]
    assert (
        receipt_of(in_bash)["inForce"]["network"]
        == ("without its network proxy" in shown_to_hermes(in_bash))
        == ("/" not in path)
    )


@release
def test_a_subagent_is_held_in_too(machine, codex, service):
    waiting = "@@run until [ -e done ]; do sleep .1; done; cat done"
    script = f"@@spawn @@run ({service.probe}) > out 2>&1; mv out done ;; @@say ok\n{waiting}"
    task = machine.bridge("--codex", codex).send(script)

    assert printed_in(task).startswith("served") and not service.requests and not receipt_of(task)["added"]


@release
def test_a_bridge_that_adopts_the_run_knows_what_it_had(machine, codex, service):
    first = machine.bridge_process("--codex", codex)
    task = first.submit(f"@@run touch begun; until [ -e go ]; do sleep .1; done; {service.probe}")
    until((machine.workspace / "begun").exists)
    first.kill()
    (machine.workspace / "go").touch()
    receipt = receipt_of(machine.bridge("--codex", codex).finished(task))

    assert (receipt["inForce"]["reach"], receipt["inForce"]["extraRoots"], receipt["added"]) == ("loopback", [], [])
    assert [one["need"] for one in receipt["blocked"]] == ["network"], json.dumps(receipt)
