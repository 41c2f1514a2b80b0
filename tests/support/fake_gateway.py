"""A stand-in for Hermes's A2A gateway, with the real one's wire shapes and faults.

    with FakeGateway() as gateway:
        ...  # send to gateway.url

A message is a script, one `@@verb argument` a line. With no final step, the answer is "Hermes heard: MESSAGE".

    @@sleep 2             wait that many seconds
    @@hold                wait for `gateway.release()`
    @@say TEXT            answer; `@@say [INPUT_REQUIRED] TEXT` asks a question
    @@big 100000          answer with that many characters
    @@recall              answer with each earlier `@@say` text of the context
    @@fail 402            the model provider fails, which the gateway reports as completed; any name in
                          `server_failure_notices.json` gives that notice
    @@use TOOL {"a": 1}   answer with that tool's result; it goes through `gateway.plugin`, a FakeHermes, if one is set
    @@empty               complete with no text
    @@end FAILED TEXT     end in that state
    @@drop                close the connection unanswered, and work on

As in Hermes, an answer goes to whichever task has waited longest on its context. So a message that overlaps
another, follows one within `settle` seconds, or follows a cancelled one gets or causes a wrong answer.
"""

import collections
import contextlib
import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hermes_codex.base.text import iso_time
from tests.support.environment import FIXTURES
from tests.support.scripted_model import STEP

OLD_NAMES = {
    "message/send": "SendMessage",
    "tasks/get": "GetTask",
    "tasks/cancel": "CancelTask",
    "tasks/list": "ListTasks",
}
QUESTION = "[INPUT_REQUIRED]"


def captured(name):
    return json.loads((FIXTURES / "captures" / "hermes" / f"server_{name}.json").read_text(encoding="utf-8"))


def captured_text(name):
    return captured(name)["response"]["body"]["result"]["task"]["status"]["message"]["parts"][0]["text"]


def a2a_chat(context):
    return f"agent:main:a2a:dm:{context}"


def use_tool(name, arguments):
    """Hermes's own tools. Only two of them do anything."""
    if name == "write_file":
        Path(arguments["path"]).write_text(arguments["content"])
    return Path(arguments["path"]).read_text() if name == "read_file" else f"used {name} {json.dumps(arguments)}"


class Task:
    def __init__(self, context, message):
        self.id = "task-" + uuid.uuid4().hex[:16]
        self.context, self.message = context, message
        self.state, self.text = "WORKING", ""
        self.ended = threading.Event()
        self.interrupted = False

    def end(self, state, text=""):
        if not self.ended.is_set():
            self.state, self.text = state, text
            self.ended.set()

    def wire(self):
        state, parts = self.state, [{"text": self.text, "mediaType": "text/plain"}]
        task = {"id": self.id, "contextId": self.context}
        task["status"] = {"state": f"TASK_STATE_{state}", "timestamp": iso_time(time.time())}
        if self.text:
            task["status"]["message"] = {"role": "ROLE_AGENT", "parts": parts, "messageId": uuid.uuid4().hex}
        if self.text and state == "COMPLETED":
            task["artifacts"] = [{"artifactId": uuid.uuid4().hex, "parts": parts}]
        return task


class Conversation:
    def __init__(self):
        self.agent = threading.Lock()
        self.tasks, self.said, self.parked = [], [], []
        self.turns, self.answered_at = 0, float("-inf")

    def waiting(self):
        return [task for task in self.tasks if not task.ended.is_set()]


