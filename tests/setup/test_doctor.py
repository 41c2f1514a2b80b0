import os
import re
import subprocess

import pytest

from hermes_codex.base.system import programs
from hermes_codex.base.version import VERSION
from hermes_codex.clients.bridge.background import save_launch
from hermes_codex.core.options import Options, Policy
from hermes_codex.core.settings import Settings
from hermes_codex.setup.agents.codex import McpEntry
from hermes_codex.setup.doctor import check_bridge, check_codex, check_hermes, check_sandbox, versions
from hermes_codex.setup.record import InstallRecord
from tests.support.environment import ROOT


def test_each_broken_link_is_named_with_its_fix(computer):
    assert computer.install().returncode == 0
    text = computer.config.read_text(encoding="utf-8")
    text = text.replace('"approve"', '"prompt"').replace("= 360", "= 60").replace("_server.py", "_server.gone")
    computer.config.write_text(text, encoding="utf-8")
    (computer.codex_home / "auth.json").unlink()
    computer.dotenv.write_text("CODEX_BRIDGE_TOKEN=a-wrong-secret\nA2A_REPLY_TIMEOUT=100\n")
    computer.ask_hermes().set("a2a_agents.codex.timeout", 120)
    computer.gateway.token = "another"
    autostart = computer.changes().record.autostart
    (computer.home / autostart).unlink()
    found = computer.doctor()
    for expected in (
        "fail Autostart: .* install",
        "fail Codex's login: .*`codex login`",
        "fail Codex's MCP entry: Each call needs an approval",
        "fail Codex's MCP entry: The server ended .*No such file",
        "fail Time-outs, to Hermes: Codex gives up after 60 s, but a call may take 308 s",
        "fail Hermes profile default: .* refuses our token.*hermes.token",
        "fail Hermes's peer .*: Its token is not the bridge's",
        "fail Time-outs, to Codex .* 120 s.* 390 s",
        "warn Hermes's gateway settings .*after 100 s, but a call may go on for 3900 s.*raises A2A_REPLY_TIMEOUT",
    ):
        assert re.search(expected, found), found
    assert not re.search("hcb_|a-wrong-secret", found)

    computer.run("stop")
    computer.config.write_text("# rewritten by the app\n")
    (computer.state.outbox / "writer.call.jsonl").parent.mkdir(exist_ok=True)
    (computer.state.outbox / "writer.call.jsonl").touch()
    found = computer.doctor()
    for expected in ("fail Bridge: .*is free.* start`", "warn Outbox: 1 call", "may have dropped it.* install`"):
        assert re.search(expected, found), found


def test_a_gateway_that_is_down_fails_and_one_that_is_open_or_spare_only_warns(computer):
    down = f"http://127.0.0.1:{computer.port}"
    urls = f'{{"first": "{down}", "open": "{computer.gateway.url}", "spare": "{down}"}}'
    entry = McpEntry(("python",), {"HERMES_PROFILE_URLS": urls}, (), "", 360, True)
    first, opened, spare = check_codex.profiles(
        entry, InstallRecord(), computer.env, lambda url: f"Start {url}", live=False
    )
    assert (first.status, opened.status, spare.status) == ("fail", "warn", "warn")
    assert (first.fix == f"Start {down}", "needs no token" in opened.detail, computer.gateway.ran) == (True, True, [])


def test_damaged_saved_flags_are_a_finding_and_not_a_crash(computer):
    computer.state.create()
    computer.state.launch_file.write_text('{"arguments": ["--nonsense"], "cwd": ""}')
    assert re.match("fail Saved flags: .*launch.json.*--nonsense", computer.doctor())


@pytest.mark.skipif(os.name == "nt", reason="the stand-in is a .cmd there, which a cli: profile refuses")
def test_a_command_line_profile_that_hermes_lacks_fails(computer):
    entry = McpEntry(("python",), {"HERMES_PROFILE_URLS": '{"a": "cli:", "b": "cli:gone"}'}, (), "", 360, True)
    there, gone = check_codex.profiles(entry, InstallRecord(), computer.env, lambda url: f"Start {url}", live=False)
    assert (there.status, gone.status, "'gone' does not exist" in gone.detail) == ("ok", "fail", True)


def test_an_mcp_entry_that_leads_to_another_bridge_fails(computer):
    python, *arguments, _ = computer.plan().command("mcp")
    computer.write_hermes(mcp_servers={"codex_bridge": {"command": python, "args": [*arguments, str(computer.root)]}})
    (found,) = check_hermes.mcp_entry(computer.ask_hermes(), computer.state, computer.env)
    assert (found.status, "another bridge" in found.detail) == ("fail", True)


