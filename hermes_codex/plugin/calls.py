"""The tool `codex_send`, and the calls of `a2a_call` and `ask_codex` that the plugin carries out in the same way."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.teaching import A2A_CALL, ASK_CODEX, CODEX_SEND
from hermes_codex.mcp.wording import bridge_context
from hermes_codex.plugin.asks import Asks
from hermes_codex.plugin.host import Host
from hermes_codex.plugin.names import NAME, PEER_NAME
from hermes_codex.plugin.sender import ChatMessage, Sender
from hermes_codex.plugin.teller import Teller
from hermes_codex.plugin.turns import ChatTurns

TOOLSET, MAX_MESSAGES = "codex", 50
_FIELDS = {
    "context_id": {"type": "string", "description": "A short name for this piece of work. Reuse it for follow-ups."},
    "message": {"type": "string", "description": "Option lines and then the task, or one message such as /status."},
}
_ITEM = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS)}
SCHEMA = {
    "name": CODEX_SEND,
    "description": "Give Codex, the coding agent, one task or a whole plan. They run side by side, and get the files "
    "that the person has just sent.",
    "parameters": {
        "type": "object",
        "properties": {"messages": {"type": "array", "items": _ITEM}},
        "required": ["messages"],
    },
}
_SHAPE = (
    f'Nothing was sent. Give "messages": a list of 1 to {MAX_MESSAGES} objects, each with only the strings '
    '"context_id" and "message". Options are lines that open the message.'
)
_ONLY_FOR_A_PERSON = (
    f"{CODEX_SEND} is refused in a conversation that a program began. Do not try another way. Tell the caller."
)
_ASK_TOOL, _WAIT_TOOL, _PEERS_TOOL = (f"mcp__{NAME}__{name}" for name in (ASK_CODEX, "wait_for_codex", "peers"))


class Calls:
    """Turns a model's calls into messages for the bridge."""

    def __init__(
        self, host: Host, state: StateDir, asks: Asks, teller: Teller, sender: Sender, turns: ChatTurns
    ) -> None:
        self._host, self._state, self._asks = host, state, asks
        self._teller, self._sender, self._turns = teller, sender, turns

    def send(self, args: Json, session_id: str | None = None, **_: object) -> str:
        """Handle a call of `codex_send`."""
        if not self._host.may_delegate():
            return _error(_ONLY_FOR_A_PERSON)
        items = args.get("messages")
        if not (isinstance(items, list) and 0 < len(items) <= MAX_MESSAGES and all(map(_is_a_message, items))):
            return _error(_SHAPE)
        return self._sent(
            [ChatMessage(one["message"], text_at(one, "context_id").strip()) for one in items], session_id
        )

    def wrap(self, tool_name: str, args: Json, next_call: Callable[[Json], object], **about: Any) -> object:
        """Take over a chat's call to the bridge, as Hermes's `tool_execution` middleware. Any other goes through.

        Hermes's own tools would block the chat for minutes, alter the prompt, and not say which task it became.
        """
        message = self._message_in(tool_name, args)
        if not (message and message.text and self._host.may_delegate() and self._teller.chat()):
            return next_call(args)
        if refusal := self._host.refusal_of(tool_name, args, about):
            return _error(refusal)
        return self._sent([message], about.get("session_id"))

    def _sent(self, messages: list[ChatMessage], session_id: str | None) -> str:
        if not self._state.running_bridge():
            self._host.call_tool(_PEERS_TOOL, {})  # where Hermes has our MCP server, that starts a bridge on demand
        return self._sender.for_model(messages, self._turns.of(session_id))

    def _message_in(self, tool: str, args: Json) -> ChatMessage | None:
        if tool == A2A_CALL and _first(args, "agent", "agent_name", "name") == PEER_NAME:
            return ChatMessage(_first(args, "message", "text", "task"), _first(args, "context_id", "contextId"))
        if tool == _ASK_TOOL and set(args) <= {"text", "context_id", "wait_ms", *OPTIONS}:
            options = {name: args[name] for name in OPTIONS if name in args}
            return ChatMessage(text_at(args, "text"), bridge_context(text_at(args, "context_id")), options)
        ask = self._asks.for_task(text_at(args, "task_id")) if tool == _WAIT_TOOL else None
        return ChatMessage("/wait", ask.context_id) if ask else None


def _is_a_message(item: object) -> bool:
    is_shaped = (
        isinstance(item, dict) and set(item) <= set(_FIELDS) and all(isinstance(one, str) for one in item.values())
    )
    return is_shaped and bool(text_at(item, "message").strip())


def _first(args: Json, *names: str) -> str:
    """Return an argument of `a2a_call`, which takes each under several names."""
    return str(next(filter(None, map(args.get, names)), "")).strip()


def _error(text: str) -> str:
    return json.dumps({"error": text})
