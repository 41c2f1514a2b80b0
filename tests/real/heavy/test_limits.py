"""What one caller, or very many, can make a server hold. Most run on the bridge and on the sidecar."""

import _thread
import contextlib
import http.client
import itertools
import json
import select
import sys
import threading
from unittest.mock import Mock

import pytest

from hermes_codex.base.system import host
from hermes_codex.clients.http import NoAnswer, OpenReply
from hermes_codex.web.http import server
from tests.support.caller import answer_of, envelope, hermes_message, reply_on, state_of
from tests.support.fake_gateway import FakeGateway
from tests.support.machine import BRIDGE_COMMAND
from tests.support.mcp_process import HERMES_MCP_SERVER, McpProcess
from tests.support.past_calls import past_call
from tests.support.protocol import running_sidecar
from tests.support.waiting import until

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
POSIX_ONLY = pytest.mark.skipif(sys.platform == "win32", reason="sockets count against no limit of files there")
LARGE = json.dumps(envelope("SendMessage", {"message": hermes_message("x" * 900_000 + "\n@@say hi")})).encode()


@pytest.fixture
def held():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(params=["bridge", "sidecar"])
def start(request, machine, held):
    def start():
        bridge = machine.bridge()
        return bridge if request.param == "bridge" else held(running_sidecar(machine))

    return start


def served(caller):
    """A connection that has had one answer, and stays open."""
    connection = caller.connect(HEALTH + b"\r\n")
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        assert (response.status, json.loads(response.read())["ok"]) == (200, True)
    return connection


def assert_busy(reply):
    assert (reply.status, reply.headers["Retry-After"], reply.body["error"]) == (503, "5", "busy")


def with_open_files(soft, hard, command):
    return "sh", "-c", f'ulimit -Sn {soft} && ulimit -Hn {hard} && exec "$@"', "sh", *command


def test_headers_are_limited_in_all_and_for_each_request_anew(start):
    caller, header = start(), b"X-Long: " + b"a" * 65_000 + b"\r\n"

    refused = reply_on(caller.connect(HEALTH + header * 98))
    assert (refused.status, "65,536 bytes" in refused.body["message"]) == (431, True)
    with served(caller) as connection:
        connection.sendall(HEALTH + header + b"\r\n" + HEALTH + header + b"Connection: close\r\n\r\n")
        with connection.makefile("rb") as replies:
            assert replies.read().count(b"200 OK") == 2


@pytest.mark.parametrize("opening", [b"G", HEALTH], ids=["line", "headers"])
def test_a_head_that_trickles_is_cut_off(start, opening):
    caller = start()
    caller.server.head_timeout = 0.2
    connection = caller.connect(opening)

    until(lambda: select.select([connection], [], [], 0)[0] or connection.sendall(b"a"), "an answer")
    assert reply_on(connection).status == 408


def test_only_so_many_large_bodies_are_read_at_once_and_small_ones_never_wait(start):
    caller = start()
    caller.server.large_bodies, caller.server.body_timeout = (places := threading.Semaphore(0)), 0.2

    assert_busy(caller.http("POST", "/", LARGE))
    assert answer_of(caller.send("@@say small")) == "small"
    places.release()
    caller.server.body_timeout = 10
    assert [caller.http("POST", "/", LARGE).status for _ in range(2)] == [200, 200]


def test_a_connection_past_the_limit_is_told_to_come_back(start, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(server, "_MAX_REFUSALS", 1)
    caller = start()
    with served(caller), served(caller):
        for waiting in [caller.connect(HEALTH + b"\r\n") for _ in range(3)]:
            assert_busy(reply_on(waiting))
        assert_busy(caller.http("POST", "/", LARGE))

    until(lambda: caller.http("GET", "/health").status == 200)


def test_a_connection_that_can_have_no_thread_is_told_the_same(bridge, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_thread, "start_new_thread", Mock(side_effect=RuntimeError("can't start new thread")))
        assert_busy(bridge.http("GET", "/health"))

    assert bridge.get("/health")["ok"]


def test_the_sidecar_passes_on_that_the_bridge_is_full(machine, held, monkeypatch):
    sidecar = held(running_sidecar(machine))
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 1)
    with served(machine.bridge()):
        assert_busy(sidecar.rpc("ListTasks", {}, "1.0"))


