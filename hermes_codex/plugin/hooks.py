"""Puts the plugin's parts together, and registers them with Hermes."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hermes_codex.access.restraint import CHAT_BEGINS, CHAT_FLAG, CHAT_REFUSED
from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.version import VERSION
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.plugin.approvals import APPROVE, DENY, Approvals, restore_space
from hermes_codex.plugin.asks import Asks
from hermes_codex.plugin.calls import Calls
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.guard import Guard
from hermes_codex.plugin.host import Host
from hermes_codex.plugin.names import NAME
from hermes_codex.plugin.pieces import HOOKS, Pieces
from hermes_codex.plugin.teller import NOTICE, Teller


def register(context: Any, profile: Path, settings: Json) -> None:
    """`profile` is the folder of the Hermes profile, and `settings` what `install` wrote beside the loader."""
    state, host = StateDir(Path(settings["state"])), Host(context)
    asks = Asks(state, profile)
    follower = Follower(state, asks)
    teller, pieces, guard = Teller(host, asks, follower), Pieces(), Guard(host, state, profile)
    approvals = Approvals(host, asks, follower, BridgeClient(state))

    def teach(conversation_history: Sequence[Json] = (), **_: object) -> str | None:
        """The lesson, unless the model still sees it from an earlier turn."""
        try:
            lesson = BridgeClient(state).get("chat", "teaching", tool=settings["tool"]) if host.is_attended() else {}
        except BridgeError:
            return None  # a later turn gets it
        text = text_at(lesson, "text")
        return text if text and not any(text in _as_sent(message) for message in conversation_history) else None

    def take_news(user_message: object = "", turn_id: str = "", **_: object) -> None:
        if NOTICE in str(user_message) and (chat := host.chat()):
            pieces.put(turn_id, teller.begin_turn(chat, turn_id))

    def end_turn(turn_id: str = "", completed: bool = False, interrupted: bool = False, **_: object) -> None:
        if completed and not interrupted:
            teller.complete_turn(host.chat(), turn_id)

    def add_flag(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(CHAT_FLAG, dest="takes_chat", action="store_true", help=argparse.SUPPRESS)

    def command(args: argparse.Namespace) -> None:
        if args.takes_chat:
            _chat(host, guard, json.load(sys.stdin.buffer))
        else:
            print(json.dumps({"version": VERSION, **settings, "asks": len(asks.stored())}))

    context.register_middleware("tool_execution", guard.wrap)
    context.register_middleware("tool_execution", Calls(host, asks, follower, teller).wrap)
    for hook in (teach, take_news, *[pieces.give_next] * HOOKS):
        context.register_hook("pre_llm_call", hook)
    context.register_hook("on_session_end", end_turn)  # which Hermes calls at the end of each turn
    context.register_hook("pre_gateway_dispatch", guard.answer_check)
    context.register_hook("pre_gateway_dispatch", host.note_speaker)
    context.register_hook("pre_gateway_dispatch", restore_space)
    context.register_command(APPROVE, approvals.approve, "Show what Codex asks to do, or approve it", "[CODE]")
    context.register_command(DENY, approvals.deny, "Deny what Codex asks to do", "[CODE] [REASON]")
    context.register_cli_command(NAME, "Show how the plugin of hermes-codex-bridge is set up", add_flag, command)
    if hasattr(context, "on_unload"):  # from 0.20
        context.on_unload(teller.stop)
    teller.resume()


def _chat(host: Host, guard: Guard, request: Json) -> None:
    """Run the MCP server's `hermes chat`, under its restraint if it has one."""
    if conversation := request["conversation"]:
        host.hold_process(conversation)
        if problem := guard.problem(conversation):
            sys.exit(CHAT_REFUSED + problem)
    print(CHAT_BEGINS, file=sys.stderr, flush=True)
    host.run_command(request["arguments"])


def _as_sent(message: Json) -> str:
    """A message's text, with what hooks added to it."""
    return str(message.get("api_content") or message.get("content"))
