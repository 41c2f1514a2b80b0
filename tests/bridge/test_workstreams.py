import time

import pytest

from hermes_codex.core.workstream import DAY
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.waiting import until

ROTATING = {"WS_AUTO_ROTATE": "1"}


@pytest.fixture
def travel(monkeypatch):
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


def resolved(task):
    return task["metadata"]["resolvedContextId"]


def generations(bridge):
    return {row["context_id"]: row["status"] for row in bridge.get("/workstreams")["workstreams"]}


def test_both_forms_of_a_name_are_one_conversation(bridge):
    bridge.send("@@say one", "demo")
    task = bridge.send("@@recall", "ctx-demo#01")

    assert answer_of(task) == "recall: one" and task["contextId"] == "ctx-demo#01"
    assert generations(bridge) == {"ctx-demo#01": "active"}


def test_health_comes_from_codexs_figures_and_only_warns_by_default(machine):
    bridge = machine.bridge(env={"CODEX_HOME": str(machine.root / "elsewhere")})
    bridge.send("@@tokens 510000", "demo")
    [row] = bridge.get("/workstreams")["workstreams"]
    task = bridge.send("hi", "demo")

    assert (row["estimated_tokens"], row["message_count"], list(row["warnings"])) == (510_000, 1, ["context_tokens"])
    assert resolved(task) == "ctx-demo#01" and "510,000 tokens of context" in shown_to_hermes(task)


def test_a_rotation_tells_the_caller_and_hands_over_a_digest_and_the_options(machine):
    bridge = machine.bridge(env=ROTATING)
    bridge.send("/sandbox read-only\nPick a name.\n@@tokens 500000\n@@say Ada", "demo")
    rotated = bridge.send("@@say two", "ctx-demo#01")
    following = bridge.send("@@recall", "demo")

    assert resolved(rotated) == "ctx-demo#02" and "was rotated (500,000 tokens of context)" in shown_to_hermes(rotated)
    assert "Asked: Pick a name." in machine.starts()[1]["prompt"] and rotated["metadata"]["sandbox"] == "read-only"
    assert answer_of(following) == "recall: two" and "rotated" not in shown_to_hermes(following)
    assert generations(bridge) == {"ctx-demo#01": "archived", "ctx-demo#02": "active"}


def test_an_idle_workstream_rotates_and_its_archive_leaves_without_its_tasks_or_its_number(machine, travel):
    bridge = machine.bridge(env=ROTATING)
    first = bridge.send("@@say one", "demo")
    travel(8 * DAY)
    assert "8 days idle" in shown_to_hermes(bridge.send("two", "demo"))
    bridge.http("POST", "/workstreams/demo/close")
    travel(40 * DAY)
    bridge.inside.contexts.clean_up()

    assert generations(bridge) == {} and answer_of(bridge.task(first)) == "one"
    assert machine.transcript(first["metadata"]["sessionId"]).exists()
    assert resolved(bridge.send("three", "demo")) == "ctx-demo#03" and "Asked" not in machine.starts()[2]["prompt"]


def test_rotating_waits_for_unfinished_work_and_wait_still_finds_the_last_answer(machine, bridge):
    task = bridge.submit("@@hold gate\n@@say one", "a/b c")
    assert bridge.http("POST", "/workstreams/a%2Fb%20c/rotate").status == 409
    machine.open_gate("gate")
    bridge.finished(task)

    assert bridge.http("POST", "/workstreams/a%2Fb%20c/rotate").body["context_id"] == "ctx-a/b c#02"
    assert answer_of(bridge.send("/wait", "a/b c")) == "one"
    assert bridge.http("POST", "/workstreams/unknown/rotate").status == 404


def test_messages_with_no_context_share_a_thread_per_workspace_within_the_window(machine, travel):
    (machine.workspace / "sub").mkdir()
    bridge = machine.bridge(env={"WS_AUTO_EPHEMERAL": "1", "WS_EPHEMERAL_WINDOW_SECONDS": "600"})
    bridge.send("@@say one")

    assert answer_of(bridge.send("@@recall")) == "recall: one"
    assert answer_of(bridge.send("/workspace sub\n@@recall")) == "recall: "
    until(lambda: not bridge.inside.ledger.live())
    travel(601)
    assert answer_of(bridge.send("@@recall")) == "recall: "