def test_a_sidecar_with_little_room_keeps_some_for_cancel(machine, bridge, held, monkeypatch):
    monkeypatch.setattr(server, "MAX_WAITERS", 1)
    sidecar = held(running_sidecar(machine))
    waiting = sidecar.begin_send("@@hold never")
    machine.await_start("@@hold")

    assert "Nothing was done" in sidecar.refusal("hi")["message"]
    sidecar.cancel(bridge.listed()[0])
    assert state_of(reply_on(waiting).body["result"]["task"]) == "canceled"


@POSIX_ONLY
def test_the_stated_connections_fit_in_a_process_that_starts_with_256_files(machine, held):
    host.allow_many_files(4_096)
    bridge = machine.bridge_process(command=with_open_files(256, 4_096, BRIDGE_COMMAND))
    connections = [held(served(bridge)) for _ in range(1_200)]

    assert_busy(bridge.http("GET", "/health"))
    connections[-1].close()
    until(lambda: bridge.http("GET", "/health").status == 200)


@POSIX_ONLY
def test_under_a_hard_limit_of_256_files_fewer_fit_and_tasks_still_run(machine, held):
    bridge = machine.bridge_process(command=with_open_files(256, 256, BRIDGE_COMMAND))
    connections = [held(served(bridge)) for _ in range(80)]

    assert_busy(bridge.http("GET", "/health"))
    assert "only 80 connections fit" in machine.state.log_file.read_text()
    body = json.dumps(envelope("SendMessage", {"message": hermes_message("@@say ran")})).encode()
    connections[0].sendall(bridge.head("A2A-Version: 1.0", f"Content-Length: {len(body)}") + body)
    assert answer_of(reply_on(connections[0]).body["result"]["task"]) == "ran"


@POSIX_ONLY
def test_the_stated_calls_to_hermes_fit_in_a_process_that_starts_with_256_files(machine, held):
    host.allow_many_files(4_096)
    gateway = held(FakeGateway(rate_limit=1_000))
    mcp = held(
        McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url}, with_open_files(256, 4_096, HERMES_MCP_SERVER))
    )
    calls = [mcp.start_call("@@hold\n@@say done") for _ in range(256)]

    until(lambda: len(gateway.ran) == 256, "every call to reach Hermes")
    gateway.release()
    assert {mcp.result_of(call).text for call in calls} == {"done"}


@pytest.mark.parametrize(("method", "version"), [("ListTasks", "1.0"), ("tasks/query", None)])
def test_a_long_list_is_whole_and_is_written_as_its_records_are_read(bridge, monkeypatch, method, version):
    ids = [past_call(bridge, "asked", at=1_000 + number, answer="答" * 200_000).id for number in range(5)][::-1]
    steps, ledger, write = [], bridge.inside.ledger, server.Handler._write_piece
    monkeypatch.setattr(ledger, "find", lambda ids, find=ledger.find: steps.append("read") or find(ids))
    monkeypatch.setattr(server.Handler, "_write_piece", lambda *args: steps.append("write") or write(*args))

    tasks = bridge.result(method, {"includeArtifacts": True}, version)["tasks"]

    assert [(task["id"], answer_of(task)) for task in tasks] == [(one, "答" * 200_000) for one in ids]
    assert steps.index("write") == 2 and steps.count("read") == 5


def test_the_sidecar_passes_a_long_list_on_and_a_break_in_it_shows(machine, bridge, held, monkeypatch):
    monkeypatch.setattr("hermes_codex.web.sidecar.relay._HELD_BACK", 100_000)
    for _ in range(4):
        past_call(bridge, "asked", owner="sidecar", answer="x" * 500_000)
    sidecar, pieces = held(running_sidecar(machine)), OpenReply.pieces

    def breaking(reply):
        yield from itertools.islice(pieces(reply), 12)
        raise NoAnswer("it broke")

    listed = sidecar.result("ListTasks", {"includeArtifacts": True})["tasks"]
    assert [len(answer_of(task)) for task in listed] == [500_000] * 4
    monkeypatch.setattr(OpenReply, "pieces", breaking)
    with pytest.raises(http.client.IncompleteRead):
        sidecar.result("ListTasks", {"includeArtifacts": True})
