"""Talks to the bridge that is running on a state directory."""

from __future__ import annotations

import base64
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import quote, urlencode

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.base.locks import is_held
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.clients.http import JsonReply, NoAnswer, NotSent, request_json
from hermes_codex.core.asking import PASSPHRASE_WANTED

TIMEOUT = 30.0
_CHANGE_TIMEOUT = 660.0  # a little more than the bridge gives git
RESTART_PATIENCE = 30.0
UPLOAD_PIECE = 2**19  # fits a request, even as base64


class NotRunning(NotSent):
    pass


class Refused(BridgeError):
    """The bridge answered, and said no."""


class Missing(Refused):
    """The bridge has no such thing, or has it no longer."""


class NeedsPassphrase(Refused):
    """The bridge would accept this approval, but only with the right passphrase."""


class BridgeClient:
    """A client of the bridge. It looks the bridge up for each request, so it follows a restart on another port."""

    def __init__(self, state: StateDir) -> None:
        self.state = state

    def address(self) -> Json:
        if address := self.state.running_bridge():
            return address
        if is_held(self.state.lock_file):
            raise NotSent(f"A bridge is starting on {self.state.root}, or that disk is full. Check, and try again.")
        raise NotRunning(f"No bridge is running on {self.state.root}. Start one with `hermes-codex-bridge start`.")

    def get(self, *segments: str, abort: Event | None = None, **query: object) -> Json:
        given = {name: value for name, value in query.items() if value is not None}
        return self._request("GET", f"{_path_of(*segments)}?{urlencode(given)}", abort=abort)

    def post(self, *segments: str, **body: object) -> Json:
        return self._request("POST", _path_of(*segments), body)

    def change(self, verb: str, body: Json) -> Json:
        """Have a verb such as `keep` carried out, which in a large repository may take minutes."""
        return self._request("POST", _path_of("changes", verb), body, timeout=_CHANGE_TIMEOUT)

    def send_from_chat(self, message: Json) -> Json:
        """Hand over a chat's message, which may be such a verb."""
        return self._request("POST", "/chat/send", {"message": message}, timeout=_CHANGE_TIMEOUT)

    def rpc(self, method: str, params: Json) -> Json:
        """Make a JSON-RPC call in the original's dialect, which gives a workstream's resolved id."""
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return dict(self._request("POST", "/", body)["result"])

    def submit(
        self, text: str, context_id: str = "", options: Mapping[str, object] | None = None, task_id: str = ""
    ) -> Json:
        """Hand over a task without waiting for it. Its `messageId` makes it safe to send again if the line drops."""
        message = {"messageId": uuid.uuid4().hex, "contextId": context_id, "parts": [{"text": text}]}
        message |= {"taskId": task_id} if task_id else {}
        params = {"message": message | {"metadata": options or {}}, "configuration": {"returnImmediately": True}}
        try:
            return self.rpc("SendMessage", params)
        except NoAnswer:
            return self._through_restart(lambda: self.rpc("SendMessage", params), Event())

    def upload(self, path: Path, upload_id: str = "") -> str:
        """Send a file's bytes, and return the id by which a message's `uploads` names it."""
        upload_id, offset = upload_id or uuid.uuid4().hex, 0
        with path.open("rb") as file:
            while (data := file.read(UPLOAD_PIECE)) or not offset:
                piece = {"id": upload_id, "name": path.name, "offset": offset, "data": base64.b64encode(data).decode()}
                self._request("POST", "/uploads", piece)
                offset += UPLOAD_PIECE
        return upload_id

    def follow(
        self,
        task_id: str,
        on_event: Callable[[Json], None],
        seconds: float = float("inf"),
        abort: Event | None = None,
        stop_at: Callable[[Json], bool] = lambda _: False,
    ) -> Json:
        """Return the task once it has ended or `seconds` have passed, waiting out a restart of the bridge meanwhile.

        `stop_at` is given each page of the task's events, and may end the wait sooner.
        """
        deadline, after, abort = awake_time() + seconds, 0, abort or Event()

        def news() -> Json:
            wait = min(max(deadline - awake_time(), 0), 5)
            return self.get("tasks", task_id, "events", after=after, wait_ms=round(wait * 1000), abort=abort)

        while True:
            page = self._through_restart(news, abort, deadline)
            for event in page["events"]:
                on_event(event)
                after = event["seq"]
            if page["final"] or awake_time() >= deadline or abort.is_set() or stop_at(page):
                return self._through_restart(lambda: self.get("tasks", task_id), abort, deadline)

    def _request(
        self, method: str, path: str, body: object = None, abort: Event | None = None, timeout: float = TIMEOUT
    ) -> Json:
        address = self.address()
        url = address["url"]
        try:
            response = request_json(method, url + path, body, timeout=timeout, token=address["key"], abort=abort)
        except (NotSent, NoAnswer) as error:
            raise type(error)(f"The bridge at {url} did not answer: {error}. See its log.") from None
        return _body(response)

    def _through_restart(self, ask: Callable[[], Json], abort: Event, latest: float = float("inf")) -> Json:
        deadline = min(awake_time() + RESTART_PATIENCE, latest)
        while True:
            try:
                return ask()
            except (NotSent, NoAnswer):
                if awake_time() >= deadline or abort.wait(0.2):
                    raise


def _path_of(*segments: str) -> str:
    return "/" + "/".join(quote(segment, safe="", errors="replace") for segment in segments)


def _body(response: JsonReply) -> Json:
    body: Any = response.body
    if response.status >= 400 or not isinstance(body, dict) or "error" in body:
        said = text_at(body, "error", "message") or text_at(body, "message")
        kind: type[Refused] = Missing if response.status == 404 else Refused
        kind = NeedsPassphrase if text_at(body, "error") == PASSPHRASE_WANTED else kind
        raise kind(said or f"The bridge answered with HTTP {response.status}. See its log.")
    return body
