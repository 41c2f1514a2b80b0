"""Replays the original's recorded exchanges: same status codes, error codes, field names and types."""

import json

from tests.support.environment import FIXTURES
from tests.support.waiting import until

EXCHANGES = json.loads((FIXTURES / "original" / "wire.json").read_text(encoding="utf-8"))
SAME_VALUE = {"state", "code", "ok", "role", "service", "direction", "duplicate", "created", "mediaType", "task_id"}
# Each is on the upgrade page, and has tests of its own for the new behaviour.
CHANGED = {
    "error: method not found",
    "error: content type",
    "error: agent card without token",
    "error: inbound disabled",
}


def assert_same_shape(ours, theirs, where):
    if isinstance(theirs, dict):
        assert theirs.keys() <= ours.keys(), f"{where} lacks {theirs.keys() - ours.keys()}"
        for name, value in theirs.items():
            assert name not in SAME_VALUE or ours[name] == value, f"{where}.{name}"
            assert_same_shape(ours[name], value, f"{where}.{name}")
    elif isinstance(theirs, list):
        for item in theirs:
            assert any(has_shape(candidate, item) for candidate in ours), f"{where} has nothing like {item}"
    elif theirs is not None:
        assert type(ours) is type(theirs), f"{where} is {ours!r}"


def has_shape(ours, theirs):
    try:
        assert_same_shape(ours, theirs, "")
    except (AssertionError, AttributeError):
        return False
    return True


def report_recorded_calls(bridge, token):
    events = (FIXTURES / "original" / "state" / "mcp" / "inbound_outbox.jsonl").read_bytes().splitlines()
    for event in events[:-2]:
        assert bridge.http("POST", "/inbound/events", event, token=token).status == 202


def test_every_recorded_exchange_keeps_its_shape(machine):
    bridge = machine.bridge("--max-queue", 0, env={"FAKE_CODEX_WARNS": "Model metadata not found."})
    inbound = machine.state.inbound_token_file.read_text().strip()
    ids = {}
    for exchange in EXCHANGES:
        name, request, expected = exchange["name"], exchange["request"], exchange["response"]
        if name == "mcp initialize":
            report_recorded_calls(bridge, inbound)
            bridge.send("@@big 30000", "ctx-sample-long")
        if exchange["status"] is None or name in CHANGED:
            continue
        text = json.dumps(request)
        for theirs, ours in ids.items():
            text = text.replace(theirs, ours)
        request = json.loads(text)
        body = request["raw_body"].encode() if "raw_body" in request else request.get("body")
        # What the original left open now needs the token.
        token = inbound if request["auth"] == "inbound" else "" if exchange["status"] == 401 else None
        token = None if name == "error: inbound wrong token" else token
        if name == "tasks/get working":
            until(lambda: "last_heartbeat" in bridge.http("POST", "/", body).body["result"])  # noqa: B023

        reply = bridge.http(request["method"], request["path"], body, token=token, headers=request.get("headers"))

        assert reply.status == (200 if name == "error: task not found" else exchange["status"]), name
        assert_same_shape(reply.body, expected, name)
        if "id" in expected.get("result", {}):
            ids[expected["result"]["id"]] = reply.body["result"]["id"]
            if expected["result"]["contextId"].startswith(("ctx-sample", "ctx-demo")):
                assert reply.body["result"]["contextId"] == expected["result"]["contextId"]
    assert len(ids) == 8