def test_a_providers_key_that_only_this_shell_has_is_a_warning(computer):
    computer.config.write_text('model_provider = "p"\n[model_providers.p]\nenv_key = "P_KEY"\n')
    key = {"P_KEY": "secret"}
    found = [next(check_codex.login(computer.ask_codex(), saved, key)).status for saved in ({}, key)]
    assert found == ["warn", "ok"]


def test_a_next_start_that_would_differ_is_reported(computer):
    plan = computer.plan()
    (found,) = check_bridge.autostart(plan, InstallRecord(autostart="set up"), computer.env)
    assert (found.status, "launch.json is gone" in found.detail) == ("fail", True)
    save_launch(computer.state, plan.launch)
    status = {"url": "http://127.0.0.1:1", "workspace": computer.workspace, "sandbox": "", "version": VERSION}
    _, moves = check_bridge.bridge(plan, status | {"auth": True, "warnings": [], "code_dir": computer.root})
    assert (moves.status, f"saved port is {computer.port}" in moves.detail) == ("warn", True)


def test_a_sandbox_that_silently_only_reads_fails_the_doctor_and_a_false_start_does_not(computer):
    computer.miss_mounts(1)
    assert "a command wrote in the workspace" in computer.install().stdout
    computer.env["FAKE_CODEX_SANDBOX"] = "read-only"

    assert re.search(r"fail Sandbox: A command could not write .*\[windows\] sandbox", computer.doctor())
    assert list(computer.workspace.iterdir()) == []


@pytest.mark.parametrize(
    ("agent", "version", "verdict"),
    [
        ("Codex", "0.168.9", "warn 0.168.9 is older"),
        ("Codex", "0.170.0", "ok 0.170.0"),
        ("Codex", "0.177.99-alpha.1", "ok 0.177.99"),
        ("Codex", "0.178.0", "warn 0.178.0 is newer than any that the bridge was tested with (0.169, 0.173, 0.177)"),
        ("Codex", "1.0.0", "warn 1.0.0 is newer"),
        ("Hermes", "0.22.2.post1", "ok 0.22.2"),
        ("Hermes", "0.100.0", "warn 0.100.0 is newer"),
        ("Hermes", "", "warn program does not give its version"),
    ],
)
def test_a_version_beyond_those_that_were_run_is_a_warning(agent, version, verdict):
    found = versions.judged(agent, version, "program")
    assert f"{found.status} {found.detail}".startswith(verdict)


def test_doctor_asks_both_agents_for_their_versions(computer, monkeypatch):
    computer.install("--no-start", "--no-autostart")
    assert "is newer" not in computer.doctor()
    computer.use_hermes("0.23")
    monkeypatch.setitem(versions.TESTED, "Codex", ("0.169",))
    assert re.findall(r"warn (\w+): \S+ is newer", computer.doctor()) == ["Codex", "Hermes"]


def test_the_manual_lists_the_versions_that_were_run():
    manual = (ROOT / "docs" / "installing.md").read_text(encoding="utf-8")
    for agent, tested in versions.TESTED.items():
        assert f"{agent} {', '.join(tested[:-1])} and {tested[-1]}" in manual


@pytest.mark.parametrize(
    ("printed", "complaint", "verdict"),
    [("started\r\n", "Zugriff verweigert", "ok"), ("", "CreateProcessAsUserW failed: 5, access denied", "fail")],
)
def test_only_the_probes_own_marker_shows_that_the_sandbox_started(computer, monkeypatch, printed, complaint, verdict):
    computer.install("--no-start", "--no-autostart")
    run_briefly, folders = programs.run_briefly, []

    def with_this_sandbox(program, arguments, *rest):
        if arguments[0] != "sandbox":
            return run_briefly(program, arguments, *rest)
        folders.append(os.stat(arguments[arguments.index("-C") + 1]))
        assert (arguments[arguments.index("--") + 1] == "powershell") == (os.name == "nt")
        return subprocess.CompletedProcess(arguments, 1, printed, complaint)

    monkeypatch.setattr(programs, "run_briefly", with_this_sandbox)
    settings = Settings(computer.state, Policy(Options(str(computer.workspace), "read-only")), computer.env)
    found = next(check_sandbox.sandbox(settings, computer.codex))
    assert (found.status, list(computer.workspace.iterdir())) == (verdict, [])
    assert folders[0].st_mode == computer.workspace.stat().st_mode  # an ordinary folder, and not its owner's alone
