"""What Codex is told, and what the bridge is told, for each thing that a gateway can do."""

import json
import re
import threading

import pytest

from hermes_codex.base.files import read_json
from tests.support.fake_gateway import FakeGateway
from tests.support.hermes_tool import ask, category
from tests.support.waiting import leeway, until

pytestmark = pytest.mark.usefixtures("no_pause")


def test_a_call_is_answered_exactly_and_reported_whole(tool, gateway, reported):
    message = "【目标】 café\u00a0\u2028🙂\n" + "x" * 40_000
    result = ask(tool, message)
    assert (result.text, result.notes, result.failed) == (f"Hermes heard: {message}", "", False)
    ((started, finished),) = reported()
    assert (started["phase"], started["message"], started["context_id"]) == ("started", message, "job")
    assert started["timeout_seconds"] > 300
    assert (finished["gateway_task_id"], finished["gateway_state"]) == (gateway.tasks[0].id, "TASK_STATE_COMPLETED")
    assert (finished["state"], finished["reply"]) == ("COMPLETED", result.text)
    assert gateway.requests == [("SendMessage", 200)]


def test_a_generated_context_id_can_be_followed_up(tool):
    first = ask(tool, "@@say one", None)
    assert first.text == "one"
    assert ask(tool, "@@recall", re.search(r'context_id "(.+)"', first.notes)[1]).text == "recall: one"


def test_a_long_reply_is_cut_for_codex_but_not_for_the_bridge(tool, reported):
    assert ask(tool, "@@big 200005").text == "x" * 200_000 + "\n[cut here: 5 more characters]"
    assert len(reported()[0][-1]["reply"]) == 200_005


def test_a_question_comes_with_the_context_to_answer_on(tool, reported):
    result = ask(tool, "@@say [INPUT_REQUIRED] Which file?")
    assert (result.text, result.failed) == ("Which file?", False)
    assert 'context_id "job"' in result.notes
    assert reported()[0][-1]["state"] == "INPUT_REQUIRED"
    assert "Which file?" in ask(tool, "@@recall").text


@pytest.mark.parametrize(
    ("script", "kind", "told", "final", "moves"),
    [
        ("@@empty", "empty_reply", "may have run", "FAILED", True),
        ("@@fail 400", "provider_error", "model provider failed", "FAILED", False),
        ("@@fail 429", "provider_error", "Wait a minute", "FAILED", False),
        ("@@fail 402", "no_credit", "add credit", "FAILED", False),
        ("@@fail 413", "context_full", "has dropped this conversation", "FAILED", False),
        ("@@end FAILED [agent did not reply in time]", "timeout", "A2A_REPLY_TIMEOUT", "FAILED", True),
        ("@@end FAILED [agent shutting down]", "task_failed", "shutting down", "FAILED", True),
        ("@@end FAILED Dispatch failed", "task_failed", "Dispatch failed", "FAILED", False),
        ("@@end AUTH_REQUIRED Sign in", "task_failed", "AUTH_REQUIRED: Sign in", "FAILED", True),
        ("@@end REJECTED Not today", "rejected", "Not today", "REJECTED", False),
        ("@@end CANCELED", "canceled", "Someone cancelled", "CANCELED", True),
    ],
)
def test_a_failure_is_told_as_it_is(tool, gateway, reported, script, kind, told, final, moves):
    result = ask(tool, script)
    assert category(result) == kind
    assert told in result.text
    assert f"context_id: job; Hermes task: {gateway.tasks[0].id}" in result.text
    finished = reported()[0][-1]
    assert (finished["state"], finished["error_category"], finished["error"]) == (final, kind, result.text)
    assert ("next call" in result.text) == moves
    following = ask(tool, "@@say next")
    assert (following.text, "fresh conversation" in following.notes) == ("next", moves)
    assert (gateway.tasks[1].context != "job") == moves
    assert gateway.ran == [script, "@@say next"]


def test_an_answer_may_open_with_a_warning_sign(tool):
    result = ask(tool, "@@say ⚠️ The payment provider takes nothing under 50 cents.")
    assert (result.text, result.notes, result.failed) == (
        "⚠️ The payment provider takes nothing under 50 cents.",
        "",
        False,
    )


@pytest.mark.parametrize("opening", ["", "[INPUT_REQUIRED] "])
def test_a_redacted_reply_says_how_to_get_the_exact_text(tool, reported, opening):
    result = ask(tool, f"@@say {opening}Clone [redacted-email]:shop.git")
    assert (result.text, result.failed) == ("Clone [redacted-email]:shop.git", False)
    assert "write it to a file" in result.notes
    assert "write it to a file" in reported()[0][-1]["notice"]


