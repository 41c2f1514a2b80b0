import itertools
import time
from unittest.mock import Mock

import pytest

from hermes_codex.base.errors import StorageError
from hermes_codex.base.files import append_line
from hermes_codex.base.text import iso_time
from hermes_codex.outbox import spool
from tests.support.fake_gateway import FakeGateway
from tests.support.mcp_process import McpProcess
from tests.support.waiting import until


def event(phase, operation="op-1", **fields):
    return {
        "schema_version": 1,
        "event_id": f"{operation}-{phase}",
        "operation_id": operation,
        "phase": phase,
        **fields,
    }


def report(machine, bridge, reported):
    return bridge.http("POST", "/inbound/events", reported, token=machine.state.inbound_token_file.read_text().strip())


@pytest.fixture
def gateway():
    with FakeGateway() as gateway:
        yield gateway


@pytest.fixture
def mcp(machine, gateway):
    with McpProcess(machine.env | {"HERMES_A2A_URL": gateway.url}) as mcp:
        mcp.initialize()
        yield mcp


def test_calls_show_whole_and_once_whether_or_not_the_bridge_was_up(machine, mcp):
    prompt = "很长的问题 " * 5_000 + "\n@@big 150000"
    mcp.call(prompt, context_id="early")
    bridge = machine.bridge()
    mcp.call(prompt, context_id="late")

    rows = until(lambda: len(done := bridge.listed("state=completed")) == 2 and done)
    details = [bridge.get(f"/tasks/{row['id']}") for row in rows]
    assert {(detail["prompt"], detail["answer"]) for detail in details} == {(prompt, "x" * 150_000)}
    until(lambda: not spool.call_files(machine.state.outbox), "the outbox to empty")
    assert len(bridge.listed()) == 2


def test_the_call_of_a_killed_server_does_not_stay_working(machine, bridge, gateway, mcp):
    mcp.start_call("@@hold")
    [row] = until(lambda: bridge.listed("state=working"))
    assert bridge.rpc("CancelTask", {"id": row["id"]}, "1.0").body["error"]["code"] == -32002
    mcp.kill()

    assert until(lambda: bridge.listed("state=failed"))[0]["reason"] == "writer_lost"


def test_a_call_to_a_gateway_that_is_down_shows_as_failed_with_what_codex_was_told(machine, bridge):
    with FakeGateway() as stopped:
        pass
    with McpProcess(machine.env | {"HERMES_A2A_URL": stopped.url}) as mcp:
        told = mcp.call("hello").text

    [row] = until(lambda: bridge.listed("state=failed"))
    assert "gateway" in told and bridge.get(f"/tasks/{row['id']}")["status"] in told


def test_a_call_that_stops_reporting_fails_after_its_own_limit(machine, bridge):
    report(machine, bridge, event("started", "short", timeout_seconds=10))
    report(machine, bridge, event("started", "long", timeout_seconds=3_600))

    bridge.inside.ingest.fail_silent_calls(time.monotonic() + 1_000)

    assert sorted(row["reason"] for row in bridge.listed()) == ["", "stopped_reporting"]


def test_delete_removes_the_text_and_a_replay_does_not_bring_it_back(machine, bridge):
    events = [event("started", message="a private question"), event("finished", state="COMPLETED", reply="private")]
    task_id = [report(machine, bridge, one) for one in events][-1].body["result"]["task_id"]
    assert bridge.http("DELETE", f"/tasks/{task_id}").status == 200
    bridge.stop()
    machine.state.outbox.mkdir(exist_ok=True)
    for one in events:
        append_line(spool.call_path(machine.state.outbox, "dead", "1"), one)

    bridge = machine.bridge()
    assert report(machine, bridge, events[0]).body["result"] == {"ok": True, "duplicate": True}
    until(lambda: not spool.call_files(machine.state.outbox))
    assert bridge.listed() == [] and machine.files_holding("private") == []


def test_a_malformed_event_is_refused_and_stores_nothing(machine, bridge):
    faults = [{"schema_version": 2}, {"phase": []}, {"event_id": ""}, {"message": 7}, {"context_id": "c" * 300}]

    assert [report(machine, bridge, event("started") | fault).status for fault in faults] == [400] * 5
    assert bridge.listed() == []


def call(name, began, state="COMPLETED", context="job", **fields):
    """The two events of a call that took a second."""
    common = {"context_id": context, "profile": "default"} | fields
    return [
        event("started", name, message=name, observed_at=iso_time(began), **common),
        event("finished", name, state=state, reply=f"re {name}", observed_at=iso_time(began + 1), **common),
    ]


@pytest.fixture
def idle_bridge(bridge):
    """A bridge whose chores the test does itself."""
    bridge.inside.housekeeping.close()
    return bridge


def take_in(bridge, *events):
    for one in events:
        bridge.inside.ingest.apply(one)
        bridge.inside.ingest.sweep()


def test_a_question_shows_as_answered_everywhere_and_stays_so(machine, bridge, mcp):
    mcp.call("@@say [INPUT_REQUIRED] Which file?", context_id="job")
    [question] = until(lambda: bridge.listed("state=input_required"))
    mcp.call("@@say Done.", context_id="job")
    until(lambda: len(bridge.listed("state=completed")) == 2)
    bridge.stop()

    bridge = machine.bridge()
    answer, asked = bridge.listed()
    counts, detail = bridge.get("/metrics")["tasks"], bridge.get(f"/tasks/{question['id']}")
    assert (asked["reason"], asked["reply_summary"], answer["reason"]) == ("answered", "Which file?", "")
    assert (bridge.listed("state=input_required"), counts["input_required"], counts["completed"]) == ([], 0, 2)
    assert (detail["answer"], detail["notices"]) == (
        "Which file?",
        [f"Hermes's question was answered in call {answer['id']}."],
    )


def test_a_question_is_answered_in_whatever_order_the_events_come(idle_bridge):
    orders = list(itertools.permutations(range(4)))
    for order in orders:
        events = call(f"q{order}", 10, "INPUT_REQUIRED", str(order)) + call(f"a{order}", 20, context=str(order))
        take_in(idle_bridge, *(events[place] for place in order))

    assert [row["reason"] for row in idle_bridge.listed("state=completed")] == [""] * 24 + ["answered"] * 24


def test_only_a_later_call_that_the_same_hermes_replied_to_is_an_answer(idle_bridge):
    others = [
        call("earlier", 1),
        call("already waiting", 10.5),
        call("unsent", 20, "FAILED", error_category="unreachable"),
        call("another profile", 30, profile="web-dev"),
        call("another context", 40, context="other"),
        call("a delivery", 50, source="deliver"),
    ]
    take_in(idle_bridge, *call("first", 10, "INPUT_REQUIRED"), *itertools.chain(*others))
    assert [row["summary"] for row in idle_bridge.listed("state=input_required")] == ["first"]

    take_in(idle_bridge, *call("second", 60, "INPUT_REQUIRED"))
    assert [row["summary"] for row in idle_bridge.listed("state=input_required")] == ["second"]


def test_a_marking_that_was_cut_short_is_finished_after_a_restart(machine, idle_bridge, monkeypatch):
    monkeypatch.setattr(idle_bridge.inside.ledger.store.index, "replace", Mock(side_effect=OSError("no room")))
    with pytest.raises(StorageError):
        take_in(idle_bridge, *call("question", 10, "INPUT_REQUIRED"), *call("answer", 20))
    idle_bridge.stop()

    bridge = machine.bridge()
    until(lambda: not bridge.listed("state=input_required"))
    assert len(bridge.get(f"/tasks/{bridge.listed()[1]['id']}")["notices"]) == 1
