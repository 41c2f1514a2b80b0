import pytest

from tests.support.caller import answer_of, hermes_message, shown_to_hermes

V03_MESSAGE = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "@@say hi"}]}


def test_hermes_gets_its_own_context_back_and_a_receipt_after_the_exact_answer(bridge):
    task = bridge.send("@@say exactly this", "my ctx/1")

    assert (task["contextId"], task["metadata"]["resolvedContextId"]) == ("my ctx/1", "ctx-my ctx/1#01")
    answer, receipt = task["artifacts"][0]["parts"]
    assert answer["text"] == "exactly this" and "No files changed" in receipt["text"]
    assert task.keys() == {"id", "contextId", "status", "artifacts", "metadata"}


def test_a_versionless_get_answers_in_the_dialect_that_made_the_task(bridge):
    modern = bridge.result("message/send", {"message": V03_MESSAGE}, None)
    old = bridge.result("message/send", {"message": {"parts": [{"kind": "text", "text": "hi"}]}}, None)

    assert modern["kind"] == "task" and modern["artifacts"][0]["parts"][0] == {"kind": "text", "text": "hi"}
    assert bridge.result("tasks/get", {"id": modern["id"]}, None)["status"]["state"] == "completed"
    assert bridge.result("tasks/get", {"id": old["id"]}, None)["status"]["state"] == "TASK_STATE_COMPLETED"
    assert len(old["artifacts"][0]["parts"]) == 1


def test_the_originals_lenient_spellings_work(bridge):
    params = {
        "message": {"parts": [{"root": {"text": "@@say hi"}}]},
        "context_id": "demo",
        "config": {"blocking": False},
    }
    task = bridge.result("SendMessage", params, None)

    assert task["contextId"] == "ctx-demo#01" and task["status"]["state"] == "TASK_STATE_WORKING"
    assert answer_of(bridge.finished(task)) == "hi"
    assert {bridge.result("GetTask", {name: task["id"]}, None)["id"] for name in ("taskId", "task_id")} == {task["id"]}
    for query, expected in (({"state": "TASK_STATE_COMPLETED"}, 1), ({"states": ["failed", "WORKING"]}, 0)):
        assert len(bridge.result("QueryTasks", query, None)["tasks"]) == expected


def test_internal_submit_and_cancel_answer_bare_and_keep_the_task(machine, bridge):
    submitted = bridge.rpc("internal/submit", {"prompt": "@@hold never", "context_id": "ctx-1"}).body
    machine.await_start("@@hold")
    canceled = bridge.rpc("internal/cancel", {"task_id": submitted["task_id"]}).body

    assert submitted["ok"] is True and canceled.keys() == {"ok", "message"} and canceled["ok"] is True
    assert bridge.get(f"/internal/tasks/{submitted['task_id']}")["state"] == "TASK_STATE_CANCELED"
    assert bridge.rpc("internal/cancel", {"task_id": "nope"}).body["ok"] is False


def test_errors_are_on_http_200_except_for_the_originals_callers(bridge):
    done = bridge.send("hi")
    found = {
        "unknown": bridge.rpc("GetTask", {"id": "nope"}, "1.0"),
        "unknown, legacy": bridge.rpc("GetTask", {"id": "nope"}),
        "finished": bridge.rpc("CancelTask", {"id": done["id"]}, "1.0.1"),
        "continued": bridge.rpc("SendMessage", {"message": hermes_message("x", taskId=done["id"])}, "1.0"),
        "version": bridge.rpc("GetTask", {"id": done["id"]}, "2.0"),
        "method": bridge.rpc("no/such", {}),
    }
    assert {name: (reply.status, reply.body["error"]["code"]) for name, reply in found.items()} == {
        "unknown": (200, -32001),
        "unknown, legacy": (404, -32001),
        "finished": (200, -32002),
        "continued": (200, -32004),
        "version": (200, -32009),
        "method": (400, -32601),
    }
    assert found["unknown"].body["error"]["data"][0]["reason"] == "TASK_NOT_FOUND"


def test_data_parts_arrive_as_json_text(machine, bridge):
    task = bridge.send("", parts=[{"text": "Use this:"}, {"data": {"名": [1, None]}}])

    assert answer_of(task) == "ok" and machine.starts()[0]["prompt"].endswith('Use this:\n{"名": [1, null]}')


@pytest.mark.parametrize("part", [{"url": "http://127.0.0.1:1/a.png"}, {"raw": "AA==", "mediaType": "application/pdf"}])
def test_urls_and_other_types_are_refused(machine, bridge, part):
    assert bridge.refusal("", parts=[{"text": "look"}, part])["code"] == -32005
    assert bridge.listed() == []


def test_the_card_is_public_and_teaches_long_jobs_and_options(machine, bridge):
    card = bridge.http("GET", "/.well-known/agent.json", token="").body
    taught = card["description"] + "".join(skill["description"] for skill in card["skills"])

    assert all(word in taught for word in ("/wait", "/status", "/cancel", "/workspace", "/sandbox", "/model"))
    assert card["supportedInterfaces"][0] == {"url": bridge.url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    assert machine.root.name not in str(card).replace("this machine", "")


def test_an_empty_answer_is_named_as_such(bridge):
    task = bridge.send("@@replay empty_answer")

    assert answer_of(task) == "" and "without a final message" in shown_to_hermes(task)
