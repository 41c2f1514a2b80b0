"""HTTP+JSON, the card, and the errors that are not about one task."""

import pytest

from tests.support.caller import answer_of, hermes_message, state_of
from tests.support.protocol import Stream, error_of

CARD = "/.well-known/agent-card.json"


def test_http_json_sends_gets_follows_and_cancels_with_no_envelope(shared):
    done = shared.http("POST", "/a2a/message:send", {"message": hermes_message("@@say plain")}).body["task"]
    held = Stream(shared, "/a2a/any-tenant/message:stream", {"message": hermes_message("@@hold never")})
    path = f"/a2a/tasks/{next(held)['task']['id']}"
    followers = [Stream(shared, f"{path}:subscribe", method=method) for method in ("GET", "POST")]

    assert answer_of(shared.get(f"/a2a/tasks/{done['id']}")) == "plain"
    assert len(shared.get(f"/a2a/tasks/{done['id']}?historyLength=5")["history"]) == 2
    assert state_of(shared.http("POST", f"{path}:cancel").body) == "canceled"
    assert [state_of(list(one)[-1]["statusUpdate"]) for one in (held, *followers)] == ["canceled"] * 3
    late = shared.http("POST", f"/a2a/tasks/{done['id']}:cancel")
    assert (late.status, late.body["error"]["details"][0]["reason"]) == (400, "TASK_NOT_CANCELABLE")


@pytest.mark.parametrize(
    ("request_line", "body", "headers", "expected"),
    [
        ("GET /a2a/tasks/nope", None, {}, "404 NOT_FOUND TASK_NOT_FOUND"),
        ("GET /a2a/tasks?pageSize=many", None, {}, "400 INVALID_ARGUMENT INVALID_PARAMS"),
        ("GET /a2a/tasks", None, {"A2A-Version": "0.3"}, "400 FAILED_PRECONDITION VERSION_NOT_SUPPORTED"),
        ("GET /a2a/tasks?A2A-Version=2.0", None, {}, "400 FAILED_PRECONDITION VERSION_NOT_SUPPORTED"),
        ("GET /a2a/extendedAgentCard", None, {}, "400 FAILED_PRECONDITION UNSUPPORTED_OPERATION"),
        ("POST /a2a/message:stream", b"{nope", {}, "400 INVALID_ARGUMENT INVALID_REQUEST"),
        (
            "POST /a2a/message:send",
            {},
            {"Content-Type": "text/plain"},
            "400 INVALID_ARGUMENT CONTENT_TYPE_NOT_SUPPORTED",
        ),
    ],
)
def test_an_http_json_error_is_a_status_with_a_reason(shared, request_line, body, headers, expected):
    reply = shared.http(*request_line.split(), body, headers=headers)
    error = reply.body["error"]

    assert f"{reply.status} {error['status']} {error['details'][0]['reason']}" == expected
    assert error["code"] == reply.status


@pytest.mark.parametrize("path", ["/a2a/tasks", "/a2a/someone/tasks", "/guest/a2a/tasks"])
def test_http_json_needs_the_token(shared, path):
    assert shared.http("GET", path, token="").status == 401


def test_each_version_has_its_own_code_for_the_missing_extended_card(shared):
    assert error_of(shared, "GetExtendedAgentCard", {}, None)["code"] == -32004
    assert error_of(shared, "agent/getAuthenticatedExtendedCard", {}, None)["code"] == -32007


def test_the_card_names_every_interface_and_can_be_revalidated(shared):
    reply = shared.http("GET", CARD, token="")
    same = shared.http("GET", CARD, headers={"If-None-Match": f'"other", W/{reply.headers["ETag"]}'})

    assert [tuple(interface.values()) for interface in reply.body["supportedInterfaces"]] == [
        (shared.url, "JSONRPC", "1.0"),
        (f"{shared.url}/a2a", "HTTP+JSON", "1.0"),
        (shared.url, "JSONRPC", "0.3"),
    ]
    assert reply.body["capabilities"]["pushNotifications"] and reply.headers["Cache-Control"] == "max-age=300"
    assert (same.status, same.raw) == (304, b"")
    assert shared.http("GET", CARD, headers={"If-None-Match": '"other"'}).status == 200
