"""How real Codex's endings reach the caller."""

import json
import os
from pathlib import Path

from hermes_codex.clients.codex.app_server import app_server
from hermes_codex.clients.codex.program import Program
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.installation import free_port
from tests.support.scripted_model import MODEL
from tests.support.waiting import until

FAILURES = {
    '@@fail 503 {"code": "server_is_overloaded"}': "provider_error",
    "@@break": "provider_error",
    "@@limit 90000": "rate_limited",
    '@@break {"code": "insufficient_quota"}': "no_credit",
    "@@limit 90000 workspace_owner_usage_limit_reached": "spend_cap",
    "@@limit 90000 workspace_owner_credits_depleted": "no_credit",
    '@@fail 429 {"type": "usage_not_included"}': "not_in_plan",
    "@@fail 401 You are not authorized to access this model": "model_unavailable",
    '@@fail 404 {"code": "model_not_found", "message": "The model `gtp` does not exist."}': "model_unavailable",
    '@@break {"code": "context_length_exceeded"}': "context_full",
    "@@fail 418 Nobody has seen this before": "agent_error",
}


def test_each_kind_of_failure_has_its_reason_and_a_next_step(machine, codex):
    bridge = machine.bridge("--codex", codex, "--sandbox", "danger-full-access")  # which starts soonest
    tasks = {script: bridge.send(script) for script in FAILURES}

    assert {script: task["metadata"].get("reason") for script, task in tasks.items()} == FAILURES
    assert "Wait until 20" in shown_to_hermes(tasks["@@limit 90000"])
    assert "doctor --live" in shown_to_hermes(tasks["@@fail 418 Nobody has seen this before"])


def test_a_limit_and_a_cut_stream_are_waited_out_in_the_same_thread_across_a_kill(machine, codex):
    bridge = machine.bridge_process("--codex", codex)
    paused = bridge.send("@@run echo x >> ran.txt\n@@limit 4", "job")
    cut, at_once = bridge.submit("@@run echo x >> cut.txt\n@@break"), bridge.submit("The first call.\n@@limit 1")
    bridge.kill()
    bridge = machine.bridge_process("--codex", codex)

    assert state_of(paused) == "working" and "usage limit until" in shown_to_hermes(paused)
    assert [answer_of(bridge.finished(task)) for task in (paused, cut, at_once)] == ["ok"] * 3
    assert [(machine.workspace / name).read_text() for name in ("ran.txt", "cut.txt")] == ["x\n"] * 2
    assert bridge.task(paused)["metadata"]["receipt"]["tokens"]["output"] == 10
    last_request = (machine.root / "model.jsonl").read_text().splitlines()[-1]
    assert last_request.count("The first call.") == 1 and "cut short" in last_request


def test_usage_has_the_model_and_the_quota_that_codex_reported(machine, codex):
    bridge = machine.bridge("--codex", codex)
    bridge.send("@@tokens 700\n@@usage 42\n@@say hi")
    report = bridge.get("/usage")

    assert [(row["model"], row["input"], row["output"]) for row in report["by_model"]] == [(MODEL, 700, 5)]
    assert [(one["used_percent"], one["window_minutes"], one["has_reset"]) for one in report["quota"]] == [
        (42, 300, False)
    ]


def test_a_wrong_model_name_is_remembered_and_the_advice_undoes_that(machine, codex):
    bridge = machine.bridge("--codex", codex)
    failed = bridge.send("/model no-such-model\nhi", "job")

    assert failed["metadata"]["reason"] == "model_unavailable" and "/model default" in shown_to_hermes(failed)
    assert answer_of(bridge.send("/model default\n@@say fine", "job")) == "fine"


def test_a_model_that_cannot_be_reached_is_named_as_the_cause(machine, codex):
    real_agents.make_codex_home(machine.home, f"http://127.0.0.1:{free_port()}/v1")
    bridge = machine.bridge("--codex", codex)
    task = bridge.submit("hi")
    until(lambda: "Codex is offline" in shown_to_hermes(bridge.task(task)))

    assert state_of(bridge.cancel(task)) == "canceled"


def test_of_several_messages_the_last_is_the_answer_and_all_are_kept(machine, codex):
    bridge = machine.bridge("--codex", codex)
    task = bridge.send("@@aside Looking.\n@@run true\n@@aside Found it.\n@@say Mended.")
    failed = bridge.send("@@aside All done.\n@@run true\n@@fail 400")

    assert answer_of(task) == "Mended."
    assert [one["text"] for one in bridge.events(task) if one["kind"] == "message"] == [
        "Looking.",
        "Found it.",
        "Mended.",
    ]
    assert state_of(failed) == "failed" and "Its last message: All done." in shown_to_hermes(failed)


def test_a_damaged_thread_is_replaced_and_the_caller_is_told(machine, codex):
    bridge = machine.bridge("--codex", codex)
    first = bridge.send("@@say one", "job")
    until(lambda: not any(machine.state.runs.iterdir()))
    os.truncate(machine.transcript(first["metadata"]["sessionId"]), 100)
    second = bridge.send("@@say two", "job")

    assert answer_of(second) == "two" and "gone or damaged" in shown_to_hermes(second)
    assert answer_of(bridge.send("@@recall", "job")) == "recall: two"


def test_a_turn_after_a_revert_has_its_tokens_and_its_sandbox(machine, codex):
    bridge = machine.bridge("--codex", codex)
    thread = bridge.send("@@say one", "job")["metadata"]["sessionId"]
    bridge.send("@@say two", "job")
    until(lambda: not any(machine.state.runs.iterdir()))
    transcript = machine.transcript(thread)
    records = map(json.loads, transcript.read_bytes().splitlines())
    last_turn = [record["payload"]["turn_id"] for record in records if record["type"] == "turn_context"][-1]
    with app_server(Program(Path(codex), machine.env)) as server:
        server.request("thread/resume", threadId=thread, excludeTurns=True, sandbox="read-only")
        server.request("thread/revert", threadId=thread, beforeTurnId=last_turn)
    task = bridge.send("@@tokens 777\n@@recall", "job")

    assert answer_of(task) == "recall: one" and len(list(transcript.parent.glob(f"*{thread}*"))) == 2
    receipt = task["metadata"]["receipt"]
    assert receipt["tokens"] == {"input": 777, "cachedInput": 0, "output": 5} and receipt["inForce"]
