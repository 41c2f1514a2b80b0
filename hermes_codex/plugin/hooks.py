"""Puts the plugin's parts together, and registers them with Hermes."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermes_codex.access.restraint import CHAT_BEGINS, CHAT_FLAG, CHAT_REFUSED
from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.version import VERSION
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core.chat_commands import APPROVE, COMMAND, DENY
from hermes_codex.core.teaching import CODEX_SEND
from hermes_codex.plugin import posting
from hermes_codex.plugin.approvals import Approvals, hide_quoted_codes
from hermes_codex.plugin.asks import Asks
from hermes_codex.plugin.calls import SCHEMA, TOOLSET, Calls
from hermes_codex.plugin.command import ChatCommand, restore_space
from hermes_codex.plugin.follower import Follower
from hermes_codex.plugin.guard import Guard
from hermes_codex.plugin.host import Host
from hermes_codex.plugin.names import NAME
from hermes_codex.plugin.pieces import HOOKS, Pieces
from hermes_codex.plugin.poster import Poster
from hermes_codex.plugin.recap import Recap
from hermes_codex.plugin.sender import Sender
from hermes_codex.plugin.teller import NOTICE, Teller
from hermes_codex.plugin.turns import ChatTurns


def register(context: Any, profile: Path, settings: Json) -> None:
    """Register the plugin. `profile` is its profile's folder, and `settings` what `install` wrote beside the loader."""
    state, host = StateDir(Path(settings["state"])), Host(context)
    asks, bridge, turns = Asks(state, profile), BridgeClient(state), ChatTurns()
    follower, guard = Follower(state, asks), Guard(host, state, profile)
    approvals = Approvals(host, asks, follower, bridge)
    poster = Poster(posting.Posting(host, profile), approvals, bridge)
    teller = Teller(host, asks, follower, poster)
    sender = Sender(host, bridge, asks, follower, teller, poster)
    calls = Calls(host, state, asks, teller, sender, turns)
    chat_command = ChatCommand(host, sender, teller, poster, approvals)
    turn_hooks = _TurnHooks(host, bridge, turns, teller, Recap(asks, follower), chat_command)

    def add_flag(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(CHAT_FLAG, dest="takes_chat", action="store_true", help=argparse.SUPPRESS)

    def command(args: argparse.Namespace) -> None:
        if args.takes_chat:
            _chat(host, guard, json.load(sys.stdin.buffer))
        else:
            owed = sum(not ask.is_over for ask in asks.stored())
            print(json.dumps({"version": VERSION, **settings, "asks": owed, "posts": posting.is_supported()}))

    context.register_middleware("tool_execution", guard.wrap)
    context.register_middleware("tool_execution", calls.wrap)
    context.register_middleware("tool_execution", turn_hooks.around_tool)
    context.register_tool(CODEX_SEND, TOOLSET, SCHEMA, calls.send)
    for hook in (turn_hooks.teach, turn_hooks.begin, *[turn_hooks.pieces.give_next] * HOOKS):
        context.register_hook("pre_llm_call", hook)
    context.register_hook("pre_api_request", turn_hooks.before_request)
    context.register_hook("on_session_end", turn_hooks.end)  # which Hermes calls at the end of each turn
    for on_message in (guard.answer_check, host.note_speaker, turns.note_files, hide_quoted_codes, restore_space):
        context.register_hook("pre_gateway_dispatch", on_message)
    context.register_command(COMMAND, chat_command.handle, "See what needs you, or act on it", "[VERB] [CONTEXT]")
    context.register_command(APPROVE, approvals.approve, "Show what Codex asks to do, or approve it", "[CODE]")
    context.register_command(DENY, approvals.deny, "Deny what Codex asks to do", "[CODE] [REASON]")
    context.register_cli_command(NAME, "Show how the plugin of hermes-codex-bridge is set up", add_flag, command)
    if hasattr(context, "on_unload"):  # from 0.20
        context.on_unload(teller.stop)
    teller.resume()


@dataclass
class _TurnHooks:
    """What the plugin adds to a turn of the model, and what it notes once that turn has completed."""

    host: Host
    bridge: BridgeClient
    turns: ChatTurns
    teller: Teller
    recap: Recap
    command: ChatCommand
    pieces: Pieces = field(default_factory=Pieces)

    def teach(self, conversation_history: Sequence[Json] = (), **_: object) -> str | None:
        """Return the lesson, unless the model still sees it from an earlier turn."""
        try:
            lesson = self.bridge.get("chat", "teaching", tool=CODEX_SEND) if self.host.may_delegate() else {}
        except BridgeError:
            return None  # a later turn gets it
        text = text_at(lesson, "text")
        return text if text and not any(text in _as_sent(message) for message in conversation_history) else None

    def begin(self, user_message: object = "", turn_id: str = "", session_id: str = "", **about: object) -> None:
        turn, message, texts = self.turns.begin(session_id, turn_id), str(user_message), []
        if not (chat := self.host.chat()):
            return
        if not about.get("parent_session_id"):  # a subagent's turn is not the chat's
            texts += [self.recap.begin_turn(chat, self.host.place(), turn_id), self.command.during_turn(message, turn)]
        texts += [self.teller.begin_turn(chat, turn_id)] if NOTICE in message else []
        if any(texts):
            self.pieces.put(turn_id, "\n\n".join(filter(None, texts)))

    def before_request(self, session_id: str = "", user_message: object = "", **about: Any) -> None:
        self.command.breaking_in(about.get("conversation_history") or (), user_message, self.turns.of(session_id))

    def around_tool(self, args: Json, next_call: Callable[[Json], object], **about: Any) -> object:
        """Note what the person sent while a tool ran. Hermes joins it to the tool's output, which could forge it."""
        try:
            return next_call(args)
        finally:
            self.turns.of(about.get("session_id")).interjected[:] = filter(None, [self.host.interjection()])

    def end(self, turn_id: str = "", completed: bool = False, interrupted: bool = False, **_: object) -> None:
        if completed and not interrupted:
            self.teller.complete_turn(self.host.chat(), turn_id)
            self.recap.complete_turn(self.host.chat(), turn_id)


def _chat(host: Host, guard: Guard, request: Json) -> None:
    """Run the MCP server's `hermes chat`, under its restraint if it has one."""
    if conversation := request["conversation"]:
        host.hold_process(conversation)
        if problem := guard.problem(conversation):
            sys.exit(CHAT_REFUSED + problem)
    print(CHAT_BEGINS, file=sys.stderr, flush=True)
    host.run_command(request["arguments"])


def _as_sent(message: Json) -> str:
    """Return a message's text, with what hooks added to it."""
    return str(message.get("api_content") or message.get("content"))
