"""The A2A requests that we make of a Hermes gateway, and what its answers mean."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from hermes_codex.base.errors import BridgeError, SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import METHOD_NOT_FOUND
from hermes_codex.base.loose import object_at, objects_at
from hermes_codex.base.state_dir import StateDir, check_token, read_token
from hermes_codex.base.text import one_line
from hermes_codex.clients.http import NoAnswer, request_json

TOKEN_FILE = "hermes.token"
TOKEN_FILES = "hermes*.token"  # that one, and those of single gateways
TASK_NOT_FOUND, TASK_NOT_CANCELABLE = -32001, -32002
_OLD_NAMES = {
    "SendMessage": "message/send",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
    "ListTasks": "tasks/list",
}


class GatewayRefused(BridgeError):
    """The gateway answered with an HTTP or JSON-RPC error."""

    def __init__(self, status: int, error: object) -> None:
        self.status = status
        self.code = object_at(error).get("code")
        detail = one_line(str(object_at(error).get("message", "")), 500)
        super().__init__(f"HTTP {status}" + (f", error {self.code}: {detail}" if self.code else ""))


@dataclass(frozen=True)
class RemoteTask:
    id: str
    context: str
    state: str  # such as COMPLETED, whichever way the gateway spells it
    text: str

    @property
    def working(self) -> bool:
        return self.state in ("SUBMITTED", "WORKING")


def identity_of(url: str) -> str:
    """Return a gateway's URL in a form that is the same for each usual spelling of it. Raises SetupError."""
    if "@" in url.split("/")[2]:
        raise SetupError("A Hermes URL holds a user name or password. Remove it, and set HERMES_A2A_TOKEN.")
    return re.sub(r"//(localhost|\[::1\])(?=[:/]|$)", "//127.0.0.1", url.lower().rstrip("/"))


def gateway_token(environ: Mapping[str, str], state: StateDir, url: str) -> str:
    """Return a gateway's token: HERMES_A2A_TOKEN, or else the one that `install` stored."""
    path = token_file(state, url)
    try:
        return check_token(environ.get("HERMES_A2A_TOKEN", ""), "HERMES_A2A_TOKEN") or read_token(path)
    except NotADirectoryError:
        return ""
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}). Fix that, or set HERMES_A2A_TOKEN.") from None


def token_file(state: StateDir, url: str) -> Path:
    """Return the gateway's own token file if it has one, or else the common one."""
    own = own_token_file(state, url)
    return own if own and os.path.exists(own) else state.root / TOKEN_FILE


def own_token_file(state: StateDir, url: str) -> Path | None:
    """Return where a gateway on this machine may have a token of its own, or None for a gateway elsewhere."""
    local = re.fullmatch(r"http://127\.0\.0\.1:(\d{1,5})(/.*)?", identity_of(url))
    return state.root / f"hermes-{local[1]}.token" if local else None


class A2aClient:
    """A client of one Hermes gateway. Each request raises GatewayRefused, NotSent or NoAnswer if it fails."""

    def __init__(self, url: str, token: str, timeout: float) -> None:
        self.url = url
        self.identity = identity_of(url)
        self.token = token
        self.timeout = timeout
        self._old_names = False

    def send(self, text: str, context: str, timeout: float, abort: Event) -> RemoteTask:
        """Send a message and return its task. Hermes holds the request open until it has answered."""
        parts = [{"text": text}]
        message = {"role": "ROLE_USER", "messageId": os.urandom(16).hex(), "contextId": context, "parts": parts}
        return _read_task(self._call("SendMessage", {"message": message}, timeout, abort))

    def get(self, task_id: str, timeout: float, abort: Event | None = None) -> RemoteTask:
        return _read_task(self._call("GetTask", {"id": task_id}, min(timeout, self.timeout), abort))

    def cancel(self, task_id: str, timeout: float) -> None:
        """Cancel a task. It is no error if the task has ended, or if the gateway has forgotten it."""
        try:
            self._call("CancelTask", {"id": task_id}, min(timeout, self.timeout))
        except GatewayRefused as refusal:
            if refusal.code not in (TASK_NOT_FOUND, TASK_NOT_CANCELABLE):
                raise

    def working_tasks(self, timeout: float, context: str = "") -> list[RemoteTask]:
        """Return the unfinished ones among the newest hundred tasks, newest first."""
        params = {"pageSize": 100} | ({"contextId": context} if context else {})
        listed = objects_at(self._call("ListTasks", params, min(timeout, self.timeout)), "tasks")
        return [task for task in map(_read_task, listed) if task.working]

    def _call(self, method: str, params: Json, timeout: float, abort: Event | None = None) -> object:
        name = _OLD_NAMES[method] if self._old_names else method
        response = request_json(
            "POST",
            self.url,
            {"jsonrpc": "2.0", "id": 1, "method": name, "params": params},
            timeout=timeout,
            token=self.token,
            headers={"A2A-Version": "1.0"},
            connect_timeout=self.timeout,
            abort=abort,
        )
        body = object_at(response.body)
        if response.status // 100 == 2 and not body.get("error"):
            return body.get("result")
        refusal = GatewayRefused(response.status, body.get("error"))
        if refusal.code != METHOD_NOT_FOUND or self._old_names:
            raise refusal
        self._old_names = True  # an unknown method ran nothing, so even a send may be repeated
        return self._call(method, params, timeout, abort)


def _read_task(result: object) -> RemoteTask:
    outer = object_at(result)
    task = object_at(outer.get("task") or outer.get("message") or outer)
    context = str(task.get("contextId", ""))
    if "parts" in task:  # an agent may answer with a bare message
        return RemoteTask("", context, "COMPLETED", _text_of(task))
    status = object_at(task, "status")
    if not isinstance(status.get("state"), str) or not task.get("id"):
        raise NoAnswer("what came back is not an A2A task")
    state = status["state"].upper().removeprefix("TASK_STATE_").replace("-", "_")
    said = _text_of(object_at(status, "message"))
    made = "\n".join(filter(None, map(_text_of, objects_at(task, "artifacts"))))
    return RemoteTask(str(task["id"]), context, state, (made or said) if state == "COMPLETED" else (said or made))


def _text_of(holder: Json) -> str:
    return "\n".join(part["text"] for part in objects_at(holder, "parts") if isinstance(part.get("text"), str))
