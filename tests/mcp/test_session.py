import json
import queue

import pytest

from hermes_codex.base.errors import Unavailable
from hermes_codex.mcp import session as session_module
from hermes_codex.mcp.catalog import Catalog, Prompt, Tool, text_result
from hermes_codex.mcp.framing import Frame
from hermes_codex.mcp.schema import object_schema
from hermes_codex.mcp.session import McpSession
from tests.support.waiting import PATIENCE

AT = "io.modelcontextprotocol/"
STATELESS = {AT + "protocolVersion": "2026-07-28", AT + "clientCapabilities": {}}
TEXT = {"type": "string", "minLength": 1, "maxLength": 9, "pattern": "^[a-z]+$"}
TIMES = {"type": "integer", "minimum": 1, "default": 1}


def echo(call):
    text = call.arguments["text"]
    if text == "refuse":
        raise Unavailable("Not now.")
    if text == "crash":
        raise KeyError("secret detail")
    if text == "wait":
        call.cancelled.wait(PATIENCE)
    call.progress("one")
    call.progress("two")
    return text_result(text * call.arguments["times"])


class Client:
    def __init__(self, prompts=()):
        self.output = queue.Queue()
        tool = Tool("echo", "Echoes.", object_schema({"text": TEXT, "times": TIMES}, "text"), echo)
        self.session = McpSession(Catalog("test", "Use echo.", [tool], prompts), self.output.put)

    def send(self, message, headed=False):
        self.session.receive(Frame(message if type(message) is bytes else json.dumps(message).encode(), headed=headed))

    def next(self):
        return json.loads(self.output.get(timeout=PATIENCE))

    def ask(self, message):
        self.send(message)
        return self.next()


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def call(text, id=1, **meta):
    return request("tools/call", id, name="echo", arguments={"text": text}, _meta=meta)


def cancel(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


@pytest.fixture
def client():
    client = Client()
    yield client
    client.session.close(PATIENCE)


@pytest.mark.parametrize("asked", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_initialize_echoes_a_known_revision(client, asked):
    result = client.ask(request("initialize", protocolVersion=asked))["result"]
    assert (result["protocolVersion"], result["instructions"]) == (asked, "Use echo.")
    assert result["capabilities"] == {"tools": {"listChanged": False}}


@pytest.mark.parametrize("asked", ["2026-07-28", None, []])
def test_initialize_offers_the_last_handshake_revision_otherwise(client, asked):
    assert client.ask(request("initialize", protocolVersion=asked))["result"]["protocolVersion"] == "2025-11-25"


def test_stateless_requests_need_no_handshake(client):
    assert client.ask(call("hi", **STATELESS))["result"]["resultType"] == "complete"
    for method in ("tools/list", "server/discover"):
        result = client.ask(request(method, _meta=STATELESS))["result"]
        assert (result["ttlMs"], result["cacheScope"]) == (60_000, "private")
        assert result["_meta"][AT + "serverInfo"]["name"] == "test"
    assert "2026-07-28" in result["supportedVersions"]


def test_an_unknown_revision_is_told_the_known_ones(client):
    error = client.ask(request("tools/list", _meta=STATELESS | {AT + "protocolVersion": "2099-01-01"}))["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    assert "2026-07-28" in error["data"]["supported"]


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (b"{", -32700),
        (b"\xff", -32700),
        pytest.param(b"[" * 100_000, -32700, id="deep"),
        ([], -32600),
        (7, -32600),
        ({"id": 1}, -32600),
        (request("ping", id=None), -32600),
        (request("ping", id=True), -32600),
        (request("resources/list"), -32601),
        (request("prompts/list"), -32601),
        ({"id": 1, "method": "ping", "params": []}, -32602),
        (request("tools/list", _meta={AT + "protocolVersion": "2026-07-28"}), -32602),
        (request("tools/list", _meta=3), -32602),
        (request("tools/call", name="nope"), -32602),
        (request("tools/call", name=[]), -32602),
        (request("tools/call", name="echo", arguments="x"), -32602),
        (call("crash"), -32603),
    ],
)
def test_a_bad_request_gets_its_error_and_the_next_is_unharmed(client, message, code):
    error = client.ask(message)["error"]
    assert error["code"] == code
    assert "secret detail" not in error["message"]
    assert client.ask(request("ping", id=0)) == {"jsonrpc": "2.0", "id": 0, "result": {}}


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({}, "'text' is missing"),
        ({"text": " "}, "not be empty"),
        ({"text": 1}, "type string"),
        ({"text": "a" * 10}, "at most 9 characters, not 10"),
        ({"text": "a\n"}, "must match"),
        ({"text": "\ud800"}, "lone surrogate"),
        ({"text": "a", "times": True}, "type integer"),
        ({"text": "a", "times": 0}, "at least 1"),
        ({"text": "a", "txet": 1}, "no argument 'txet'"),
        ({"text": "refuse"}, "Not now."),
    ],
)
def test_what_a_model_can_fix_is_a_tool_error(client, arguments, told):
    result = client.ask(request("tools/call", name="echo", arguments=arguments))["result"]
    assert result["isError"]
    assert told in result["content"][0]["text"]


