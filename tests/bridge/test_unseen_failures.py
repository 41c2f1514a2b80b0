"""The failures that the operator has yet to see."""

import time

import pytest

from hermes_codex.core.task import State
from hermes_codex.store import index as index_module
from tests.support.past_calls import past_call

DAY = 86_400


def fail(bridge, prompt, ago=0):
    return past_call(bridge, prompt, at=time.time() - ago, state=State.FAILED, reason="timeout", status="Too slow.")


def unseen(bridge):
    return [row["title"] for row in bridge.get("/failures")["failures"]]


def mark(bridge, **body):
    return bridge.http("POST", "/failures/seen", body).body["marked"]


def test_a_failure_is_listed_until_it_is_marked_and_the_mark_outlasts_a_restart(machine, bridge):
    first = fail(bridge, "first", ago=3_600)
    fail(bridge, "second")
    past_call(bridge, "fine")
    past_call(bridge, "stopped", state=State.CANCELED)
    listing = bridge.get("/failures?limit=1")

    assert listing["unseen"] == 2 and [(row["title"], row["status"]) for row in listing["failures"]] == [
        ("second", "Too slow.")
    ]
    assert [mark(bridge, ids=[first.id, "nope"]) for _ in range(2)] == [1, 0]
    bridge.stop()
    assert unseen(machine.bridge()) == ["second"]


def test_marking_all_spares_what_came_after_the_list_was_read(bridge):
    fail(bridge, "old", ago=3_600)
    fail(bridge, "shown", ago=5)
    through = bridge.get("/failures")["through"]
    fail(bridge, "newer")

    assert mark(bridge, through=through) == 2
    fail(bridge, "ended earlier, filed later", ago=9)
    assert unseen(bridge) == ["ended earlier, filed later", "newer"]
    assert mark(bridge, through=1e300) == 2
    fail(bridge, "next")
    assert unseen(bridge) == ["next"]


@pytest.mark.parametrize("stored", [None, "{damaged"])
def test_a_first_upgrade_lists_only_the_last_day_and_restarts_do_not_move_that(machine, monkeypatch, stored):
    monkeypatch.setattr(index_module, "PAGE_ROWS", 2)
    bridge = machine.bridge()
    for days in (9, 8, 7, 6, 1.1, 0.9):
        fail(bridge, f"{days} days ago", ago=days * DAY)
    bridge.stop()
    machine.state.seen_file.write_text(stored) if stored else machine.state.seen_file.unlink()
    bridge = machine.bridge()
    assert unseen(bridge) == ["0.9 days ago"]
    bridge.stop()

    for days, expected in ((2, ["0.9 days ago"]), (31, [])):
        with monkeypatch.context() as patch:
            patch.setattr("hermes_codex.bridge.failures.time", Later(days * DAY))
            bridge = machine.bridge()
            assert unseen(bridge) == expected
            bridge.stop()


class Later:
    def __init__(self, seconds):
        self.time = lambda: time.time() + seconds


def test_marking_needs_the_token_and_says_what_to_give(bridge):
    for body in ({}, {"through": "now"}, {"through": True}, {"ids": "one"}):
        reply = bridge.http("POST", "/failures/seen", body)
        assert reply.status == 400 and '"ids"' in reply.body["message"]
    assert bridge.http("POST", "/failures/seen", {"ids": []}, token="").status == 401
    assert bridge.http("GET", "/failures", token="").status == 401
