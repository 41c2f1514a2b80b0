"""A call that outlasts its time-out, and what `/wait`, `/cancel` and a new message then do."""

import errno
import json
import os
import threading
import time

import pytest

from hermes_codex.base.files import read_json
from hermes_codex.clients.hermes import held, overtime
from hermes_codex.clients.hermes.held import HeldCalls
from hermes_codex.core.call_events import call_task_id
from hermes_codex.mcp.catalog import WITHDRAWN
from tests.support.hermes_tool import ask, call_of, category
from tests.support.waiting import PATIENCE, leeway, until

pytestmark = pytest.mark.usefixtures("no_pause")
LONG_JOB = "@@hold\n@@say late"
BRIEFLY = str(leeway(0.1))


@pytest.fixture
def hasty(make_tool):
    return make_tool(HERMES_TASK_TIMEOUT=BRIEFLY)


@pytest.fixture
def time_out(hasty, gateway):
    def time_out(message=LONG_JOB, context="job", tool=hasty):
        before, result = len(gateway.ran), ask(tool, message, context)
        assert (category(result), '"/wait"' in result.text) == ("timeout", True), result
        until(lambda: len(gateway.ran) > before)
        return result

    return time_out


@pytest.fixture
def finish(hasty, gateway):
    def finish():
        gateway.release()
        assert hasty.wait_for_held_calls(PATIENCE)

    return finish


@pytest.mark.parametrize("blocking", [True, False])
def test_wait_collects_the_answer_and_the_conversation_goes_on(time_out, hasty, tool, gateway, reported, blocking):
    gateway.blocking = blocking
    assert "(context_id: job; profile: default)" in time_out().text
    assert "goes on" in ask(hasty, "/wait").text
    gateway.release()
    first, again = ask(tool, " /wait\n"), ask(tool, "/wait")
    assert (first.text, first.failed, "“@@hold @@say late”" in first.notes) == ("late", False, True)
    assert (again.text, "collected before" in first.notes, "collected before" in again.notes) == ("late", False, True)
    assert [method for method, _ in gateway.requests if method != "GetTask"] == ["SendMessage"]
    (events,) = reported()
    assert [(event["state"], event["reply"]) for event in events if event["phase"] == "finished"] == [
        ("COMPLETED", "late")
    ]
    following = ask(tool, "@@recall")
    assert (following.text, following.notes) == ("recall: late", "")
    assert category(ask(tool, "/wait")) == "nothing_pending"


def test_two_waits_at_once_both_get_the_answer(time_out, make_tool, gateway, background):
    time_out()
    begun = []
    waits = [background(ask, make_tool(), "/wait", progress=begun.append) for _ in range(2)]
    until(lambda: len(begun) == 2)
    gateway.release()
    assert [wait.result().text for wait in waits] == ["late", "late"]


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_new_message_gets_its_own_answer_and_is_told_of_the_late_one(time_out, finish, tool, gateway, has_ended):
    time_out()
    if has_ended:
        finish()
    new = ask(tool, "@@say mine")
    assert (new.text, "fresh conversation" in new.notes, "/wait" in new.notes) == ("mine", True, True)
    assert ("has ended" if has_ended else "still going on") in new.notes
    finish()
    late = ask(tool, "/wait")
    assert (late.text, "not the answer to any later message" in late.notes) == ("late", True)
    following = ask(tool, "@@recall")
    assert (following.text, following.notes) == ("recall: mine", "")


def test_several_late_answers_come_newest_first(time_out, finish, tool):
    time_out("@@hold\n@@say older")
    assert "older”) timed out" in time_out("@@hold\n@@say newer").notes
    finish()
    newer, older = ask(tool, "/wait"), ask(tool, "/wait")
    assert (newer.text, older.text) == ("newer", "older")
    assert ("older”) timed out" in newer.notes, "/wait" in older.notes) == (True, False)
    assert ask(tool, "@@recall").text == "recall: newer"


@pytest.mark.parametrize(
    ("script", "told"),
    [("@@fail 402", "[no_credit]"), ("@@say [INPUT_REQUIRED] Which?", "Hermes asks this before it goes on")],
)
def test_a_late_failure_or_question_is_told_as_it_is(time_out, finish, tool, script, told):
    time_out(f"@@hold\n{script}")
    finish()
    result = ask(tool, "/wait")
    assert told in result.text + result.notes


def test_cancel_ends_it_in_hermes_and_in_the_history(time_out, tool, gateway, reported, tmp_path):
    time_out()
    result = ask(tool, "/cancel")
    assert (result.failed, result.text.startswith("Ended the call"), result.notes) == (False, True, "")
    assert (gateway.tasks[0].state, reported()[0][-1]["state"], len(reported())) == ("CANCELED", "CANCELED", 1)
    assert read_json(tmp_path / "inflight.json") == {}
    assert [category(ask(tool, word)) for word in ("/wait", "/cancel")] == ["canceled", "nothing_pending"]
    assert "fresh conversation" in ask(tool, "hi").notes


def test_cancel_does_not_throw_away_an_answer_that_has_come(time_out, finish, tool):
    time_out()
    finish()
    assert '"/wait" with context_id "job"' in ask(tool, "/cancel").text
    assert ask(tool, "/wait").text == "late"