def test_null_means_the_default(client):
    reply = client.ask(request("tools/call", name="echo", arguments={"text": "a", "times": None}))
    assert reply["result"] == {"content": [{"type": "text", "text": "a"}]}


def test_notifications_and_responses_get_no_answer(client):
    for message in ({"method": "nope"}, {"method": "ping", "params": 3}, {"id": 1, "result": {}}, cancel([])):
        client.send(message)
        client.send([message])
    assert client.output.empty()


def test_the_reply_keeps_the_framing_of_its_request(client):
    client.send(request("ping", id="目"), headed=True)
    body = '{"jsonrpc":"2.0","id":"目","result":{}}'.encode()
    assert client.output.get() == b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def test_progress_rises_and_goes_only_to_those_who_ask(client):
    client.send(call("hi", progressToken=0))
    steps = [client.next()["params"] for _ in range(2)]
    assert [(step["progressToken"], step["progress"]) for step in steps] == [(0, 1), (0, 2)]
    assert "result" in client.next()
    assert "result" in client.ask(call("hi"))


def test_a_running_call_blocks_nothing_and_falls_silent_when_cancelled(client):
    client.send(call("wait", id=7, progressToken=1))
    assert client.ask(request("ping", id=8))["id"] == 8
    assert client.ask(call("hi", id=9))["id"] == 9
    assert client.ask(call("hi", id=7))["error"]["code"] == -32600
    client.send(cancel(7))
    client.session.close(PATIENCE)
    assert client.output.empty()


def test_a_batch_gets_one_array_without_its_cancelled_calls(client):
    client.send([request("ping"), call("hi", id=2), call("wait", id=3), {"method": "note"}, 5])
    assert client.output.empty()
    client.send(cancel(3))
    assert {reply["id"] for reply in client.next()} == {1, 2, None}


def test_too_many_calls_are_refused_at_once(client, monkeypatch):
    monkeypatch.setattr(session_module, "MAX_CALLS", 1)
    client.send(call("wait"))
    assert "running already" in client.ask(call("hi", id=2))["error"]["message"]


def test_prompts_are_offered_when_the_catalog_has_them():
    client = Client([Prompt("ask", "Asks.", object_schema({"topic": TEXT}, "topic"), "About {topic}".format_map)])
    assert "prompts" in client.ask(request("initialize"))["result"]["capabilities"]
    (prompt,) = client.ask(request("prompts/list"))["result"]["prompts"]
    assert prompt["arguments"] == [{"name": "topic", "description": "", "required": True}]
    result = client.ask(request("prompts/get", name="ask", arguments={"topic": "tea"}))["result"]
    assert result["messages"] == [{"role": "user", "content": {"type": "text", "text": "About tea"}}]
    assert client.ask(request("prompts/get", name="ask"))["error"]["code"] == -32602
