"""`install` and `doctor` go by what the agents have in force, and never by what was written."""

import json
import re
import subprocess
import sys
import urllib.request

import pytest

from hermes_codex.base.state_dir import read_token
from hermes_codex.setup.agents import hermes_config
from hermes_codex.setup.doctor import check_codex, check_hermes
from hermes_codex.setup.doctor.findings import answered
from hermes_codex.setup.formats import dotenv
from tests.support.installation import files_in, settings_listed_in

QUICKLY = ("--no-start", "--no-autostart")
PROXY = "http://127.0.0.1:1"
# Opens no connection: it only asks urllib, as a2a_call does, where one would go.
GOES_TO_PROXY = "import urllib.request as u; print('http' in u.getproxies() and not u.proxy_bypass('127.0.0.1:9'))"


def test_a_managed_hermes_fails_with_settings_that_work_once_added(computer, each_hermes):
    (computer.hermes_home / ".managed").touch()
    computer.dotenv.write_text("TELEGRAM_BOT_TOKEN=1:mock\n")
    before = files_in(computer.hermes_home)
    done = computer.install(*QUICKLY)
    assert (done.returncode, "Installed" in done.stdout, "managed by NixOS" in done.stdout) == (1, False, True)
    assert (files_in(computer.hermes_home), "hcb_" in done.stdout) == (before, False)

    computer.hermes_config.write_text(json.dumps(settings_listed_in(done.stdout, computer.hermes_settings())))
    for name, path in re.findall(r"(?m)^    (\w+)=\(the token in (.+)\)", done.stdout):
        with computer.dotenv.open("a") as file:
            print(f"{name}={read_token(computer.root / path)}", file=file)
    by_hand = files_in(computer.hermes_home)
    again = computer.install(*QUICKLY)
    assert (again.returncode, "is on cli, telegram" in again.stdout) == (0, True), again.stdout
    assert (computer.run("uninstall").returncode, files_in(computer.hermes_home)) == (0, by_hand)


def test_an_uninstall_that_hermes_refuses_is_not_called_done(computer):
    computer.install(*QUICKLY)
    computer.ask_hermes().set("later", 1)
    (marker := computer.hermes_home / ".managed").touch()
    done = computer.run("uninstall")
    assert (done.returncode, "managed: turn the" in done.stdout) == (1, True)
    assert "A2A_BEARER_TOKEN" in computer.dotenv.read_text()  # the gateway is still on
    marker.unlink()
    assert (computer.run("uninstall").returncode, "a2a_agents" in computer.hermes_settings()) == (0, False)


def test_a_variable_that_an_administrator_has_pinned_is_not_called_set(computer):
    (computer.root / ".env").write_text("CODEX_BRIDGE_TOKEN=theirs\nA2A_REPLY_TIMEOUT=7\n")
    computer.env["HERMES_MANAGED_DIR"] = str(computer.root)
    done = computer.install(*QUICKLY)
    assert (done.returncode, "may override ours" in done.stdout, "after 7 s" in done.stdout) == (1, True, True)


@pytest.mark.parametrize(
    ("theirs", "entry", "raised_to"),
    [
        ("", "", "3900"),
        ("A2A_REPLY_TIMEOUT=100\r\n", 'HERMES_TASK_TIMEOUT = "900", HERMES_OVERTIME = "7200"', "8100"),
        ("A2A_REPLY_TIMEOUT=9000\n", "", "9000"),
        ("", 'HERMES_OVERTIME = "0"', ""),
    ],
)
def test_the_gateway_waits_for_as_long_as_a_call_may_go_on(computer, theirs, entry, raised_to):
    computer.dotenv.write_bytes(theirs.encode())
    env = ", ".join(filter(None, [entry, f"HERMES_PROFILE_URLS = '{json.dumps({'default': computer.gateway.url})}'"]))
    computer.config.write_text(f'[mcp_servers.hermes]\ncommand = "hermes-mcp-server"\nenv = {{ {env} }}\n')
    assert "drops an answer" not in computer.install(*QUICKLY).stdout
    assert computer.ask_hermes().saved_variable("A2A_REPLY_TIMEOUT") == raised_to
    computer.run("uninstall")
    assert computer.dotenv.read_bytes() == theirs.encode()


def test_a_reply_limit_that_an_administrator_has_pinned_is_told_and_fails_nothing(computer):
    (computer.root / ".env").write_text("A2A_REPLY_TIMEOUT=7\n")
    computer.env["HERMES_MANAGED_DIR"] = str(computer.root)
    done = computer.install(*QUICKLY)
    assert ("Hermes did not take" in done.stdout, "Ask the administrator" in done.stdout) == (False, True)
    assert "A2A_REPLY_TIMEOUT" not in computer.dotenv.read_text()


def test_a_layer_that_overrides_codexs_entry_fails_the_install_and_the_doctor(computer):
    layer = '[mcp_servers.hermes]\ndefault_tools_approval_mode = "prompt"\n'
    computer.install(*QUICKLY)
    (computer.codex_home / "managed_config.toml").write_text(layer)
    assert "Each call needs an approval" in computer.doctor()
    computer.config.write_text(before := computer.config.read_text("utf-8").replace("= 360", "= 6"), "utf-8")
    done = computer.install(*QUICKLY)
    assert (done.returncode, "does not show our default_tools_approval_mode" in done.stdout) == (1, True)
    assert computer.config.read_text("utf-8") == before