@pytest.mark.parametrize(("cause", "left"), [(WITHDRAWN, "CANCELED"), ("", "WORKING")])
def test_a_wait_ends_the_call_only_if_the_client_cancelled_it(time_out, tool, gateway, cause, left):
    time_out()
    call = call_of("/wait")
    call.cancel(cause)
    tool.run(call)
    assert gateway.tasks[0].state == left


def test_an_answer_that_only_a_cancelled_wait_saw_is_still_uncollected(time_out, finish, tool):
    time_out()
    finish()
    (cancelled := threading.Event()).set()
    ask(tool, "/wait", cancelled=cancelled)
    assert "nobody has collected" in ask(tool, "hi").notes


def test_with_nothing_to_wait_for_the_error_says_where_something_is(time_out, make_tool, tool, gateway, reported):
    assert [category(ask(tool, word)) for word in ("/wait", "/cancel", "/Wait", "/cancel all")] == [
        "nothing_pending"
    ] * 4
    assert (gateway.requests, reported()) == ([], [])
    time_out()
    elsewhere = make_tool(HERMES_WEB_DEV_URL="cli:")
    for result in (ask(tool, "/wait", None), ask(tool, "/wait", "other"), ask(elsewhere, "/wait", profile="web-dev")):
        assert category(result) == "nothing_pending"
        assert '"/wait" with context_id "job" and profile "default"' in result.text


def test_a_run_of_the_bridge_can_neither_collect_nor_cancel(time_out, make_tool, gateway):
    time_out()
    run = make_tool(HERMES_CODEX_ORIGIN="hermes-codex-bridge")
    assert [category(ask(run, word)) for word in ("/wait", "/cancel")] == ["callback_refused"] * 2
    assert gateway.tasks[0].state == "WORKING"


def test_at_the_end_of_its_overtime_the_call_is_cancelled(time_out, make_tool, tool, gateway, reported):
    time_out(tool=make_tool(HERMES_TASK_TIMEOUT=BRIEFLY, HERMES_OVERTIME=str(leeway(0.3))))
    result = ask(tool, "/wait")
    assert (category(result), "raise HERMES_OVERTIME" in result.text) == ("timeout", True)
    assert (gateway.tasks[0].state, reported()[0][-1]["error"]) == ("CANCELED", result.text)


@pytest.mark.parametrize("obstacle", ["no folder", "too many"])
def test_a_call_that_cannot_be_held_is_cancelled_and_says_so(make_tool, gateway, state, monkeypatch, obstacle):
    state.create()
    if obstacle == "no folder":
        (state.root / "held").write_text("in the way")
    else:
        monkeypatch.setattr(overtime, "_MAX_CALLS", 0)
    result = ask(make_tool(HERMES_TASK_TIMEOUT=str(leeway(0.4))), LONG_JOB)
    assert (category(result), "cannot go on" in result.text, "/wait" in result.text) == ("timeout", True, False)
    assert gateway.tasks[0].state == "CANCELED"


def test_an_answer_that_meets_a_full_disk_is_saved_once_there_is_room(time_out, tool, gateway, monkeypatch):
    time_out()

    def full(*_):
        monkeypatch.setattr(held, "write_json", write_json)
        raise OSError(errno.ENOSPC, "No space left on device")

    write_json = held.write_json
    monkeypatch.setattr(overtime, "_RETRY", 0.01)
    monkeypatch.setattr(held, "write_json", full)
    gateway.release()
    assert (ask(tool, "/wait").text, held.write_json) == ("late", write_json)


@pytest.mark.parametrize(("name", "told"), [("end.json", "[writer_lost]"), ("call.json", "late")])
def test_a_damaged_record_costs_only_what_it_held(time_out, finish, tool, state, name, told):
    time_out()
    finish()
    next(state.root.glob(f"held/*/{name}")).write_text("{")
    assert ask(tool, "/wait").text.startswith(told)


def test_an_answer_is_kept_for_a_week_and_a_running_call_for_good(time_out, finish, tool, state):
    def left_after(days):
        for path in state.root.glob("held/**/*"):
            os.utime(path, (time.time() - days * 86400,) * 2)
        tool.tidy_up()
        return len(os.listdir(state.root / "held"))

    time_out()
    assert left_after(8) == 1
    finish()
    assert (left_after(6), left_after(8)) == (1, 0)


def test_forgetting_a_call_removes_its_text_and_no_other(time_out, finish, tool, state, reported):
    time_out(context="deleted")
    time_out(context="kept")
    finish()
    HeldCalls(state).forget([call_task_id(reported()[0][0])])
    assert (category(ask(tool, "/wait", "deleted")), ask(tool, "/wait", "kept").text) == ("nothing_pending", "late")
    assert len(os.listdir(state.root / "held")) == 1


def test_a_dead_servers_leftover_record_does_not_cancel_a_held_call(time_out, tool, gateway, tmp_path):
    time_out()
    path = tmp_path / "inflight.json"
    [entry] = read_json(path).values()
    path.write_text(json.dumps({"pending-left": entry | {"owner_pid": 2**31 - 4}}))
    tool.tidy_up()
    assert (read_json(path), gateway.tasks[0].state) == ({}, "WORKING")
