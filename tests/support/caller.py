"""Calls a bridge over HTTP, as Hermes and as an operator would."""

import collections
import contextlib
import http.client
import json
import os
import socket
import uuid
from urllib.parse import urlsplit

from hermes_codex.access.permits import permit_for
from tests.support.waiting import PATIENCE, until

Reply = collections.namedtuple("Reply", "status body headers raw")


def envelope(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def hermes_message(text, context=None, message_id=None, **fields):
    """`message_id=""` leaves it out."""
    ids = {"contextId": context, "messageId": uuid.uuid4().hex if message_id is None else message_id}
    message = {"role": "ROLE_USER", "parts": [{"text": text, "mediaType": "text/plain"}], **fields}
    return message | {name: value for name, value in ids.items() if value}


def state_of(task):
    return task["status"]["state"].removeprefix("TASK_STATE_").lower()


def answer_of(task):
    assert state_of(task) == "completed", shown_to_hermes(task)
    return task["artifacts"][0]["parts"][0]["text"]


def shown_to_hermes(task):
    """The first artifact's text if there is one, else the status text."""
    holder = task["artifacts"][0] if task.get("artifacts") else task["status"].get("message", {"parts": []})
    return "\n".join(part["text"] for part in holder["parts"]).strip()


class Caller:
    def __init__(self, url, token):
        self.url, self.token = url, token
        self.address = (urlsplit(url).hostname, urlsplit(url).port)

    def http(self, method, path, body=None, *, token=None, headers=None, timeout=2 * PATIENCE):
        """`token=""` sends none. A body that is not bytes is sent as JSON."""
        token = self.token if token is None else token
        fields = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.closing(http.client.HTTPConnection(*self.address, timeout=timeout)) as connection:
            connection.request(method, path, data, fields | (headers or {}))
            return read_reply(connection.getresponse())

    def get(self, path):
        reply = self.http("GET", path)
        assert reply.status == 200, reply.raw
        return reply.body

    def rpc(self, method, params, version=None, **options):
        headers = {"A2A-Version": version} if version else {}
        return self.http("POST", "/", envelope(method, params), headers=headers, **options)

    def result(self, method, params, version="1.0"):
        reply = self.rpc(method, params, version)
        assert "result" in reply.body, reply.body
        return reply.body["result"]

    def send(self, text, context=None, message_id=None, **fields):
        """A blocking send, shaped as Hermes shapes it."""
        return self.result("SendMessage", {"message": hermes_message(text, context, message_id, **fields)})["task"]

    def refusal(self, text, context=None, message_id=None, **fields):
        """The JSON-RPC error that such a send gets."""
        reply = self.rpc("SendMessage", {"message": hermes_message(text, context, message_id, **fields)}, "1.0")
        assert reply.status == 200 and "error" in reply.body, reply.body
        return reply.body["error"]

    def submit(self, text, context=None, message_id=None):
        params = {"message": hermes_message(text, context, message_id), "configuration": {"returnImmediately": True}}
        return self.result("SendMessage", params)["task"]

    def task(self, task):
        return self.result("GetTask", {"id": task["id"]})

    def cancel(self, task):
        return self.result("CancelTask", {"id": task["id"]})

    def finished(self, task):
        until(lambda: state_of(self.task(task)) not in ("submitted", "working", "input_required"), "the task to end")
        return self.task(task)

    def request(self, task, after=None):
        """The open request of a task, once it has one other than `after`."""
        return until(lambda: (one := self.task(task)["metadata"].get("request")) != after and one, "a request")

    def decide(self, task, decision, **fields):
        """On Windows, where a stand-in has no elevated sandbox and the token cannot approve, it has a permit."""
        path = f"/tasks/{task['id']}"
        if os.name != "nt" or not (asked := self.http("GET", path).body.get("request")):
            return self.http("POST", f"{path}/decision", {"decision": decision, **fields})
        with permit_for(self.state, task["id"], asked["id"]) as permit:
            body = {"decision": decision, "request": asked["id"], "permit": permit, **fields}
            return self.http("POST", f"{path}/decision", body)

    def events(self, task):
        return self.get(f"/tasks/{task['id']}/events")["events"]

    def listed(self, query=""):
        return self.get(f"/tasks?{query}")["tasks"]

    def connect(self, data=b""):
        connection = socket.create_connection(self.address, timeout=PATIENCE)
        connection.sendall(data)
        return connection

    def head(self, *fields):
        """The start of a raw POST."""
        lines = ["POST / HTTP/1.1", "Host: localhost", f"Authorization: Bearer {self.token}", *fields]
        return "\r\n".join([*lines, "Content-Type: application/json", "", ""]).encode()

    def begin_send(self, text, context=None, message_id=None):
        """A blocking send whose socket the test holds."""
        body = json.dumps(envelope("SendMessage", {"message": hermes_message(text, context, message_id)})).encode()
        return self.connect(self.head("A2A-Version: 1.0", f"Content-Length: {len(body)}") + body)


def reply_on(connection):
    with connection:
        response = http.client.HTTPResponse(connection)
        response.begin()
        return read_reply(response)


def read_reply(response):
    raw = response.read()
    is_json = response.getheader("Content-Type", "").startswith("application/json") and raw
    return Reply(response.status, json.loads(raw) if is_json else None, response.headers, raw)
