"""One turn on a private `codex app-server`, recorded as the lines that `codex exec --json` would have printed."""

from __future__ import annotations

import os
from collections.abc import Callable

from hermes_codex.base.files import Json
from hermes_codex.base.loose import number_at, object_at, objects_at, text_at
from hermes_codex.base.version import PROGRAM, VERSION
from hermes_codex.runs.channels import codex_requests
from hermes_codex.runs.channels.approved import ApprovedCommands
from hermes_codex.runs.channels.aside import CommandAside, must_run_aside
from hermes_codex.runs.channels.base import Channel
from hermes_codex.runs.run_files import OVERRIDDEN

_PIECES = {"item/commandExecution/outputDelta": "output", "item/agentMessage/delta": "draft"}
_ITEM_KINDS = {
    "agentMessage": "agent_message",
    "reasoning": "reasoning",
    "commandExecution": "command_execution",
    "fileChange": "file_change",
    "mcpToolCall": "mcp_tool_call",
    "collabAgentToolCall": "collab_tool_call",
    "subAgentActivity": "collab_tool_call",
    "webSearch": "web_search",
}


class _AppServer(Channel):
    """A turn with Codex. The plan has the `method` and `thread` params that open the thread, and the `turn` params."""

    def open(self, prompt: str) -> None:
        self._prompt, self._thread, self._turn = prompt, "", ""
        self._calls: list[tuple[str, Callable[[Json], None] | None]] = []  # by id: the method, and what follows it
        self._patches: dict[str, list[Json]] = {}  # a request names only its item
        self._usage: Json = {}
        self._approved = ApprovedCommands(self.plan["approved"]) if "approved" in self.plan else None
        self._run_aside: list[tuple[CommandAside, Json, Callable[[], None]]] = []
        self._call("initialize", {"clientInfo": {"name": PROGRAM, "version": VERSION}}, self._log_in)

    def correct(self, correction_id: str, text: str) -> None:
        self._steer(text, clientUserMessageId=correction_id)

    def tend(self) -> None:
        if self._approved:
            self._approved.tend()
        for waiting in [one for one in self._run_aside if one[0].has_ended()]:
            self._run_aside.remove(waiting)
            command, params, decline = waiting
            self.wire.record({"type": "item.completed", "item": command.item()})
            self._steer(command.account(), threadId=params["threadId"], expectedTurnId=params["turnId"])
            decline()

    def close(self) -> None:
        if self._approved:
            self._approved.end_all()

    def take(self, message: Json) -> None:
        method, params = text_at(message, "method"), object_at(message, "params")
        if not method:
            self._take_reply(message)
        elif "id" in message:  # a sub-agent's too, or it would wait for ever
            self._take_request(message["id"], method, params)
        elif method == "serverRequest/resolved":
            self.requests.withdraw(params.get("requestId", ""))
        elif method == "item/autoApprovalReview/completed":
            self.wire.note("decided", **codex_requests.verdict_in(params))
        else:
            if text_at(item := object_at(params, "item"), "type") == "fileChange":
                self._patches[text_at(item, "id")] = objects_at(item, "changes") if method == "item/started" else []
            if item.get("delivery") == "async":  # a subagent's too
                self._take_remark(method, item)
            elif self._thread and params.get("threadId") == self._thread:
                self._take_news(method, params)

    def _call(self, method: str, params: Json, then: Callable[[Json], None] | None = None) -> None:
        self.wire.send({"id": len(self._calls), "method": method, "params": params})
        self._calls.append((method, then))

    def _take_reply(self, message: Json) -> None:
        if message.get("id") not in range(len(self._calls)):
            return
        method, then = self._calls[message["id"]]
        error = text_at(message, "error", "message")
        if error and method == "turn/start":
            self.end({"type": "turn.failed", "error": {"message": error}})
        elif error and then:
            self.wire.complain(f"{method} failed: {error}")  # as `codex exec` words it
        elif then:
            then(object_at(message, "result"))

    def _log_in(self, _: Json) -> None:
        self.wire.send({"method": "initialized"})
        if self.plan.get("key_variable"):  # exec reads it by itself
            login = {"type": "apiKey", "apiKey": os.environ[self.plan["key_variable"]]}
            self._call("account/login/start", login, self._open_thread)
        else:
            self._open_thread({})

    def _open_thread(self, _: Json) -> None:
        self._call(self.plan["method"], self.plan["thread"], self._start_turn)

    def _start_turn(self, opened: Json) -> None:
        wanted = self.plan["thread"]
        profile = text_at(wanted, "config", "default_permissions")
        is_confined = not profile or profile == text_at(opened, "activePermissionProfile", "id")
        if not is_confined or opened.get("approvalsReviewer") != wanted["approvalsReviewer"]:
            self.wire.complain(OVERRIDDEN)
            return
        self._thread = text_at(opened, "thread", "id")
        self.wire.record({"type": "thread.started", "thread_id": self._thread})
        images = ({"type": "localImage", "path": path} for path in self.plan["images"])
        parts = [*images, {"type": "text", "text": self._prompt}]
        self._call("turn/start", self.plan["turn"] | {"threadId": self._thread, "input": parts})

    def _steer(self, text: str, **more: str) -> None:
        """Send a correction. If the turn has just ended, Codex refuses it, and it is never noted as heard."""
        turn = {"threadId": self._thread, "expectedTurnId": self._turn}
        self._call("turn/steer", turn | {"input": [{"type": "text", "text": text}]} | more)

    def _take_request(self, key: object, method: str, params: Json) -> None:
        def respond(result: Json) -> None:
            self.wire.send({"id": key, "result": result})

        if method == "item/tool/requestUserInput":
            self._take_questions(key, objects_at(params, "questions"), respond)
        elif asked := codex_requests.read(method, params, self._patches, self.plan):
            request, granted, refused = asked

            def reply(is_granted: bool, reason: str) -> None:
                if reason and not is_granted:  # a denial has no field for it
                    self._steer(f"<denial_reason>Your request was denied. {reason}</denial_reason>")
                if is_granted and self._approved and must_run_aside(method, params):
                    self._run_aside.append((CommandAside(self._approved, params), params, lambda: respond(refused)))
                else:
                    respond(granted if is_granted else refused)

            self.requests.add(key, request, reply)
        elif method == "mcpServer/elicitation/request":
            self._warn(f"The MCP server {text_at(params, 'serverName')} asked for a form, which was declined.")
            respond({"action": "decline"})
        else:
            self.wire.send({"id": key, "error": {"code": -32601, "message": "This client cannot answer that."}})

    def _take_questions(self, key: object, questions: list[Json], respond: Callable[[Json], None]) -> None:
        def reply(answers: list[str]) -> None:
            by_id = zip((text_at(question, "id") for question in questions), answers, strict=True)
            respond({"answers": {name: {"answers": [answer]} for name, answer in by_id}})

        if any(question.get("isSecret") for question in questions):  # its answer would be stored, and pass a chat
            self._warn("Codex asked for a secret, which cannot be given through the bridge.")
            reply(["(No secret can be given here. Say in your final message what you need.)"] * len(questions))
        else:
            self.ask_each(key, questions, reply)

    def _take_remark(self, method: str, item: Json) -> None:
        if method == "item/completed":
            is_question = bool(item.get("questions"))
            self.wire.note("remark", id=text_at(item, "id"), text=text_at(item, "text"), is_question=is_question)

    def _take_news(self, method: str, params: Json) -> None:
        if method in _PIECES:
            self.wire.add_piece(_PIECES[method], text_at(params, "itemId"), text_at(params, "delta"))
        elif method in ("item/started", "item/completed"):
            self._take_item(method.replace("/", "."), object_at(params, "item"))
        elif method == "turn/started":
            self._turn, self.takes_corrections = text_at(params, "turn", "id"), True
        elif method == "turn/plan/updated":
            steps = objects_at(params, "plan")
            items = [{"text": one.get("step"), "completed": one.get("status") == "completed"} for one in steps]
            self.wire.record({"type": "item.updated", "item": {"id": "plan", "type": "todo_list", "items": items}})
        elif method == "thread/tokenUsage/updated":
            self._usage = object_at(params, "tokenUsage", "total")
        elif method == "warning":
            self._warn(text_at(params, "message"))
        elif method == "error":
            self.wire.record({"type": "error", "message": _words_of(params)})
        elif method == "turn/completed":
            self.end(self._ending(object_at(params, "turn")))

    def _take_item(self, phase: str, item: Json) -> None:
        kind = text_at(item, "type")
        if kind == "userMessage" and phase == "item.completed" and item.get("clientId"):
            self.wire.note("heard", id=item["clientId"])
        elif kind in _ITEM_KINDS and (kind != "reasoning" or item.get("summary")):
            self.wire.record({"type": phase, "item": _as_exec_prints(item) | {"type": _ITEM_KINDS[kind]}})

    def _ending(self, turn: Json) -> Json:
        if turn.get("status") != "completed":
            return {"type": "turn.failed", "error": {"message": _words_of(turn) or "Codex ended the turn early."}}
        names = {"input": "inputTokens", "cached_input": "cachedInputTokens", "output": "outputTokens"}
        usage = {f"{name}_tokens": number_at(self._usage, theirs) for name, theirs in names.items()}
        return {"type": "turn.completed", "usage": usage}

    def _warn(self, text: str) -> None:
        self.wire.record({"type": "item.completed", "item": {"type": "error", "message": text}})


CHANNEL = _AppServer


def _as_exec_prints(item: Json) -> Json:
    same = ("id", "status", "text", "command", "server", "tool", "arguments", "result", "error", "query")
    changes = [{"path": one.get("path"), "kind": text_at(one, "kind", "type")} for one in objects_at(item, "changes")]
    renamed = {"aggregated_output": item.get("aggregatedOutput"), "exit_code": item.get("exitCode"), "changes": changes}
    thoughts = {"text": "\n".join(item["summary"])} if item.get("summary") else {}
    return {name: item[name] for name in same if name in item} | renamed | thoughts


def _words_of(holder: Json) -> str:
    message, details = text_at(holder, "error", "message"), text_at(holder, "error", "additionalDetails")
    return f"{message} ({details})" if details else message