def test_a_dropped_connection_is_never_sent_again(tool, gateway):
    assert category(ask(tool, "@@drop\n@@hold")) == "submission_unknown"
    assert len(gateway.tasks) == 1
    assert ask(tool, "@@say mine").text == "mine"


def test_a_starting_gateway_cannot_hand_its_late_answer_to_the_next_call(tool, gateway):
    gateway.starting = True
    assert category(ask(tool, "@@hold\n@@say late")) == "empty_reply"
    gateway.starting = False
    assert ask(tool, "@@say mine").text == "mine"


def test_the_turn_cap_says_what_to_do(tool, gateway):
    gateway.turn_cap = 0
    result = ask(tool, "hi")
    assert category(result) == "turn_cap"
    assert "Anti-loop protection" in result.text
    assert "new context_id" in result.text


def test_a_gateway_that_is_down_says_how_to_start_it_and_costs_no_conversation(tool, gateway, reported):
    ask(tool, "hi")
    gateway.close()
    result = ask(tool, "hi")
    assert category(result) == "unreachable"
    assert "hermes gateway run" in result.text
    assert reported()[1][-1]["state"] == "FAILED"
    with FakeGateway(port=int(gateway.url.rpartition(":")[2])) as restarted:
        assert ask(tool, "hi").notes == ""
        assert restarted.tasks[0].context == "job"


def test_the_token_comes_from_the_variable_or_else_the_file(make_tool, gateway, state):
    gateway.token = "right-token"
    state.create()
    (state.root / "hermes.token").write_bytes(b"\xef\xbb\xbfright-token\r\n")
    assert ask(make_tool(), "@@say in").text == "in"
    refused = ask(make_tool(HERMES_A2A_TOKEN="wrong-token"), "hi")
    assert category(refused) == "unauthorized"
    assert "HERMES_A2A_TOKEN" in refused.text
    assert "wrong-token" not in refused.text
    assert category(ask(make_tool(HERMES_A2A_TOKEN="two\nlines"), "hi")) == "configuration"


def test_the_rate_limit_means_wait(make_tool, gateway, background):
    gateway.rate_limit = 0
    pending = background(ask, make_tool(HERMES_POLL_INTERVAL="0.02"), "@@say in")
    until(lambda: ("SendMessage", 429) in gateway.requests)
    gateway.rate_limit = 60
    assert pending.result().text == "in"
    assert gateway.ran == ["@@say in"]


def test_a_lasting_rate_limit_says_that_nothing_was_sent(make_tool, gateway):
    gateway.rate_limit = 0
    result = ask(make_tool(HERMES_TASK_TIMEOUT=str(leeway(0.6))), "hi")
    assert category(result) == "rate_limited"
    assert "Nothing was sent" in result.text


def test_a_working_task_is_polled_through_a_rate_limit(make_tool, gateway, background, reported, tmp_path):
    gateway.blocking, gateway.rate_limit = False, 2
    pending = background(ask, make_tool(HERMES_POLL_INTERVAL="0.02"), "@@hold\n@@say done")
    until(lambda: ("GetTask", 429) in gateway.requests)
    assert list(read_json(tmp_path / "inflight.json")) == [gateway.tasks[0].id]
    gateway.rate_limit = 1000
    gateway.release()
    assert pending.result().text == "done"
    assert [event["phase"] for event in reported()[0]] == ["started", "accepted", "finished"]
    assert read_json(tmp_path / "inflight.json") == {}


def test_a_task_that_the_gateway_forgets_is_lost_not_resent(tool, gateway, background):
    gateway.blocking = False
    pending = background(ask, tool, "@@hold")
    until(lambda: gateway.tasks).clear()
    assert category(pending.result()) == "task_lost"
    assert gateway.ran == ["@@hold"]


def test_a_gateway_with_only_the_old_method_names_works(tool, gateway):
    gateway.old_names_only, gateway.blocking = True, False
    assert ask(tool, "@@sleep 0.05\n@@say old").text == "old"
    assert len(gateway.ran) == 1


@pytest.mark.parametrize("blocking", [True, False])
def test_with_no_overtime_a_time_out_cancels_and_moves_the_context_for_good(make_tool, gateway, reported, blocking):
    gateway.blocking = blocking
    result = ask(make_tool(HERMES_TASK_TIMEOUT=str(leeway(0.4)), HERMES_OVERTIME="0"), "@@hold\n@@say late")
    assert category(result) == "timeout"
    assert gateway.tasks[0].id in result.text
    assert gateway.tasks[0].state == "CANCELED"
    tool = make_tool()
    assert "fresh conversation" in ask(tool, "@@say mine").notes
    assert "fresh conversation" in reported()[1][-1]["notice"]
    later = ask(tool, "@@recall")
    assert (later.text, later.notes) == ("recall: mine", "")
    assert {call[0]["context_id"] for call in reported()} == {"job"}