class FakeGateway:
    """`blocking=False` answers a send with "working". `starting=True` completes it at once and runs it anyway."""

    def __init__(self, *, port=0, token=None, blocking=True, turn_cap=5, rate_limit=60, reply_timeout=300):
        self.token, self.blocking, self.turn_cap = token, blocking, turn_cap
        self.rate_limit, self.rate_window, self.reply_timeout = rate_limit, 60, reply_timeout
        self.settle, self.starting, self.old_names_only = 0.02, False, False
        self.plugin = None
        self.tasks = []  # every task, oldest first
        self.ran = []  # every message that the agent began to work on
        self.requests = []  # (method, HTTP status) of every POST that has been answered
        self._conversations = collections.defaultdict(Conversation)
        self._admitted = collections.deque()
        self._lock = threading.Lock()
        self._released, self._closed = threading.Event(), threading.Event()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.gateway = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        for task in self.tasks:
            task.end("FAILED", "[agent shutting down]")
        self._closed.set()
        self.release()

    def release(self):
        self._released.set()

    def answer(self, request, authorization):
        """The HTTP status and body for a request; no body means a dropped connection."""
        if self.token and authorization != f"Bearer {self.token}":
            return 401, captured("error_401")["response"]["body"]
        if not self._admit():
            return 429, captured("error_429")["response"]["body"]
        name, params = request["method"], request.get("params", {})
        method = OLD_NAMES.get(name, None if self.old_names_only else name)
        if method == "SendMessage":
            task = self._send(params["message"])
            if "@@drop" in task.message:
                return 200, None
            if self.blocking and not task.ended.wait(self.reply_timeout):
                task.end("FAILED", captured_text("send_timeout"))
            reply = {"result": {"task": task.wire()} if name == method else task.wire()}
        elif method == "ListTasks":
            tasks = [task for task in self.tasks[::-1] if params.get("contextId") in (None, task.context)]
            page = [task.wire() for task in tasks[: params.get("pageSize", 50)]]
            reply = {"result": {"tasks": page, "nextPageToken": ""}}
        elif method in ("GetTask", "CancelTask"):
            reply = self._get(params["id"], cancel=method == "CancelTask")
        else:
            reply = _error(-32601, f"method not found: {name}")
        return 200, {"jsonrpc": "2.0", "id": request.get("id"), **reply}

    def _admit(self):
        with self._lock:
            now = time.monotonic()
            while self._admitted and self._admitted[0] < now - self.rate_window:
                self._admitted.popleft()
            if len(self._admitted) >= self.rate_limit:
                return False
            self._admitted.append(now)
            return True

    def _get(self, task_id, cancel):
        task = next((task for task in self.tasks if task.id == task_id), None)
        if task is None:
            return _error(-32001, f"task not found: {task_id}")
        if cancel and task.ended.is_set():
            return _error(-32002, f"task {task_id} already TASK_STATE_{task.state}")
        if cancel:
            task.end("CANCELED")  # the agent works on
            self._conversations[task.context].turns = 0
        return {"result": task.wire()}

    def _send(self, message):
        text = "\n".join(part["text"] for part in message["parts"])
        task = Task(message.get("contextId") or "ctx-" + uuid.uuid4().hex[:16], text)
        if self.plugin and not self.plugin.receive(task.context):
            task.end("COMPLETED")
            return task
        with self._lock:
            conversation = self._conversations[task.context]
            conversation.turns += 1
            if conversation.turns > self.turn_cap:
                task.end("REJECTED", captured_text("send_turn_cap").replace("cap exceeded 5", self._excess(task)))
            elif not text.strip():
                task.end("REJECTED", captured_text("send_empty_rejected"))
            else:
                self._dispatch(conversation, task)
            self.tasks.append(task)
        return task

    def _excess(self, task):
        return f"{task.context} exceeded {self.turn_cap}"

    def _dispatch(self, conversation, task):
        if time.monotonic() - conversation.answered_at < self.settle:
            conversation.parked.append(task)  # forgotten until another message comes
        else:
            for earlier in conversation.waiting():
                earlier.interrupted = earlier not in conversation.parked
            turns, conversation.parked = [*conversation.parked, task], []
            threading.Thread(target=self._work, args=(conversation, turns), daemon=True).start()
        if self.starting:
            task.end("COMPLETED")
        conversation.tasks.append(task)

    def _work(self, conversation, turns):
        with conversation.agent:
            for task in turns:
                with self._lock:  # by now the task is listed
                    self.ran.append(task.message)
                state, text = self._play(conversation, task)
                with self._lock:
                    if not task.interrupted and (waiting := conversation.waiting()):
                        conversation.answered_at = time.monotonic()
                        waiting[0].end(state, text)

    def _play(self, conversation, task):
        for verb, argument in STEP.findall(task.message):
            if verb == "sleep":
                self._closed.wait(float(argument))
            elif verb == "hold":
                self._released.wait()
            elif verb == "say":
                conversation.said.append(argument)
                state = "INPUT_REQUIRED" if argument.startswith(QUESTION) else "COMPLETED"
                return state, argument.removeprefix(QUESTION).strip()
            elif verb == "big":
                return "COMPLETED", "x" * int(argument)
            elif verb == "recall":
                return "COMPLETED", "recall: " + " | ".join(conversation.said)
            elif verb == "fail":
                return "COMPLETED", captured("failure_notices").get(argument, captured_text("send_model_error"))
            elif verb == "use":
                name, arguments = argument.split(" ", 1)[0], json.loads(argument.split(" ", 1)[1])
                if self.plugin:
                    return "COMPLETED", self.plugin.call(a2a_chat(task.context), name, **arguments)
                return "COMPLETED", use_tool(name, arguments)
            elif verb == "empty":
                return "COMPLETED", ""
            elif verb == "end":
                return argument.partition(" ")[::2]
        return "COMPLETED", f"Hermes heard: {task.message}"


def _error(code, message):
    return {"error": {"code": code, "message": message}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path == "/health":
            self._reply(200, {"status": "ok", "agent": "hermes"})
        elif self.path in ("/.well-known/agent-card.json", "/.well-known/agent.json"):
            card = json.dumps(captured("card")).replace("http://127.0.0.1:9900", self.server.gateway.url)
            self._reply(200, json.loads(card))
        else:
            self._reply(404, {"error": "not found"})

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if length > 1_048_576:
            self._reply(413, captured("error_413")["body"])
        elif len(data) == length:  # else the client died while sending
            request = json.loads(data)
            status, body = self.server.gateway.answer(request, self.headers["Authorization"])
            self.server.gateway.requests.append((request["method"], status))
            if body is not None:
                self._reply(status, body)

    def _reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        with contextlib.suppress(ConnectionError):  # the client gave up
            self.end_headers()
            self.wfile.write(data)
