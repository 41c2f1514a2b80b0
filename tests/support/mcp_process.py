"""A small MCP client that drives a real server process over stdio."""

import contextlib
import itertools
import json
import subprocess
import sys
import threading

from tests.support.environment import ROOT
from tests.support.waiting import PATIENCE

HERMES_MCP_SERVER = (sys.executable, str(ROOT / "hermes_mcp_server.py"))


class McpProcess:
    """`env` is the whole environment: build it with `environment.cleared`."""

    def __init__(self, env, command=HERMES_MCP_SERVER, cwd=None):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe)
        self.received = []  # every message from the server, in order
        self.log = ""
        self._ids = itertools.count(1)
        self._changed = threading.Condition()
        self._ended = False
        self._readers = [threading.Thread(target=read, daemon=True) for read in (self._read, self._read_log)]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def notify(self, method, params=None, **envelope):
        message = {"jsonrpc": "2.0", "method": method, "params": params or {}, **envelope}
        self.write(json.dumps(message).encode() + b"\n")

    def send(self, method, params=None):
        """Send a request without waiting, and return its id."""
        request_id = next(self._ids)
        self.notify(method, params, id=request_id)
        return request_id

    def reply_to(self, request_id, patience=PATIENCE):
        def find():
            return next((each for each in self.received if "id" in each and each["id"] == request_id), None)

        with self._changed:
            self._changed.wait_for(lambda: find() or self._ended, patience)
        assert find(), f"no reply to request {request_id}; the server logged: {self.log}"
        return find()

    def request(self, method, params=None):
        return self.reply_to(self.send(method, params))

    def initialize(self, version="2025-06-18", client="test"):
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": client, "version": "1"}}
        result = self.request("initialize", hello)["result"]
        self.notify("notifications/initialized")
        return result

    def start_tool(self, name, arguments, meta=None):
        return self.send("tools/call", {"name": name, "arguments": arguments, "_meta": meta or {}})

    def start_call(self, message, meta=None, **arguments):
        return self.start_tool("call_hermes", {"message": message, **arguments}, meta)

    def result_of(self, request_id, patience=PATIENCE):
        return ToolResult(self.reply_to(request_id, patience)["result"])

    def call(self, message, meta=None, **arguments):
        return self.result_of(self.start_call(message, meta, **arguments))

    def use(self, name, meta=None, **arguments):
        return self.result_of(self.start_tool(name, arguments, meta))

    def cancel(self, request_id):
        self.notify("notifications/cancelled", {"requestId": request_id})

    def kill(self):
        self.process.kill()
        self.close()

    def close(self):
        """End the server's input, and return its exit code."""
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            for reader in self._readers:
                reader.join(PATIENCE)

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                with self._changed:
                    self.received.append(json.loads(line.decode()))
                    self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self.log += line.decode(errors="replace")


class ToolResult:
    """`text` is the first content block, and `notes` are the others."""

    def __init__(self, result):
        self.text, *notes = [block["text"] for block in result["content"]]
        self.notes = "\n".join(notes)
        self.failed = result.get("isError", False)

    def __repr__(self):
        return f"ToolResult(failed={self.failed}, text={self.text!r}, notes={self.notes!r})"
