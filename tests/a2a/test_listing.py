import pytest

from hermes_codex.core.task import Direction, State, Task
from tests.support.machine import Machine
from tests.support.protocol import error_of

START = 1_800_000_000  # 2027-01-15T08:00:00Z


def put(bridge, name, updated, state=State.COMPLETED, context="ctx-a", direction=Direction.OUTBOUND):
    bridge.inside.ledger.put(Task(name, direction, state, context, "asked", START, START + updated, answer="said"))


@pytest.fixture(scope="module")
def bridge(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("listing")) as machine:
        bridge = machine.bridge()
        put(bridge, "d", 3.0004, State.FAILED, "ctx-demo#02")
        put(bridge, "a", 1, context="ctx-demo#01")
        put(bridge, "b", 2)
        put(bridge, "c", 2)
        put(bridge, "reported", 9, direction=Direction.INBOUND)
        yield bridge


def ids(page):
    return "".join(task["id"] for task in page["tasks"])


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, "dcba"),
        ({"contextId": "", "status": "TASK_STATE_UNSPECIFIED", "pageToken": ""}, "dcba"),
        ({"contextId": "ctx-a"}, "cb"),
        ({"context_id": "demo"}, "da"),
        ({"status": "TASK_STATE_FAILED"}, "d"),
        ({"status": 3}, "cba"),
        ({"status": "TASK_STATE_AUTH_REQUIRED"}, ""),
        ({"statusTimestampAfter": "2027-01-15T08:00:02Z"}, "dcb"),
        ({"statusTimestampAfter": "2027-01-15T09:00:03.000+01:00"}, "d"),
    ],
)
def test_filters_pick_tasks_newest_first(bridge, params, expected):
    page = bridge.result("ListTasks", params)

    assert (ids(page), page["totalSize"], page["pageSize"], page["nextPageToken"]) == (expected, len(expected), 50, "")


def test_answers_and_history_come_only_when_asked_for(bridge):
    bare = bridge.get("/a2a/tasks?contextId=ctx-a&includeArtifacts=false")["tasks"][0]
    full = bridge.get("/a2a/tasks?contextId=ctx-a&includeArtifacts=true&historyLength=1")["tasks"][0]

    assert "said" not in str(bare) and "artifacts" not in bare and "history" not in bare
    assert full["artifacts"][0]["parts"][0]["text"] == "said"
    assert [message["role"] for message in full["history"]] == ["ROLE_AGENT"]


@pytest.mark.parametrize(
    "params",
    [
        {"pageSize": 0},
        {"pageSize": 101},
        {"pageSize": "5"},
        {"pageToken": "page 2"},
        {"status": "DONE"},
        {"status": ["TASK_STATE_FAILED"]},
        {"statusTimestampAfter": "yesterday"},
        {"historyLength": -1},
    ],
)
def test_a_bad_filter_is_refused(bridge, params):
    assert error_of(bridge, "ListTasks", params)["code"] == -32602


def test_a_cursor_survives_new_tasks_and_the_deletion_of_its_own(machine):
    bridge = machine.bridge()
    for name in "abcd":
        put(bridge, name, 1)
    first = bridge.result("ListTasks", {"pageSize": 2})
    put(bridge, "newer", 5)
    bridge.http("DELETE", "/tasks/c")
    second = bridge.get(f"/a2a/tasks?pageSize=2&pageToken={first['nextPageToken']}")

    assert (ids(first), ids(second), second["nextPageToken"]) == ("dc", "ba", "")
