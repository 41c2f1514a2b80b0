"""Totals and filters, whatever a row's texts hold."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from hermes_codex.base.jsonrpc import encode
from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.core.changes import Changes
from hermes_codex.core.options import Options
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.task import Direction, State, Task
from hermes_codex.store.index import Index, row_of

THREAD = "01a2accc-63bf-7120-b75c-851fc3714ed1"
RAN = Task("ran", Direction.OUTBOUND, State.COMPLETED, "a", "ping", 1_000.5, 1_012.0, started=1_002.0, finished=1_012.0)
RAN = replace(RAN, session_id=THREAD, options=Options('C:\\a "b"', agent="codex"))
RAN = replace(RAN, receipt=Receipt(Changes("git", [], 0), tokens={"input": 7}))
A_ROW_AS_TEXT = encode(row_of(RAN)).decode()
TASKS = [
    RAN,
    Task("never ran", Direction.OUTBOUND, State.CANCELED, A_ROW_AS_TEXT, "x", 5_000, 5_001, finished=5_001),
    Task("call", Direction.INBOUND, State.FAILED, "b", "x", 2_000, 2_003, started=2_000, finished=2_003),
]


@pytest.fixture
def index(tmp_path):
    index = Index(tmp_path / "index")
    for task in TASKS:
        index.append(row_of(task))
    return index


def test_counts_and_times(index):
    assert page_facts.tally(index, 0) == Counter((task.direction.value, task.state.value) for task in TASKS)
    assert page_facts.run_time(index, 0) == (2, 13.0)
    assert page_facts.span(index, 0) == (1_000, 5_000)


def test_activity(index):
    by_minute = zip(*page_facts.minutes(index, 0), strict=True)
    assert sorted(by_minute) == [(960, 1, 0, 7), (1_980, 1, 1, 0), (4_980, 1, 0, 0)]


def test_conversations_and_workspaces(index):
    marks = page_facts.marks(index, 0)
    assert list(marks.rows) == [page_facts.mark_of(task.conversation) for task in TASKS]
    assert list(marks.probes) == [page_facts.mark_of(RAN.conversation)]
    assert page_facts.workspaces(index, 0) == {"", RAN.options.workspace}


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        (Filter(states=["completed"]), ["ran"]),
        (Filter(states=["completed", "failed"]), ["call", "ran"]),
        (Filter({"direction": "outbound"}, since=2_000), ["never ran"]),
        (Filter(contexts=["a", "b"], until=2_000), ["ran"]),
        (Filter(threads_on_disk=frozenset()), ["ran"]),
        (Filter(threads_on_disk=frozenset([THREAD.encode()])), []),
    ],
)
def test_filters(index, wanted, ids):
    finished = index.select(wanted.conditions(), wanted.pages(index, None))

    assert [[row["id"] for row in rows] for rows in (finished, wanted.live_rows(TASKS))] == [ids] * 2


def test_the_order_and_the_spacing_of_a_rows_fields_do_not_matter(index):
    before = (page_facts.tally(index, 0), page_facts.marks(index, 0), page_facts.workspaces(index, 0))
    respelled = (json.dumps(row, sort_keys=True) + "\n" for row in index.all_rows(0))
    (index.folder / "000000.jsonl").write_text("".join(respelled))

    assert (page_facts.tally(index, 0), page_facts.marks(index, 0), page_facts.workspaces(index, 0)) == before
    assert [row["id"] for row in index.select(Filter(states=["failed"]).conditions())] == ["call"]


def test_all_rows_come_newest_first(index):
    assert [row["id"] for row in index.rows()] == ["call", "never ran", "ran"]
