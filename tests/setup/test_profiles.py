"""Each profile's gateway has a port and a token of its own, and what `install` says of starting it is true."""

import json
import re

import pytest

from hermes_codex.clients.hermes.a2a import gateway_token
from hermes_codex.setup.agents import hermes_config
from hermes_codex.setup.doctor import check_hermes
from hermes_codex.setup.record import HermesRecord
from tests.support.fake_gateway import FakeGateway
from tests.support.installation import files_in, free_port
from tests.support.mcp_process import McpProcess

QUICKLY = ("--no-start", "--no-autostart")
ON = {"enabled": True}


def connect(computer, *profiles, entry_token=""):
    """Without `doctor`, which would call the ports that are given out here."""
    changes = computer.changes()
    for profile in profiles:
        hermes_config.connect(changes, computer.ask_hermes(profile), computer.plan(), "token", entry_token, 3900)
    changes.save()
    return changes


def served(computer, *profiles):
    """The port, the token and the reply limit that each profile has once its gateway is started."""
    runs = [computer.hermes("-p", profile, "gateway", "run") for profile in dict.fromkeys(["default", *profiles])]
    return {name: how for run in runs if run.returncode == 0 for name, how in json.loads(run.stdout).items()}


def assert_each_call_finds_its_own(computer, *profiles):
    gateways, urls = served(computer, *profiles), computer.changes().record.urls()
    for part in ("port", "token"):
        assert len({gateway[part] for gateway in gateways.values()}) == len(gateways), gateways
    for name in profiles:
        sent = gateway_token({}, computer.state, urls[name])
        assert (urls[name], sent) == (f"http://127.0.0.1:{gateways[name]['port']}", gateways[name]["token"])


def work_on_a_free_port(computer, **more):
    computer.hermes("profile", "create", "work")
    config = {"platforms": {"a2a": {"extra": {"port": free_port()}}}} | more
    (computer.hermes_home / "profiles" / "work" / "config.yaml").write_text(json.dumps(config))


@pytest.mark.parametrize("flags", [(), ("--clone",), ("--clone", "--clone-channels")])
def test_a_new_or_cloned_profile_gets_a_port_and_a_token_of_its_own(computer, each_hermes_with_a2a, flags):
    computer.write_hermes(platforms={})
    connect(computer, "default")
    first = served(computer)["default"]
    computer.hermes("profile", "create", "work", *flags)
    cloned = files_in(computer.hermes_home / "profiles")
    connect(computer, "default", "work")
    assert_each_call_finds_its_own(computer, "default", "work")
    assert (served(computer)["default"], served(computer, "work")["work"]["port"]) == (first, 9901)
    assert connect(computer, "default", "work").count == 0

    assert computer.run("uninstall").returncode == 0
    assert (files_in(computer.hermes_home / "profiles"), list(computer.state.root.glob("hermes*"))) == (cloned, [])


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        ({"platforms": {"a2a": ON}}, ""),
        ({"platforms": {}}, "A2A_PORT=9901\n"),
        ({"platforms": {}, "gateway": {"platforms": {"a2a": ON | {"extra": {"port": 9901}}}}}, ""),
    ],
)
def test_a_clone_of_a_gateway_that_was_set_up_by_hand_moves_wherever_its_port_is_set(computer, settings, variables):
    computer.write_hermes(**settings)
    computer.dotenv.write_text(f"{variables}A2A_BEARER_TOKEN=made-by-hand-long-ago\n")
    computer.state.create()
    (computer.state.root / "hermes.token").write_text("made-by-hand-long-ago")
    source = served(computer)["default"]
    computer.hermes("profile", "create", "work", "--clone", "--clone-channels")
    connect(computer, "work")
    assert_each_call_finds_its_own(computer, "work")
    assert served(computer)["default"] | {"limit": 300} == source
    assert gateway_token({}, computer.state, f"http://localhost:{source['port']}/") == "made-by-hand-long-ago"


def test_a_clone_that_was_installed_on_its_sources_port_is_named_by_doctor_and_moved(computer, each_hermes_with_a2a):
    def verdicts():
        found = check_hermes.own_port(computer.ask_hermes("default"), computer.changes().record)
        return [(finding.status, finding.fix.split("`")[1]) for finding in found]

    changes = connect(computer, "default")
    computer.hermes("profile", "create", "work", "--clone", "--clone-channels")
    assert verdicts() == [("warn", "hermes-codex-bridge install --profile work")]
    changes.record.profiles["work"] = HermesRecord(str(computer.ask_hermes("work").config), computer.gateway.url)
    changes.save()
    assert verdicts() == [("fail", "hermes-codex-bridge install")]
    assert connect(computer, "default", "work").record.urls()["default"] == computer.gateway.url
    assert_each_call_finds_its_own(computer, "default", "work")
    assert verdicts() == []


def test_an_installed_profile_keeps_its_port_when_it_is_cloned(computer, each_hermes_with_a2a):
    computer.hermes("profile", "create", "work")
    url = connect(computer, "work").record.urls()["work"]
    computer.hermes("-p", "work", "profile", "create", "play", "--clone", "--clone-channels")
    assert connect(computer, "work").count == 0
    assert connect(computer, "work", "play").record.urls()["work"] == url
    assert_each_call_finds_its_own(computer, "work", "play")


