"""A verb acts once, however often and under whichever id it comes."""

import pytest

from hermes_codex.bridge.history.deletion import Deletion
from hermes_codex.clients.hermes.exchange import CallOutcome
from hermes_codex.clients.hermes.held import HeldCalls, Particulars
from tests.copies.test_verbs_in_place import names
from tests.support.caller import answer_of, state_of
from tests.support.waiting import until


def hang_up_on(bridge, text, has_acted):
    """Send a verb, and go away before the bridge has seen it."""
    with bridge.inside.dispatcher._lock:
        bridge.begin_send(text, "job").close()
    until(has_acted, "the verb to act")
    until(lambda: not bridge.server.busy, "its request to end")


def test_an_undo_whose_reply_never_arrived_is_not_repeated_under_a_new_id_even_after_a_restart(machine, bridge):
    for name in "ab":
        bridge.send(f"@@write {name} x", "job")
    hang_up_on(bridge, "/undo", lambda: names(machine) == ["a"])
    bridge.stop()
    bridge = machine.bridge()

    again = answer_of(bridge.send("/undo", "job", "new id"))
    assert "- deleted b" in again and "send it once more" in again and names(machine) == ["a"]
    assert "has come before" in answer_of(bridge.send("/undo", "job", "new id")) and names(machine) == ["a"]
    assert "- deleted a" in answer_of(bridge.send("/undo", "job"))


def test_after_another_task_the_same_words_are_a_new_request(machine, bridge):
    bridge.send("@@write a x", "job")
    hang_up_on(bridge, "/undo", lambda: names(machine) == [])
    bridge.send("@@write b x", "job")

    assert "- deleted b" in answer_of(bridge.send("/undo", "job"))


def test_the_pages_restore_acts_once_for_one_id(machine, bridge):
    for text in ("@@write a x", "@@write b x", "/undo", "/undo"):
        bridge.send(text, "job")
    replies = [bridge.http("POST", "/changes/restore", {"context": "job", "message_id": id}) for id in "xxy"]

    assert [[one["path"] for one in reply.body["files"]] for reply in replies] == [["a"], ["a"], ["b"]]


@pytest.mark.parametrize("words", ["/cancel", "/cancel all"])
def test_a_cancel_that_is_sent_twice_stops_no_other_task(machine, bridge, words):
    first = bridge.submit("@@hold first", "job")
    bridge.send(words, "job", "same id")
    second = bridge.submit("@@hold second", "job")
    bridge.stop()
    bridge = machine.bridge()
    bridge.send(words, "job", "same id")
    machine.open_gate("second")

    assert [state_of(bridge.finished(task)) for task in (first, second)] == ["canceled", "completed"]


def test_a_cancel_whose_reply_never_arrived_does_not_go_on_to_the_next_task(machine, bridge):
    running, queued = bridge.submit("@@hold first", "job"), bridge.submit("never", "job")
    with bridge.inside.service.parts.canceling:
        bridge.begin_send("/cancel", "job").close()
    bridge.finished(queued)
    until(lambda: not bridge.server.busy, "its request to end")

    assert bridge.send("/cancel", "job")["id"] == queued["id"] and state_of(bridge.task(running)) == "working"
    assert bridge.send("/cancel", "job")["id"] == running["id"]


@pytest.mark.parametrize("route", ["one task", "the dashboard's"])
def test_deleting_a_call_removes_its_held_answer_and_no_other(machine, bridge, route):
    tasks = [bridge.send("hi") for _ in "12"]
    for task in tasks:
        call = HeldCalls(machine.state).add("hermes", Particulars(task_id=task["id"]))
        call.save(CallOutcome(error=f"late answer to {task['id']}"))
        call.release()
    if route == "one task":
        bridge.http("DELETE", f"/tasks/{tasks[0]['id']}")
    else:
        Deletion(bridge.inside.settings, bridge.inside.ledger).delete([tasks[0]["id"]], [])

    assert [bool(machine.files_holding(f"late answer to {task['id']}")) for task in tasks] == [False, True]