def test_the_http_time_out_does_not_cut_a_blocking_send(make_tool, monkeypatch):
    monkeypatch.setattr("hermes_codex.mcp.progress.PROGRESS_INTERVAL", 0.02)
    steps = []
    tool = make_tool(HERMES_HTTP_TIMEOUT=str(leeway(0.1)))
    assert ask(tool, f"@@sleep {leeway(0.25)}\n@@say slow", progress=steps.append).text == "slow"
    assert steps[-1].startswith("Waiting for Hermes")


def test_only_calls_on_one_gateway_and_context_wait_for_each_other(make_tool, tool, gateway, background):
    first = background(ask, tool, "@@hold\n@@say first")
    until(lambda: gateway.ran)
    assert ask(tool, "@@say other", "other").text == "other"
    same_gateway = make_tool(HERMES_TASK_TIMEOUT="0.2", HERMES_WEB_DEV_URL=gateway.url + "/")
    assert category(ask(same_gateway, "hi", profile="web-dev")) == "busy"
    cancelled = threading.Event()
    waiting = background(ask, tool, "hi", cancelled=cancelled)
    cancelled.set()
    assert category(waiting.result()) == "canceled"
    gateway.release()
    assert first.result().text == "first"
    assert ask(tool, "@@recall").text == "recall: first"


def test_a_run_of_the_bridge_cannot_call_back_unless_allowed(make_tool, tool, gateway, reported):
    result = ask(tool, "hi", meta={"x-codex-turn-metadata": {"thread_source": "hermes-codex-bridge"}})
    assert category(result) == "callback_refused"
    assert "final answer" in result.text
    assert "--allow-callback" in result.text
    assert (gateway.requests, reported()[0][-1]["state"]) == ([], "REJECTED")
    allowed = make_tool(HERMES_CODEX_ORIGIN="hermes-codex-bridge-callback", HERMES_UNGUARDED_PROFILES="default")
    assert not ask(allowed, "hi").failed


def test_a_broken_outbox_or_state_file_fails_no_call(tool, state, tmp_path):
    state.create()
    state.outbox.write_text("in the way")
    (tmp_path / "inflight.json").mkdir()
    result = ask(tool, "@@say fine")
    assert (result.text, result.notes) == ("fine", "")


def test_with_no_state_directory_each_call_gets_a_conversation_of_its_own(tool, gateway, state):
    state.root.write_text("in the way")
    results = [ask(tool, f"@@say {number}") for number in range(2)]
    assert [result.text for result in results] == ["0", "1"]
    assert "cannot be written" in results[0].notes
    assert len({"job", *(task.context for task in gateway.tasks)}) == 3


def test_the_originals_dead_records_are_settled(make_tool, gateway, tmp_path, background):
    background(ask, make_tool(HERMES_STATE_FILE=str(tmp_path / "other.json")), "@@hold", "a")
    background(ask, make_tool(), "@@hold", "b")
    until(lambda: len(gateway.tasks) == 2)
    ask(make_tool(), "hi", "c")
    tasks = {task.context: task for task in gateway.tasks}
    path, dead = tmp_path / "inflight.json", {"owner_pid": 2**31 - 4, "profile": "default"}
    kept = read_json(path) | {"task-away": dead | {"profile": "web-dev"}, "task-other": dead | {"profile": "other"}}
    path.write_text(json.dumps(kept | {tasks["a"].id: dead, tasks["c"].id: dead, "task-gone": dead, "junk": 1}))
    with FakeGateway(token="unknown to us") as closed_to_us:
        make_tool(HERMES_WEB_DEV_URL=closed_to_us.url).tidy_up()
    assert read_json(path) == kept
    assert [tasks[name].state for name in "abc"] == ["CANCELED", "WORKING", "COMPLETED"]


def test_a_dead_servers_leftover_record_does_not_cancel_a_living_call(make_tool, gateway, tmp_path, background):
    background(ask, make_tool(), "@@hold", "a")
    until(lambda: gateway.tasks)
    path = tmp_path / "inflight.json"
    [entry] = read_json(path).values()
    path.write_text(json.dumps({"pending-left": entry | {"owner_pid": 2**31 - 4}}))

    make_tool().tidy_up()

    assert read_json(path) == {} and gateway.tasks[0].state == "WORKING"
