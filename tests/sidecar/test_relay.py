"""The line between the sidecar and the bridge."""

import json
from types import SimpleNamespace

import pytest

from hermes_codex.web.http import server
from hermes_codex.web.http.messages import Refusal
from hermes_codex.web.sidecar import limits, relay
from tests.support.caller import answer_of, envelope, hermes_message, reply_on, state_of
from tests.support.protocol import Receiver, Stream, error_of, steps, stream, with_webhook
from tests.support.waiting import until


@pytest.fixture
def quick_blanks(monkeypatch):
    monkeypatch.setattr(server, "KEEP_ALIVE", 0.01)


def test_it_says_when_the_bridge_is_down_and_follows_it_to_a_new_port(machine, start):
    sidecar = start()
    down = sidecar.refusal("hi")["message"]
    assert "is down, so nothing was done" in down and machine.root.name not in down
    assert sidecar.http("GET", "/a2a/tasks").status == 503

    bridge = machine.bridge()
    task = sidecar.submit("@@hold restart\n@@say collected", "job")
    bridge.stop()
    machine.open_gate("restart")
    machine.bridge("--token", "another")
    collected = sidecar.send("/wait", "job")
    assert (collected["id"], answer_of(collected)) == (task["id"], "collected")


def test_a_blocking_send_is_kept_alive_with_blanks(machine, bridge, start, quick_blanks):
    connection = start().begin_send("@@hold blank\n@@say late")
    received = b""
    while b"1\r\n \r\n" not in received:
        received += connection.recv(1024)
    machine.open_gate("blank")

    with connection, connection.makefile("rb") as rest:
        assert answer_of(json.loads(rest.read().split(b"\r\n")[-4])["result"]["task"]) == "late"


def test_a_retry_after_a_hang_up_joins_the_first_task(machine, bridge, start):
    sidecar = start()
    with sidecar.begin_send("@@hold retry", "ctx-1"):
        machine.await_start("retry")
    [first] = bridge.listed()
    until(lambda: not any(there() for there in bridge.inside.ledger.ticket(first["id"]).callers))

    assert sidecar.submit("@@hold retry", "ctx-1")["id"] == first["id"]


def test_a_killed_bridge_ends_waits_and_streams_with_an_error_and_nothing_is_resent(machine, start, monkeypatch):
    monkeypatch.setattr(relay, "SILENCE", 10)  # in case a connection outlives the process
    bridge, sidecar = machine.bridge_process(), start()
    waiting = sidecar.begin_send("@@hold killed", "ctx-1")
    machine.await_start("killed")
    following = stream(sidecar, "/wait", "ctx-1")
    plain = Stream(sidecar, "/a2a/message:stream", {"message": hermes_message("/wait", "ctx-1")})
    bridge.kill()

    for last in (reply_on(waiting).body, list(following)[-1], list(plain)[-1]):
        assert "may have arrived" in last["error"]["message"]
    machine.open_gate("killed")
    assert len(machine.bridge().listed()) == 1
    assert answer_of(sidecar.send("/wait", "ctx-1")) == "ok" and len(machine.starts()) == 1


def test_a_bridge_that_falls_silent_is_given_up_on(bridge, start, monkeypatch):
    monkeypatch.setattr(relay, "SILENCE", 0.1)

    assert "may have arrived" in start().refusal("@@hold never")["message"]
    assert len(until(bridge.listed)) == 1


def test_push_reasoning_and_tracing_need_no_flag_on_the_bridge(bridge, start):
    with Receiver() as receiver, Receiver() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        sidecar = start("--push-allow", "loopback", "--reasoning", "--tracing", env=env)
        sidecar.result("SendMessage", with_webhook("hi", url=receiver.url))
        [span] = collector.nth(1).body["resourceSpans"][0]["scopeSpans"][0]["spans"]

        assert receiver.nth(1).headers["traceparent"] == f"00-{span['traceId']}-{span['spanId']}-01"
        assert ("reasoning", "a plan") in steps(stream(sidecar, "@@think a plan").results())


def test_a_refusal_meant_for_the_operator_goes_to_the_log_alone(bridge, start, caplog):
    message = start("--token", "wrong").refusal("hi")["message"]

    assert "turned this sidecar away" in message and "bridge.token" not in message
    assert "bridge.token" in caplog.text


def test_something_that_is_not_the_bridge_is_an_invalid_response_and_gets_the_message_once(start):
    with Receiver() as stranger:
        assert start("--bridge-url", stranger.url).refusal("hi")["code"] == -32006
        assert len(stranger.received) == 1


def test_a_caller_past_the_rate_is_told_when_to_return_and_others_go_on(bridge, start, tmp_path):
    (tmp_path / "tenants").write_text("red red-token\nblue blue-token")
    sidecar = start("--tokens-file", tmp_path / "tenants", "--rate-limit", "2")

    for token, status in (("wrong", 401), ("red-token", 200), ("blue-token", 200)):
        spoofed = ({"X-Forwarded-For": f"127.0.0.{number}"} for number in range(3))
        replies = [sidecar.http("POST", "/", envelope("ListTasks", {}), token=token, headers=one) for one in spoofed]
        assert [reply.status for reply in replies] == [status, status, 429]
        assert 1 <= int(replies[-1].headers["Retry-After"]) <= 30


def test_the_allowance_comes_back_with_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=lambda: now[0]))
    rate = limits.CallerLimits(7)
    for moment, allowed in ((0, 7), (9, 1), (1_000, 7)):
        now[0] = moment
        for _ in range(allowed):
            rate.count_request("red")
        with pytest.raises(Refusal):
            rate.count_request("red")


def test_a_caller_with_too_many_streams_can_still_cancel(bridge, start, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OPEN_PER_CALLER", 1)
    sidecar = start("--rate-limit", "0")
    following = stream(sidecar, "@@hold never")
    task = next(following)["result"]["task"]

    assert sidecar.rpc("SubscribeToTask", {"id": task["id"]}).status == 429
    assert state_of(sidecar.cancel(task)) == state_of(following.results()[-1]["statusUpdate"]) == "canceled"
    assert error_of(sidecar, "SubscribeToTask", {"id": task["id"]})["code"] == -32004
