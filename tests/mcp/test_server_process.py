"""`hermes_mcp_server.py` as a process: its start, its end, and its company."""

import json
import signal
import subprocess
import sys

import pytest

from hermes_codex.base.files import read_json
from hermes_codex.base.version import VERSION
from hermes_codex.outbox import spool
from tests.support.environment import FIXTURES, ROOT
from tests.support.fake_collector import FakeCollector
from tests.support.waiting import PATIENCE, until

HEAVY = {"argparse", "dataclasses", "http.client", "logging", "pathlib", "socket", "subprocess", "typing", "hashlib"}
LIST_MODULES = """
import sys
from hermes_codex.mcp import main
main.HANDSHAKE_HEAD_START = 3600
main.main()
print(*sys.modules, file=sys.stderr)
"""


def test_codexs_handshake_loads_nothing_heavy_and_writes_nothing(environment, state):
    handshake = (FIXTURES / "captures/codex/mcp_client_to_server.jsonl").read_bytes().splitlines(keepends=True)[:4]
    command = [sys.executable, "-S", "-c", LIST_MODULES]
    done = subprocess.run(command, input=b"".join(handshake), env=environment, cwd=ROOT, capture_output=True)
    assert [tool["name"] for tool in json.loads(done.stdout.splitlines()[2])["result"]["tools"]] == ["call_hermes"]
    loaded = set(done.stderr.decode().split())
    assert "hermes_codex.mcp.session" in loaded
    assert not loaded & HEAVY
    assert not state.root.exists()


def test_the_originals_exchanges_still_hold(start_server):
    server = start_server()
    wire = json.loads((FIXTURES / "original/wire.json").read_text(encoding="utf-8"))
    recorded = {entry["name"]: entry for entry in wire}

    def replay(name):
        request = recorded[name]["request"]
        return server.request(request["method"], request["params"]), recorded[name]["response"]

    ours, theirs = replay("mcp initialize")
    theirs["result"]["serverInfo"]["version"] = VERSION
    assert ours["result"].items() >= theirs["result"].items()
    ours, theirs = (reply["result"]["tools"][0]["inputSchema"] for reply in replay("mcp tools/list"))
    for rule in ours["properties"].values():
        rule["description"] = "..."
    assert ours == theirs
    for name in ("mcp error: unknown tool", "mcp error: unknown method"):
        ours, theirs = replay(name)
        assert ours["error"]["code"] == theirs["error"]["code"]
    for name in ("mcp error: empty message", "mcp error: bad context_id"):
        assert replay(name)[0]["result"]["isError"]
    content = [{"type": "text", "text": "Hermes heard: POLL 1.5 请总结今天的笔记"}]
    assert replay("mcp tools/call success")[0]["result"] == {"content": content}
    assert server.close() == 0


def test_text_ignores_the_code_page_and_calls_ignore_the_proxy(start_server):
    with FakeCollector() as proxy:
        server = start_server(PYTHONIOENCODING="gbk", HTTP_PROXY=proxy.url)
        assert server.call("@@say 中文\u00a0🙂").text == "中文\u00a0🙂"
        assert proxy.attempts == []


def test_a_bad_setting_is_told_to_the_caller(start_server):
    result = start_server(HERMES_PROFILE_URLS="{default: x}").call("hi")
    assert result.failed
    assert "HERMES_PROFILE_URLS is not valid JSON" in result.text


def test_eight_calls_on_one_context_from_two_servers_get_their_own_answers(start_server, gateway):
    gateway.reply_timeout = 5
    servers = [start_server(), start_server()]
    calls = [(servers[n % 2], servers[n % 2].start_call(f"@@say {n}", context_id="job")) for n in range(8)]
    results = [server.result_of(request) for server, request in calls]
    refused = [result.text.startswith("[turn_cap]") for result in results]
    assert sum(refused) == 3
    assert all(refused[n] or results[n].text == str(n) for n in range(8)), results


def test_a_cancel_reaches_hermes_and_the_next_call_gets_its_own_answer(start_server, gateway, reported):
    server = start_server()
    first = server.start_call("@@hold\n@@say late", context_id="job")
    until(lambda: gateway.ran)
    assert server.request("ping")["result"] == {}
    server.cancel(first)
    second = server.call("@@say mine", context_id="job")
    assert (second.text, gateway.tasks[0].state) == ("mine", "CANCELED")
    until(lambda: reported()[0][-1].get("state") == "CANCELED", "the cancel to be reported")
    assert first not in [message.get("id") for message in server.received]


@pytest.mark.parametrize("how", ["end of input", "SIGTERM", "SIGINT"])
def test_a_stopping_server_cancels_its_tasks(start_server, gateway, reported, tmp_path, how):
    if how != "end of input" and sys.platform == "win32":
        pytest.skip("Windows has no signals to send")
    server = start_server()
    server.start_call("@@hold")
    until(lambda: gateway.ran)
    if how == "end of input":
        server.close()
    else:
        server.process.send_signal(getattr(signal, how))
    assert server.process.wait(PATIENCE) == 0
    assert (gateway.tasks[0].state, reported()[0][-1]["state"]) == ("CANCELED", "CANCELED")
    assert read_json(tmp_path / "inflight.json") == {}


def test_a_killed_servers_call_is_cancelled_and_the_next_server_reports_it(start_server, gateway, state, tmp_path):
    killed = start_server()
    killed.start_call("@@hold\n@@say late", context_id="private-name")
    until(lambda: gateway.ran)
    killed.kill()
    until(lambda: not spool.has_writer(spool.call_files(state.outbox)[0]), "its holder to exit")
    assert "private-name" not in (tmp_path / "inflight.json").read_text()
    with FakeCollector() as bridge:
        server = start_server(INBOUND_REPORT_URL=bridge.url, INBOUND_REPORT_TOKEN=bridge.token)
        until(lambda: gateway.tasks[0].state == "CANCELED" and len(bridge.events) == 2)
        assert bridge.events[1]["error_category"] == "writer_lost"
        result = server.call("@@say mine", context_id="private-name")
        assert (result.text, "fresh conversation" in result.notes) == ("mine", True)
        until(lambda: not spool.call_files(state.outbox) and read_json(tmp_path / "inflight.json") == {})
        assert bridge.events[-1]["reply"] == "mine"


def test_check_gateway_calls_each_profile_and_fails_if_one_does(environment):
    profiles = {"good": environment["HERMES_A2A_URL"], "bad": "cli:no such profile"}
    command = [sys.executable, ROOT / "scripts/check_gateway.py", "--message", "@@say pong"]
    done = subprocess.run(command, env=environment | {"HERMES_PROFILE_URLS": json.dumps(profiles)}, capture_output=True)
    lines = [line.split() for line in done.stdout.decode().splitlines()]
    assert [line[:2] for line in lines[2:]] == [["ok", "good"], ["FAILED", "bad"]]
    assert (lines[2][-1], done.returncode) == ("pong", 1)
