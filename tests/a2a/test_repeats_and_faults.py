"""A message that names a task, and things that go wrong while a request is being answered."""

import pytest

from hermes_codex.a2a.audience import GUEST_HEADER
from hermes_codex.bridge.service import Service
from tests.support.caller import answer_of, envelope, hermes_message
from tests.support.protocol import error_of, running_sidecar, subscribe


def at_once(text, **fields):
    return {"message": hermes_message(text, **fields), "configuration": {"returnImmediately": True}}


def test_a_resend_gets_its_task_even_after_the_task_that_it_named_has_ended(shared):
    first = shared.submit("@@hold named", "ctx-named")
    params = at_once("@@say follow-up", taskId=first["id"])
    second = shared.result("SendMessage", params)["task"]
    shared.machine.open_gate("named")
    shared.finished(second)
    again = shared.result("SendMessage", params)["task"]

    assert (again["id"], answer_of(again)) == (second["id"], "follow-up")
    assert shared.refusal("@@say follow-up", taskId=first["id"])["code"] == -32004


def test_a_control_word_with_a_task_id_never_acts_on_another_task(shared):
    older, newer = shared.submit("@@hold never", "ctx-two"), shared.submit("@@hold never either", "ctx-two")

    assert shared.refusal("/cancel", taskId=older["id"])["code"] == -32004
    assert shared.send("/cancel", taskId=newer["id"])["id"] == newer["id"]


def test_the_operator_cannot_continue_a_guests_task_in_a_conversation_of_their_own(shared):
    headers = {GUEST_HEADER: '{"owner": "tenant:red"}'}
    sent = shared.http("POST", "/guest", envelope("SendMessage", at_once("@@hold never")), headers=headers)

    assert error_of(shared, "SendMessage", at_once("go on", taskId=sent.body["result"]["task"]["id"]))["code"] == -32004


def test_a_subscriber_gets_the_result_of_a_task_that_is_deleted_as_it_ends(shared, monkeypatch):
    collect, task = Service.collect, shared.submit("@@hold deleted\n@@say last words")

    def deleted_first(service, task_id, owner):
        shared.inside.ledger.delete([task_id])
        return collect(service, task_id, owner)

    frames = subscribe(shared, task)
    monkeypatch.setattr(Service, "collect", deleted_first)
    shared.machine.open_gate("deleted")

    assert frames.results()[-2]["artifactUpdate"]["artifact"]["parts"][0]["text"] == "last words"


@pytest.mark.parametrize("through_sidecar", [False, True])
def test_a_fault_of_the_bridge_is_an_internal_error_in_the_callers_binding(shared, monkeypatch, through_sidecar):
    monkeypatch.setattr(Service, "collect", lambda *_: {}["private detail"])
    with running_sidecar(shared.machine) as sidecar:
        caller = sidecar if through_sidecar else shared
        error, rest = error_of(caller, "GetTask", {"id": "any"}), caller.http("GET", "/a2a/tasks/any")

    assert error["code"] == -32603 and "private" not in error["message"]
    assert (rest.status, rest.body["error"]["status"]) == (500, "INTERNAL")


def test_a_refused_text_file_is_not_blamed_on_a_type_that_the_card_offers(shared):
    error = shared.refusal("", parts=[{"raw": "aGk=", "mediaType": "text/plain"}])

    assert error["code"] == -32005 and 'A file of type "text/plain"' in error["message"]


def test_an_empty_body_that_names_a_version_is_a_parse_error(shared):
    reply = shared.http("POST", "/", b"", headers={"A2A-Version": "1.0"})

    assert (reply.status, reply.body["error"]["code"]) == (200, -32700)
