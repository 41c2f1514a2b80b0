"""For the A2A tests: reading a stream, receiving webhooks, and starting a sidecar."""

import argparse
import collections
import contextlib
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from hermes_codex.cli.sidecar_flags import add_sidecar_flags, read_config, review
from hermes_codex.web.sidecar.app import serving
from tests.support.caller import Caller, envelope, hermes_message
from tests.support.waiting import PATIENCE, until

Received = collections.namedtuple("Received", "path headers body")


class Stream:
    """Iterating gives each frame's JSON."""

    def __init__(self, caller, path, body=None, method="POST", version="1.0"):
        self._connection = http.client.HTTPConnection(*caller.address, timeout=PATIENCE)
        headers = {"Authorization": f"Bearer {caller.token}", "Content-Type": "application/json"}
        self._connection.request(method, path, body and json.dumps(body), headers | {"A2A-Version": version})
        self.response = self._connection.getresponse()
        assert self.response.getheader("Content-Type") == "text/event-stream", self.response.read()

    def __iter__(self):
        return self

    def __next__(self):
        while line := self.response.readline():
            if line.startswith(b"data: "):
                return json.loads(line[6:])
        self.close()
        raise StopIteration

    def results(self):
        return [frame["result"] for frame in self]

    def close(self):
        self.response.close()
        self._connection.close()


def stream(caller, text, context=None, message_id=None):
    return Stream(caller, "/", envelope("SendStreamingMessage", {"message": hermes_message(text, context, message_id)}))


def subscribe(caller, task):
    return Stream(caller, "/", envelope("SubscribeToTask", {"id": task["id"]}))


def steps(payloads):
    """The kind and text of each progress update in a 1.0 stream."""
    updates = [payload["statusUpdate"] for payload in payloads if "statusUpdate" in payload]
    return [
        (update["metadata"]["event"], update["status"]["message"]["parts"][0]["text"])
        for update in updates
        if "event" in update["metadata"]
    ]


def error_of(caller, method, params, version="1.0"):
    reply = caller.rpc(method, params, version)
    assert reply.status == 200 and "error" in reply.body, reply.raw
    return reply.body["error"]


def with_webhook(text, context=None, message_id=None, **config):
    """The params of a send that does not wait."""
    configuration = {"returnImmediately": True, "taskPushNotificationConfig": config}
    return {"message": hermes_message(text, context, message_id), "configuration": configuration}


class Receiver(ThreadingHTTPServer):
    """Keeps each POST, and answers it with `status` and `reply_headers`."""

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 0), _Receiving)
        self.url = f"http://{address}:{self.server_port}"
        self.received, self.status, self.reply_headers = [], 200, {}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def nth(self, number):
        return until(lambda: self.received[number - 1 :], f"request {number}")[0]


class _Receiving(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        status, body = self.server.status, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(Received(self.path, self.headers, body))
        self.send_response(status)
        for name, value in self.server.reply_headers.items():
            self.send_header(name, value)
        self.end_headers()


def sidecar_config(machine, *flags, env=None):
    """The config, and what the operator is told about it."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--state-dir")
    add_sidecar_flags(parser)
    args = parser.parse_args(["--port", "0", *map(str, flags)])
    config = read_config(args, machine.env | (env or {}))
    return config, review(args, config)


@contextlib.contextmanager
def running_sidecar(machine, *flags, env=None):
    """A sidecar inside this process, and a caller with its first token."""
    config, _ = sidecar_config(machine, *flags, env=env)
    with serving(config) as server:
        caller = Caller(server.url, next(iter(config.tokens), ""))
        caller.server = server
        yield caller
