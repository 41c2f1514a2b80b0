import random
from dataclasses import replace

import pytest

from hermes_codex.a2a.listing import read_query
from hermes_codex.bridge.history.task_pages import find_page
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.options import Options
from hermes_codex.core.task import Direction, State, Task
from hermes_codex.store import index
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


@pytest.fixture
def long_history(machine, monkeypatch):
    """Thirty index pages of mixed tasks, with some out of order."""
    monkeypatch.setattr(index, "PAGE_ROWS", 10)
    machine.state.create()
    ledger, chance = Ledger(machine.state), random.Random(1)
    ledger.tasks = [
        Task(
            f"t{number}",
            chance.choice([Direction.OUTBOUND] * 5 + [Direction.INBOUND]),
            chance.choice([State.COMPLETED, State.FAILED]),
            chance.choice(["ctx-a", "ctx-a#01", "ctx-a#02", "ctx-a#b#01"]),
            "asked",
            START,
            START + number - 200 * (number in (150, 290)) + chance.randrange(3),
            owner=chance.choice(["", "red", "reddish"]),
        )
        for number in range(300)
    ]
    for page in range(30):
        rows = [{"n": number} | index.row_of(ledger.tasks[number]) for number in range(page * 10, page * 10 + 10)]
        ledger.store.index.write_page(page, rows)
    return ledger


@pytest.mark.parametrize("owner", ["", "red"])
@pytest.mark.parametrize(
    ("params", "wanted"),
    [
        ({}, lambda task: True),
        ({"status": "TASK_STATE_FAILED"}, lambda task: task.state is State.FAILED),
        ({"contextId": "a"}, lambda task: task.context_id in ("ctx-a#01", "ctx-a#02")),
        ({"statusTimestampAfter": "2027-01-15T08:01:45Z"}, lambda task: task.updated >= START + 105),
    ],
)
def test_pages_of_a_long_history_hold_each_task_once_in_order(long_history, owner, params, wanted):
    tasks = [one for one in long_history.tasks if one.direction is Direction.OUTBOUND and owner in ("", one.owner)]
    expected = [one.id for one in sorted(filter(wanted, tasks), key=lambda one: (one.updated, one.id), reverse=True)]
    pages = []
    while not pages or pages[-1].next_token:
        token = pages[-1].next_token if pages else ""
        pages.append(find_page(long_history, owner, read_query(params | {"pageSize": 7, "pageToken": token})))

    assert [task_id for page in pages for task_id in page.task_ids] == expected
    assert {page.total for page in pages} == {len(expected)}


def test_a_page_reads_only_the_part_of_the_index_that_it_shows(long_history, monkeypatch):
    cursor = find_page(long_history, "", read_query({"pageSize": 20})).next_token
    read, pages = long_history.store.index.read, []
    monkeypatch.setattr(long_history.store.index, "read", lambda page: pages.append(page) or read(page))

    assert find_page(long_history, "blue", read_query({"contextId": "a"})).total == 0 and pages == []
    assert len(find_page(long_history, "", read_query({"pageSize": 5, "pageToken": cursor})).task_ids) == 5
    assert len(pages) <= 4


def test_a_task_that_ends_during_a_listing_is_counted_once(machine, monkeypatch):
    machine.state.create()
    ledger = Ledger(machine.state)
    for number in range(3):
        task = Task(f"t{number}", Direction.OUTBOUND, State.QUEUED, "ctx-a", "asked", START, START + number)
        ledger.put(replace(task, options=Options(sandbox="read-only", agent="codex")))
    before = ledger.live()
    monkeypatch.setattr(ledger, "live", lambda: ledger.move("t0", State.CANCELED, START) and before)

    assert find_page(ledger, "", read_query({"pageSize": 1})).total == 3
