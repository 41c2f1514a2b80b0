import re

from hermes_codex.setup import check_codex
from hermes_codex.setup.codex import Entry
from hermes_codex.setup.record import Record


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
        "fail Codex's MCP entry: The server ended: .*No such file",
        "fail Time-outs, to Hermes: Codex gives up after 60 s, but a call may take 308 s",
        "fail Hermes profile default: .* refuses our token.*hermes.token",
        "fail Hermes's peer .*: Its token is not the bridge's",
        "fail Time-outs, to Codex .* 120 s.* 390 s",
        "warn Hermes's gateway settings .*A2A_REPLY_TIMEOUT 300",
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
    entry = Entry(("python",), {"HERMES_PROFILE_URLS": urls}, (), "", 360, True)
    first, opened, spare = check_codex.profiles(entry, Record(), computer.env, live=False)
    assert (first.status, opened.status, spare.status) == ("fail", "warn", "warn")
    assert ("gateway run" in first.fix, "needs no token" in opened.detail, computer.gateway.ran) == (True, True, [])


def test_damaged_saved_flags_are_a_finding_and_not_a_crash(computer):
    computer.state.create()
    computer.state.launch_file.write_text('{"arguments": ["--nonsense"], "cwd": ""}')
    assert re.match("fail Saved flags: .*launch.json.*--nonsense", computer.doctor())
