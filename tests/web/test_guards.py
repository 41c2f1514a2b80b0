import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.web.app import all_routes
from hermes_codex.web.auth import Auth
from hermes_codex.web.http import server
from tests.support.caller import answer_of, envelope, hermes_message, reply_on, state_of
from tests.support.waiting import until

SEND = envelope("SendMessage", {"message": hermes_message("@@say hi")})


def test_only_health_the_card_and_the_static_page_are_open(machine, bridge):
    opened = set()
    for route in all_routes(bridge.inside, Auth(bridge.inside.settings), threading.Event().set):
        body = SEND if route.method == "POST" else None
        if bridge.http(route.method, route.path.replace("{}", "x"), body, token="").status != 401:
            opened.add((route.method, re.sub(r"^/ui/.*\.(js|css|svg)$|^/ui/static/.*", "/ui", route.path)))

    assert {method for method, _ in opened} == {"GET"}
    assert {path for _, path in opened} == {
        "/",
        "/health",
        "/.well-known/agent-card.json",
        "/.well-known/agent.json",
        "/ui",
    }
    assert machine.starts() == []


@pytest.mark.parametrize("token", ["", "wrong", "tökén", "99999999999.abc"])
def test_a_401_says_where_the_token_is(machine, bridge, token):
    reply = bridge.http("POST", "/", SEND, token=token)

    assert reply.status == 401 and reply.headers["WWW-Authenticate"] == "Bearer"
    assert str(machine.state.token_file) in reply.body["message"] and bridge.token not in reply.raw.decode()


def test_the_inbound_token_can_only_report(machine, bridge):
    token = machine.state.inbound_token_file.read_text().strip()
    disguised = envelope("SendMessage", {"message": hermes_message("inbound/events")})

    assert bridge.http("POST", "/", disguised, token=token).status == 401
    assert bridge.http("GET", "/tasks", token=token).status == 401


def test_a_ticket_works_once_and_its_key_outlives_a_restart_but_never_reveals_the_token(machine, bridge):
    ticket = bridge.http("POST", "/ui/ticket").body["ticket"]
    key = bridge.http("POST", "/ui/key", token=ticket).body["key"]

    assert bridge.http("POST", "/ui/key", token=ticket).status == 401
    bridge.stop()
    bridge = machine.bridge()
    assert [bridge.http("GET", path, token=key).status for path in ("/tasks", "/monitor-token")] == [200, 401]
    bridge.stop()
    assert machine.bridge("--token", "another").http("GET", "/tasks", token=key).status == 401


def test_web_pages_are_kept_out_even_with_no_auth(machine):
    bridge = machine.bridge("--no-auth")
    attempts = {
        400: {"Host": "localhost.example"},
        403: {"Origin": "http://localhost:1"},
        415: {"Content-Type": "text/plain"},
    }
    assert {bridge.http("POST", "/", SEND, headers=headers).status for headers in attempts.values()} == attempts.keys()
    assert bridge.http("POST", "/", SEND, headers={"Origin": "null"}).status == 403
    assert machine.starts() == []
    assert bridge.http("POST", "/", SEND, headers={"Origin": bridge.url}).status == 200


def send_with(**message):
    return json.dumps(envelope("SendMessage", {"message": {"parts": [{"text": "x"}], **message}})).encode()


MALFORMED = [
    (b"\xff\xfe{}", -32700),
    (b"[" * 100_000, -32700),
    (b'{"id": NaN, "method": "GetTask"}', -32700),
    (b"null", -32600),
    (b'{"id": {}, "method": "GetTask"}', -32600),
    (b'{"id": 1e999, "method": "GetTask"}', -32600),
    (b'{"id": 1, "method": ["GetTask"]}', -32600),
    (b'{"id": "\\ud800", "method": "GetTask"}', -32602),
    (b'{"id": 1, "method": "SendMessage", "params": null}', -32602),
    (b'{"id": 1, "method": "SendMessage", "params": []}', -32602),
    (b'{"id": 1, "method": "tasks/get", "params": {"id": 7}}', -32602),
    (b'{"id": 1, "method": "tasks/query", "params": {"states": [{}]}}', -32602),
    (b'{"id": 1, "method": "internal/submit", "params": {"prompt": 7}}', -32602),
    (send_with(metadata=json.loads("[" * 200 + "]" * 200)), -32602),
    (send_with(parts="text"), -32602),
    (send_with(parts=[None]), -32602),
    (send_with(parts=[{"text": 7}]), -32602),
    (send_with(parts=[{"text": " \n"}]), -32602),
    (send_with(parts=[{"text": "half \ud83d"}]), -32602),
    (send_with(parts=[{"raw": "!!", "mediaType": "image/png"}]), -32602),
    (send_with(contextId="half \ud83d"), -32602),
    (send_with(contextId=["a"]), -32602),
    (send_with(contextId="c" * 300), -32602),
    (send_with(metadata={"workspace": "a\0b"}), -32602),
    (send_with(metadata={"model": "--help"}), -32602),
]


def test_every_malformed_request_gets_a_proper_error_and_harms_nothing(machine, bridge):
    for body, code in MALFORMED:
        reply = bridge.http("POST", "/", body)
        assert reply.body["error"]["code"] == code and reply.status in (200, 400), body[:200]
    assert bridge.listed() == []
    assert answer_of(bridge.send("@@say fine")) == "fine"


def test_a_body_that_cannot_be_read_is_refused_with_its_reason(bridge):
    bridge.server.body_timeout = 0.2
    chunked = bridge.head("Transfer-Encoding: chunked")
    requests = [
        (bridge.head("Content-Length: 2000000") + b"x" * 2_000_000, 413),
        (chunked + b"200000\r\n", 413),
        (bridge.head("Content-Length: 10") + b"{", 408),
        (bridge.head("Content-Length: -1"), 400),
        (bridge.head("Content-Length: 1", "Content-Length: 2") + b"{}", 400),
        (chunked + b"zz\r\n", 400),
        (b"GET /" + b"a" * 70_000 + b" HTTP/1.1\r\n\r\n", 414),
        (b"BREW / HTTP/1.1\r\n\r\n", 501),
        (b"nonsense\r\n\r\n", 400),
    ]
    for request, status in requests:
        reply = reply_on(bridge.connect(request))
        assert reply.status == status and reply.body["error"], request[:100]


def test_a_chunked_body_with_a_bom_is_ordinary(bridge):
    body = b"\xef\xbb\xbf" + json.dumps(envelope("SendMessage", {"message": hermes_message("@@say 你好")})).encode()
    chunks = b"".join(b"%x;x=y\r\n%s\r\n" % (len(piece), piece) for piece in (body[:2], body[2:]))

    reply = reply_on(bridge.connect(bridge.head("Transfer-Encoding: chunked") + chunks + b"0\r\n\r\n"))

    assert answer_of(reply.body["result"]) == "你好"


def test_health_and_cancel_get_through_when_every_place_to_wait_is_taken(machine, monkeypatch):
    monkeypatch.setattr(server, "MAX_WAITERS", 3)
    bridge = machine.bridge()
    task = bridge.submit("@@hold never", "job")
    with ThreadPoolExecutor(4) as pool:
        waits = [pool.submit(bridge.send, "/wait", "job") for _ in range(4)]
        until(lambda: any(wait.done() for wait in waits), "one caller to be sent away")

        assert bridge.get("/health")["ok"] and state_of(bridge.cancel(task)) == "canceled"
        assert sorted(state_of(wait.result()) for wait in waits) == ["canceled"] * 3 + ["working"]