def test_variables_are_resolved_as_hermes_resolves_them(computer, each_hermes_with_a2a):
    port = computer.gateway.url.rpartition(":")[2]
    computer.dotenv.write_text(f"V=mine\nA2A_BEARER_TOKEN=${{V}}-token\nP={port}\nA2A_PORT=${{P}}\n")
    peer = {"url": "http://${env:V}:1", "auth": {"token": "${env:A2A_BEARER_TOKEN}"}}
    computer.write_hermes(platforms={}, a2a_agents={"codex": peer}, A2A_REPLY_TIMEOUT=5000)
    computer.install(*QUICKLY)
    assert read_token(computer.state.root / "hermes.token") == "mine-token"
    assert computer.changes().record.urls() == {"default": computer.gateway.url}
    assert "mine-token" not in (computer.state.root / "install.json").read_text("utf-8")
    computer.env["A2A_REPLY_TIMEOUT"] = "9"
    hermes = computer.ask_hermes()
    assert (hermes.variable("A2A_REPLY_TIMEOUT"), hermes.saved_variable("A2A_REPLY_TIMEOUT")) == ("9", "5000")
    hermes.set("later", 1)
    computer.run("uninstall")
    assert computer.hermes_settings()["a2a_agents"]["codex"] == peer


def test_a_gateways_token_does_not_rest_on_a_variable_of_this_shell(computer):
    computer.dotenv.write_text("A2A_BEARER_TOKEN=${EXPORTED}\n")
    computer.install(*QUICKLY, env={"EXPORTED": "from-the-shell"})
    assert computer.ask_hermes().variable("A2A_BEARER_TOKEN") == "from-the-shell"


def test_the_default_profile_is_named_while_another_is_active(computer):
    (computer.hermes_home / "profiles" / "work").mkdir(parents=True)
    (computer.hermes_home / "active_profile").write_text("work")
    hermes = computer.ask_hermes("default")
    assert (hermes.config, hermes.command("gateway run")) == (computer.hermes_config, "`hermes -p default gateway run`")


@pytest.mark.parametrize(
    ("shell", "saved", "exempt"),
    [
        ({"HTTP_PROXY": PROXY}, "", "NO_PROXY=127.0.0.1"),
        ({"HTTP_PROXY": PROXY, "NO_PROXY": ".corp"}, "", "NO_PROXY=.corp,127.0.0.1"),
        ({"NO_PROXY": "127.0.0.1,.corp"}, f"HTTP_PROXY={PROXY}\n", "NO_PROXY=127.0.0.1,.corp"),
        ({}, f"P={PROXY}\nhttp_proxy=${{P}}\nno_proxy=localhost\n", "no_proxy=localhost,127.0.0.1"),
        ({}, f"HTTP_PROXY={PROXY}\nNO_PROXY=127.0.0.0/8\n", "NO_PROXY=127.0.0.0/8,127.0.0.1"),
    ],
)
def test_loopback_is_exempt_from_hermess_proxy(computer, shell, saved, exempt):
    def goes_to_proxy():
        env = computer.env | dotenv.loaded(computer.dotenv.read_text(), computer.env)
        return subprocess.run([sys.executable, "-Sc", GOES_TO_PROXY], env=env, capture_output=True).stdout.strip()

    computer.env |= shell
    computer.dotenv.write_text(saved)
    hermes_config.connect(changes := computer.changes(), computer.ask_hermes(), computer.plan(), "token", "", 0)
    assert (exempt in computer.dotenv.read_text().splitlines(), goes_to_proxy()) == (True, b"False")
    hermes_config.disconnect(changes, "default", "", computer.env)
    assert computer.dotenv.read_text() == saved


@pytest.mark.parametrize("saved", ["", f"HTTP_PROXY={PROXY}\nNO_PROXY=*\n", f"HTTPS_PROXY={PROXY}\n"])
def test_no_exemption_is_added_where_none_is_needed(computer, saved):
    computer.dotenv.write_text(saved)
    hermes_config.connect(computer.changes(), computer.ask_hermes(), computer.plan(), "token", "", 0)
    assert "127.0.0.1" not in computer.dotenv.read_text().replace(PROXY, "")


def test_doctor_says_how_to_keep_the_token_from_a_proxy(computer, monkeypatch):
    def fixes():
        found = check_hermes.peer(computer.ask_hermes(), computer.plan(), None)
        return [finding.fix for finding in found if "proxy" in finding.check]

    computer.write_hermes(a2a_agents={"codex": {"url": computer.plan().url}})
    monkeypatch.setattr(urllib.request, "getproxies", lambda: {"http": PROXY})
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda _: False)
    assert fixes() == ["Add 127.0.0.1 to the exceptions in the system's proxy settings."]
    computer.dotenv.write_text(f"HTTP_PROXY={PROXY}\n")
    assert "adds 127.0.0.1 to NO_PROXY" in fixes()[0]
    computer.dotenv.write_text(f"HTTP_PROXY={PROXY}\nNO_PROXY=a, 127.0.0.1\n")
    assert fixes() == []


def test_what_codex_loads_from_its_own_dotenv_counts_as_set(computer):
    def statuses():
        codex, shell = computer.ask_codex(), {"HTTPS_PROXY": PROXY}
        return [found.status for check in (check_codex.login, check_codex.proxy) for found in check(codex, {}, shell)]

    computer.config.write_text('model_provider = "p"\n[model_providers.p]\nenv_key = "P_KEY"\n')
    assert statuses() == ["warn", "warn"]
    (computer.codex_home / ".env").write_text(f"P_KEY=secret\nhttps_proxy={PROXY}\n")
    assert statuses() == ["ok"]


@pytest.mark.parametrize(
    ("answer", "status"),
    [("**Pong!** 🏓", "ok"), ("好的pong", "ok"), ("No credit is left.", "fail"), ("sponge", "fail"), ("", "fail")],
)
def test_only_the_word_that_was_asked_for_passes(answer, status):
    assert answered("", answer, "").status == status