def test_the_token_in_codexs_entry_is_that_of_every_gateway(computer):
    connect(computer, "default", entry_token="from-the-entry")
    computer.hermes("profile", "create", "work", "--clone", "--clone-channels")
    connect(computer, "work", entry_token="from-the-entry")
    gateways = served(computer).values()
    assert ({one["token"] for one in gateways}, len({one["port"] for one in gateways})) == ({"from-the-entry"}, 2)


def test_a_call_carries_the_token_of_the_gateway_that_it_goes_to(computer):
    with FakeGateway() as second:
        work_on_a_free_port(computer, platforms={"a2a": {"extra": {"port": int(second.url.rpartition(":")[2])}}})
        assert computer.install(*QUICKLY, "--profile", "default", "--profile", "work").returncode == 0
        computer.gateway.token, second.token = (served(computer)[name]["token"] for name in ("default", "work"))
        with McpProcess(computer.env | computer.entry()["env"]) as server:
            answers = [server.call(f"@@say {name}", profile=name).text for name in ("default", "work")]
        assert (answers, len(second.ran), computer.gateway.token != second.token) == (["default", "work"], 1, True)
        assert "Hermes profile" not in computer.doctor()


def test_a_clones_copy_of_our_server_follows_the_bridge(computer):
    computer.use_hermes("0.19")
    connect(computer, "default")
    computer.hermes("profile", "create", "work", "--clone")
    computer.ask_hermes("work").set("mcp_servers.codex_bridge.command", "a python that has gone")
    assert connect(computer, "default", "work").record.urls() == {"default": "cli:default", "work": "cli:work"}
    assert computer.ask_hermes("work").get("mcp_servers.codex_bridge.command") == computer.plan().command("mcp")[0]


@pytest.mark.parametrize("gateway", [{}, {"standalone": True}, {"multiplex_profiles": False}])
def test_the_advised_command_starts_a_gateway_that_waits_long_enough(computer, each_hermes_with_a2a, gateway):
    work_on_a_free_port(computer, gateway=gateway)
    before = files_in(computer.hermes_home)
    done = computer.install(*QUICKLY, "--profile", "work")
    assert (done.returncode, "FAIL" in done.stdout, list(computer.changes().record.profiles)) == (0, False, ["work"])
    (advised,) = set(re.findall(r"`hermes ([^`]*gateway run)`", done.stdout + computer.doctor()))
    assert json.loads(computer.hermes(*advised.split()).stdout)["work"]["limit"] == 3900
    assert (computer.run("uninstall").returncode, files_in(computer.hermes_home)) == (0, before)


def test_the_one_gateway_of_several_profiles_is_one_step_to_take(computer):
    computer.write_hermes(platforms={"a2a": {"extra": {"port": free_port()}}})
    computer.install(*QUICKLY)
    work_on_a_free_port(computer)
    said = computer.install(*QUICKLY, "--profile", "work").stdout
    assert (said.count("gateway run"), said.count("todo  Hermes profile")) == (1, 2), said


def test_doctor_checks_the_reply_limit_that_counts(computer, each_hermes_with_a2a):
    work_on_a_free_port(computer)
    connect(computer, "work")
    for path in (computer.dotenv, computer.ask_hermes("work").env_file):
        saved = path.read_text() if path.exists() else ""
        path.write_text(f"{saved}A2A_REPLY_TIMEOUT=100\n")
        (finding,) = check_hermes.gateway_settings(computer.ask_hermes("work"), 3900)
        is_too_short = served(computer, "work")["work"]["limit"] == 100
        assert (finding.status == "warn", str(path) in finding.fix) == (is_too_short, is_too_short)
        path.write_text(saved)


def test_a_proxy_of_the_profile_that_runs_the_gateway_gets_no_call(computer):
    def verdicts():
        found = check_hermes.peer(computer.ask_hermes("work"), computer.plan(), None)
        return [finding.check for finding in found if "proxy" in finding.check]

    work_on_a_free_port(computer, a2a_agents={"codex": {"url": computer.plan().url}})
    computer.dotenv.write_text("HTTP_PROXY=http://127.0.0.1:1\n")
    assert verdicts() == ["Hermes's proxy (default)"]
    connect(computer, "work")
    assert (verdicts(), "NO_PROXY=127.0.0.1\n" in computer.dotenv.read_text()) == ([], True)


@pytest.mark.parametrize("order", [("work", "default"), ("default", "work")])
def test_the_default_profiles_variables_come_back_whichever_was_installed_first(computer, order):
    work_on_a_free_port(computer)
    computer.dotenv.write_text("A2A_REPLY_TIMEOUT=100\n")
    connect(computer, *order)
    computer.dotenv.write_text(computer.dotenv.read_text() + "LATER=1\n")
    assert computer.run("uninstall").returncode == 0
    assert computer.dotenv.read_text() == "A2A_REPLY_TIMEOUT=100\nLATER=1\n"
