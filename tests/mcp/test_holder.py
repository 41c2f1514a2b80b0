"""The process that holds a server's calls: what it outlives, and what happens when it dies."""

import os
import shutil
import signal
import socket
import sys
import time

import pytest

from hermes_codex.base.files import read_json
from hermes_codex.base.locks import is_held
from hermes_codex.clients.hermes.held import HeldCalls
from hermes_codex.mcp import holder_link, main, relay
from tests.support.environment import ROOT
from tests.support.hermes_tool import ask, category
from tests.support.mcp_process import McpProcess
from tests.support.waiting import leeway, until

LONG_JOB = "@@hold\n@@say late"
HASTY = {"HERMES_TASK_TIMEOUT": str(leeway(0.2))}
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)


@pytest.fixture
def holder_id(tmp_path):
    """Of the holder that has a call in flight."""
    return lambda: next(iter(read_json(tmp_path / "inflight.json").values()))["owner_pid"]


def has_writer(state):
    return any(map(is_held, state.outbox.glob("*.lock")))


def test_a_timed_out_call_outlives_a_killed_server_and_shows_once_with_its_true_end(machine, bridge, gateway):
    env = machine.env | {"HERMES_A2A_URL": gateway.url}
    with McpProcess(env | HASTY) as first:
        assert category(first.call(LONG_JOB, context_id="job")) == "timeout"
        first.kill()
    [row] = until(bridge.listed)
    until(lambda: "/wait" in bridge.get(f"/tasks/{row['id']}")["status"])
    bridge.inside.ingest.fail_silent_calls(time.monotonic() + 3_600)
    with McpProcess(env) as second:
        wait = second.start_call("/wait", context_id="job")
        gateway.release()
        assert second.result_of(wait).text == "late"
    [row] = until(lambda: bridge.listed("state=completed"))
    shown = bridge.get(f"/tasks/{row['id']}")
    assert (shown["answer"], shown["status"], len(bridge.listed()), gateway.ran) == ("late", "", 1, [LONG_JOB])
    until(lambda: not has_writer(machine.state), "the holders to exit")


def test_a_wait_that_codex_cancels_ends_the_call_but_one_whose_server_stops_does_not(start_server, make_tool, gateway):
    assert category(ask(make_tool(**HASTY), LONG_JOB)) == "timeout"

    def waiting():
        server = start_server()
        request = server.start_call("/wait", {"progressToken": 1}, context_id="job")
        until(lambda: server.received)
        return server, request

    assert waiting()[0].close() == 0
    server, request = waiting()
    assert gateway.tasks[0].state == "WORKING"
    server.cancel(request)
    until(lambda: gateway.tasks[0].state == "CANCELED")


def test_a_killed_holder_is_admitted_and_replaced(start_server, gateway, holder_id, tool):
    server = start_server(**HASTY)
    server.call(LONG_JOB, context_id="job")
    until(lambda: gateway.ran)
    os.kill(holder_id(), KILL)
    assert "killed, or the machine restarted" in ask(tool, "/wait").text
    until(lambda: server.call("@@say mine", context_id="job").text == "mine")
    until(lambda: tool.tidy_up() or gateway.tasks[0].state == "CANCELED")


def test_a_call_whose_holder_is_killed_fails_at_once_and_is_cleared_up(start_server, gateway, holder_id, tool):
    server = start_server()
    request = server.start_call(LONG_JOB)
    until(lambda: gateway.ran)
    os.kill(holder_id(), KILL)
    assert category(server.result_of(request)) == "writer_lost"
    server.close()
    until(lambda: tool.tidy_up() or gateway.tasks[0].state == "CANCELED")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no signals to send")
def test_a_holder_that_is_told_to_stop_cancels_its_calls(start_server, gateway, holder_id, tool):
    with start_server(**HASTY) as server:
        server.call(LONG_JOB, context_id="job")
    until(lambda: gateway.ran)
    os.kill(holder_id(), signal.SIGTERM)
    assert (category(ask(tool, "/wait")), gateway.tasks[0].state) == ("canceled", "CANCELED")


def test_hermess_program_goes_on_too_and_keeps_its_session(environment, make_tool, state, tmp_path):
    (work := tmp_path / "work").mkdir()
    shutil.copy(ROOT / "tests/support/fake_hermes_cli.py", work / "chat")  # so that `python chat` is `hermes chat`
    variables = {"HERMES_A2A_URL": "cli:", "HERMES_CLI_PATH": sys.executable}
    with McpProcess(environment | variables | HASTY, cwd=work) as server:
        assert category(server.call(f"await {tmp_path / 'gate'}", context_id="job")) == "timeout"
        until((tmp_path / "gate is awaited").exists)  # the holder leaves `work` once its server has gone
    assert len(HeldCalls(state).running()) == 1
    (tmp_path / "gate").touch()
    assert ask(make_tool(**variables), "/wait").text == f"await {tmp_path / 'gate'}"
    with McpProcess(environment | variables, cwd=work) as server:
        shown = server.call("show", context_id="job").text
    assert ("--resume=session-1" in shown, holder_link.INVITATION_VARIABLE in shown) == (True, False)


def test_the_holders_log_reaches_the_client(start_server):
    server = start_server()
    server.call("@@fail 402")
    until(lambda: "hermes-codex-bridge: A call ended with no_credit" in server.log)


def test_with_no_holder_a_call_works_and_is_cancelled_at_its_time_out(environment, gateway, monkeypatch, capfd):
    monkeypatch.setattr(relay.processes, "command_to_run", lambda _: [sys.executable, "-c", "pass"])
    tool = main._LazyTool(environment | HASTY)
    result = ask(tool, LONG_JOB)
    tool.close()
    assert (category(result), "/wait" in result.text, gateway.tasks[0].state) == ("timeout", False, "CANCELED")
    assert "Cannot start the process that holds long calls" in capfd.readouterr().err


def test_the_link_is_made_only_with_the_invited_process(background):
    joined = []

    def start(invitation):
        with socket.create_connection(("127.0.0.1", int(invitation.split()[0]))) as other:
            other.sendall(b"0" * 32)
        joined.append(background(holder_link.join, invitation))
        return lambda: False

    server = holder_link.invite(start)
    holder = joined[0].result()
    server.send(text="hello")
    server.close()
    assert list(holder.messages()) == [{"text": "hello"}]
    holder.close()
