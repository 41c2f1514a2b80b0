"""The fence around a run's network where real Codex cannot show it, and where its hosts may come from."""

from dataclasses import replace

import pytest

from hermes_codex.core.confinement import InForce, Need
from hermes_codex.core.options import Options
from hermes_codex.executors.base import InCopy, Turn
from hermes_codex.executors.codex.config import UserConfig
from hermes_codex.executors.codex.network import Fence, fence_for
from hermes_codex.executors.codex.refusals import blocked_in
from hermes_codex.executors.refusals import Surroundings
from hermes_codex.executors.registries import Registries
from tests.support.checkout import posix_only
from tests.support.machine import install_program

HOSTS = ("index.test",)


@pytest.fixture
def turn(machine):
    return Turn(
        Options(str(machine.workspace), "workspace-write"), machine.root, environ=machine.env, package_hosts=HOSTS
    )


@pytest.mark.parametrize(
    ("system", "network", "fence", "note"),
    [
        ("linux", "", Fence(True), ""),
        ("linux", "off", Fence(), ""),
        ("linux", "packages", Fence(True, HOSTS), ""),
        ("darwin", "", Fence(), ""),
        ("darwin", "packages", Fence(False, HOSTS), ""),
        ("win32", "", Fence(), ""),
        ("win32", "packages", Fence(), "so that takes /network on"),
    ],
)
def test_loopback_is_opened_only_where_it_is_private(turn, system, network, fence, note):
    found, notes = fence_for(replace(turn, options=replace(turn.options, network=network)), UserConfig(), system)

    assert found == fence and [note in one for one in notes] == ([True] if note else [])


@pytest.mark.parametrize(
    ("rules", "is_closed"),
    [
        ('# network_rule(host="a", decision="allow")\r\n\r\nprefix_rule(pattern=["ls"])', False),
        ("\ufeffnetwork_rule(\r\n  host = 'a',\r\n  decision = 'deny',\r\n)", False),
        ('network_rule("a", "https", "allow")\nprefix_rule(pattern=["rm"], decision="forbidden")', True),
        ('add = network_rule\nadd(host="a", decision="deny")', True),
    ],
)
def test_a_saved_rule_closes_it_unless_it_plainly_denies(machine, turn, rules, is_closed):
    (machine.codex_home / "rules").mkdir(parents=True)
    (machine.codex_home / "rules" / "default.rules").write_bytes(rules.encode())

    assert fence_for(turn, UserConfig(), "linux")[0].is_up != is_closed


def test_settings_that_only_a_copy_has_close_it(machine, turn):
    checkout, found = machine.root / "checkout", []
    turn = replace(turn, in_copy=InCopy(machine.workspace, checkout, checkout))
    for top in (machine.workspace, checkout):
        (top / ".codex").mkdir(parents=True)
        (top / ".codex" / "config.toml").write_text("# the same")
        found.append(fence_for(turn, UserConfig(), "linux")[0].is_up)

    assert found == [False, True]


def test_the_users_profile_can_only_narrow_it_and_their_exceptions_to_a_proxy_count():
    theirs = {"domains": {"a.test": "allow", "index.test": "deny"}, "dangerously_allow_all_unix_sockets": True}
    table = Fence(True, HOSTS).table(theirs, {})

    assert table["domains"] == {"index.test": "deny"} and "dangerously_allow_all_unix_sockets" not in table
    assert (
        table["allow_upstream_proxy"]
        and not Fence(True, HOSTS).table({}, {"NO_PROXY": "a, .test"})["allow_upstream_proxy"]
    )


@pytest.mark.parametrize(
    ("command", "output", "need"),
    [
        ("psql", 'connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused', Need.NETWORK),
        ("npm test", "Error: connect ECONNREFUSED 127.0.0.1:5432", Need.NETWORK),
        ("npm test", "Error: connect ECONNREFUSED 127.0.0.1:3000", None),
        ("pytest", "ConnectionRefusedError: [Errno 111] Connection refused", None),
        ("go build", "mkdir /home/me/go/pkg/mod/cache/download/a: read-only file system", Need.NETWORK),
        ("cat ~/.ssh/id", "cat: '/my work/home/.ssh/id': Permission denied", Need.READ),
    ],
)
def test_a_service_of_the_machine_is_told_from_a_server_that_is_down(command, output, need, monkeypatch):
    monkeypatch.setattr("hermes_codex.executors.refusals.listening_ports", lambda: {5432})
    around = Surroundings(InForce("workspace-write", loopback=True), "/w", ("/home/me/.ssh",), on_windows=False)
    blocked = blocked_in(command, output, 1, replace(around, own_home="/my work/home", real_home="/home/me"))

    assert (blocked and blocked.need) is need


@pytest.fixture
def hosts(machine):
    """The hosts of a person whose only tool is a `go` that prints its settings file."""

    def hosts(settings, folder=machine.root / "bin", **variables):
        for path, text in ((folder / "go", '#!/bin/sh\n/bin/cat "$HOME/.config/go/env"\n'), (file, settings)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text), path.chmod(0o755)
        environ = {"HOME": str(machine.home), "PATH": str(folder), "https_proxy": "unused", **variables}
        return Registries(machine.root).hosts(environ, [machine.workspace])

    file = machine.home / ".config/go/env"
    return hosts


@posix_only
def test_the_hosts_are_those_that_a_tool_names_but_never_this_machine(hosts):
    found = hosts("https://me:pw@One.test/go|two.test,http://localhost:3000,http://127.0.0.2,direct\nsum.test+key\n")

    assert found.hosts == ("one.test", "sum.test", "two.test")
    assert [note.split()[3] for note in found.notes] == ["127.0.0.2", "localhost"]


@posix_only
def test_no_host_comes_from_a_program_or_a_file_that_a_run_can_write(machine, hosts):
    assert hosts("https://one.test\noff\n", machine.workspace / ".venv/bin").hosts == ()
    (machine.home / ".config/go").rename(machine.workspace / "dotfiles")
    (machine.home / ".config/go").symlink_to(machine.workspace / "dotfiles")
    linked = hosts("https://one.test\noff\n")

    assert linked.hosts == () and "The registry of go is not among" in linked.notes[0]


def test_the_operator_allows_packages_and_the_whole_network_implies_them(machine):
    def choices(*flags):
        bridge = machine.bridge(*flags)
        found = bridge.inside.settings.policy.choices("network"), bridge.get("/status")["allow_packages"]
        bridge.stop()
        return found

    assert choices("--allow-packages") == choices("--allow-domain", "A.test") == (("packages", "off", "default"), True)
    assert choices("--allow-network") == (("packages", "on", "off", "default"), True)
    assert "--allow-packages" in machine.bridge().refusal("/network packages\nhi")["message"]


@pytest.mark.parametrize("domain", ["*", "*.com", "https://a.test", "a.test:443", "localhost", "127.0.0.1"])
def test_a_domain_that_is_no_host_or_opens_too_much_is_refused(machine, domain, capsys):
    with pytest.raises(SystemExit):
        machine.bridge("--allow-domain", domain)

    assert "--allow-domain: " in capsys.readouterr().err


def test_an_agent_that_cannot_hold_a_run_to_the_package_hosts_refuses(machine):
    claude = install_program(machine.root / "bin", "claude", "tests.support.fake_claude")
    bridge = machine.bridge("--agent", "claude", "--claude", claude, "--allow-packages")

    assert "cannot keep /network packages" in bridge.refusal("/network packages\nhi")["message"]
